"""The page: controls on the side, one view in the middle."""

import streamlit as st

from planner.errors import NothingFits, PlannerError
from planner.output.document import STYLE, escape_markdown
from planner.output.sentences import glossary, recommendation
from planner.search.planning import solve
from planner.search.problem import Problem

from . import controls, evidence_view, orders_view, plan_view, what_if
from .display import note, show
from .study_picker import pick_study

_STYLE = """
.block-container { padding: 3.5rem 2rem 4rem; max-width: 72rem }
@media (max-width: 1000px) { .block-container { padding-inline: 1rem } }
.block-container h3 { font-size: 1.2rem }
h2.answer { font-size: 1.45rem; line-height: 1.3; font-weight: 600; margin: 0; padding: 0; overflow-wrap: anywhere }
"""


def show_page() -> None:
    st.set_page_config("Defense Planner", layout="wide", initial_sidebar_state="expanded")
    st.html(f"<style>{STYLE}{_STYLE}</style>")
    try:
        with st.sidebar:
            st.title("Defense Planner")
            choice, study = pick_study()
    except PlannerError as error:
        what_if.forget()
        st.error(escape_markdown(f"This study cannot be opened: {error}"))
        return
    if study is None:
        what_if.forget()
        st.info("Upload study.toml and accuracy.csv (or .xlsx) on the left. `planner init DIR` writes an example.")
        return
    problems = what_if.restore(choice, study)
    with st.sidebar:
        request = controls.request_controls(study)
    view = st.radio("View", what_if.VIEWS, key="view", horizontal=True, label_visibility="collapsed")
    what_if.write_to_url(choice, study, request, view)
    answer = st.container()
    for message in problems:
        answer.warning(escape_markdown(f"The link's what-if was ignored: {message}"))
    problem = schedule = None
    try:
        problem = Problem(study, request)
        schedule = solve(problem)
        with answer:
            st.html(plan_view.headline(recommendation(schedule)))
            note(glossary(schedule))
    except NothingFits as error:
        answer.warning(escape_markdown(str(error)))
    except PlannerError as error:
        answer.warning(escape_markdown(controls.in_app_terms(error)))
    try:
        if view == "Evidence":
            evidence_view.show_evidence(study, request, problem, schedule)
        elif problem and view == "Orders":
            orders_view.show_orders(problem, schedule)
        elif problem:
            plan_view.show_plan(problem, schedule)
    except PlannerError as error:
        show([str(error)])
