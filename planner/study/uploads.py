"""Telling which part of a study each of a user's files is, whatever a browser has renamed it to."""

import io
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from ..errors import InputError
from ..files import MAX_FILE_BYTES
from .folder import ATTACK_LOG, DIGESTS, EVIDENCE, GALLERY, MANIFEST, MATRICES, RECIPE, STUDY_FILES, parse_study
from .model import Study

SUFFIXES = ("toml", "csv", "tsv", "xlsx", "npz", "json", "zip")


@dataclass(frozen=True)
class Upload:
    """One file, under the user's name for it."""

    name: str
    content: bytes


def with_uploads(held: Mapping[str, Upload], added: Iterable[Upload]) -> dict[str, Upload]:
    """A study's parts by their standard names. A new file replaces the part that it is, and a zip replaces all."""
    parts: dict[str, Upload] = {}
    for upload in added:
        is_zip = upload.name.casefold().endswith(".zip")
        if is_zip:
            held = {}
        for part, file in _unzipped(upload) if is_zip else [(_standard_name(upload), upload)]:
            if rival := next((other for name, other in parts.items() if _role(name) == _role(part)), None):
                raise InputError(f"both {rival.name} and {file.name} could be the study's {_role(part)}; keep just one")
            parts[part] = file
    parts.pop(GALLERY, None)
    replaced = set(map(_role, parts))
    return {part: file for part, file in held.items() if _role(part) not in replaced} | parts


def uploaded_study(parts: Mapping[str, Upload]) -> Study:
    contents = {part: file.content for part, file in parts.items()}
    return parse_study(contents, names={part: file.name for part, file in parts.items()})


def _role(part: str) -> str:
    return "accuracy matrix" if part in MATRICES else part


def _standard_name(upload: Upload) -> str:
    path = PurePosixPath(upload.name.casefold())
    match path.suffix:
        case ".toml":
            return RECIPE if "recipe" in path.stem and "study" not in path.stem else MANIFEST
        case ".npz":
            return GALLERY if "gallery" in path.stem else EVIDENCE
        case ".json":
            return DIGESTS
        case ".csv" if path.name == ATTACK_LOG or b"all_fooled" in upload.content[:200]:
            return ATTACK_LOG
    return f"accuracy{path.suffix}"


def _unzipped(upload: Upload) -> Iterator[tuple[str, Upload]]:
    try:
        with zipfile.ZipFile(io.BytesIO(upload.content)) as archive:
            named = ((PurePosixPath(m.filename.replace("\\", "/")).name.casefold(), m) for m in archive.infolist())
            wanted = [(part, member) for part, member in named if part in STUDY_FILES]
            if not wanted:
                raise InputError(f"{upload.name}: it holds no {MANIFEST} and no {MATRICES[0]}")
            if sum(member.file_size for _, member in wanted) > MAX_FILE_BYTES:
                raise InputError(f"{upload.name}: it unpacks to more than {MAX_FILE_BYTES // 2**20} MB")
            for part, member in wanted:
                yield part, Upload(f"{upload.name}/{member.filename}", archive.read(member))
    except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise InputError(f"{upload.name}: not a readable zip file: {error}") from error
