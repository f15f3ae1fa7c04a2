"""The commands that read a study: plan, orders, frontier and robustness."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..output.exports import SUFFIXES, as_json, export
from . import options

if TYPE_CHECKING:
    from ..output.document import Block
    from ..search.problem import Problem

_REPORT_FORMATS = ("text", "json", "markdown")


@click.command()
@options.budget
@options.study
@click.option("--target", metavar="PERCENT", help="Find the cheapest plan that reaches this score.")
@options.min_clean
@options.workers
@options.scoring
@options.output(list(SUFFIXES))
def plan(file_format: str | None, output: Path | None, force: bool, **request: Any) -> None:
    """Recommend what to train within a budget."""
    from ..search.planning import solve

    file_format = options.chosen_format(file_format, output, list(SUFFIXES))
    options.deliver(export(solve(options.problem_of(**request)), file_format), output, force)


@click.command()
@options.study
@options.budget
@options.scoring
@options.output(_REPORT_FORMATS)
def orders(file_format: str | None, output: Path | None, force: bool, **request: Any) -> None:
    """Compare the orders in which components can be trained."""
    from ..output.orders_report import orders_blocks
    from ..search.orders import orders as list_orders

    problem = options.problem_of(**request)
    listed = list_orders(problem)
    record = {"orders": [asdict(order) for order in listed], **_context(problem)}
    _report(orders_blocks(problem, listed), record, file_format, output, force)


@click.command()
@options.study
@options.min_clean
@options.workers
@options.scoring
@options.output(_REPORT_FORMATS)
def frontier(file_format: str | None, output: Path | None, force: bool, **request: Any) -> None:
    """Show the best score at every budget."""
    from ..output.study_reports import frontier_blocks
    from ..search.planning import frontier as trace_frontier

    problem = options.problem_of(**request)
    points = trace_frontier(problem)
    record = {"frontier": [asdict(point) for point in points], **_context(problem)}
    _report(frontier_blocks(problem, points), record, file_format, output, force)


@click.command()
@options.study
@options.attack
@options.epsilon
@options.output(_REPORT_FORMATS)
def robustness(study: str, file_format: str | None, output: Path | None, force: bool, **request: Any) -> None:
    """Show how much of each attack is lost on other defenses."""
    from ..output.study_reports import robustness_blocks
    from ..scoring.robustness import robustness as robustness_rows
    from ..search.request import Request
    from ..study.folder import load_study

    opened = load_study(study)
    resolved = Request(**request).resolved(opened)
    rows = robustness_rows(opened, resolved.attacks, resolved.epsilon)
    record = {"rows": [vars(row) for row in rows], "epsilon": resolved.epsilon}
    _report(robustness_blocks(opened, rows, resolved.epsilon), record, file_format, output, force)


def _context(problem: "Problem") -> dict[str, Any]:
    from ..search.planning import against

    status = "feasible" if problem.was_cut_short else "optimal"
    return {
        "status": status,
        "objective": problem.request.objective,
        "against": against(problem),
        "epsilon": problem.request.epsilon,
    }


def _report(
    blocks: Sequence["Block"], record: dict[str, Any], file_format: str | None, output: Path | None, force: bool
) -> None:
    from ..output.document import as_markdown, as_text

    file_format = options.chosen_format(file_format, output, _REPORT_FORMATS)
    render = as_markdown if file_format == "markdown" else as_text
    options.deliver(as_json(record) if file_format == "json" else render(blocks), output, force)


COMMANDS = [plan, orders, frontier, robustness]
