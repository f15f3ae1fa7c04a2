"""The mixes that `planner run` may fall back on when the planned one does not fit."""

from ..clock import SIDE_SECONDS, Clock
from ..schedule_file import ScoredMix
from ..scoring.game import TIE
from ..scoring.scores import scores_of
from ..sets import by_size, is_subset
from .question import Question


def fallbacks(question: Question) -> list[ScoredMix]:
    """Each mix that beats all mixes of its parts, with the floor on clean accuracy and without it."""
    study, request = question.study, question.request
    scores = scores_of(study, request.objective, question.attacks, question.radius)
    clock = Clock(request.time_limit, SIDE_SECONDS)
    found: list[ScoredMix] = []
    for min_clean in sorted({0, request.min_clean or 0}):
        kept: dict[int, float] = {}
        for mask in by_size(scores.sets):
            if mask.bit_count() > 1 and not scores.game.uses_whole_repertoire and clock.is_up():
                break
            to_beat = max((score for other, score in kept.items() if is_subset(other, mask)), default=-1)
            if scores.game.uses_whole_repertoire:
                to_beat = -1
            if scores.bounds[mask] <= to_beat + TIE:
                continue
            outcome = scores.outcome(mask, min_clean, clock)
            if outcome and outcome.score > to_beat + TIE:
                kept[mask] = outcome.score
                mix = ScoredMix(mix=study.defenses.named(outcome.mix), score=outcome.score, clean=outcome.clean)
                if mix not in found:
                    found.append(mix)
    return found
