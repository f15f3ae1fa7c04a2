"""A schedule in each of its file formats."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError, unknown_name

if TYPE_CHECKING:
    from ..search.schedule import Schedule

SUFFIXES = {
    "text": ".txt",
    "json": ".json",
    "csv": ".csv",
    "markdown": ".md",
    "html": ".html",
    "shell": ".sh",
    "slurm": ".slurm",
}
SCRIPT_FORMATS = ("shell", "slurm")


def format_of(output: Path | None, formats: Sequence[str], named: str | None) -> str:
    """The format that is named, or else that of the file's suffix."""
    if named is not None and named.casefold() not in formats:
        raise InputError(unknown_name("format", named, formats))
    if named or output is None:
        return (named or "text").casefold()
    for name in formats:
        if output.suffix.casefold() in (SUFFIXES[name], f".{name}"):
            return name
    raise InputError(f"--output {output}: end it in {', '.join(SUFFIXES[name] for name in formats)}, or pass --format")


def as_json(record: dict[str, Any]) -> str:
    return json.dumps(record, indent=2, allow_nan=False, default=str) + "\n"


def export(schedule: Schedule, file_format: str, start: Path = Path()) -> str:
    """Paths in it are as seen from `start`, the folder that the file is for."""
    # Imported late: `--help` reads the list of formats, and only HTML needs Plotly.
    from . import document, plan_report, scripts

    match file_format:
        case "json":
            return as_json(schedule.to_dict(start))
        case "csv":
            return document.as_csv(plan_report.steps_sheet(schedule, start))
        case "markdown":
            title = document.Heading(schedule.question.study.name)
            return document.as_markdown([title, *plan_report.plan_blocks(schedule, start, wide=True)])
        case "html":
            from .html_report import html_report

            return html_report(schedule, start)
        case "shell":
            return scripts.shell_script(schedule, start)
        case "slurm":
            return scripts.slurm_script(schedule, start)
    return document.as_text(plan_report.plan_blocks(schedule, start))
