"""Reading users' files and writing ours."""

import io
import json
import math
import os
import re
import tempfile
import tomllib
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from charset_normalizer import from_bytes
from numpy.typing import NDArray

from .errors import InputError

Array = NDArray[Any]
Arrays = dict[str, Array]

MAX_FILE_BYTES = 64 * 2**20
PARTIAL_SUFFIX = ".partial"
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if len(content) > limit:
        raise InputError(f"{path}: larger than the limit of {limit // 2**20} MB")
    return content


def decode(content: bytes, source: str) -> str:
    readings = from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf)
    # The library ranks by how much a reading looks like prose, which a short file with symbols does not.
    match = min(readings, key=lambda r: ("\0" in str(r), "utf_8" not in r.could_be_from_charset), default=None)
    if match is None:
        raise InputError(f"{source}: not a text file; save it as UTF-8")
    return str(match)


def parse_toml(content: bytes, source: str) -> dict[str, Any]:
    text = "\n".join(decode(content, source).splitlines())
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        bare = re.search(r"(?m)^[\w .-]+= *([\d.]+ */ *\d+)", text)
        advice = f'; a fraction needs quotes: "{bare[1]}"' if bare else ""
        raise InputError(f"{source}: not valid TOML: {error}{advice}") from error


def parse_json(content: bytes, source: str) -> Any:
    text = decode(content, source)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source}: not JSON ({error})") from error


def pack_arrays(arrays: Mapping[str, Array], *, compress: bool = False) -> bytes:
    buffer = io.BytesIO()
    save: Any = np.savez_compressed if compress else np.savez
    save(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack_arrays(content: bytes | Path, source: str, limit: int = 8 * 2**30, only: str | None = None) -> Arrays:
    """The arrays of an .npz file. Pickled objects are refused."""
    try:
        with zipfile.ZipFile(io.BytesIO(content) if isinstance(content, bytes) else content) as archive:
            if sum(member.file_size for member in archive.infolist()) > limit:
                raise InputError(f"it unpacks to more than the limit of {limit // 2**20} MB")
            return {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
                for name in archive.namelist()
                if only in (None, name.removesuffix(".npy"))
            }
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{source}: not a readable .npz file: {error}") from error


def write_atomically(path: Path, content: bytes | str) -> None:
    """Leave either the old file or the whole new one, whenever the process dies."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".", suffix=PARTIAL_SUFFIX) as scratch:
            draft = Path(scratch, path.name)
            with draft.open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise InputError(f"{path}: cannot write: {error.strerror}") from error


def refuse_existing(path: Path, *, force: bool) -> None:
    if path.exists() and not force:
        raise InputError(f"{path} exists; choose another name, or pass --force to replace it")


def write_new(path: Path, content: bytes | str, *, force: bool) -> None:
    refuse_existing(path, force=force)
    write_atomically(path, content)
