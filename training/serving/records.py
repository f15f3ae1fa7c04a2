"""What a measure or a run leaves in its folder about its networks, read back without TensorFlow."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import Field

from planner.errors import InputError
from planner.norm import Norm
from planner.paths import rebased
from planner.schema import validate

from ..artifacts.folder import NETWORKS_FILE, RUN_FILE, Folder
from ..artifacts.store import Artifacts
from ..graph import TrainingGraph
from ..recipe import Recipe
from ..recipe_file import with_absolute_paths
from ..setting import Networks, Setting, Value
from . import format_1


class PlanNotes(Value, frozen=True):
    """The study's figures for the deployed mix. They are None unless the run is known to have the study's data."""

    objective: str
    against: str
    norm: Norm = "l2"
    epsilon: float | None = None
    min_clean: float | None = None
    score: float | None = None
    clean: float | None = None


class TimedStep(Value, frozen=True):
    component: str
    planned_seconds: float | None
    actual_seconds: float


class RunRecord(Value, frozen=True):
    """`run.json`, but for its networks."""

    schedule: str
    run: str
    """Keys of the schedule, and of that with the data and the user's files."""
    mix: dict[str, float]
    is_planned_mix: bool
    plan: PlanNotes
    steps: list[TimedStep] = Field(default_factory=list)
    data: str | None = None
    planning_images: str | None = None
    """Digests of the training images, and of the images that the study used."""
    study: str | None = None
    """The study's folder, as seen from the run's. It may have the undefended model."""


class Trained:
    """One reading of a folder, which a run may be publishing to meanwhile."""

    def __init__(self, path: Path, artifacts: Artifacts, *, trust: bool) -> None:
        folder = Folder(path)
        run = folder.read_json(RUN_FILE)
        whole = run or folder.read_json(NETWORKS_FILE) or {}
        self._record: dict[str, Any] = whole.get("networks", {}) if run else whole
        self._path, self._artifacts = path, artifacts
        self._source = str(path / (RUN_FILE if run else NETWORKS_FILE))
        if not isinstance(self._record, dict) or not isinstance(self._record.get("stages"), dict):
            raise InputError(f"{path}: nothing is deployed or trained here; name a folder of `planner run`")
        self.run = validate(RunRecord, run, self._source) if run else None
        self.old_keys: dict[str, str] = self._record["stages"] if whole["format"] == 1 else {}
        """For a folder of format 1, the key of each finished stage."""
        if whole["format"] == 1:
            self.setting = format_1.setting_of(self._record, path, artifacts, self._source)
        else:
            setting = validate(Setting, self._record.get("setting"), self._source)
            recipe = validate(Recipe, with_absolute_paths(setting.recipe.as_table(), path), self._source)
            self.setting = setting.model_copy(update={"recipe": recipe})
        self.setting.recipe.require_trust(trust, carries_code=bool(self.setting.code or self.setting.classifier))

    def networks(self, graph_of: Callable[[Setting], TrainingGraph]) -> Networks:
        """Only format 1, which did not store its pipelines, needs `graph_of`."""
        if self.old_keys:
            return format_1.networks_of(self._record, self._path, self._artifacts, self.setting, graph_of(self.setting))
        return validate(Networks, self._record | {"setting": self.setting}, self._source)

    def deployed(self) -> RunRecord:
        """With shares that add up to 1."""
        if self.run is None or not self.run.mix:
            raise InputError(
                f"{self._path}: nothing is deployed here; `planner run SCHEDULE --output DIR` deploys a mix"
            )
        mix = self.run.mix
        if not set(mix) <= set(self._record.get("defenses", ())) or min(mix.values()) <= 0:
            raise InputError(f"{self._source}: mix: it must give positive shares to defenses that are trained")
        return self.run.model_copy(update={"mix": {name: share / sum(mix.values()) for name, share in mix.items()}})


def as_record(networks: Networks, folder: Path) -> dict[str, Any]:
    """With paths relative to the folder, so that it can move with its project and tells nothing of the machine."""
    record = networks.model_dump(mode="json")
    record["setting"]["recipe"] = rebased(networks.setting.recipe.as_table(), Path(), folder)
    return record
