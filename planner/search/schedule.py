"""The result of planning. Times are seconds, accuracies are percentages, and names are ids."""

from dataclasses import asdict, dataclass, field, fields, is_dataclass
from typing import TYPE_CHECKING, Any

from ..schema import FORMAT
from .handover import handover

if TYPE_CHECKING:
    from .problem import Problem


@dataclass(frozen=True)
class Step:
    component: str
    worker: int
    start_seconds: float
    end_seconds: float
    added: list[str]
    repertoire: list[str]
    average: dict[str, float | None]
    worst_case: float | None
    mix: dict[str, float]
    """The mix that holds `worst_case`: the best one, or in a plan's last step the one to deploy."""
    score: float | None
    """Under the objective, if training stopped here."""
    interval: tuple[float, float] | None
    gain_within_noise: bool | None


@dataclass(frozen=True)
class MissingRow:
    attack: str
    targets: list[str]


@dataclass(frozen=True)
class HarmfulAttack:
    attack: str
    targets: list[str]


@dataclass(frozen=True)
class FrontierPoint:
    seconds: float
    score: float
    components: list[str]
    mix: dict[str, float]
    interval: tuple[float, float] | None
    retries: float | None


@dataclass(frozen=True)
class Measured:
    """What the same components hold in the measured study that this one names."""

    study: str
    epsilon: float
    worst_case: float
    against: str


@dataclass(frozen=True)
class Schedule:
    study: str
    objective: str
    status: str
    bound: float | None
    budget_seconds: float | None
    total_seconds: float
    score: float
    order: int | None
    order_is_exact: bool
    workers: int
    have: list[str]
    attacks: list[str]
    against: str
    epsilon: float | None
    min_clean: float | None
    target: float | None
    repertoire: list[str]
    mix: dict[str, float]
    clean: float
    worst_case: float | None
    """Of `mix`. None if some subset of it was never attacked."""
    retries: float | None
    interval: tuple[float, float] | None
    missed_images: int | None
    most_harmful: list[HarmfulAttack]
    next: FrontierPoint | None
    measured: Measured | None
    missing_rows: list[MissingRow]
    steps: list[Step]
    problem: "Problem" = field(repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """As `--format json` prints it."""
        record = {entry.name: _plain(getattr(self, entry.name)) for entry in fields(self) if entry.compare}
        radii = {name: self.problem.study.attack_note(name).radius for name in self.attacks}
        return {"format": FORMAT, **record, "attack_radii": radii, "run": handover(self.problem.afresh())}


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else value
