"""Pinning a plan, and setting it beside the current one."""

import hashlib
from dataclasses import replace
from functools import lru_cache

import streamlit as st

from planner.durations import exact_seconds
from planner.errors import PlannerError
from planner.norm import norm_label
from planner.output.document import Table
from planner.output.sentences import class_warning, mix_text, what_to_train
from planner.search.request import OPTIONS
from planner.search.schedule import Schedule
from planner.study.model import Study

from . import widgets
from .answers import answer_to
from .display import note, section, show
from .session import tab
from .study_picker import open_study, study_title
from .what_if import Pin, WhatIf, applied

_RESULTS = ("Norm", "Train", "Time", "Holds", "Proved", "Deploy", "Retries", "Clean accuracy", "Warning")


def pin_button() -> None:
    widgets.button("Pin to compare", _with_pin)


def _with_pin(what_if: WhatIf) -> WhatIf:
    """It plans from the what-if, which may have changed since the button was drawn."""
    try:
        study = open_study(what_if.study)
        request = what_if.request_for(study)
        schedule = answer_to(study, request).schedule
    except PlannerError:
        schedule = None
    if schedule is None or tab().refused:  # The page says why there is no plan to pin.
        return what_if
    pin = Pin(what_if.study, _edition(study), request)
    tab().pinned[pin] = schedule
    return replace(what_if, pin=pin)


@lru_cache(maxsize=8)
def _edition(study: Study) -> str:
    return hashlib.sha256(b"".join(content for _, content in sorted(study.files.items()))).hexdigest()[:8]


def show_pin(what_if: WhatIf, current: Schedule | None) -> Schedule | None:
    """Returns the pinned plan."""
    if what_if.pin is None:
        return None
    with st.container(horizontal=True, vertical_alignment="center"):
        section("Beside the pinned plan")
        widgets.button("Unpin", lambda what_if: replace(what_if, pin=None))
    try:
        pinned = _pinned_plan(what_if.pin)
    except PlannerError as error:
        note(f"The pinned plan cannot be shown: {error.plainly}")
        return None
    if _edition(pinned.question.study) != what_if.pin.edition:
        note("The pinned study's files have changed since, so this is its request on today's files.")
    ours, theirs = _summary(what_if.pin.study, pinned), _summary(what_if.study, current) if current else {}
    if current and ours["Study"] == theirs["Study"] and pinned.question.study.files != current.question.study.files:
        ours["Study"] += ", before the last change of files"
    if current and ours["Norm"] != theirs["Norm"]:
        note(f"The norms differ: an accuracy in {ours['Norm']} cannot be compared with one in {theirs['Norm']}.")
    titles = ["Study", *(option.title for option in OPTIONS.values()), *_RESULTS]
    pairs = {title: (ours.get(title, "-"), theirs.get(title, "-")) for title in titles if title in ours | theirs}
    rows = [[title, *pair, "differs" if current and pair[0] != pair[1] else ""] for title, pair in pairs.items()]
    show([Table(["", "Pinned", "Current" if current else "Current: no plan", ""], rows)])
    return pinned


def _pinned_plan(pin: Pin) -> Schedule:
    """A pin that came with a link is planned anew."""
    if pin not in tab().pinned:
        study = open_study(pin.study)
        answer = answer_to(study, applied(pin.request, study))
        if answer.schedule is None:
            raise PlannerError(answer.refusal)
        tab().pinned[pin] = answer.schedule
    return tab().pinned[pin]


def _summary(choice: str, schedule: Schedule) -> dict[str, str]:
    question, retries = schedule.question, schedule.exposure.retries
    bound = "" if question.study.evidence else "at most "
    results = (
        norm_label(question.study.norm),
        what_to_train(schedule) or "nothing",
        f"{exact_seconds(schedule.total_seconds)} s",
        f"{schedule.held.text} {schedule.held.basis.phrase}",
        schedule.exposure.certified.text if schedule.exposure.certified else "",
        mix_text(question.study, schedule.mix),
        "unknown" if retries is None else f"{bound}{retries:.2f}% against {question.worst_case_basis.against}",
        f"{schedule.clean:.2f}%",
        class_warning(question.study, schedule.class_losses),
    )
    options = {OPTIONS[name].title: ", ".join(values) for name, values in question.request.spelt().items()}
    shown = {title: text for title, text in zip(_RESULTS, results, strict=True) if text}
    return {"Study": study_title(choice), **options, **shown}
