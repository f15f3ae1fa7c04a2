"""The schedule's JSON. These models write it for `planner plan`, and read it for `planner run`.

Times are seconds, accuracies are percentages, and names are ids. Keys that running can do without have defaults.
"""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from .errors import InputError
from .files import MAX_FILE_BYTES, parse_json, read_bytes
from .norm import Norm
from .schema import Duration, Format, NormName, Radius, validate
from .study.digests import Digests

NO_RECIPE = (
    "this schedule comes from a hand-written study, which does not say how its components are trained. "
    "Plan from a study that `planner measure` wrote, or from a bundled one"
)

Percent = Annotated[float, Field(ge=0, le=100.001)]
Seconds = Annotated[float, Field(ge=0)]
Interval = tuple[float, float]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True, serialize_by_alias=True)


class Step(_Record):
    """One component's training, and what holds once it is done."""

    component: str
    worker: int = 0
    start_seconds: Seconds
    end_seconds: Seconds
    added: list[str] = Field(default_factory=list)
    repertoire: list[str] = Field(default_factory=list)
    average: dict[str, float | None] = Field(default_factory=dict)
    worst_case: float | None = None
    mix: dict[str, float] = Field(default_factory=dict)
    """The mix that holds `worst_case`: the best one (as the objective has it), or in a last step the one to deploy."""
    score: float | None = None
    """Under the objective, if training stopped here."""
    interval: Interval | None = None
    gain_within_noise: bool | None = None
    certified: float | None = None
    """What is proved of `mix`."""


class AimedAttack(_Record):
    """An attack and its target set: a row of the matrix, or one that it lacks."""

    attack: str
    targets: list[str]


class FrontierPoint(_Record):
    """A budget at which the best score rises."""

    seconds: float
    score: float
    score_text: str = Field("", exclude=True)
    """The score as it is printed. Typed as a target, it gives this plan."""
    components: list[str]
    mix: dict[str, float]
    interval: Interval | None
    retries: float | None
    worst_case: float | None = None
    certified: float | None = None
    class_losses: dict[str, float] = Field(default_factory=dict)


class ClassRecord(_Record):
    """What the deployed mix holds of one class."""

    name: str = Field(alias="class")
    images: int
    worst_case: float | None
    interval: Interval | None
    certified: float | None = None
    clean: float
    baseline_clean: float | None


class Measured(_Record):
    """What the plan holds in the measured study that this one names."""

    study: str
    norm: Norm = "l2"
    epsilon: float
    worst_case: float | None
    """Of the plan's own mix. None if some part of it was never attacked there."""
    against: str
    best_worst_case: float | None = None
    best_mix: dict[str, float] = Field(default_factory=dict)
    """What that study would deploy of the same repertoire."""


class ScoredMix(_Record):
    """A mix that the study scored."""

    mix: dict[str, Annotated[float, Field(gt=0, le=1)]]
    score: Percent
    clean: Percent

    @model_validator(mode="after")
    def _shares_add_up(self) -> Self:
        if abs(sum(self.mix.values()) - 1) > 0.005:
            raise ValueError("the shares of the mix must add up to 1")
        return self


class RunNotes(_Record):
    """What lets `planner run` train a schedule, and replan it, without the study. Paths are portable."""

    recipe: str | dict[str, Any]
    folder: str | None = None
    costs: dict[str, Duration | None]
    options: list[ScoredMix]
    """The mixes to fall back on."""
    digests: Digests | None = None


class _Asked(_Record):
    format: Format
    study: str = ""
    command: str | None = None
    objective: str
    budget_seconds: Duration | None = None
    workers: int = 1
    have: list[str] = Field(default_factory=list)
    changed_costs: dict[str, float] = Field(default_factory=dict)
    attacks: list[str] = Field(default_factory=list)
    norm: NormName = "l2"
    epsilon: Radius | None = None
    min_clean: Percent | None = None
    target: float | None = None


class ScheduleRecord(ScoredMix, _Asked):
    """Any schedule, with the request's keys first."""

    against: str
    """The attacks behind `score`."""
    status: Literal["optimal", "feasible"] = "feasible"
    bound: float | None = None
    total_seconds: float | None = None
    order_number: int | None = Field(None, alias="order")
    order_is_exact: bool = False
    repertoire: list[str] = Field(default_factory=list)
    worst_case: float | None = None
    worst_case_against: str | None = None
    retries: float | None = None
    interval: Interval | None = None
    balanced: float | None = None
    balanced_interval: Interval | None = None
    certified: float | None = None
    """The share of images that are proved safe. None if no defense of the mix has a certificate."""
    certified_interval: Interval | None = None
    majority: float | None = None
    per_class: list[ClassRecord] | None = None
    class_losses: dict[str, float] = Field(default_factory=dict)
    """The points of clean accuracy that a class loses against the study's baseline, where that is notable."""
    missed_images: int | None = None
    most_harmful: list[AimedAttack] = Field(default_factory=list)
    next: FrontierPoint | None = None
    measured: Measured | None = None
    missing_rows: list[AimedAttack] = Field(default_factory=list)
    steps: list[Step]
    attack_radii: dict[str, float | str | None] = Field(default_factory=dict)
    run: RunNotes | None = None


class ScheduleFile(ScheduleRecord):
    """A schedule that can be trained."""

    run: RunNotes

    def planned_seconds(self, component: str) -> float | None:
        return next((step.end_seconds - step.start_seconds for step in self.steps if step.component == component), None)

    @property
    def order(self) -> list[str]:
        """The components, in order of starting."""
        return [step.component for step in sorted(self.steps, key=lambda step: step.start_seconds)]


def read_schedule(source: str) -> ScheduleFile:
    """`source` is a file's name, or `-` for standard input."""
    content = sys.stdin.buffer.read(MAX_FILE_BYTES) if source == "-" else read_bytes(Path(source))
    try:
        record = parse_json(content, source)
    except InputError as error:
        raise InputError(f"{error}; make one with `planner plan --output schedule.json`") from error
    if isinstance(record, dict) and "steps" in record and record.get("run") is None:
        raise InputError(f"{source}: {NO_RECIPE}")
    return validate(ScheduleFile, record, source)
