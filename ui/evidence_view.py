"""The Evidence view: what was measured, and why the average and the worst case differ."""

import streamlit as st

from planner.output.average_gap import average_gap, averages
from planner.output.charts import evidence_charts
from planner.output.study_reports import ROBUSTNESS_MEANING, attack_heading, provenance, robustness_table
from planner.scoring.robustness import robustness
from planner.search.problem import Problem
from planner.search.question import ask
from planner.search.request import Request
from planner.search.schedule import Schedule
from planner.study.evidence import JOINT
from planner.study.gallery import load_gallery
from planner.study.model import Study

from .display import note, section, show

_MOST_ROBUSTNESS_ROWS = 100


def show_evidence(study: Study, request: Request, problem: Problem | None, schedule: Schedule | None) -> None:
    if schedule:
        section("Why the average and the worst case differ")
        explanation = average_gap(schedule)
        held = {a.basis.phrase: a.percent for a in [*averages(schedule).values(), schedule.exposure.worst_case] if a}
        show([explanation])
        if len(held) > 1:
            section(None, evidence_charts.average_against_worst(held))
    if study.evidence and problem:
        mix = schedule.mix if schedule else {}
        section("Accuracy against radius", evidence_charts.accuracy_against_radius(problem, mix))
    if gallery := load_gallery(study.folder):
        section("What a radius looks like")
        known = [name for name in gallery.defenses if name in study.defenses]
        default = [name for name in known if name == known[0] or (schedule and name in schedule.mix)][:4]
        shown = st.multiselect("Defenses to fool", known, default, format_func=study.defenses.label, max_selections=4)
        section(None, evidence_charts.gallery_chart(study, gallery, shown))

    if study.attacks.ids:
        section("The accuracy matrix")
        attack = _pick_attack(study, request, study.attacks.ids, "matrix_attack")
        section(None, evidence_charts.heat_map(study, [attack]))
    section("Replacement-induced robustness")
    attack = _pick_attack(study, request, [*study.attacks.ids, *[JOINT] * bool(study.evidence)], "robustness_attack")
    rows = robustness(study, [attack], ask(study, request).radius if attack == JOINT else None)
    note(ROBUSTNESS_MEANING + " `planner robustness` prints every row." * (len(rows) > _MOST_ROBUSTNESS_ROWS))
    show([robustness_table(study, rows[:_MOST_ROBUSTNESS_ROWS])])
    section("Where the figures came from")
    show([provenance(study)])


def _pick_attack(study: Study, request: Request, attacks: list[str], key: str) -> str:
    titles = {attack: attack_heading(ask(study, request), attack) for attack in attacks}
    return st.selectbox("Attack", attacks, key=key, format_func=titles.__getitem__)
