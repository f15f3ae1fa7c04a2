"""Colours, labels and layout that every chart shares."""

import html
from collections.abc import Sequence
from functools import lru_cache
from itertools import cycle
from typing import Any

from plotly.graph_objects import Figure

from ...study.model import Study

# Okabe and Ito's colours, then Paul Tol's: made for colour-blind readers, and visible on white and on black.
PALETTE = (
    *("#0072B2", "#009E73", "#56B4E9", "#CC79A7", "#E69F00", "#D55E00", "#AA4499"),
    *("#999933", "#44AA99", "#CC6677", "#6699CC", "#997700", "#DDCC77", "#EE8866"),
)
DASHES = ("solid", "dash", "dot", "dashdot")
NEUTRAL, ACCENT = "#8A8F98", "#D55E00"

Trace = dict[str, Any]


@lru_cache(maxsize=8)
def defense_colours(study: Study) -> dict[str, str]:
    return dict(zip(study.defenses.ids, cycle(PALETTE)))


@lru_cache(maxsize=8)
def component_colours(study: Study) -> dict[str, str]:
    """A component shares the colour of its namesake among the defenses, or else of one that needs it."""
    of_defense = defense_colours(study)
    colours = {name: of_defense[name] for name in study.components.ids if name in of_defense}
    for name, spare in zip(study.components.ids, cycle(reversed(PALETTE))):
        users = (of_defense[d] for d, defense in study.manifest.defenses.items() if name in defense.needs)
        colours.setdefault(name, next((colour for colour in users if colour not in colours.values()), spare))
    return colours


def text(name: str, most: int = 200) -> str:
    """Plotly reads tags in labels."""
    return html.escape(name if len(name) <= most else name[: most - 1] + "…", quote=False)


def axis(title: str, **settings: Any) -> dict[str, Any]:
    return {"title": {"text": title}, "automargin": True, "zeroline": False, **settings}


def ticks(labels: Sequence[str], most: int = 30) -> dict[str, Any]:
    """An axis of names by position, so that two names that shorten alike stay apart."""
    shown = [text(label, most) for label in labels]
    return {
        "tickvals": list(range(len(labels))),
        "ticktext": shown,
        "automargin": True,
        "showgrid": False,
        "zeroline": False,
    }


def rule_at(x: float, label: str) -> dict[str, Any]:
    """Layout for a labelled vertical line."""
    line = {"color": NEUTRAL, "dash": "dash", "width": 2}
    return {
        "shapes": [{"type": "line", "x0": x, "x1": x, "y0": 0, "y1": 1, "yref": "paper", "line": line}],
        "annotations": [{"x": x, "y": 1, "yref": "paper", "yanchor": "bottom", "text": label, "showarrow": False}],
    }


def figure(traces: Sequence[Trace], height: int, **layout: Any) -> Figure:
    shared = {
        "template": {},
        "height": height,
        "margin": {"l": 10, "r": 30, "t": 30, "b": 10},
        "legend": {"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom"},
        "showlegend": False,
    }
    return Figure(list(traces), shared | layout)
