"""A schedule as one HTML file that opens offline."""

import html
from pathlib import Path

from plotly.graph_objects import Figure

from ..search.planning import frontier
from ..search.problem import Problem
from ..search.schedule import Schedule
from ..study.gallery import load_gallery
from .assumptions import small_print
from .charts import evidence_charts, plan_charts
from .document import STYLE, Facts, Heading, as_html
from .plan_report import step_blocks
from .sentences import facts, glossary, recommendation
from .study_reports import provenance

_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline';
  img-src data: blob:">
<title>{title}</title>
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem; color: #222 }}
h1 {{ font-size: 1.5rem; line-height: 1.3 }}
{style}
</style>
</head>
<body>
<p>Defense Planner: {title}</p>
<h1>{answer}</h1>
{body}
</body>
</html>
"""


def html_report(schedule: Schedule, start: Path) -> str:
    question, study = schedule.question, schedule.question.study
    problem = Problem(study, question.request)
    charts: dict[str, Figure] = {"Timeline": plan_charts.timeline(schedule)} if schedule.steps else {}
    charts["The mix to deploy"] = plan_charts.mix_bar(schedule)
    charts["What each budget buys"] = plan_charts.score_against_budget(problem, frontier(problem), schedule)
    if study.evidence:
        charts["Accuracy against radius"] = evidence_charts.accuracy_against_radius(problem, schedule.mix)
    if study.matrix.rows:
        charts["The accuracy matrix"] = evidence_charts.heat_map(study, question.attacks)
    # A report gets passed around, so only a bundled study's public images go into it.
    if study.bundled_as and (gallery := load_gallery(study.folder)):
        charts["What a radius looks like"] = evidence_charts.gallery_chart(study, gallery, list(schedule.mix))
    parts = [as_html([Facts(facts(schedule)), Heading("Steps"), *step_blocks(question, schedule.steps, wide=True)])]
    parts = [as_html([glossary(schedule)]), *parts, as_html(small_print(question, "plan", start))]
    for number, (title, chart) in enumerate(charts.items()):
        chart.update_layout(template="plotly_white")
        options = {"displayModeBar": False, "responsive": True}
        drawn = chart.to_html(options, include_plotlyjs=number == 0, full_html=False, div_id=f"chart-{number}")
        parts += [as_html([Heading(title)]), drawn]
    parts.append(as_html([Heading("Where the figures came from"), provenance(study)]))
    answer = html.escape(recommendation(schedule))
    return _PAGE.format(title=html.escape(study.name), style=STYLE, answer=answer, body="\n".join(parts))
