"""Which stages are trained. Each is filed under all that went into it, so nothing stale can be found."""

from functools import cached_property
from pathlib import Path

from ..artifacts.digests import Digest, digests_in, key_of
from ..artifacts.folder import Folder, locked
from ..progress import Progress
from ..serving import format_1
from ..setting import Networks, Results
from ..tasks.definitions import AddArchitecture, StageWork
from .project import Project

_KIND = "stages"


class StageCache:
    """The progress and results of a project's stages, as its folder has them."""

    def __init__(self, project: Project) -> None:
        self.project, self.graph, self.store = project, project.graph, project.folder.store
        self._finished: dict[str, Progress] = {}

    def work(self, stage: str) -> StageWork:
        """With the results that it builds on, as far as they exist."""
        results: Results = {}
        for used in self.graph.stages[stage].uses:
            # A network of the user's own file is rebuilt by its code, which may take parts that it reads itself.
            earlier = self.work(used).results.items()
            results |= {name: result for name, result in earlier if self.graph.stages[name].is_network}
            if (result := self.result(used)) is not None:
                results[used] = result
        return StageWork(self.project.setting, stage, self.project.train, results)

    def progress(self, stage: str) -> Progress:
        if stage in self._finished:
            return self._finished[stage]
        key = self._key(stage)
        progress = (key and self.store.result(_KIND, key, Progress)) or Progress()
        if progress.done == self.graph.stages[stage].units:
            self._finished[stage] = progress
        return progress

    def result(self, stage: str) -> tuple[Digest, ...] | None:
        node, progress = self.graph.stages[stage], self.progress(stage)
        if progress.done < node.units:
            return None
        snapshot = node.snapshot or progress.state
        return (snapshot,) if snapshot else progress.outputs

    def is_finished(self, stage: str) -> bool:
        return self.result(stage) is not None

    def is_trained(self, component: str) -> bool:
        return all(map(self.is_finished, self.graph.components[component].stages))

    def networks(self) -> Networks:
        results = {stage: result for stage in self.graph.stages if (result := self.result(stage)) is not None}
        return self.graph.networks(self.project.setting, results)

    def save(self, stage: str, progress: Progress) -> None:
        key = self._key(stage)
        assert key, "a stage is trained after those that it uses"
        self.store.save_result(_KIND, key, progress)

    def forget(self, stage: str) -> None:
        if key := self._key(stage):
            self.store.forget(_KIND, key)

    def take_from(self, source: Path, stage: str) -> bool:
        """Copy a stage from a folder that finished it from the same inputs."""
        if self.is_finished(stage) or (key := self._key(stage)) is None:
            return False
        other = Folder(source).store
        progress = other.result(_KIND, key, Progress) or self._of_format_1(source, stage)
        if progress is None or progress.done < self.graph.stages[stage].units:
            return False
        for digest in digests_in(progress.model_dump_json()):
            if not self.store.has(digest):
                self.store.put(other.read(digest))
        self.save(stage, progress)
        return True

    def migrate(self) -> None:
        """Take over what this folder holds in format 1, finished or not. Its files stay as they are."""
        folder = self.project.folder
        with locked(folder.lock("migrate")):
            for stage, node in self.graph.stages.items():
                is_due = node.units and not self.progress(stage).done and self._key(stage)
                if is_due and (progress := self._of_format_1(folder.path, stage)):
                    self.save(stage, progress)

    @cached_property
    def old_keys(self) -> dict[str, str]:
        return format_1.stage_keys(self.project.setting, self.graph, self.project.data.train, self.store)

    def _key(self, stage: str) -> str | None:
        """None until the stages that it uses are finished."""
        node, recipe = self.graph.stages[stage], self.project.recipe
        if not all(map(self.is_finished, node.uses)):
            return None
        inputs = self.project.train, self.work(stage).results, len(self.project.setting.class_names)
        return key_of(node.settings, node.revision, recipe.seed, recipe.precision, recipe.norm, inputs)

    def _of_format_1(self, source: Path, stage: str) -> Progress | None:
        node, inputs = self.graph.stages[stage], self.project.setting.inputs
        if not format_1.is_in(source) or set(node.revision) != {1}:
            return None
        for used in node.uses:
            ours = inputs.name if inputs and self.graph.stages[used].snapshot else self.progress(used).migrated_from
            if ours is None or ours != format_1.content_key(source, self.old_keys[used]):
                return None
        progress = format_1.stored_progress(source, self.old_keys[stage], self.store)
        if progress and progress.state and progress.done == node.units:
            snapshot = self.project.executor.run(AddArchitecture(self.work(stage), progress.state))
            return progress.model_copy(update={"state": snapshot})
        return progress
