"""The Plan view: the recommendation, its steps, and what other budgets would buy."""

import html
import io
import zipfile
from functools import partial

import streamlit as st

from planner.errors import NothingFits
from planner.output.assumptions import caveats
from planner.output.charts import plan_charts
from planner.output.document import Facts, Table
from planner.output.exports import SCRIPT_FORMATS, SUFFIXES, export
from planner.output.plan_report import step_blocks
from planner.output.sentences import facts, mix_text, what_to_train
from planner.search.planning import frontier
from planner.search.problem import Problem
from planner.search.question import Question
from planner.search.schedule import Schedule
from planner.study.copies import files_with_costs

from .display import note, section, show

_FORMAT_LABELS = {"json": "JSON", "csv": "CSV", "html": "HTML report"}


def headline(sentence: str) -> str:
    return f'<h2 class="answer">{html.escape(sentence)}</h2>'


def show_plan(problem: Problem, schedule: Schedule | None) -> None:
    pinned: Schedule | None = st.session_state.get("pinned")
    if schedule:
        show([Facts(facts(schedule))])
        _pin(schedule, pinned)
    if schedule and schedule.steps:
        section("Steps")
        show(step_blocks(problem.question, schedule.steps, wide=True))
        note(caveats(problem.question))
        section("Timeline", plan_charts.timeline(schedule))
    if schedule:
        section("The mix to deploy", plan_charts.mix_bar(schedule))
    try:
        comparable = pinned if pinned and pinned.held.basis == problem.question.basis else None
        section(
            "What each budget buys", plan_charts.score_against_budget(problem, frontier(problem), schedule, comparable)
        )
    except NothingFits:
        return  # The sentence at the top has said why.
    if problem.was_cut_short:
        note("The search was cut short, so better plans may exist. Raise the search time limit.")
    if schedule:
        _downloads(schedule)


def _pin(schedule: Schedule, pinned: Schedule | None) -> None:
    with st.container(horizontal=True):
        st.button("Pin to compare", on_click=st.session_state.update, args=({"pinned": schedule},))
        if pinned:
            st.button("Unpin", on_click=st.session_state.pop, args=("pinned", None))
    if pinned:
        columns = _summary(pinned), _summary(schedule)
        show([Table(["", "Pinned", "Current"], [[title, *(c[title] for c in columns)] for title in columns[0]])])


def _summary(schedule: Schedule) -> dict[str, str]:
    return {
        "Options": schedule.question.command().removeprefix("planner plan").strip(),
        "Train": what_to_train(schedule) or "nothing",
        "Time": f"{schedule.total_seconds:.2f} s",
        "Score": f"{schedule.score:.2f}% {schedule.held.basis.phrase}",
        "Deploy": mix_text(schedule.question.study, schedule.mix),
        "Retries": "unknown" if schedule.exposure.retries is None else f"{schedule.exposure.retries:.2f}%",
        "Clean accuracy": f"{schedule.clean:.2f}%",
    }


def _downloads(schedule: Schedule) -> None:
    section("Take it with you")
    can_run = schedule.question.study.recipe is not None and bool(schedule.steps)
    with st.container(horizontal=True):
        for file_format, suffix in SUFFIXES.items():
            st.download_button(
                _FORMAT_LABELS.get(file_format, file_format.capitalize()),
                partial(export, schedule, file_format),
                f"schedule{suffix}",
                on_click="ignore",
                disabled=file_format in SCRIPT_FORMATS and not can_run,
            )
        st.download_button(
            "Study, with your costs", partial(zipped_study, schedule.question), "study.zip", on_click="ignore"
        )
    if not can_run:
        note("Scripts need a plan with steps, from a study that says how its components are trained.")
    note("The same plan from the command line. This page's address holds the what-if too.")
    st.code(schedule.question.command(), language=None, wrap_lines=True)


def zipped_study(problem: Question) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files_with_costs(problem.study, problem.request.costs).items():
            archive.writestr(name, data)
    return content.getvalue()
