"""The commands that read a study: plan, orders, frontier and robustness."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..clock import SEARCH_SECONDS
from ..errors import NothingFits
from ..output.exports import SUFFIXES, as_json, export
from ..search.request import OPTIONS
from . import options

if TYPE_CHECKING:
    from ..output.document import Block
    from ..search.problem import Problem

_REPORT_FORMATS = ("text", "json", "markdown")


@click.command()
@options.request(*OPTIONS)
@options.output(list(SUFFIXES))
def plan(destination: options.Destination, **typed: Any) -> None:
    """Recommend what to train within a budget."""
    from ..search.planning import solve

    destination.write(export(solve(_problem(typed)), destination.format, destination.folder))


@click.command()
@options.request(*OPTIONS)
@options.output(_REPORT_FORMATS)
def orders(destination: options.Destination, **typed: Any) -> None:
    """Compare the orders in which components can be trained."""
    from ..output.assumptions import small_print
    from ..output.orders_report import orders_blocks
    from ..search.comparison import orders as list_orders
    from ..search.planning import solve

    problem = _problem(typed)
    try:
        schedule = solve(problem)
    except NothingFits:
        schedule = None
    listed = list_orders(problem, schedule)
    records = [vars(order) | {"steps": [step.model_dump() for step in order.steps]} for order in listed]
    losses, context = schedule.class_losses if schedule else {}, _context(problem, "orders", destination.folder)
    blocks = [*orders_blocks(problem, listed, schedule), *small_print(problem.question, "orders", destination.folder)]
    _report(destination, blocks, {"orders": records, "class_losses": losses, **context})


@click.command()
@options.request(*(name for name in OPTIONS if name not in ("budget", "target")))
@options.output(_REPORT_FORMATS)
def frontier(destination: options.Destination, **typed: Any) -> None:
    """Show the best score at every budget."""
    from ..output.assumptions import small_print
    from ..output.study_reports import frontier_blocks
    from ..search.planning import frontier as trace_frontier

    problem = _problem(typed)
    points = trace_frontier(problem)
    ending = small_print(
        problem.question, "frontier", destination.folder, averages=problem.request.objective == "average"
    )
    record = {"frontier": [point.model_dump() for point in points], **_context(problem, "frontier", destination.folder)}
    _report(destination, [*frontier_blocks(problem, points), *ending], record)


@click.command()
@options.request("attacks", "epsilon")
@options.output(_REPORT_FORMATS)
def robustness(destination: options.Destination, **typed: Any) -> None:
    """Show how much of each attack is lost on other defenses."""
    from pydantic_core import to_json

    from ..output.assumptions import small_print
    from ..output.study_reports import robustness_blocks
    from ..scoring.robustness import robustness as robustness_of
    from ..search.question import ask

    question = ask(*options.study_and_request(**typed))
    found = robustness_of(question.study, question.attacks, question.radius)
    if destination.format == "json":
        rows = (row for figures in found for row in figures.records(question.study.defenses))
        command = question.command("robustness", destination.folder)
        # The standard encoder needs all rows at once, and is too slow for millions of figures.
        record = {"rows": rows, "norm": question.study.norm, "epsilon": question.radius, "command": command}
        destination.write(to_json(record, indent=2) + b"\n")
    else:
        ending = small_print(question, "robustness", destination.folder, averages=False)
        _report(destination, [*robustness_blocks(question, found), *ending], {})


def _problem(typed: dict[str, Any]) -> Problem:
    from ..search.problem import Problem

    return Problem(*options.study_and_request(**typed), SEARCH_SECONDS)


def _context(problem: Problem, verb: str, start: Path) -> dict[str, Any]:
    question = problem.question
    return {
        "status": "feasible" if problem.was_cut_short else "optimal",
        "objective": question.request.objective,
        "against": question.basis.against,
        "worst_case_against": question.worst_case_basis.against,
        "norm": question.study.norm,
        "epsilon": question.radius,
        "command": question.command(verb, start),
    }


def _report(destination: options.Destination, blocks: Sequence[Block], record: dict[str, Any]) -> None:
    from ..output.document import as_markdown, as_text

    render = as_markdown if destination.format == "markdown" else as_text
    destination.write(as_json(record) if destination.format == "json" else render(blocks))


COMMANDS = [plan, orders, frontier, robustness]
