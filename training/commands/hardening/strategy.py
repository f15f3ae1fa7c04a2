"""Which family trains next, and for how long. It needs only curves and seconds, which a restart keeps."""

from collections.abc import Sequence
from dataclasses import dataclass

from planner.scoring.forecast import Forecast, forecast

FINAL_COOLDOWN = 0.4
"""The share of a family's whole training that its last cooldown takes."""
# Shares of the budget: a family's first trial, and all that those who do not lead may use.
TRIAL_SHARE, _RIVALS_SHARE = 1 / 100, 0.1
_LEAST_TRIAL_SECONDS = 1.0
# A curve tells little before so many steps. No family is judged sooner, unless they take this share of the budget.
_TELLING_STEPS, _TELLING_SHARE = 500, 0.1
# Of the trunk's time. Where data is scarce and time is not, any snapshot may be the best, so each gets a long one.
_COOLDOWN, _COOLDOWN_ON_SCARCE_DATA = 0.08, 0.3
_MANY_EPOCHS = 40
# Points: a gap between two short trials that means little, and how far above a floor on clean accuracy to aim.
_DOUBT, _CLEAN_MARGIN = 2.0, 0.75
_CLEAN_POINTS_PER_RADIUS = 8
# Clean errors fall at least with this power of the training time. Short curves are too noisy to tell it themselves.
_CLEAN_ERROR_POWER = 0.06


@dataclass(frozen=True)
class Point:
    """A snapshot. `seconds` is its training from scratch."""

    seconds: float
    score: float
    clean: float
    epochs: float
    stretch: float = 1


@dataclass(frozen=True)
class Standing:
    """What is known of one family."""

    name: str
    label: str
    points: Sequence[Point] = ()
    trunk_seconds: float = 0
    spent: float = 0
    """Scoring included."""
    step_seconds: float | None = None
    overhead: float = 2.0
    """The seconds that a snapshot takes beyond its steps."""
    outgrows: str | None = None
    overtakes_after: int = 3000

    def ahead(self, at: float) -> Forecast:
        return forecast([point.seconds for point in self.points], [point.score for point in self.points], at)

    @property
    def is_short_of_data(self) -> bool:
        return bool(self.points) and self.points[-1].epochs > _MANY_EPOCHS / 4

    @property
    def has_peaked(self) -> bool:
        """Whether two doublings in a row gained nothing, on images that it has seen many times."""
        scores = [point.score for point in self.points]
        return len(scores) > 2 and self.points[-2].epochs > _MANY_EPOCHS and max(scores[-2:]) <= max(scores[:-2])


@dataclass(frozen=True)
class Move:
    family: str
    trunk_seconds: float
    """Further training."""
    cooldown_seconds: float
    stretch: float
    is_last: bool


@dataclass(frozen=True)
class Decision:
    moves: list[Move]
    """To be made side by side. None means that training is over."""
    reasons: dict[str, str]
    """Why each of the other families is left."""


def decide(families: Sequence[Standing], left: float, budget: float, min_clean: float = 0, lanes: int = 1) -> Decision:
    """`left` is the time for training and scoring. `families` are in the order in which to try them."""
    reasons = {family.name: reason for family in families if (reason := _ruled_out(family, families, left))}
    open_ = [family for family in families if family.name not in reasons]
    tried = sorted((family for family in open_ if family.points), key=lambda family: -_promise(family, left))
    leader = tried[0] if tried else None
    # What a family spent before it peaked was no trial, and leaves the others' share as it is.
    allowance = lanes * _RIVALS_SHARE * budget - sum(
        family.spent for family in families if family is not leader and not family.has_peaked
    )
    running: list[Standing] = []
    for family in [*(family for family in open_ if not family.points), *tried]:
        move = _move(family, left, budget, min_clean)
        # A new family needs tracing, and two snapshots.
        cost = (move.trunk_seconds + move.cooldown_seconds + family.overhead) * (1 if family.points else 3)
        # The first two get a trial in any case, as does a larger network: a user's model is the first, if there is one.
        is_owed = _lacking(family, budget) > 0 if family.points else family.outgrows or family in families[:2]
        if leader and family is not leader and not is_owed:
            gap = _promise(leader, left) - _promise(family, left) if family.points else 0
            if gap > _DOUBT * (2 if len(family.points) < 2 else 1):
                reasons[family.name] = _behind(family, leader)
                continue
            if cost > allowance and len(running) + (leader not in running) >= lanes:
                reasons[family.name] = (
                    _behind(family, leader) if family.points else "the budget has no time for its trial"
                )
                continue
            allowance -= cost
        running.append(family)
    # Rivals catch up before the leader goes on, so that like is compared with like.
    chosen = sorted(running, key=lambda family: family.trunk_seconds)[:lanes]
    moves = [_move(family, left, budget, min_clean) for family in chosen]
    if leader and lanes == 1 and any(move.is_last for move in moves):
        moves = [_move(leader, left, budget, min_clean)]
    return Decision(moves, reasons)


