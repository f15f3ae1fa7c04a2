"""A run's folder: what is deployed, how long each step took, and how much of the budget is spent."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from planner.errors import InputError

from ..coordinator import Coordinator
from ..fingerprint import fingerprint
from ..progress import say
from ..store import RUN_FILE, Store
from .replan import Replanner
from .schedule_file import ScheduleFile

_SPENT_FILE = "work/spent.json"


def claim(store: Store, schedule: ScheduleFile, *, force: bool) -> None:
    record = store.read_json(RUN_FILE)
    if record and record.get("schedule") != _identity(schedule) and not force:
        raise InputError(
            f"{store.folder} holds the run of another schedule; choose a new folder, or pass --force to "
            "replace its deployment (trained components are reused)"
        )


def _identity(schedule: ScheduleFile) -> str:
    return fingerprint(schedule.order, schedule.mix, schedule.run.recipe, schedule.budget_seconds)


class RunFolder:
    def __init__(self, coordinator: Coordinator, schedule: ScheduleFile, sources: Sequence[Path]) -> None:
        """`sources` are folders whose finished stages may be copied."""
        self.coordinator, self.store, self.schedule = coordinator, coordinator.store, schedule
        self.replanner = Replanner(schedule, coordinator.outline)
        self._identity = _identity(schedule)
        self._sources = [Store(folder) for folder in sources]
        self._run = fingerprint(self._identity, coordinator.keys)

    def reuse(self, component: str) -> bool:
        """Copy a component from a folder that trained it on the same data with the same settings."""
        outline, keys = self.coordinator.outline, self.coordinator.keys
        stages = [stage for stage in outline.components[component].stages if not self.coordinator.is_finished(stage)]
        built_on = {used for stage in stages for used in outline.stages[stage].uses} - set(stages)
        for source in self._sources if stages else ():
            is_finished = all(source.progress(keys[stage]).done == outline.stages[stage].units for stage in stages)
            if is_finished and all(self._has_same_weights(source, keys[stage]) for stage in built_on):
                for stage in stages:
                    self.store.copy_from(source, keys[stage])
                say(f"{outline.components[component].label}: reused from {source.folder}")
                return True
        return False

    def _has_same_weights(self, source: Store, key: str) -> bool:
        """Equal settings do not give equal weights, and a classifier fits only the encoder that it learned from."""
        return fingerprint(source.checkpoint(key)[1]) == fingerprint(self.store.checkpoint(key)[1])

    def publish(self, component: str | None = None, seconds: float = 0) -> dict[str, Any]:
        """Deploy the best mix that is ready, and note the step that has just ended."""
        with self.store.lock("publish"):
            earlier = self.store.read_json(RUN_FILE) or {}
            steps = earlier.get("steps", []) if earlier.get("run") == self._run else []
            if component:
                planned = self.schedule.planned_seconds(component)
                steps.append({"component": component, "planned_seconds": planned, "actual_seconds": round(seconds, 2)})
            networks = self.coordinator.networks()
            option = self.replanner.to_deploy(networks["defenses"])
            record = {
                "schedule": self._identity,
                "run": self._run,
                "mix": option.mix if option else {},
                "is_planned_mix": option is self.schedule,
                "plan": self.schedule.model_dump(include={"objective", "against", "epsilon", "min_clean"})
                | (option.model_dump(include={"score", "clean"}) if option else {}),
                "steps": steps,
                "networks": networks,
            }
            if option or not earlier.get("mix"):  # An older deployment stands until there is a new one.
                self.store.write_json(RUN_FILE, record)
        return record

    @property
    def spent(self) -> float:
        record = self.store.read_json(_SPENT_FILE) or {}
        return record["seconds"] if record.get("run") == self._run else 0.0

    @spent.setter
    def spent(self, seconds: float) -> None:
        self.store.write_json(_SPENT_FILE, {"run": self._run, "seconds": seconds})
