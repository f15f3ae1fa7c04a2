"""Downloads of the plan on the screen.

Streamlit's download button serves what was on the page when it was drawn, which is the old plan if the click itself
ends the typing of a budget. Here a click reruns the page first, and that run hands the file to the browser.
"""

import base64
import io
import uuid
import zipfile

import streamlit as st

from planner.errors import InputError, PlannerError
from planner.output.exports import SUFFIXES, export
from planner.search.question import Question
from planner.study.copies import files_with_costs

from .answers import Answer
from .display import warn
from .widgets import on_use

_STUDY = "Study, with your costs"
_FORMATS = {
    "HTML report": "html",
    "JSON": "json",
    "CSV": "csv",
    "Markdown": "markdown",
    "Text": "text",
    "Shell script": "shell",
    "Slurm script": "slurm",
}
# The remark differs each time, so that the browser runs the script again for the same file.
_SAVE = """<script>/* {nonce} */ {{
const link = document.createElement("a");
link.href = URL.createObjectURL(new Blob([Uint8Array.from(atob("{content}"), (c) => c.charCodeAt(0))]));
link.download = "{name}";
link.click();
setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}}</script>"""


def download_menu() -> str | None:
    """The kind of file that was just asked for."""
    return st.menu_button("Download", [*_FORMATS, _STUDY], key=on_use("download", lambda what_if, _: what_if))


def deliver(kind: str, answer: Answer | None) -> None:
    try:
        name, content = _file(kind, answer)
    except PlannerError as error:
        warn(f"Nothing was downloaded: {error.plainly}")
        return
    script = _SAVE.format(nonce=uuid.uuid4().hex, content=base64.b64encode(content).decode(), name=name)
    st.html(script, unsafe_allow_javascript=True)


def _file(kind: str, answer: Answer | None) -> tuple[str, bytes]:
    if answer and kind == _STUDY:
        return "study.zip", zipped_study(answer.question)
    if answer is None or answer.schedule is None:
        raise InputError("there is no plan")
    return f"schedule{SUFFIXES[_FORMATS[kind]]}", export(answer.schedule, _FORMATS[kind]).encode()


def zipped_study(question: Question) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files_with_costs(question.study, question.request.costs).items():
            archive.writestr(name, data)
    return content.getvalue()
