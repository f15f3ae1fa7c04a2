"""A schedule in each of its file formats."""

import json
from typing import TYPE_CHECKING, Any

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


def as_json(record: dict[str, Any]) -> str:
    return json.dumps(record, indent=2, allow_nan=False, default=str) + "\n"


def export(schedule: "Schedule", file_format: str) -> str:
    # Imported late: `--help` reads the list of formats, and only HTML needs Plotly.
    from . import document, plan_report, scripts

    match file_format:
        case "json":
            return as_json(schedule.to_dict())
        case "csv":
            return document.as_csv(plan_report.steps_sheet(schedule))
        case "markdown":
            return document.as_markdown(
                [document.Heading(schedule.study), *plan_report.plan_blocks(schedule, wide=True)]
            )
        case "html":
            from .html_report import html_report

            return html_report(schedule)
        case "shell":
            return scripts.shell_script(schedule)
        case "slurm":
            return scripts.slurm_script(schedule)
    return document.as_text(plan_report.plan_blocks(schedule))
