"""Image files are decoded once, into shards in the user's cache. Large sets stay there."""

import math
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import PIL
from joblib import Parallel, delayed
from pydantic import BaseModel

from planner.errors import InputError
from planner.files import Array

from ..artifacts.digests import Digest, key_of
from ..artifacts.store import Store, image_cache
from .arrays import Images, image_digests
from .image_files import Resizing, read_images
from .shards import SHARD_BYTES, Rows, StoredImages

MAX_DECODED_BYTES = 256 * 2**30
_KIND, _REVISION = "decoded", 1
_MOST_FILES_PER_SHARD, _MOST_SHARD_FILE_BYTES = 1000, 32 * 2**20
# Below both, starting processes takes longer than decoding.
_FILES_FOR_PROCESSES, _BYTES_FOR_PROCESSES = 3000, 40 * 2**20
_KEPT_SECONDS = 7 * 86_400


class _Decoded(BaseModel):
    pixels: Digest
    images: list[str]
    """The digest of each."""


@dataclass(frozen=True)
class _Job:
    paths: list[str]
    key: str
    file_bytes: int


def decoded(paths: Sequence[Path], labels: Array, resizing: Resizing) -> Images:
    if len(paths) * math.prod(resizing.shape) > MAX_DECODED_BYTES:
        limit = f"the limit of {MAX_DECODED_BYTES // 2**30} GB"
        raise InputError(f"{paths[0].parents[1]}: the images take more than {limit}; pass a smaller --image-size")
    store, jobs = Store(image_cache()), _jobs(list(map(str, paths)), resizing)
    try:
        store.work.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{store.work}: {error.strerror}; set PLANNER_CACHE to a folder for decoded images") from error
    known = Parallel(-1, prefer="threads")(delayed(store.result)(_KIND, job.key, _Decoded) for job in jobs)
    due = [job for job, record in zip(jobs, known, strict=True) if record is None]
    is_long = (
        sum(len(job.paths) for job in due) > _FILES_FOR_PROCESSES
        or sum(job.file_bytes for job in due) > _BYTES_FOR_PROCESSES
    )
    made = iter(
        Parallel(-1 if is_long else 1, batch_size=1)(delayed(_decode)(job, resizing, store.work) for job in due)
    )
    records: list[_Decoded] = [record or next(made) for record in known]
    _tidy(store, jobs, records)
    shards = tuple(record.pixels for record in records)
    digests = np.array([digest for record in records for digest in record.images])
    return StoredImages(Rows(store, shards, np.arange(len(labels))), labels, digests)[:]


def _jobs(paths: list[str], resizing: Resizing) -> list[_Job]:
    """A file counts as unchanged while its size and its times stay."""
    most, jobs = max(1, min(_MOST_FILES_PER_SHARD, SHARD_BYTES // math.prod(resizing.shape))), []
    files: list[tuple[Any, ...]] = []
    file_bytes = 0
    for path in paths:
        try:
            status = os.stat(path)
        except OSError as error:
            raise InputError(f"{path}: not a readable image: {error.strerror}") from error
        files.append((path, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        file_bytes += status.st_size
        if len(files) == most or file_bytes > _MOST_SHARD_FILE_BYTES or path is paths[-1]:
            key = key_of(files, astuple(resizing), PIL.__version__, _REVISION)
            jobs.append(_Job([file[0] for file in files], key, file_bytes))
            files, file_bytes = [], 0
    return jobs


def _decode(job: _Job, resizing: Resizing, cache: Path) -> _Decoded:
    store, pixels = Store(cache), read_images(job.paths, resizing)
    record = _Decoded(pixels=store.put_array(pixels), images=image_digests(pixels))
    store.save_result(_KIND, job.key, record)
    return record


def _tidy(store: Store, jobs: Sequence[_Job], records: Sequence[_Decoded]) -> None:
    """Mark these as used, and remove what nobody has used for long."""
    for job, record in zip(jobs, records, strict=True):
        for path in store.path(record.pixels), store.work / _KIND / f"{job.key}.json":
            with suppress(OSError):
                os.utime(path)
    for path in (*store.work.glob("artifacts/sha256-*"), *store.work.glob(f"{_KIND}/*.json")):
        with suppress(OSError):  # Another command may be tidying too.
            if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                path.unlink()
