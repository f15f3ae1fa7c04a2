"""What the charts of a plan and of its orders show, as plain values. Nothing here draws."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...durations import exact_seconds
from ...norm import LEVELS, Norm, is_in_levels, norm_label, radius_text
from ...schedule_file import FrontierPoint
from ...scoring.forecast import Forecast
from ...search.comparison import Order
from ...search.curves import forecasts, learning_curves
from ...search.question import Question
from ...search.schedule import Schedule
from ..orders_report import Branch, forest, verdict

# Up to this many times the last event, a budget shares the axis. Beyond, it would squeeze everything else.
_BUDGET_IN_SIGHT = 2
_LOGARITHMIC_FROM = 50


@dataclass(frozen=True)
class TimeScale:
    """An axis of seconds that follows what happens, however far off the budget is."""

    start: float
    """Above 0 on a logarithmic axis."""
    end: float
    budget: float | None
    """If it lies on the axis."""
    remark: str


@dataclass(frozen=True)
class RadiusScale:
    """An axis of radii from 0, with a rule at the one in question."""

    title: str
    end: float
    ticks: Mapping[float, str]
    """Empty where plain numbers do."""
    radius: float
    radius_label: str


@dataclass(frozen=True)
class Bar:
    label: str
    start: float
    end: float
    text: str
    is_recommended: bool = True


@dataclass(frozen=True)
class Line:
    """Accuracies in percent. Lines of one family share a colour."""

    label: str
    x: Sequence[float]
    y: Sequence[float]
    family: str
    is_recommended: bool = False
    is_labelled: bool = True
    floor: Sequence[float] | None = None
    """What is proved at each x."""


@dataclass(frozen=True)
class Mark:
    label: str
    seconds: float
    score: float
    is_recommended: bool = False


@dataclass(frozen=True)
class BudgetCurve:
    title: str
    scale: TimeScale
    points: Sequence[Mark]
    plans: Sequence[Mark]
    forecasts: Mapping[str, Sequence[Forecast]]
    """By family."""


@dataclass(frozen=True)
class Node:
    """A step in a tree of orders."""

    label: str
    kind: str
    depth: int
    row: float
    parent_row: float | None


@dataclass(frozen=True)
class Trees:
    nodes: Sequence[Node]
    captions: Sequence[tuple[str, str]]
    """Per row, an order's name and its verdict."""


def time_scale(moments: Sequence[float], budget: float | None, *, may_be_logarithmic: bool = False) -> TimeScale:
    positive = [moment for moment in moments if moment > 0] or [1.0]
    first, last = min(positive), max(positive)
    start = first / 2 if may_be_logarithmic and last > _LOGARITHMIC_FROM * first else 0
    if budget is not None and not start <= budget <= _BUDGET_IN_SIGHT * last:
        return TimeScale(start, 1.2 * last, None, f"your budget of {exact_seconds(budget)} s is off the scale")
    return TimeScale(start, 1.2 * max(last, budget or 0), budget, "")


def radius_axis(norm: Norm, radius: float, end: float, usual: float) -> RadiusScale:
    """Ticks are in the unit of the radius `usual`."""
    ticks = {}
    if is_in_levels(norm, usual):
        step = next((step for step in (0.25, 0.5, 1, 2, 4, 8, 16, 32) if LEVELS * end <= 6.001 * step), 64)
        levels = (step * number for number in range(int(LEVELS * end / step + 1e-6) + 1))
        ticks = {level / LEVELS: f"{level:g}/{LEVELS}" if level else "0" for level in levels}
    title = f"Radius ({norm_label(norm)}, pixels from 0 to 1)"
    return RadiusScale(title, end, ticks, radius, radius_text(norm, radius))


def timeline(schedule: Schedule) -> tuple[list[Bar], TimeScale]:
    question, bars = schedule.question, []
    for step in sorted(schedule.steps, key=lambda step: (step.worker, step.start_seconds)):
        label = question.study.components.label(step.component)
        if question.request.workers > 1:
            label += f" (worker {step.worker})"
        bars.append(Bar(label, step.start_seconds, step.end_seconds, f"{exact_seconds(step.end_seconds)} s"))
    return bars, time_scale([schedule.total_seconds], question.request.budget)


