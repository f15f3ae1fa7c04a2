"""What `evaluate` and `verify` find. Accuracies are percentages."""

from dataclasses import asdict, dataclass
from typing import Any

from planner.files import Array
from planner.norm import Norm, radius_text
from planner.scoring.classes import Breakdown, class_losses, class_records
from planner.scoring.forecast import Forecast

from ...effort import Effort
from ...serving.records import PlanNotes

GATES = ("worst-case", "balanced", "certified")


@dataclass(frozen=True)
class Example:
    """An image that falls, with pixels from 0 to 1."""

    original: Array
    perturbed: Array
    length: float
    label: str
    answer: str


@dataclass(frozen=True)
class Robustness:
    """What holds at one norm and radius."""

    norm: Norm
    epsilon: float
    held: Breakdown
    proved: Breakdown | None
    """None if no defense of the subject has a certificate."""
    retries: float
    undefended: Breakdown | None
    is_finished: bool
    is_rugged: bool
    is_misled: bool
    """Whether a search without gradients did better than those with them."""
    missed_images: int
    """They count as held, though no attack moved their margin at all."""
    examples: list[Example]
    curve: dict[float, tuple[float, float | None]]
    """By radius, what the subject and the undefended model hold. Only a report asks for more than the two ends."""
    proved_curve: dict[float, float]
    """At the same radii. Empty without a certificate."""

    @property
    def worst_case(self) -> float:
        return self.held.overall.percent

    @property
    def interval(self) -> tuple[float, float]:
        return self.held.overall.interval

    @property
    def balanced(self) -> float:
        return self.held.balanced.percent

    @property
    def certified(self) -> float | None:
        return self.proved.overall.percent if self.proved else None

    @property
    def title(self) -> str:
        return radius_text(self.norm, self.epsilon)


@dataclass(frozen=True)
class Subject:
    """The model or deployment under attack, and its images."""

    name: str
    mix: dict[str, float] | None
    """None for a model file."""
    digest: str
    data: str
    which_images: str
    """A clause that follows "test images"."""
    inputs: str | None = None
    inputs_reason: str | None = None
    resizing: str | None = None
    plan: PlanNotes | None = None
    images_known_unused: bool = False
    """Whether digests show that neither training nor planning used these images."""


@dataclass(frozen=True)
class Hardening:
    """How `harden` spent its budget."""

    budget: float
    seconds: dict[str, float]
    deployed: str
    outcomes: dict[str, str]
    """By label, why each option was left where it is."""
    forecast: Forecast | None
    """For a larger budget, on the held-out images."""


@dataclass(frozen=True)
class Evaluation:
    """The result of `evaluate` or `verify`. Its attributes are named as its JSON is."""

    subject: Subject
    unattacked: Breakdown
    undefended_unattacked: Breakdown | None
    threats: list[Robustness]
    images_asked: int
    images_digest: str
    chose_radii: bool
    uncertified: list[str]
    """The subject's defenses that have no certificate."""
    masking: list[str]
    """Each sign of it, as a clause."""
    passes: dict[Effort | None, float]
    """By descent. None stands for the joint attack's walk."""
    seconds: float
    """Of attacking, without start-up."""
    hardening: Hardening | None = None

    @property
    def images(self) -> int:
        return self.unattacked.overall.images

    @property
    def clean(self) -> float:
        return self.unattacked.overall.percent

    @property
    def majority(self) -> float:
        return self.unattacked.majority

    @property
    def is_finished(self) -> bool:
        return all(threat.is_finished for threat in self.threats)

    @property
    def class_losses(self) -> dict[str, float]:
        return class_losses(self.unattacked, self.undefended_unattacked) if self.undefended_unattacked else {}

    def shortfall(self, floor: float, objective: str | None = None) -> str | None:
        """Why this does not show that `floor` percent hold, if it does not."""
        if objective is None:
            plan = self.subject.plan
            objective = "certified" if plan and plan.objective == "certified" else "worst-case"
        for threat in self.threats:
            figure = dict(zip(GATES, (threat.worst_case, threat.balanced, threat.certified), strict=True))[objective]
            if figure is None and floor:
                return f"nothing is proved without a certificate, so {floor:g}% is not certified"
            if figure is not None and figure < floor:
                kind = "" if objective == "worst-case" else f" {objective}"
                return f"{figure:.2f}%{kind} is below the required {floor:g}%, at {threat.title}"
        if floor and not self.is_finished:
            return f"the time limit cut the attack short, so it does not show the required {floor:g}%"
        return None

    def to_dict(self) -> dict[str, Any]:
        subject, threats = self.subject, list(map(self._threat_record, self.threats))
        record = {
            "images": self.images,
            "clean": self.clean,
            "majority": self.majority,
            "threats": threats,
            "clean_balanced": self.unattacked.balanced.percent,
            "finished": self.is_finished,
            "masking": self.masking,
            "inputs": subject.inputs,
            "digests": {"model": subject.digest, "images": self.images_digest},
        }
        if subject.mix is None:
            return record
        plan = subject.plan.model_dump() if subject.plan else None
        deployed = {"mix": subject.mix, "class_losses": self.class_losses, "plan": plan}
        record |= {"hardening": asdict(self.hardening)} if self.hardening else {}
        return threats[0] | record | deployed | {"images_known_unused": subject.images_known_unused}

    def _threat_record(self, threat: Robustness) -> dict[str, Any]:
        return {
            "norm": threat.norm,
            "epsilon": threat.epsilon,
            "worst_case": threat.worst_case,
            "interval": threat.interval,
            "balanced": threat.balanced,
            "balanced_interval": threat.held.balanced.interval,
            "certified": threat.certified,
            "certified_interval": threat.proved and threat.proved.overall.interval,
            "per_class": class_records(threat.held, self.unattacked, self.undefended_unattacked, threat.proved),
            "retries": threat.retries,
            "undefended": threat.undefended and threat.undefended.overall.percent,
            "missed_images": threat.missed_images,
        }
