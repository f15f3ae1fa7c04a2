"""Figure 2's trees."""

from plotly.graph_objects import Figure

from .data import Trees
from .style import ACCENT, NEUTRAL, Trace, axis, figure, rows_axis, text, wrapped

# Line and marker differ as well as colour. Later kinds are drawn on top.
_LOOKS = {
    "Infeasible": ({"color": NEUTRAL, "width": 1, "dash": "dot"}, "x"),
    "Over budget": ({"color": NEUTRAL, "width": 1, "dash": "dash"}, "circle-open"),
    "Within budget": ({"color": NEUTRAL, "width": 2}, "circle"),
    "Recommended": ({"color": ACCENT, "width": 5}, "circle"),
}
_MOST_LABELLED_STEPS = 7


def order_trees(trees: Trees) -> Figure:
    depth = max(node.depth for node in trees.nodes)
    traces: list[Trace] = []
    for kind, (line, symbol) in _LOOKS.items():
        nodes = [node for node in trees.nodes if node.kind == kind]
        joined = [node for node in nodes if node.parent_row is not None]
        edges = {
            "x": [x for node in joined for x in (node.depth - 1, node.depth, None)],
            "y": [y for node in joined for y in (node.parent_row, node.row, None)],
        }
        traces.append(edges | {"mode": "lines", "line": line, "hoverinfo": "skip", "showlegend": False})
        traces.append(
            {
                "name": kind,
                "x": [node.depth for node in nodes],
                "y": [node.row for node in nodes],
                "mode": "markers+text" if depth <= _MOST_LABELLED_STEPS else "markers",
                "marker": {"symbol": symbol, "size": 15 if kind == "Recommended" else 10, "color": line["color"]},
                "text": [_label(node.label, max(7, 48 // depth)) for node in nodes],
                "textposition": "top center",
                "cliponaxis": False,
                "hovertext": [text(node.label) for node in nodes],
                "hoverinfo": "text",
            }
        )
    captions = [f"<b>{name}</b><br>{wrapped(verdict, 24)}".removesuffix("<br>") for name, verdict in trees.captions]
    return figure(
        traces,
        130 + 48 * len(captions),
        showlegend=True,
        xaxis=axis("Step", range=[0.5, depth + 0.6], dtick=1 + depth // 12, showgrid=False),
        yaxis=rows_axis(captions) | {"side": "right"},
    )


def _label(name: str, width: int) -> str:
    """A long name's last two words get a line of their own, since they tell a family's steps apart."""
    words = name.split()
    lines = [words[:-2], words[-2:]] if len(name) > width and len(words) > 2 else [words]
    return "<br>".join(text(" ".join(line), width) for line in lines)
