"""Choosing a bundled study, the folder given on the command line, or uploaded files."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import streamlit as st

from planner.errors import InputError, unknown_name
from planner.study.folder import DEFAULT_STUDY, bundled_studies, load_bundled, load_study, study_paths
from planner.study.model import Study
from planner.study.uploads import SUFFIXES, Upload, uploaded_study, with_uploads

from . import widgets
from .display import note
from .server import STUDY_VARIABLE
from .session import tab
from .what_if import WhatIf

FOLDER, UPLOAD = "folder", "upload"
_WATCH_SECONDS = 2
Stamps = tuple[tuple[str, int, int], ...]


def launch_choice() -> str:
    """The study that the app was started with, as an address spells it. An address can never name a path."""
    given = os.environ.get(STUDY_VARIABLE, DEFAULT_STUDY)
    return given if given in bundled_studies() else f"{FOLDER}:{Path(given).name}"


def study_title(choice: str) -> str:
    if choice.startswith(f"{FOLDER}:"):
        return f"Your folder {choice.partition(':')[2]}"
    return "Your upload" if choice == UPLOAD else choice


def study_controls(choice: str) -> None:
    folder = [] if launch_choice() in bundled_studies() else [launch_choice()]
    titles = {name: study_title(name) for name in (*folder, *bundled_studies())} | {UPLOAD: "Upload your own"}

    widgets.one_of(st.selectbox, "study", "Study", titles, _in_full(choice), _with_study)
    # One container whatever the study, so that the controls below keep their places.
    with st.container():
        if choice == UPLOAD:
            _upload_controls()


@contextmanager
def watching(choice: str) -> Iterator[None]:
    """Runs the page again once a folder differs from what the block saw. Use it outside every container.

    After a fragment, Streamlit may draw the next whole page inside whatever container held that fragment.
    """
    shown = _stamps() if _is_folder(choice) else None
    yield
    if shown is not None:
        _watch_folder(shown)


def _with_study(what_if: WhatIf, choice: str | None) -> WhatIf:
    tab().refused.pop("epsilon", None)  # How far a radius may go depends on the study.
    if what_if.request.epsilon is not None and what_if.norm is None:  # A link's radius is in its own study's norm.
        with suppress(InputError):
            what_if = replace(what_if, norm=open_study(what_if.study).norm)
    return replace(what_if, study=choice or what_if.study)


def open_study(choice: str) -> Study:
    if choice in bundled_studies():
        return load_bundled(choice)
    if _is_folder(choice):
        return _folder_study(os.environ[STUDY_VARIABLE], _stamps())
    if choice.partition(":")[0] == FOLDER:
        raise InputError("the link is to a folder that this app was not started with. Choose a study on the left")
    if choice != UPLOAD:
        raise InputError("the link names an " + unknown_name("study", choice, bundled_studies()))
    state = tab()
    if state.upload_problem or not state.uploads:
        raise InputError(state.upload_problem or "upload study.toml and the accuracy matrix, or a zip, on the left")
    state.uploaded = state.uploaded or uploaded_study(state.uploads)
    return state.uploaded


def _in_full(choice: str) -> str:
    return launch_choice() if _is_folder(choice) else choice


def _is_folder(choice: str) -> bool:
    return launch_choice() not in bundled_studies() and choice in (FOLDER, launch_choice())


def _stamps() -> Stamps:
    """Of the study's own files only, so that a spreadsheet's lock file changes nothing."""
    try:
        statuses = {name: path.stat() for name, path in study_paths(Path(os.environ[STUDY_VARIABLE])).items()}
    except OSError, InputError:  # Opening the study will say why.
        return ()
    return tuple((name, status.st_mtime_ns, status.st_size) for name, status in statuses.items())


@lru_cache(maxsize=1)
def _folder_study(folder: str, stamps: Stamps) -> Study:
    return load_study(folder)


@st.fragment(run_every=_WATCH_SECONDS)
def _watch_folder(shown: Stamps) -> None:
    if _stamps() != shown:
        st.rerun()


def _upload_controls() -> None:
    """The tab keeps the files and the widget is emptied, since it would lose them whenever it is not on the page."""
    state = tab()
    key = f"uploads#{state.upload_count}"

    def hold(what_if: WhatIf, files: Sequence[Any] = ()) -> WhatIf:
        state.upload_count, state.uploaded, state.upload_problem = state.upload_count + 1, None, ""
        try:
            added = [Upload(file.name, file.getvalue()) for file in files]
            state.uploads = with_uploads(state.uploads, added) if added else {}
        except InputError as error:
            state.upload_problem = error.plainly
        return what_if

    st.file_uploader("Study files", list(SUFFIXES), accept_multiple_files=True, key=widgets.on_use(key, hold))
    if state.uploads:
        names = ", ".join(file.name for file in state.uploads.values())
        note(f"Uploaded: {names}. Upload a corrected file to replace one.")
        widgets.button("Remove these files", hold)
