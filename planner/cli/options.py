"""Options that several commands share, and writing a command's result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..output.exports import format_of
from ..search.request import OPTIONS, Request

if TYPE_CHECKING:
    from ..study.model import Study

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


def request(*fields: str) -> Decorator:
    """`--study`, and an option for each of these fields of a request."""

    def declared(name: str) -> Decorator:
        option, repeats = OPTIONS[name], OPTIONS[name].notation.repeats
        text = f"{option.help} Repeatable." if repeats else option.help
        return click.option(f"--{option.flag}", name, multiple=repeats, metavar=option.notation.metavar, help=text)

    return together(study, *map(declared, fields))


def study_and_request(study: str, **typed: Any) -> tuple[Study, Request]:
    from ..study.folder import load_study

    asked = Request().with_typed(**typed)
    return load_study(study), asked


@dataclass(frozen=True)
class Destination:
    """Where a command's result goes, and in which format. Without a file, it is printed."""

    format: str
    file: Path | None
    force: bool

    @property
    def folder(self) -> Path:
        return self.file.parent if self.file else Path()

    def write(self, content: str | bytes) -> None:
        if self.file is None:
            # The other formats are files, which are UTF-8 wherever they are piped.
            click.echo(content.encode() if isinstance(content, str) and self.format != "text" else content, nl=False)
            return
        from ..files import write_new

        write_new(self.file, content, force=self.force)
        click.echo(f"Wrote {self.file}", err=True)


def output(formats: Sequence[str]) -> Decorator:
    """`--format`, `--output` and `--force`, which reach the command as its `destination`."""

    def with_destination(command: Any) -> Any:
        @wraps(command)
        def run(file_format: str | None, output: Path | None, force: bool, **others: Any) -> None:
            command(Destination(format_of(output, formats, file_format), output, force), **others)

        return run

    return together(
        click.option(
            "--format", "file_format", type=click.Choice(formats, case_sensitive=False), help="Default: text."
        ),
        click.option("--output", type=Path, metavar="FILE", help="Write here; the suffix chooses the format."),
        click.option("--force", is_flag=True, help="Replace the output file if it exists."),
        with_destination,
    )
