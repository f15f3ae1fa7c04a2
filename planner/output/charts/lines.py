"""Line charts: score against budget, against time and against radius. Lines carry their own labels."""

import math
from collections.abc import Sequence
from itertools import cycle
from typing import Any

from plotly.graph_objects import Figure

from ...scoring.forecast import Forecast
from .data import BudgetCurve, Line, RadiusScale, TimeScale
from .style import ACCENT, NEUTRAL, PALETTE, Trace, axis, figure, rule, text

_HEIGHT, _PLOT_HEIGHT, _LABEL_HEIGHT = 440, 360, 16
_DASHES = ("solid", "dash", "dot", "dashdot")


def time_axis(title: str, scale: TimeScale) -> dict[str, Any]:
    remarks = "; ".join(filter(None, ["s, logarithmic" if scale.start else "s", scale.remark]))
    if not scale.start:
        return axis(f"{title} ({remarks})", range=[0, scale.end], exponentformat="none")
    ends = [math.log10(scale.start), math.log10(scale.end)]
    return axis(f"{title} ({remarks})", type="log", range=ends, dtick=1, exponentformat="none")


def budget_rule(scale: TimeScale, bottom: float = 0, top: float = 100) -> list[Trace]:
    return [] if scale.budget is None else [rule(scale.budget, "Your budget", bottom, top)]


def score_against_budget(curve: BudgetCurve) -> Figure:
    scale, points = curve.scale, curve.points
    steps = {
        "x": [*(max(point.seconds, scale.start) for point in points), scale.end],
        "y": [*(point.score for point in points), points[-1].score],
        "mode": "lines+markers",
        "marker": {"size": [*(7 for _ in points), 0], "opacity": 1, "line": {"width": 0}},
        "line": {"shape": "hv", "color": PALETTE[0]},
        "hoverinfo": "text",
        "hovertext": [text(point.label) for point in points],
    }
    plans = [
        {
            "x": [max(plan.seconds, scale.start)],
            "y": [plan.score],
            "text": [f"<b>{plan.label}</b>" if plan.is_recommended else plan.label],
            "textposition": ("top" if plan.is_recommended else "bottom") + _side(plan.seconds, scale),
            "mode": "markers+text",
            "marker": {"size": 14, "color": ACCENT if plan.is_recommended else NEUTRAL},
            "cliponaxis": False,
            "hoverinfo": "skip",
        }
        for plan in curve.plans
    ]
    ahead = (trace for family, extension in curve.forecasts.items() for trace in _forecast(family, extension))
    traces = [*budget_rule(scale), *ahead, steps, *plans]
    return figure(traces, 320, xaxis=time_axis("Budget", scale), yaxis=axis(curve.title, range=[0, 100]))


def _forecast(family: str, ahead: Sequence[Forecast]) -> list[Trace]:
    """A dashed line in its interval, so that it never looks measured."""
    times, (low, high) = [point.seconds for point in ahead], zip(*(point.interval for point in ahead), strict=True)
    line = {
        "x": times,
        "y": [point.score for point in ahead],
        "text": [*("" for _ in ahead[1:]), f"Forecast: {ahead[-1].score:.0f}%"],
        "textposition": "top left",
        "mode": "lines+text",
        "line": {"dash": "dash", "color": NEUTRAL},
        "hovertemplate": "Forecast, not measured: %{y:.0f}% at %{x:.0f} s<extra>%{fullData.name}</extra>",
        "name": text(family),
    }
    return [_area(times, low, high, NEUTRAL), line]


def learning_curves(lines: Sequence[Line], scale: TimeScale, title: str) -> Figure:
    """The label of a curve that ends early stands level with its last snapshot, on a faint line."""
    leaders = [
        {"x": [line.x[-1], scale.end], "y": [line.y[-1]] * 2, "mode": "lines", "hoverinfo": "skip", "opacity": 0.4}
        | {"line": {"color": NEUTRAL, "width": 0.5}}
        for line in lines
    ]
    chart = _labelled(lines, "linear", [*budget_rule(scale), *leaders], time_axis("Training time", scale), title)
    return chart.update_traces({"mode": "lines+markers"}, selector=lambda trace: trace.name is not None)


