"""A run's folder: what is deployed, how long each step took, and how much of the budget is spent."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from planner.paths import portable
from planner.schedule_file import ScheduleFile

from ...artifacts.digests import key_of
from ...artifacts.folder import RUN_FILE, locked
from ...serving.records import PlanNotes, RunRecord, TimedStep, as_record
from ..console import say
from ..stage_cache import StageCache
from .replan import Replanner

_SPENT_FILE = "work/spent.json"


def schedule_key(schedule: ScheduleFile) -> str:
    return key_of(schedule.order, schedule.mix, schedule.run.recipe, schedule.budget_seconds)


class RunFolder:
    def __init__(
        self,
        stages: StageCache,
        schedule: ScheduleFile,
        sources: Sequence[Path],
        study: Path | None,
        *,
        is_studys_data: bool,
    ) -> None:
        """`sources` are folders whose finished stages may be copied."""
        self.stages, self.schedule, self.is_studys_data = stages, schedule, is_studys_data
        self.replanner = Replanner(schedule, stages.graph)
        project, self._sources = stages.project, sources
        self._study = portable(study, project.folder.path) if study else None
        self._folder, self._data = project.folder, project.data.digest
        self._run = key_of(schedule_key(schedule), self._data, project.model_digest)

    def reuse(self, component: str) -> bool:
        """Copy what other folders have of a component. Returns whether it is now trained."""
        node = self.stages.graph.components[component]
        for source in self._sources:
            taken = [self.stages.take_from(source, stage) for stage in node.stages]
            if any(taken):
                say(f"{node.label}: reused from {source}")
        return self.stages.is_trained(component)

    def publish(self, component: str | None = None, seconds: float = 0) -> RunRecord:
        """Deploy the best mix that is ready, and note the step that has just ended."""
        with locked(self._folder.lock("publish")):
            earlier = self._folder.read_or_start(RUN_FILE)
            steps = [TimedStep(**step) for step in earlier.get("steps", [])] if self._is_ours(earlier) else []
            if component:
                planned = self.schedule.planned_seconds(component)
                steps.append(TimedStep(component=component, planned_seconds=planned, actual_seconds=round(seconds, 2)))
            networks, digests = self.stages.networks(), self.schedule.run.digests
            option = self.replanner.to_deploy(networks.defenses)
            figures = option.model_dump(include={"score", "clean"}) if option and self.is_studys_data else {}
            asked = self.schedule.model_dump(include={"objective", "against", "norm", "epsilon", "min_clean"})
            record = RunRecord(
                schedule=schedule_key(self.schedule),
                run=self._run,
                mix=option.mix if option else {},
                is_planned_mix=option is self.schedule,
                plan=PlanNotes(**asked, **figures),
                steps=steps,
                data=self._data,
                planning_images=digests.planning_images if digests else None,
                study=self._study,
            )
            if option or not earlier.get("mix"):  # An older deployment stands until there is a new one.
                whole = record.model_dump(mode="json") | {"networks": as_record(networks, self._folder.path)}
                self._folder.write_json(RUN_FILE, whole)
        return record

    @property
    def spent(self) -> float:
        record = self._folder.read_or_start(_SPENT_FILE)
        return record["seconds"] if self._is_ours(record) else 0.0

    @spent.setter
    def spent(self, seconds: float) -> None:
        self._folder.write_json(_SPENT_FILE, {"run": self._run, "seconds": seconds})

    def _is_ours(self, record: dict[str, Any]) -> bool:
        if record.get("format") == 1:
            trained = {name: key for name, key in self.stages.old_keys.items() if "#" not in name}
            return record.get("run") == key_of(schedule_key(self.schedule), trained)
        return record.get("run") == self._run
