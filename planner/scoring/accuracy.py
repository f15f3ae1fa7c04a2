"""A figure together with what it describes. Sentences and labels get both from one value, so they cannot disagree."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..errors import some_of
from ..norm import Norm, radius_text
from ..study.model import Study
from .images import interval

_TITLES = {
    "worst-case": "Worst case",
    "average": "Average",
    "retries": "Under retries",
    "balanced": "Balanced",
    "certified": "Certified",
}
_MANNERS = {
    "worst-case": "in the worst case",
    "average": "on average",
    "retries": "under retries",
    "balanced": "in the worst case, balanced over the classes,",
    "certified": "by proof",
}


@dataclass(frozen=True)
class Basis:
    """What a score rests on. Two scores can be compared if their bases are equal."""

    objective: str
    against: str
    """The attacks, their radii, and whatever is unusual about the images."""
    norm: Norm
    radius: float | None = None
    images: int | None = None
    """With `radius`, set where the score comes from per-image evidence."""

    @property
    def title(self) -> str:
        """For a column or an axis."""
        radius = "" if self.radius is None else f" at {radius_text(self.norm, self.radius)}"
        return f"{_TITLES[self.objective]}{radius} (%)"

    @property
    def phrase(self) -> str:
        return f"{_MANNERS[self.objective]} against {self.against}"

    def interval(self, percent: float | None) -> tuple[float, float] | None:
        """None for a balanced score, whose interval depends on each class's figure."""
        if self.images is None or percent is None or self.objective == "balanced":
            return None
        return interval(percent, self.images)


@dataclass(frozen=True)
class Accuracy:
    """What one mix holds on one basis."""

    percent: float
    mix: Mapping[str, float]
    basis: Basis
    digits: str = ""
    """The figure as it is printed, where two decimals may not do."""

    @property
    def text(self) -> str:
        return f"{self.digits or format(self.percent, '.2f')}%"

    @property
    def interval(self) -> tuple[float, float] | None:
        return self.basis.interval(self.percent)


def basis_of(study: Study, objective: str, attacks: Sequence[str], radius: float | None) -> Basis:
    if objective == "certified" and study.evidence and radius is not None:
        against = study.qualified(f"every attack at {radius_text(study.norm, radius)}")
        return Basis(objective, against, study.norm, radius, study.evidence.images)
    # Rows were measured at their attacks' own radii, so an average is the same whatever radius is asked for.
    if objective != "average" and study.evidence and radius is not None:
        attacks_made = "attacks" if study.manifest.trials else "joint attacks"
        against = study.qualified(f"{attacks_made} at {radius_text(study.norm, radius)}")
        return Basis(objective, against, study.norm, radius, study.evidence.images)
    if objective != "average" and study.manifest.against and len(attacks) == len(study.attacks):
        return Basis(objective, study.qualified(study.manifest.against), study.norm)
    return Basis(objective, study.qualified(some_of(attack_title(study, attack) for attack in attacks)), study.norm)


def attack_title(study: Study, attack: str) -> str:
    """An attack of the matrix, with its radius if it had one."""
    radius, label = study.attack_note(attack).radius, study.attacks.label(attack)
    return f"{label} at {radius_text(study.norm, radius)}" if isinstance(radius, float) else label
