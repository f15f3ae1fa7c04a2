"""The Orders view: Figure 2's trees, and chosen orders side by side."""

import streamlit as st

from planner.output.assumptions import caveats
from planner.output.charts import order_charts
from planner.output.document import Heading
from planner.output.orders_report import order_title, scope
from planner.output.plan_report import step_blocks
from planner.search.comparison import orders
from planner.search.problem import Problem
from planner.search.schedule import Schedule

from .display import note, section, show


def show_orders(problem: Problem, schedule: Schedule | None) -> None:
    listed = orders(problem, schedule)
    show([scope(problem, listed, schedule)])
    if not listed:
        return
    path = schedule.starting_order if schedule else []
    section("The orders as trees", order_charts.trees(problem, listed, path))

    section("Compare orders")
    feasible = {order.name: order for order in listed if order.feasible}
    recommended = [name for name, order in feasible.items() if path and order.components[: len(path)] == path][:1]
    shortlist = [name for name, order in feasible.items() if order.shortlisted] or list(feasible)[:2]
    default = [name for name in feasible if name in (*recommended, *shortlist)]
    chosen = [
        feasible[name] for name in st.multiselect("Orders", list(feasible), default, label_visibility="collapsed")
    ]
    if chosen:
        section("Score over time", order_charts.score_over_time(problem, chosen))
        for order in chosen:
            show([Heading(order_title(problem.study, order)), *step_blocks(problem.question, order.steps, wide=True)])
        note(caveats(problem.question))
