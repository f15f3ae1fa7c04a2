"""Colours, labels and layout that every chart shares. Text takes the page's colour, so one drawing suits any theme."""

import html
import textwrap
from collections.abc import Sequence
from typing import Any

from plotly.graph_objects import Figure

# From Okabe and Ito, and Paul Tol: made for colour-blind readers. These stand out on both white and black.
PALETTE = ("#2B83C6", "#009E73", "#B8679A", "#8E8E2E", "#7F77D8", "#3D9DA3", "#A87C4F", "#CC6677")
NEUTRAL, GRID = "#858A93", "rgba(133, 138, 147, 0.22)"
ACCENT = "#E0620D"
"""For the recommendation, and nothing else."""

CHART_STYLE = """
.js-plotly-plot .main-svg :is(.cartesianlayer, .infolayer) text { fill: currentColor !important }
.matrix { overflow: auto; max-height: 40rem }
.matrix table { border-collapse: separate; border-spacing: 2px; font-size: 12px; font-variant-numeric: tabular-nums }
.matrix th { font-weight: 400; text-align: left; padding: 2px; line-height: 1.2; min-width: 5.5rem }
.matrix thead th { text-align: center; vertical-align: bottom; min-width: 0 }
.matrix.wide thead span { writing-mode: vertical-rl; rotate: 180deg; max-height: 8rem }
.matrix td { text-align: center; padding: 3px; white-space: nowrap }
.matrix .aimed { font-weight: 700; outline: 2px solid; outline-offset: -3px }
.matrix .deployed { font-weight: 700; border-bottom: 3px solid #E0620D }
.gallery { display: flex; flex-wrap: wrap; gap: .75rem 1rem; margin-bottom: 1rem }
.gallery .tile { display: grid; grid-template-columns: repeat(3, 76px); gap: 0 3px; font-size: 12px; line-height: 1.25 }
.gallery img { width: 76px; image-rendering: pixelated; margin-bottom: 2px }
.gallery span { overflow-wrap: anywhere }
"""

Trace = dict[str, Any]


def text(name: str, most: int = 200) -> str:
    """Plotly reads tags in labels."""
    return html.escape(name if len(name) <= most else name[: most - 1] + "…", quote=False)


def wrapped(name: str, width: int) -> str:
    return "<br>".join(map(text, textwrap.wrap(name, width, max_lines=2, placeholder="…")))


def axis(title: str, **settings: Any) -> dict[str, Any]:
    return {"title": {"text": title}, "automargin": True, "zeroline": False, "gridcolor": GRID, **settings}


def rows_axis(labels: Sequence[str]) -> dict[str, Any]:
    """Rows by position from the top, so that two names that shorten alike stay apart."""
    rows = {"tickvals": list(range(len(labels))), "ticktext": list(labels), "range": [len(labels) - 0.5, -0.5]}
    return rows | {"automargin": True, "showgrid": False, "zeroline": False}


def rule(x: float, label: str, bottom: float, top: float) -> Trace:
    """A vertical line with its label above the plot. As a trace, it suits a logarithmic axis too."""
    line = {"color": NEUTRAL, "dash": "dash", "width": 1.5}
    look = {"mode": "lines+text", "line": line, "textposition": "top center", "cliponaxis": False, "hoverinfo": "skip"}
    return look | {"x": [x, x], "y": [bottom, top], "text": ["", text(label)]}


def figure(traces: Sequence[Trace], height: int, *, right: int = 40, **layout: Any) -> Figure:
    shared = {
        "template": {},
        "height": height,
        "margin": {"l": 10, "r": right, "t": 28, "b": 10},
        "font": {"size": 12},
        "paper_bgcolor": "rgba(0, 0, 0, 0)",
        "plot_bgcolor": "rgba(0, 0, 0, 0)",
        "legend": {"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom"},
        "showlegend": False,
        "dragmode": False,
    }
    return Figure(list(traces), shared | layout)