def _side(seconds: float, scale: TimeScale) -> str:
    """Where a label has room."""
    near_start = 3 * scale.start if scale.start else scale.end / 6
    return " right" if seconds < near_start else " center"


def score_over_time(lines: Sequence[Line], scale: TimeScale, title: str) -> Figure:
    return _labelled(lines, "hv", budget_rule(scale), time_axis("Time", scale), title)


def accuracy_against_radius(lines: Sequence[Line], scale: RadiusScale) -> Figure:
    ticks = {"tickvals": list(scale.ticks), "ticktext": list(scale.ticks.values())} if scale.ticks else {}
    radii = axis(scale.title, range=[0, scale.end], **ticks)
    return _labelled(lines, "linear", [rule(scale.radius, scale.radius_label, 0, 100)], radii, "Worst case (%)")


def _labelled(lines: Sequence[Line], shape: str, rules: list[Trace], xaxis: dict[str, Any], title: str) -> Figure:
    """The recommendation is drawn last and boldest. Each label stands in the margin, joined to its line's end."""
    families = dict.fromkeys(line.family for line in lines if not line.is_recommended)
    looks = {family: (colour, cycle(_DASHES)) for family, colour in zip(families, cycle(PALETTE))}
    labelled = sorted((line for line in lines if line.is_labelled), key=lambda line: (round(line.y[-1]), sum(line.y)))
    heights = dict(zip(map(id, labelled), _spread([line.y[-1] for line in labelled]), strict=True))
    traces, labels = [], []
    for line in sorted(lines, key=lambda line: line.is_recommended):
        colour, dashes = (ACCENT, iter(_DASHES)) if line.is_recommended else looks[line.family]
        pen = {"color": colour, "dash": next(dashes), "shape": shape, "width": 4 if line.is_recommended else 1.5}
        opacity = 1 if line.is_recommended else 0.7 if line.is_labelled else 0.3
        hover = {"hovertemplate": "%{y:.2f}% at %{x:.4g}<extra>%{fullData.name}</extra>", "name": text(line.label)}
        if line.floor is not None:
            traces += _band(line.x, line.floor, line.y, colour)
        traces.append(hover | {"x": line.x, "y": line.y, "mode": "lines", "line": pen, "opacity": opacity})
        if line.is_labelled:
            labels.append(_label(line, heights[id(line)], colour))
    room = 40 + 7 * min(33, max(len(line.label) for line in labelled))
    yaxis = axis(title, range=[-1, 101])
    return figure([*rules, *traces], _HEIGHT, right=room, xaxis=xaxis, yaxis=yaxis, annotations=labels)


def _band(x: Sequence[float], low: Sequence[float], high: Sequence[float], colour: str) -> list[Trace]:
    edge = {"x": x, "y": low, "mode": "lines", "line": {"color": colour, "width": 1}}
    return [_area(x, low, high, colour), edge | {"hovertemplate": "Proved: %{y:.2f}% at %{x:.4g}<extra></extra>"}]


def _area(x: Sequence[float], low: Sequence[float], high: Sequence[float], colour: str) -> Trace:
    outline = {"x": [*x, *reversed(x)], "y": [*low, *reversed(high)], "fill": "toself", "fillcolor": colour}
    return outline | {"mode": "none", "opacity": 0.25, "hoverinfo": "skip"}


def _label(line: Line, height: float, colour: str) -> dict[str, Any]:
    name, colon, figure_text = line.label.rpartition(":")
    words = text(name, 18) + colon + text(figure_text, 22)
    leader = {"arrowcolor": colour, "arrowwidth": 1.5, "arrowhead": 0, "ax": 24, "ayref": "y", "ay": height}
    place = {"xref": "paper", "x": 1, "y": line.y[-1], "xanchor": "left", "borderpad": 0}
    return leader | place | {"text": f"<b>{words}</b>" if line.is_recommended else words}


def _spread(heights: Sequence[float]) -> list[float]:
    """Ascending heights, moved apart until their labels do not overlap."""
    gap = min(100 * _LABEL_HEIGHT / _PLOT_HEIGHT, 100 / len(heights))
    spread: list[float] = []
    for height in heights:
        spread.append(max(height, spread[-1] + gap) if spread else height)
    return [min(height, 100 - gap * above) for above, height in enumerate(reversed(spread))][::-1]