def _ruled_out(family: Standing, families: Sequence[Standing], left: float) -> str | None:
    def steps_for(other: Standing) -> float:
        return (other.trunk_seconds + left) / other.step_seconds if other.step_seconds else 0

    def is_outgrown(other: Standing) -> bool:
        # A larger network starts anew, so only the time that is left counts for it.
        larger = next((larger for larger in families if larger.outgrows == other.name), None)
        steps = left / other.step_seconds if other.step_seconds else 0
        return larger is not None and (steps > larger.overtakes_after or bool(larger.points))

    if family.has_peaked:
        return "more training would overfit: its last two snapshots gained nothing"
    if family.points and left < max(family.overhead, 0.25 * family.trunk_seconds) + family.overhead:
        return "the budget is spent"
    if family.step_seconds and steps_for(family) < 10:
        return f"it cannot fit: a step takes {family.step_seconds:.1f} s"
    if is_outgrown(family):
        return "a larger network makes better use of this budget"
    smaller = next((other for other in families if other.name == family.outgrows), None)
    if smaller and not is_outgrown(smaller):
        return "the budget is too short for it to overtake a smaller network"
    return None if left > 2 * family.overhead or family.points else "the budget has no time for its trial"


def _lacking(family: Standing, budget: float) -> float:
    """The seconds of training before its curve tells anything."""
    telling = min(_TELLING_STEPS * (family.step_seconds or 0), _TELLING_SHARE * budget)
    return telling - family.trunk_seconds if family.trunk_seconds < 0.6 * telling else 0


def _promise(family: Standing, left: float) -> float:
    """Half way to its forecast, since the slope of a short curve is doubtful."""
    return (family.points[-1].score + family.ahead(family.trunk_seconds + left).score) / 2


def _behind(family: Standing, leader: Standing) -> str:
    own = family.points[-1]
    theirs = min(leader.points, key=lambda point: max(point.seconds / own.seconds, own.seconds / point.seconds))
    return (
        f"it promised less: {own.score:.1f}% after {own.seconds:.0f} s, "
        f"where {leader.label} had {theirs.score:.1f}% after {theirs.seconds:.0f} s"
    )


def _move(family: Standing, left: float, budget: float, min_clean: float) -> Move:
    usable = max(0, left - family.overhead)
    whole = family.trunk_seconds + usable
    more = max(
        family.trunk_seconds, 2 * family.overhead * bool(family.points), TRIAL_SHARE * budget, _LEAST_TRIAL_SECONDS
    )
    more = max(more, _lacking(family, budget))
    stretch = _stretch(family, whole, min_clean) if family.trunk_seconds + more > whole / 10 else 1
    if family.points and family.trunk_seconds + more > 0.75 * (1 - FINAL_COOLDOWN) * whole:
        cooldown = min(usable, FINAL_COOLDOWN * whole)
        return Move(family.name, usable - cooldown, cooldown, stretch, is_last=True)
    may_peak = family.is_short_of_data and whole > 4 * (family.trunk_seconds + more)
    share = _COOLDOWN_ON_SCARCE_DATA if may_peak else _COOLDOWN
    more = min(more, usable / 4)
    return Move(family.name, more, max(share * (family.trunk_seconds + more), min(0.3, more / 3)), stretch, False)


def _stretch(family: Standing, whole: float, min_clean: float) -> float:
    """Training at a smaller radius buys clean accuracy."""
    if len(family.points) < 2 or not min_clean:  # The first snapshot has hardly begun to learn.
        return 1
    last = family.points[-1]
    longer = 1 if family.is_short_of_data else max(1, whole / last.seconds)
    clean = 100 - (100 - last.clean) / longer**_CLEAN_ERROR_POWER
    change = (clean - min_clean - _CLEAN_MARGIN) / _CLEAN_POINTS_PER_RADIUS
    return round(min(1, max(last.stretch / 2, last.stretch + change)), 2)
