"""What a chosen mix holds against other attackers than the objective's, and in another study."""

from collections.abc import Mapping, Sequence

from ..clock import Clock
from ..schedule_file import AimedAttack, Measured
from ..scoring.accuracy import Accuracy, basis_of
from ..scoring.game import Outcome
from ..scoring.rows import RowGame
from ..scoring.scores import attacker_of, scores_of
from ..study.evidence import JOINT
from ..study.folder import bundled_studies, load_bundled
from ..study.model import Study
from .problem import Problem
from .schedule import Exposure

_MOST_HARMFUL_LISTED = 10


def exposure_of(problem: Problem, outcome: Outcome, repertoire: Sequence[str]) -> Exposure:
    study = problem.study
    mix, question = study.defenses.named(outcome.mix), problem.question
    held, proved = problem.worst_case(outcome.mix), problem.certified(outcome.mix)
    worst_case = None if held is None else Accuracy(held, mix, question.worst_case_basis)
    return Exposure(
        clean=outcome.clean,
        worst_case=worst_case,
        certified=None if proved is None else Accuracy(proved, mix, basis_of(study, "certified", (), question.radius)),
        retries=problem.retries(outcome.mix),
        most_harmful=_most_harmful(problem, outcome) if worst_case else [],
        missed_images=study.evidence.missed.get(outcome.support) if study.evidence else None,
        measured=_measured(study, repertoire, mix),
        classes=problem.classes(outcome.mix),
    )


def _most_harmful(problem: Problem, outcome: Outcome) -> list[AimedAttack]:
    rows = [(JOINT, outcome.support)]
    if isinstance(problem.attacker, RowGame):
        rows = problem.attacker.most_harmful(outcome.mix)[:_MOST_HARMFUL_LISTED]
    return [AimedAttack(attack=attack, targets=problem.study.defenses.ids_in(targets)) for attack, targets in rows]


def _measured(study: Study, repertoire: Sequence[str], mix: Mapping[str, float]) -> Measured | None:
    name = study.manifest.measured
    if name is None or name not in bundled_studies():
        return None
    other = load_bundled(name)
    attacks, radius = tuple(other.attacks.ids), other.manifest.epsilon
    if radius is None or not all(defense in other.defenses for defense in repertoire):
        return None
    scores = scores_of(other, "worst-case", attacks, radius)
    best = scores.best(other.defenses.mask(repertoire), Clock())
    if best is None:
        return None
    was_attacked = other.defenses.mask(mix) in scores.bounds
    return Measured(
        study=name,
        norm=other.norm,
        epsilon=radius,
        worst_case=attacker_of(other, attacks, radius).worst_case(other.defenses.indexed(mix))
        if was_attacked
        else None,
        against=basis_of(other, "worst-case", attacks, radius).against,
        best_worst_case=best.score,
        best_mix=other.defenses.named(best.mix),
    )
