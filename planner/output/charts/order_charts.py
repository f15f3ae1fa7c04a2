"""Charts of orders: Figure 2's trees, and score over time."""

from collections.abc import Sequence
from itertools import cycle

from plotly.graph_objects import Figure

from ...search.comparison import Order, starting_score
from ...search.problem import Problem
from ..orders_report import Branch, forest, verdict
from .style import ACCENT, DASHES, NEUTRAL, PALETTE, Trace, axis, component_colours, figure, rule_at, text

# Line and marker differ as well as colour.
_LOOKS = {
    "Recommended": ({"color": ACCENT, "width": 5}, "circle"),
    "Within budget": ({"color": NEUTRAL, "width": 2}, "circle"),
    "Over budget": ({"color": NEUTRAL, "width": 1, "dash": "dash"}, "circle-open"),
    "Infeasible": ({"color": NEUTRAL, "width": 1, "dash": "dot"}, "x"),
}
_MOST_LABELLED_STEPS = 7


def trees(problem: Problem, orders: Sequence[Order], recommended: Sequence[str]) -> Figure:
    """Trees grow to the right, so that each order has a row of its own."""
    study, budget = problem.study, problem.request.budget
    nodes: dict[str, list[tuple[int, float, Branch]]] = {kind: [] for kind in _LOOKS}
    edges: dict[str, list[tuple[float | None, float | None]]] = {kind: [] for kind in _LOOKS}
    ends: list[tuple[float, Order]] = []

    def kind_of(branch: Branch) -> str:
        if list(branch.path) == list(recommended[: len(branch.path)]):
            return "Recommended"
        if not branch.feasible:
            return "Infeasible"
        return "Over budget" if budget is not None and (branch.end_seconds or 0) > budget else "Within budget"

    def place(branch: Branch) -> float:
        depth, row = len(branch.path), float(len(ends))
        if branch.order:
            ends.append((row, branch.order))
        below = [(place(child), child) for child in branch.children.values()]
        if not branch.order:
            row = (below[0][0] + below[-1][0]) / 2
        for child_row, child in below:
            edges[kind_of(child)] += [(depth, row), (depth + 1, child_row), (None, None)]
        nodes[kind_of(branch)].append((depth, row, branch))
        return row

    for root in forest(orders):
        place(root)
    depth = max(len(order.components) for order in orders)
    traces: list[Trace] = []
    for kind, (line, symbol) in _LOOKS.items():
        if nodes[kind]:
            x, y = zip(*(edges[kind] or [(None, None)]), strict=True)
            traces.insert(0, {"x": x, "y": y, "mode": "lines", "line": line, "name": kind, "hoverinfo": "skip"})
            x, y, branches = zip(*nodes[kind], strict=True)
            labels = [study.components.label(branch.component) for branch in branches]
            colours = [component_colours(study)[branch.component] for branch in branches]
            traces.append(
                {
                    "x": x,
                    "y": y,
                    "mode": "markers+text" if depth <= _MOST_LABELLED_STEPS else "markers",
                    "marker": {"symbol": symbol, "size": 13, "color": colours},
                    "text": [text(label, 14) for label in labels],
                    "textposition": "top center",
                    "cliponaxis": False,
                    "hovertext": [text(label) for label in labels],
                    "hoverinfo": "text",
                    "showlegend": False,
                }
            )
    captions = [f"<b>{order.name}</b> {text(verdict(study, order, brief=True))}" for _, order in ends]
    rows = {"tickvals": [row for row, _ in ends], "ticktext": captions, "range": [len(ends) - 0.5, -1]}
    return figure(
        traces,
        140 + 40 * len(ends),
        showlegend=True,
        xaxis=axis("Step (number)", range=[0.6, depth + 0.55], dtick=1, showgrid=False),
        yaxis=rows | {"side": "right", "automargin": True, "showgrid": False, "zeroline": False},
    )


def score_over_time(problem: Problem, orders: Sequence[Order]) -> Figure:
    end = 1.1 * max(1, problem.request.budget or 0, *(order.steps[-1].end_seconds for order in orders))
    traces = []
    for order, colour, dash in zip(orders, cycle(PALETTE), cycle(DASHES)):
        scores = [starting_score(problem), *(step.score or 0 for step in order.steps)]
        times = [0, *(step.end_seconds for step in order.steps), end]
        line = {"shape": "hv", "color": colour, "dash": dash}
        traces.append({"name": order.name, "x": times, "y": [*scores, scores[-1]], "mode": "lines", "line": line})
    return figure(
        traces,
        380,
        showlegend=True,
        xaxis=axis("Time (s)", range=[0, end]),
        yaxis=axis(problem.question.basis.title, range=[-2, 100]),
        **(rule_at(problem.request.budget, "Your budget") if problem.request.budget is not None else {}),
    )
