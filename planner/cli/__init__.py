"""The `planner` command. Commands import what they need when they run, which keeps `--help` quick."""

import io
import sys
from contextlib import suppress
from typing import Any

import click

from ..errors import NothingFits, PlannerError
from . import planning, studies, training
from .console import spell_out_what_the_console_lacks


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except PlannerError as error:
            click.echo(str(error) if isinstance(error, NothingFits) else f"Error: {error}", err=True)
            sys.exit(error.exit_status)
        except BrokenPipeError:
            raise  # Click ends quietly.
        except OSError as error:
            # A full or read-only disk can strike wherever something is written.
            with suppress(OSError):
                click.echo(f"Error: {error.filename or 'cannot write the output'}: {error.strerror or error}", err=True)
            # What could not be written would fail again, with a traceback, when Python exits.
            sys.stdout = io.StringIO()
            sys.exit(1)
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            sys.exit(130)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="defense-planner")
def main() -> None:
    """With this budget, which defenses do I train, in what order, and what accuracy survives?

    Start with: planner plan --budget 400s
    """
    spell_out_what_the_console_lacks()


for _command in (*planning.COMMANDS, *studies.COMMANDS, *training.COMMANDS):
    main.add_command(_command)
