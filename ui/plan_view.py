"""The Plan view: the recommendation, its steps, and what other budgets would buy."""

import streamlit as st

from planner.output.assumptions import caveats
from planner.output.charts import bars, data, lines
from planner.output.document import Facts
from planner.output.plan_report import classes_of, step_blocks
from planner.output.sentences import facts
from planner.output.study_reports import FRONTIER_UNFINISHED, LEARNING_KEY
from planner.search.planning import frontier_beside
from planner.search.question import UNSAVED_STUDY
from planner.search.schedule import Schedule

from .answers import Answer
from .display import draw, note, section, show
from .pin import show_pin
from .what_if import WhatIf


def show_plan(what_if: WhatIf, answer: Answer) -> None:
    question, schedule = answer.question, answer.schedule
    if schedule:
        show([Facts(facts(schedule))])
    pinned = show_pin(what_if, schedule)
    section("Steps")
    if schedule and schedule.steps:
        show(step_blocks(question, schedule.steps, schedule.held, wide=True))
        draw(bars.timeline(*data.timeline(schedule)))
    else:
        note(
            "There are none: the plan trains nothing." if schedule else "Without a plan there are no steps and no mix."
        )
    if schedule:
        note(caveats(question))
        section("The mix to deploy")
        draw(bars.shares(data.shares(schedule)))
        section("Class by class")
        show(classes_of(schedule))
        if schedule.exposure.classes is None:
            note("This needs the class of each test image and this mix's answers, which the study does not record.")
    _budgets(answer, pinned)
    if learning := data.learning(question, schedule):
        section("Learning curves")
        note(LEARNING_KEY)
        draw(lines.learning_curves(*learning, question.basis.title))
    section("From the command line")
    st.code(question.command(), language=None, wrap_lines=True)
    if question.study.folder is None:
        note(f"{UNSAVED_STUDY} stands for a folder that holds the files that you uploaded.")


def _budgets(answer: Answer, pinned: Schedule | None) -> None:
    section("What each budget buys")
    question = answer.question
    points, is_whole = frontier_beside(question) if answer.can_search else ([], True)
    if points:
        draw(lines.score_against_budget(data.budget_curve(question, points, answer.schedule, pinned)))
    elif is_whole:
        note("No budget gives a plan, for the reason at the top.")
    if not is_whole:
        note(FRONTIER_UNFINISHED)
    if points and pinned and not data.is_comparable(pinned, question):
        note("The pinned plan is not marked, since its study, score or attacks differ.")
