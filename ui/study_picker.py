"""Choosing a bundled study, the folder given on the command line, or uploaded files."""

import io
import os
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path, PurePath

import streamlit as st

from planner.errors import InputError
from planner.study.folder import (
    DEFAULT_STUDY,
    EVIDENCE,
    GALLERY,
    MANIFEST,
    STUDY_FILES,
    bundled_studies,
    load_bundled,
    load_study,
    parse_study,
)
from planner.study.model import Study

from .server import MAX_UPLOAD_MEGABYTES, STUDY_VARIABLE

FOLDER, UPLOAD = "folder", "upload"
_TITLES = {FOLDER: "Your folder", UPLOAD: "Upload your own"}


def pick_study() -> tuple[str, Study | None]:
    """The choice as the URL spells it, and its study. The URL can never name a path."""
    given = os.environ.get(STUDY_VARIABLE, DEFAULT_STUDY)
    choices = [*[FOLDER] * (given not in bundled_studies()), *bundled_studies(), UPLOAD]
    if "study" not in st.session_state:
        linked = st.query_params.get("study")
        st.session_state.study = linked if linked in choices else given if given in choices else FOLDER
    choice = st.selectbox("Study", choices, key="study", format_func=lambda name: _TITLES.get(name, name))
    if choice == FOLDER:
        edited = sorted((path.name, path.stat().st_mtime_ns) for path in Path(given).glob("*.*") if path.is_file())
        return choice, _folder_study(given, tuple(edited))
    if choice != UPLOAD:
        return choice, load_bundled(choice)
    uploads = st.file_uploader(
        "Study files", ["toml", "csv", "tsv", "xlsx", "npz", "zip"], accept_multiple_files=True, key="uploads"
    )
    if not uploads:
        return choice, None
    identity = [upload.file_id for upload in uploads]
    if st.session_state.get("uploaded", (None,))[0] != identity:
        st.session_state.uploaded = (identity, uploaded_study({upload.name: upload.getvalue() for upload in uploads}))
    return choice, st.session_state.uploaded[1]


@st.cache_resource(max_entries=2, show_spinner=False)
def _folder_study(folder: str, edited: tuple[tuple[str, int], ...]) -> Study:
    return load_study(folder)


def uploaded_study(uploads: Mapping[str, bytes]) -> Study:
    """Browsers rename downloads, so a file's suffix says which part of the study it is."""
    contents: dict[str, bytes] = {}
    for name, content in uploads.items():
        path = PurePath(name.casefold())
        parts = _unzipped(name, content) if path.suffix == ".zip" else {_standard_name(path): content}
        if twice := contents.keys() & parts.keys():
            raise InputError(f"{name}: another upload is already the study's {twice.pop()}; remove one")
        contents |= parts
    contents.pop(GALLERY, None)
    return parse_study(contents)


def _standard_name(path: PurePath) -> str:
    if path.name in STUDY_FILES or path.name == GALLERY:
        return path.name
    return {".toml": MANIFEST, ".npz": EVIDENCE}.get(path.suffix, f"accuracy{path.suffix}")


def _unzipped(name: str, content: bytes) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = {PurePath(member.filename).name.casefold(): member for member in archive.infolist()}
            wanted = {part: member for part, member in members.items() if part in STUDY_FILES}
            if sum(member.file_size for member in wanted.values()) > 4 * MAX_UPLOAD_MEGABYTES * 2**20:
                raise InputError(f"{name}: it unpacks to more than {4 * MAX_UPLOAD_MEGABYTES} MB")
            return {part: archive.read(member) for part, member in wanted.items()}
    except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise InputError(f"{name}: not a readable zip file: {error}") from error