def shares(schedule: Schedule) -> list[Bar]:
    label = schedule.question.study.defenses.label
    return [Bar(label(name), 0, 100 * share, f"{share:.1%}") for name, share in schedule.mix.items()]


def budget_curve(
    question: Question, points: Sequence[FrontierPoint], current: Schedule | None, pinned: Schedule | None = None
) -> BudgetCurve:
    """A pinned plan is marked only if its score is of the same kind, in the same study."""
    plans = []
    if pinned and is_comparable(pinned, question):
        plans.append(Mark(f"Pinned: {pinned.held.text}", pinned.total_seconds, pinned.score))
    if current:
        plans.append(Mark(f"This plan: {current.held.text}", current.total_seconds, current.score, is_recommended=True))
    marks = []
    for point in points:
        trained = ", ".join(question.study.components.in_runs(point.components)) or "nothing"
        text = f"{exact_seconds(point.seconds)} s: {point.score_text}% ({trained})"
        marks.append(Mark(text, point.seconds, point.score))
    ahead = {curve.family: extension for curve, extension in forecasts(question, points[-1].score)}
    moments = [*(mark.seconds for mark in (*marks, *plans)), *(extension[-1].seconds for extension in ahead.values())]
    scale = time_scale(moments, question.request.budget, may_be_logarithmic=True)
    return BudgetCurve(question.basis.title, scale, marks, plans, ahead)


def learning(question: Question, schedule: Schedule | None) -> tuple[list[Line], TimeScale] | None:
    curves, families = learning_curves(question), question.study.families
    deployed = {families[name] for name in schedule.mix} if schedule else set()
    lines = [
        Line(f"{c.family}: {c.scores[-1]:.1f}%", c.seconds, c.scores, c.family, c.family in deployed) for c in curves
    ]
    moments = [seconds for curve in curves for seconds in curve.seconds]
    return (lines, time_scale(moments, question.request.budget, may_be_logarithmic=True)) if lines else None


def is_comparable(pinned: Schedule, question: Question) -> bool:
    return pinned.question.study.files == question.study.files and pinned.held.basis == question.basis


def scores_over_time(question: Question, orders: Sequence[Order], start: float) -> tuple[list[Line], TimeScale]:
    """`start` is the score before any training."""
    scale, lines = time_scale([order.steps[-1].end_seconds for order in orders], question.request.budget), []
    for order in orders:
        scores = [start, *(step.score or 0 for step in order.steps)]
        times = [0, *(step.end_seconds for step in order.steps), scale.end]
        label = f"{order.name}, recommended" if order.recommended else order.name
        lines.append(Line(label, times, [*scores, scores[-1]], order.name, order.recommended))
    return lines, scale


def trees(question: Question, orders: Sequence[Order], planned: Sequence[str]) -> Trees:
    """Trees grow to the right, so that each order has a row of its own."""
    study = question.study
    captions: list[tuple[str, str]] = []
    rows: dict[tuple[str, ...], float] = {}
    branches: list[Branch] = []

    def place(branch: Branch) -> float:
        row = float(len(captions))
        if branch.order:
            captions.append((branch.order.name, verdict(question, branch.order, brief=True)))
        below = [place(child) for child in branch.children.values()]
        rows[branch.path] = row if branch.order else (below[0] + below[-1]) / 2
        branches.append(branch)
        return rows[branch.path]

    def kind(branch: Branch) -> str:
        if branch.path == tuple(planned[: len(branch.path)]):
            return "Recommended"
        if not branch.feasible:
            return "Infeasible"
        return "Over budget" if branch.is_over(question.request.budget) else "Within budget"

    for root in forest(orders):
        place(root)
    label = study.components.label
    nodes = [Node(label(b.component), kind(b), len(b.path), rows[b.path], rows.get(b.path[:-1])) for b in branches]
    return Trees(nodes, captions)
