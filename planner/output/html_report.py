"""A schedule as one HTML file that opens offline."""

from collections.abc import Iterator
from pathlib import Path

from plotly.graph_objects import Figure

from ..errors import some_of
from ..search.planning import frontier_beside
from ..search.schedule import Schedule
from ..study.gallery import load_gallery
from .assumptions import small_print
from .charts import bars, data, evidence_data, grids, lines
from .document import Facts, Heading, as_html
from .html_page import chart_html, html_page
from .plan_report import classes_of, step_blocks
from .sentences import facts, glossary, recommendation
from .study_reports import FRONTIER_UNFINISHED, LEARNING_KEY, provenance, radius_key

_MOST_MATRICES = 6


def html_report(schedule: Schedule, start: Path) -> str:
    question, study = schedule.question, schedule.question.study
    parts = [as_html([glossary(schedule), Facts(facts(schedule))])]
    if schedule.steps:
        parts.append(as_html([Heading("Steps"), *step_blocks(question, schedule.steps, schedule.held, wide=True)]))
    if classes := classes_of(schedule):
        parts.append(as_html([Heading("Class by class"), *classes]))
    parts.append(as_html(small_print(question, "plan", start)))
    for number, (title, remark, chart) in enumerate(_charts(schedule)):
        parts += [as_html([Heading(title), *filter(None, [remark])]), chart_html(chart, number)]
    if question.attacks:
        parts.append(as_html([Heading("The accuracy matrix")]))
    for attack in question.attacks[:_MOST_MATRICES]:
        parts.append(grids.matrix_html(evidence_data.matrix_view(question, attack, schedule.mix)))
    if left_out := question.attacks[_MOST_MATRICES:]:
        parts.append(as_html([f"Not shown: {some_of(map(study.attacks.label, left_out))}."]))
    parts += [*_gallery(schedule), as_html([Heading("Where the figures came from"), provenance(study)])]
    return html_page(study.name, recommendation(schedule), parts)


def _charts(schedule: Schedule) -> Iterator[tuple[str, str, Figure]]:
    """Each with its title and a remark."""
    question = schedule.question
    if schedule.steps:
        yield "Timeline", "", bars.timeline(*data.timeline(schedule))
    yield "The mix to deploy", "", bars.shares(data.shares(schedule))
    points, is_whole = frontier_beside(question)
    if points:
        curve = lines.score_against_budget(data.budget_curve(question, points, schedule))
        yield "What each budget buys", "" if is_whole else FRONTIER_UNFINISHED, curve
    if learning := data.learning(question, schedule):
        yield "Learning curves", LEARNING_KEY, lines.learning_curves(*learning, question.basis.title)
    if question.study.has_every_radius and (curves := evidence_data.accuracy_against_radius(question, schedule)):
        chart = lines.accuracy_against_radius(curves, evidence_data.radius_scale(question))
        yield "Accuracy against radius", radius_key(question), chart


def _gallery(schedule: Schedule) -> Iterator[str]:
    """A report gets passed around, so only a bundled study's public images go into it."""
    study = schedule.question.study
    if study.bundled_as and (gallery := load_gallery(study.folder)):
        yield as_html([Heading("What a radius looks like"), grids.GALLERY_KEY])
        for name in schedule.mix:
            if name in gallery.defenses:
                yield grids.gallery_html(study.defenses.label(name), evidence_data.gallery_tiles(study, gallery, name))
