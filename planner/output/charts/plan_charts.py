"""Charts of one schedule."""

from collections.abc import Sequence

from plotly.graph_objects import Figure

from ...durations import format_seconds
from ...schedule_file import FrontierPoint
from ...search.problem import Problem
from ...search.schedule import Schedule
from .style import (
    ACCENT,
    NEUTRAL,
    PALETTE,
    Trace,
    axis,
    component_colours,
    defense_colours,
    figure,
    rule_at,
    text,
    ticks,
)

_BAR = {"type": "bar", "orientation": "h", "hoverinfo": "text", "insidetextanchor": "middle", "textangle": 0}


def timeline(schedule: Schedule) -> Figure:
    study, steps, budget = schedule.question.study, schedule.steps, schedule.question.request.budget
    labels = [text(study.components.label(step.component)) for step in steps]
    bars = _BAR | {
        "y": [step.worker for step in steps],
        "base": [step.start_seconds for step in steps],
        "x": [step.end_seconds - step.start_seconds for step in steps],
        "text": labels,
        "textposition": "inside",
        "hovertext": [
            f"{label}: done at {format_seconds(s.end_seconds)}" for label, s in zip(labels, steps, strict=True)
        ],
        "marker": {"color": [component_colours(study)[step.component] for step in steps], "line": {"width": 1}},
    }
    workers = 1 + max(step.worker for step in steps)
    return figure(
        [bars],
        110 + 44 * workers,
        barmode="overlay",
        xaxis=axis("Time (s)", range=[0, 1.08 * max(budget or 0, schedule.total_seconds, 1)]),
        yaxis=ticks([f"Worker {worker}" for worker in range(workers)]) | {"autorange": "reversed"},
        **(rule_at(budget, f"Budget: {budget:.10g} s") if budget is not None else {}),
    )


def mix_bar(schedule: Schedule) -> Figure:
    study, mix = schedule.question.study, schedule.mix
    bars = _BAR | {
        "y": list(range(len(mix))),
        "x": [100 * share for share in mix.values()],
        "text": [f"{share:.1%}" for share in mix.values()],
        "hovertext": [text(study.defenses.label(name)) for name in mix],
        "marker": {"color": [defense_colours(study)[name] for name in mix]},
    }
    names = ticks([study.defenses.label(name) for name in mix]) | {"autorange": "reversed"}
    return figure([bars], 110 + 36 * len(mix), xaxis=axis("Share of queries (%)", range=[0, 100]), yaxis=names)


def score_against_budget(
    problem: Problem, points: Sequence[FrontierPoint], current: Schedule | None, pinned: Schedule | None = None
) -> Figure:
    budget = problem.request.budget
    looks = [(pinned, "Pinned", "diamond", NEUTRAL), (current, "This plan", "star", ACCENT)]
    marked = [(schedule, name, symbol, colour) for schedule, name, symbol, colour in looks if schedule]
    end = 1.1 * max(points[-1].seconds, budget or 0, 1, *(schedule.total_seconds for schedule, *_ in marked))
    trained = [text(problem.study.components.join(point.components)) for point in points]
    traces: list[Trace] = [
        {
            "name": "Best score",
            "x": [*(point.seconds for point in points), end],
            "y": [*(point.score for point in points), points[-1].score],
            "mode": "lines+markers",
            "marker": {"size": [*[7] * len(points), 0], "opacity": 1},
            "line": {"shape": "hv", "color": PALETTE[0]},
            "hoverinfo": "text",
            "hovertext": [
                f"{format_seconds(p.seconds)}: {p.score:.2f}%<br>{t}" for p, t in zip(points, trained, strict=True)
            ],
        }
    ]
    for schedule, name, symbol, colour in marked:
        place = {"x": [schedule.total_seconds], "y": [schedule.score], "cliponaxis": False}
        traces.append(
            place | {"name": name, "mode": "markers", "marker": {"symbol": symbol, "size": 17, "color": colour}}
        )
    return figure(
        traces,
        340,
        showlegend=True,
        xaxis=axis("Budget (s)", range=[0, end]),
        yaxis=axis(problem.question.basis.title, range=[0, 100]),
        **(rule_at(budget, "Your budget") if budget is not None else {}),
    )
