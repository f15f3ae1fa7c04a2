"""Bar charts: the timeline, the mix, and averages beside the worst case."""

from collections.abc import Sequence

from plotly.graph_objects import Figure

from .data import Bar, TimeScale
from .lines import budget_rule, time_axis
from .style import ACCENT, NEUTRAL, Trace, axis, figure, rows_axis, text, wrapped


def timeline(bars: Sequence[Bar], scale: TimeScale) -> Figure:
    """A row per step, so that a short one has a legible name too."""
    return figure(
        [_trace(bars), *budget_rule(scale, len(bars) - 0.5, -0.5)],
        90 + 30 * len(bars),
        xaxis=time_axis("Time", scale),
        yaxis=rows_axis([text(bar.label, 28) for bar in bars]),
    )


def shares(bars: Sequence[Bar]) -> Figure:
    names = rows_axis([text(bar.label, 28) for bar in bars])
    share = axis("Share of queries (%)", range=[0, 100])
    return figure([_trace(bars)], 90 + 30 * len(bars), right=55, xaxis=share, yaxis=names)


def accuracies(bars: Sequence[Bar]) -> Figure:
    """Each label stands above its bar, since it names the attack and its radius in full."""
    above = {"x": 0, "xanchor": "left", "yanchor": "bottom", "yshift": 8, "align": "left", "showarrow": False}
    return figure(
        [_trace(bars) | {"width": 0.3}],
        90 + 54 * len(bars),
        right=55,
        xaxis=axis("Accuracy (%)", range=[0, 100], showgrid=False),
        yaxis={"visible": False, "range": [len(bars) - 0.7, -0.6]},
        annotations=[above | {"y": row, "text": wrapped(bar.label, 72)} for row, bar in enumerate(bars)],
    )


def _trace(bars: Sequence[Bar]) -> Trace:
    colours = [ACCENT if bar.is_recommended else NEUTRAL for bar in bars]
    return {
        "type": "bar",
        "orientation": "h",
        "y": list(range(len(bars))),
        "base": [bar.start for bar in bars],
        "x": [bar.end - bar.start for bar in bars],
        "text": [bar.text for bar in bars],
        "textposition": "outside",
        "constraintext": "none",
        "cliponaxis": False,
        "hovertext": [f"{text(bar.label)}: {bar.text}" for bar in bars],
        "hoverinfo": "text",
        "marker": {"color": colours, "line": {"color": colours, "width": 1}},
    }
