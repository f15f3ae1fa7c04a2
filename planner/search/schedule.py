"""The result of planning. Times are seconds, accuracies are percentages, and names are ids."""

import os
from dataclasses import dataclass
from typing import Any

from ..paths import portable, rebased
from ..schedule_file import AimedAttack, FrontierPoint, Measured, RunNotes, ScheduleRecord, Step
from ..schema import FORMAT
from ..scoring.accuracy import Accuracy
from ..scoring.mix_classes import ClassResults
from .fallbacks import fallbacks
from .question import Question


@dataclass(frozen=True)
class Proof:
    """How far the search got."""

    bound: float | None
    """None if score and cost are proved best. Otherwise a score that no plan within the budget exceeds."""
    order_is_exact: bool
    next_is_exact: bool


@dataclass(frozen=True)
class Exposure:
    """How the deployed mix fares beside its score."""

    clean: float
    worst_case: Accuracy | None
    """None if some subset of the mix was never attacked."""
    certified: Accuracy | None
    """None if no defense of the mix has a certificate."""
    retries: float | None
    most_harmful: list[AimedAttack]
    missed_images: int | None
    measured: Measured | None
    classes: ClassResults | None


@dataclass(frozen=True)
class Schedule:
    """What to train, in what order, and what then holds. It is plain data, and keeps no search alive."""

    question: Question
    have: list[str]
    steps: list[Step]
    order: int | None
    repertoire: list[str]
    held: Accuracy
    exposure: Exposure
    proof: Proof
    next: FrontierPoint | None
    missing_rows: list[AimedAttack]

    @property
    def score(self) -> float:
        return self.held.percent

    @property
    def mix(self) -> dict[str, float]:
        return dict(self.held.mix)

    @property
    def clean(self) -> float:
        return self.exposure.clean

    @property
    def worst_case(self) -> float | None:
        return self.exposure.worst_case.percent if self.exposure.worst_case else None

    @property
    def certified(self) -> float | None:
        return self.exposure.certified.percent if self.exposure.certified else None

    @property
    def balanced(self) -> float | None:
        """The mean of the classes' worst cases, if the study has labels."""
        classes = self.exposure.classes
        return classes.attacked.balanced.percent if classes and classes.attacked else None

    @property
    def class_losses(self) -> dict[str, float]:
        return self.exposure.classes.losses if self.exposure.classes else {}

    @property
    def total_seconds(self) -> float:
        return self.steps[-1].end_seconds if self.steps else 0.0

    @property
    def status(self) -> str:
        return "optimal" if self.proof.bound is None else "feasible"

    @property
    def starting_order(self) -> list[str]:
        return [step.component for step in sorted(self.steps, key=lambda step: step.start_seconds)]

    def to_dict(self, start: str | os.PathLike[str] = ".") -> dict[str, Any]:
        """As `--format json` prints it, with paths as seen from the folder `start`."""
        question, exposure = self.question, self.exposure
        study, request = question.study, question.request
        keys = {
            "format": FORMAT,
            "study": study.name,
            "command": question.command("plan", start),
            "budget_seconds": request.budget,
            "changed_costs": request.costs,
            "attacks": question.attacks,
            "attack_radii": {name: study.attack_note(name).radius for name in question.attacks},
            "norm": study.norm,
            "epsilon": question.radius,
            "against": self.held.basis.against,
            "worst_case_against": question.worst_case_basis.against,
            "interval": exposure.worst_case.interval if exposure.worst_case else None,
            "certified_interval": exposure.certified.interval if exposure.certified else None,
            "run": _run_notes(question, start),
        }
        if classes := exposure.classes:
            keys |= {"majority": classes.clean.majority, "per_class": classes.records()}
            keys["balanced_interval"] = classes.attacked.balanced.interval if classes.attacked else None
        derived = "score", "mix", "worst_case", "certified", "balanced", "class_losses", "total_seconds", "status"
        keys |= {name: getattr(self, name) for name in derived}
        # The record takes its other keys from the fields of the same names.
        fields = vars(request) | vars(exposure) | vars(self.proof) | vars(self) | keys
        return ScheduleRecord.model_validate(fields).model_dump(mode="json")


def _run_notes(question: Question, start: str | os.PathLike[str]) -> RunNotes | None:
    """None for a study that does not say how its components are trained."""
    study, recipe = question.study, question.study.recipe
    if recipe is None:
        return None
    return RunNotes(
        recipe=recipe if isinstance(recipe, str) else rebased(recipe, study.folder or start, start),
        folder=portable(study.folder, start) if study.folder and not study.bundled_as else None,
        costs=question.costs,
        options=fallbacks(question),
        digests=study.digests,
    )
