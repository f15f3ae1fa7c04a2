"""The part of a schedule that lets `planner run` train it, and replan it, without the study."""

from typing import TYPE_CHECKING, Any

from ..scoring.game import TIE
from ..sets import by_size, is_subset

if TYPE_CHECKING:
    from .problem import Problem

NO_RECIPE = (
    "this schedule comes from a hand-written study, which does not say how its components are trained. "
    "Plan from a study that `planner measure` wrote, or from a bundled one"
)


def handover(problem: "Problem") -> dict[str, Any] | None:
    """None for a study that does not say how its components are trained."""
    study, scores = problem.study, problem.scores
    if study.recipe is None:
        return None
    options = []
    for min_clean in sorted({0, problem.search.min_clean}):
        kept: dict[int, float] = {}
        for mask in by_size(scores.sets):
            to_beat = max((score for other, score in kept.items() if is_subset(other, mask)), default=-1)
            if scores.game.uses_whole_repertoire:
                to_beat = -1
            if scores.bounds[mask] <= to_beat + TIE:
                continue
            outcome = scores.outcome(mask, min_clean, problem.clock)
            if outcome and outcome.score > to_beat + TIE:
                kept[mask] = outcome.score
                option = {"mix": problem.named(outcome.mix), "score": outcome.score, "clean": outcome.clean}
                options += [option] * (option not in options)
    return {
        "recipe": study.recipe,
        "folder": str(study.folder.resolve()) if study.folder and not study.bundled_as else None,
        "costs": problem.costs,
        "options": options,
    }
