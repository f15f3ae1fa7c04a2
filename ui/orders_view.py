"""The Orders view: Figure 2's trees, and chosen orders side by side."""

from collections.abc import Sequence

from planner.clock import SIDE_SECONDS
from planner.errors import NothingFits
from planner.output.assumptions import caveats
from planner.output.charts import data, lines, trees
from planner.output.document import Heading
from planner.output.orders_report import order_title, scope
from planner.output.plan_report import step_blocks
from planner.search.comparison import Order, orders, starting_score
from planner.search.problem import Problem

from .answers import Answer
from .display import draw, note, section, show
from .selections import select_several
from .what_if import WhatIf

_NO_ORDERS = "There are no orders to show, for the reason at the top."


def show_orders(what_if: WhatIf, answer: Answer) -> None:
    question, schedule = answer.question, answer.schedule
    if not answer.can_search:
        note(_NO_ORDERS)
        return
    problem = Problem(question.study, question.request, SIDE_SECONDS)
    try:
        listed = orders(problem, schedule, also=what_if.selections.orders or ())
    except NothingFits as error:
        note(_NO_ORDERS if schedule is None else error.plainly)
        return
    show([scope(problem, listed, schedule)])
    if listed:
        section("The orders as trees")
        draw(trees.order_trees(data.trees(question, listed, schedule.starting_order if schedule else [])))
        _compare(what_if, problem, [order for order in listed if order.feasible])


def _compare(what_if: WhatIf, problem: Problem, feasible: Sequence[Order]) -> None:
    section("Compare orders")
    question, names = problem.question, [order.name for order in feasible]
    usual = [order.name for order in feasible if order.shortlisted] or names[:2]
    chosen = select_several(what_if, "orders", "Orders", dict(zip(names, names, strict=True)), usual, most=12)
    shown = [order for order in feasible if order.name in chosen or order.recommended]
    if not shown:
        note("Choose some orders to see their scores over time.")
        return
    curves, scale = data.scores_over_time(question, shown, starting_score(problem))
    draw(lines.score_over_time(curves, scale, question.basis.title))
    if any(step.score is None and step.repertoire for order in shown for step in order.steps):
        note("A line is at 0 wherever its repertoire has no score.")
    for order in sorted(shown, key=lambda order: not order.recommended):
        show([Heading(order_title(question, order)), *step_blocks(question, order.steps, wide=True)])
    note(caveats(question))
