"""The commands that list, copy and open studies."""

import shlex
from pathlib import Path

import click

from . import options


@click.command()
def studies() -> None:
    """List the bundled studies."""
    from ..output.document import Facts, as_text
    from ..study.folder import bundled_studies, load_bundled

    click.echo(as_text([Facts([(name, load_bundled(name).name) for name in bundled_studies()])]), nl=False)


@click.command()
@click.argument("folder", type=Path, metavar="DIR")
@options.study
def init(folder: Path, study: str) -> None:
    """Copy a study into DIR, for editing."""
    from ..study.copies import copy_study
    from ..study.folder import load_study

    written = copy_study(load_study(study), folder)
    click.echo(f"Wrote {', '.join(written)} to {folder}.")
    click.echo(f"Edit them, then run: planner plan --study {shlex.quote(str(folder))} --budget 400s")


@click.command()
@click.argument("folder", required=False, metavar="[STUDY]")
@click.option("--study", metavar="NAME|DIR", help="The study to open first, as STUDY.")
@click.option("--port", type=click.IntRange(1, 65535), help="Default: 8501, or the next free one.")
@click.option("--browser/--no-browser", default=True, help="Whether to open a browser tab.")
def ui(folder: str | None, study: str | None, port: int | None, browser: bool) -> None:
    """Open the app, on this machine only."""
    from planner.ui.server import serve

    serve(folder or study, port, open_browser=browser)


COMMANDS = [studies, init, ui]
