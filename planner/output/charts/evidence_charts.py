"""Charts of what a study measured."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
from plotly.graph_objects import Figure

from ...scoring.images import accuracy_by_radius
from ...search.problem import Problem
from ...sets import as_table
from ...study.gallery import Gallery
from ...study.model import Study
from ..sentences import attack_text
from .style import ACCENT, DASHES, NEUTRAL, PALETTE, Trace, axis, defense_colours, figure, rule_at, text, ticks

MOST_ROWS, MOST_COLUMNS = 100, 40
_MOST_PRINTED_COLUMNS = 14


def heat_map(study: Study, attacks: Sequence[str]) -> Figure:
    """A box marks each cell whose defense the attack aimed at."""
    matrix, labels = study.matrix, study.defenses.labels[:MOST_COLUMNS]
    chosen = [number for number, (attack, _) in enumerate(matrix.rows) if attack in attacks]
    rows = [matrix.rows[number] for number in chosen[:MOST_ROWS]]
    values = np.vstack([matrix.clean, matrix.values[chosen[:MOST_ROWS]]])[:, : len(labels)]
    names = ["No attack", *(attack_text(study, attack, study.defenses.ids_in(targets)) for attack, targets in rows)]
    cells = {
        "type": "heatmap",
        "z": values.tolist(),
        "zmin": 0,
        "zmax": 100,
        "colorscale": "Cividis",
        "colorbar": {"title": {"text": "Accuracy (%)"}, "lenmode": "pixels", "len": 180, "y": 1, "yanchor": "top"},
        "texttemplate": "%{z:.1f}" if len(labels) <= _MOST_PRINTED_COLUMNS else "",
        "hovertext": [[f"{text(name)}<br>answered by {text(label)}" for label in labels] for name in names],
        "hovertemplate": "%{hovertext}: %{z:.2f}%<extra></extra>",
        "xgap": 2,
        "ygap": 2,
    }
    aimed = np.argwhere(as_table([0, *(targets for _, targets in rows)], len(study.defenses))[:, : len(labels)])
    corners = np.array([(-1, -1), (-1, 1), (1, 1), (1, -1), (-1, -1), (np.nan, np.nan)]) * (0.42, 0.47)
    y, x = (aimed[:, None] + corners).reshape(-1, 2).T.tolist()
    boxes = {"x": x, "y": y, "mode": "lines", "line": {"color": ACCENT, "width": 2}, "hoverinfo": "skip"}
    cut = len(chosen) > MOST_ROWS or len(study.defenses) > MOST_COLUMNS
    title = (
        "Defense that answers (boxed: the attack aimed at it)"
        + f"; at most {MOST_ROWS} rows and {MOST_COLUMNS} columns" * cut
    )
    return figure(
        [cells, boxes],
        170 + 24 * max(len(names), 5),
        xaxis=axis(title, side="top", range=[-0.5, len(labels) - 0.5]) | ticks(labels, 16),
        yaxis=ticks(names, 36) | {"range": [len(names) - 0.5, -0.5]},
    )


def average_against_worst(held: Mapping[str, float]) -> Figure:
    """Averages, and last the worst case."""
    bars = {
        "type": "bar",
        "orientation": "h",
        "y": list(range(len(held))),
        "x": list(held.values()),
        "text": [f"{value:.2f}%" for value in held.values()],
        "hovertext": [text(name) for name in held],
        "hoverinfo": "text",
        "marker": {"color": [*[NEUTRAL] * (len(held) - 1), PALETTE[0]]},
    }
    names = ticks(list(held), 46) | {"autorange": "reversed"}
    return figure([bars], 110 + 36 * len(held), xaxis=axis("Accuracy (%)", range=[0, 100]), yaxis=names)


def accuracy_against_radius(problem: Problem, mix: Mapping[str, float]) -> Figure:
    study, radius = problem.study, problem.question.radius
    assert study.evidence is not None and study.manifest.epsilon is not None and radius is not None
    radii = np.linspace(0, max(3 * study.manifest.epsilon, 1.1 * radius), 61)
    traces: list[Trace] = []

    def add(name: str, shares: Mapping[int, float], line: dict[str, object]) -> None:
        assert study.evidence is not None
        held = accuracy_by_radius(study.evidence, shares, radii)
        traces.append({"name": text(name, 30), "x": radii.tolist(), "y": held.tolist(), "mode": "lines", "line": line})

    for (index, name), dash in zip(enumerate(study.defenses.ids), cycle(DASHES)):
        if 1 << index in study.evidence.missed:
            add(study.defenses.label(name), {index: 1}, {"color": defense_colours(study)[name], "dash": dash})
    shares = {study.defenses.index(name): share for name, share in mix.items()}
    if study.defenses.mask(mix) in problem.worst_cases.bounds:
        add("Recommended mix", shares, {"color": "rgba(138, 143, 152, 0.45)", "width": 10})
    return figure(
        traces[::-1],
        480,
        showlegend=True,
        xaxis=axis("Radius (L2 norm, pixels from 0 to 1)"),
        yaxis=axis("Worst-case accuracy (%)", range=[0, 100]),
        **rule_at(radius, f"L2 {radius}"),
    )


def gallery_chart(study: Study, gallery: Gallery, defenses: Sequence[str]) -> Figure:
    """The originals, and below them the shortest example found for each of `defenses`."""
    shown = [gallery.defenses.index(name) for name in defenses if name in gallery.defenses][:4]
    images = np.concatenate([gallery.originals[None], gallery.examples[shown]])
    stride = -(-images.shape[2] // 96)
    images = np.broadcast_to(images, (*images.shape[:-1], 3))[:, :, ::stride, ::stride]
    lines, columns, height, width, _ = images.shape
    above, beside = max(3, height // 3), max(1, width // 7)
    tiles = np.zeros((lines, above + height, columns, beside + width, 4))
    tiles[:, above:, :, beside:, :3], tiles[:, above:, :, beside:, 3] = images.transpose(0, 2, 1, 3, 4), 1
    pixels = tiles.reshape(lines * (above + height), -1, 4).astype(np.uint8)
    norms = [[f"{norm:.2f}" if np.isfinite(norm) else "missed" for norm in gallery.norms[row]] for row in shown]
    captions = {
        "x": [column * (beside + width) + beside + width / 2 for _ in range(lines) for column in range(columns)],
        "y": [line * (above + height) + above / 2 for line in range(lines) for _ in range(columns)],
        "text": [text(caption, 10) for row in (gallery.classes, *norms) for caption in row],
        "mode": "text",
        "textfont": {"size": 10},
        "hoverinfo": "skip",
    }
    names = ["Original", *(f"Fools {study.defenses.label(gallery.defenses[row])}, at L2" for row in shown)]
    middles = [line * (above + height) + above + height / 2 for line in range(lines)]
    return figure(
        [{"type": "image", "z": pixels, "colormodel": "rgba", "hoverinfo": "skip"}, captions],
        40 + 115 * lines,
        xaxis={"visible": False, "range": [0, pixels.shape[1]]},
        yaxis=ticks(names, 26) | {"tickvals": middles, "range": [pixels.shape[0], 0]},
    )
