"""The TensorFlow-free side of `measure`, `run` and `verify`: a recipe, its data, a folder and workers."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from planner.errors import require_extra
from planner.files import Arrays, decode, read_bytes

from .datasets import load_dataset
from .fingerprint import fingerprint
from .recipe import Recipe
from .store import Progress, Store
from .worker.pool import Executor, LocalProcess, Pool
from .worker.protocol import Job, Outline, Setting

_MAX_MODEL_BYTES = 2**30
_CALIBRATION_IMAGES = 500


@dataclass(frozen=True)
class Workers:
    """Where tasks run: one local process unless either field is set."""

    count: int | None = None
    scheduler: str | None = None


@contextmanager
def open_pool(store: Store, workers: Workers) -> Iterator[Pool]:
    executor: Executor
    if workers.scheduler or (workers.count or 1) > 1:
        require_extra("cluster", "distributed")
        from .worker.cluster import DaskCluster

        executor = DaskCluster(store.log, workers.count, workers.scheduler)
    else:
        executor = LocalProcess(store.log)
    with closing(Pool(executor)) as pool:
        yield pool


class Coordinator:
    def __init__(self, recipe: Recipe, store: Store, pool: Pool) -> None:
        self.recipe, self.store, self.pool = recipe, store, pool
        code = decode(read_bytes(Path(recipe.code)), recipe.code) if recipe.code else None
        model, model_shape = None, None
        if recipe.classifier:
            model = np.frombuffer(read_bytes(Path(recipe.classifier), _MAX_MODEL_BYTES), np.uint8)
            model_shape = pool.run(Job("model_input_shape", {"file": model, "source": recipe.classifier}))
        self.data = load_dataset(recipe, lambda name: pool.run(Job("download", {"name": name})), model_shape)
        self.machine: dict[str, Any] = pool.run(Job("describe_machine"))
        self.precision = self.machine["precision"] if recipe.precision == "auto" else recipe.precision
        self.setting = Setting(recipe, self.data.shape, self.data.class_names, code, recipe.precision)
        self.outline: Outline = pool.run(Job("outline", {"train_images": len(self.data.train)}, self.setting))

        self.keys = {"data": fingerprint(self.data.train.pixels, self.data.train.labels)}
        for name, stage in self.outline.stages.items():
            inputs: list[object] = [model] if stage.units == 0 else [recipe.seed, recipe.precision]
            inputs += [self.keys[used] for used in ("data", *stage.uses)]
            self.keys[name] = fingerprint(stage.identity, len(self.data.class_names), inputs)
        # Training twice with the same settings gives other weights, and a cluster's workers outlive a run.
        visit = uuid.uuid4().hex
        self._cache_keys = {name: visit + key for name, key in self.keys.items()}
        self.defense_keys = {
            name: fingerprint(defense.identity, [self.keys[stage] for stage in defense.stages])
            for name, defense in self.outline.defenses.items()
        }
        if model is not None and store.get(self.keys["clf"]) is None:
            sample = self.data.train[:_CALIBRATION_IMAGES]
            arguments = {"file": model, "images": sample.scaled(), "labels": sample.labels}
            named = {"class_names": self.data.class_names, "source": recipe.classifier}
            found = pool.run(Job("calibrate", arguments | named))
            store.save_checkpoint(self.keys["clf"], Progress(), found | {"model": model}, {})

    def ask(self, task: str, stages: Iterable[str], *, timed: bool = False, **arguments: Any) -> Any:
        """Run a task that reads the results of `stages`, which may include "data"."""
        # Every copy of the user's own classifier is built from its file.
        given = [name for name, stage in self.outline.stages.items() if stage.units == 0]
        job = Job(task, arguments, self.setting, self._cache_keys, tuple(dict.fromkeys([*stages, *given])))
        return self.pool.run(job, self._load, timed=timed)

    def stages_of(self, defenses: Iterable[str]) -> list[str]:
        return [stage for name in defenses for stage in self.outline.defenses[name].stages]

    def offered_components(self) -> list[str]:
        """Those that some defense needs. The adversary's network is trained, but is no part of any plan."""
        needed = {name for defense in self.outline.defenses.values() for name in defense.needs}
        for name, component in reversed(self.outline.components.items()):
            if name in needed:
                needed.update(component.requires)
        return [name for name in self.outline.components if name in needed]

    def progress(self, stage: str) -> Progress:
        return self.store.progress(self.keys[stage])

    def is_finished(self, stage: str) -> bool:
        return self.progress(stage).done == self.outline.stages[stage].units

    def is_trained(self, component: str) -> bool:
        return all(map(self.is_finished, self.outline.components[component].stages))

    def networks(self) -> dict[str, Any]:
        """What `load_defenses` needs to rebuild the defenses that are ready."""
        finished = {stage: self.keys[stage] for stage in self.outline.stages if self.is_finished(stage)}
        ready = [name for name, defense in self.outline.defenses.items() if finished.keys() >= set(defense.stages)]
        setting = asdict(replace(self.setting, precision="float32")) | {"recipe": self.recipe.as_table()}
        return {"setting": setting, "stages": finished, "defenses": ready}

    def _load(self, name: str) -> Arrays:
        if name == "data":
            return {"pixels": self.data.train.pixels, "labels": self.data.train.labels}
        return self.store.result(self.keys[name])
