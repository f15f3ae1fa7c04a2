"""The learning curves of a study's families of snapshots, as a question scores them."""

from dataclasses import dataclass

from ..clock import Clock
from ..durations import to_seconds
from ..scoring.forecast import AHEAD, Forecast, forecast
from ..scoring.scores import scores_of
from .problem import workload_of
from .question import Question


@dataclass(frozen=True)
class Curve:
    """Each snapshot's time from scratch on one worker, and its score."""

    family: str
    seconds: tuple[float, ...]
    scores: tuple[float, ...]
    clean: tuple[float, ...]

    def ahead(self, factor: float) -> Forecast:
        return forecast(self.seconds, self.scores, factor * self.seconds[-1])


def learning_curves(question: Question) -> list[Curve]:
    study, request, costs = question.study, question.request, tuple(question.costs.values())
    snapshots = [name for name, entry in study.manifest.defenses.items() if entry.snapshot]
    if not snapshots or request.objective == "average":
        return []
    scores, workload = (
        scores_of(study, request.objective, question.attacks, question.radius),
        workload_of(study, costs, ()),
    )
    points: dict[str, list[tuple[float, float, float]]] = {}
    for name in snapshots:
        alone = study.defenses.mask([name])
        outcome = scores.outcome(alone, 0, Clock()) if alone in scores.bounds else None
        if outcome and (seconds := to_seconds(workload.cost(workload.closure(alone)))):
            points.setdefault(study.families[name], []).append((seconds, outcome.score, outcome.clean))
    return [Curve(family, *zip(*sorted(found), strict=True)) for family, found in points.items()]


def forecasts(question: Question, beyond: float) -> list[tuple[Curve, list[Forecast]]]:
    """The curves that may pass the score `beyond`, each from its last snapshot on.

    They hold only from scratch, and for a family that keeps the floor on clean accuracy.
    """
    request = question.request
    curves = [curve for curve in learning_curves(question) if curve.clean[-1] >= (request.min_clean or 0)]
    extended = [(curve, [curve.ahead(AHEAD ** (step / 4)) for step in range(5)]) for curve in curves]
    is_rising = [(c, ahead) for c, ahead in extended if len(c.scores) > 1 and ahead[-1].score > beyond]
    return [] if request.have else is_rising
