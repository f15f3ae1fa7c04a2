"""Options that several commands share, and writing a command's result."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import InputError
from ..output.exports import SUFFIXES

if TYPE_CHECKING:
    from ..search.problem import Problem

Decorator = Callable[[Any], Any]


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


study = click.option(
    "--study", default="paper-fashion-mnist", show_default=True, metavar="NAME|DIR", help="A bundled study or a folder."
)
attack = click.option("--attack", "attacks", multiple=True, metavar="NAME", help="Repeatable. Default: all attacks.")
epsilon = click.option("--epsilon", metavar="RADIUS", help="L2 radius, for a study with per-image evidence.")
budget = click.option("--budget", metavar="TIME", help="Training time: 400, 400s, 6m40s or 1.5h.")
workers = click.option("--workers", default=1, metavar="N", help="Train on N workers; times are then wall-clock.")
min_clean = click.option("--min-clean", metavar="PERCENT", help="Floor on the final mix's clean accuracy.")
scoring = together(
    click.option(
        "--objective", default="worst-case", show_default=True, metavar="NAME", help="worst-case, average or retries."
    ),
    attack,
    epsilon,
    click.option("--have", multiple=True, metavar="COMPONENT", help="Already trained, so free. Repeatable."),
    click.option("--cost", "costs", multiple=True, metavar="COMPONENT=TIME", help="Replace a cost. Repeatable."),
    click.option("--time-limit", metavar="TIME", help="Stop searching then, with the best found and its bound."),
)


def output(formats: Sequence[str]) -> Decorator:
    return together(
        click.option(
            "--format", "file_format", type=click.Choice(formats, case_sensitive=False), help="Default: text."
        ),
        click.option("--output", type=Path, metavar="FILE", help="Write here; the suffix chooses the format."),
        click.option("--force", is_flag=True, help="Replace the output file if it exists."),
    )


def problem_of(study: str, costs: Sequence[str], **options: Any) -> "Problem":
    from ..search.problem import Problem
    from ..search.request import Request
    from ..study.folder import load_study

    if malformed := [entry for entry in costs if "=" not in entry]:
        raise InputError(f"--cost {malformed[0]}: write it as COMPONENT=TIME, such as dae=120s")
    typed: Any = dict(entry.rsplit("=", 1) for entry in costs)
    return Problem(load_study(study), Request(costs=typed, **options))


def chosen_format(file_format: str | None, output: Path | None, formats: Sequence[str]) -> str:
    if file_format or output is None:
        return file_format or "text"
    for name in formats:
        if output.suffix.casefold() in (SUFFIXES[name], f".{name}"):
            return name
    raise InputError(f"--output {output}: end it in {', '.join(SUFFIXES[name] for name in formats)}, or pass --format")


def deliver(content: str, output: Path | None, force: bool) -> None:
    if output is None:
        click.echo(content, nl=False)
        return
    from ..files import write_new

    write_new(output, content, force=force)
    click.echo(f"Wrote {output}", err=True)
