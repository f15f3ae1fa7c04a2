"""Artifacts, and the results of tasks, which refer to them."""

import io
import os
from collections.abc import Collection
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path
from pydantic import BaseModel, ValidationError

from planner.errors import InputError
from planner.files import Array, Arrays, pack_arrays, unpack_arrays, write_atomically

from .digests import Digest, digest_of, digests_in


def image_cache() -> Path:
    """Where decoded image files are kept, for all commands."""
    return Path(os.environ.get("PLANNER_CACHE") or user_cache_path("defense-planner")) / "images"


class Artifacts:
    """Those in a work directory, if there is one. What is put stays in memory, so that reading changes no file."""

    def __init__(self, work: Path | None = None) -> None:
        self.work = work
        self.held: dict[Digest, bytes] = {}

    def put(self, content: bytes) -> Digest:
        digest = digest_of(content)
        self.held[digest] = content
        return digest

    def put_array(self, values: Array) -> Digest:
        buffer = io.BytesIO()
        np.save(buffer, np.ascontiguousarray(values), allow_pickle=False)
        return self.put(buffer.getvalue())

    def put_arrays(self, arrays: Arrays) -> Digest:
        return self.put(pack_arrays(arrays))

    def read(self, digest: Digest) -> bytes:
        if digest in self.held:
            return self.held[digest]
        path = self.location(digest)
        if not path.is_file() or digest_of(content := path.read_bytes()) != digest:
            raise InputError(f"{path} is missing or damaged; repeat the command that made this folder, which redoes it")
        return content

    def array(self, digest: Digest) -> Array:
        """Mapped from the disk where it can be, so that only the rows in use take memory."""
        if digest in self.held:
            return np.load(io.BytesIO(self.held[digest]))
        return np.asarray(np.load(self.location(digest), mmap_mode="r"))

    def arrays(self, digest: Digest) -> Arrays:
        return unpack_arrays(self.read(digest), digest)

    def path(self, digest: Digest) -> Path:
        return (self.work or Path()) / "artifacts" / digest

    def location(self, digest: Digest) -> Path:
        """Large sets of images are read where they were decoded."""
        own = self.path(digest)
        return own if own.exists() or not (cached := image_cache() / "artifacts" / digest).exists() else cached


class Store(Artifacts):
    """Writes to its work directory. Whatever is lost or damaged there counts as never made."""

    work: Path

    def __init__(self, work: Path) -> None:
        super().__init__(work)
        self._intact: set[Digest] = set()
        self._used: set[Path] = set()

    def put(self, content: bytes) -> Digest:
        digest = digest_of(content)
        if not (self.path(digest).exists() and self.has(digest)):
            write_atomically(self.path(digest), content)
            self._intact.add(digest)
        return digest

    def has(self, digest: Digest) -> bool:
        if digest not in self._intact:
            try:
                self.read(digest)
            except InputError, FileNotFoundError:
                return False
            self._intact.add(digest)
        return True

    def discard(self, digest: Digest) -> None:
        self._intact.discard(digest)
        self.path(digest).unlink(missing_ok=True)

    def result[Record: BaseModel](self, kind: str, key: str, schema: type[Record]) -> Record | None:
        """None unless the record is whole, and so is every artifact that it names."""
        path = self.work / kind / f"{key}.json"
        self._used.add(path)
        try:
            record = schema.model_validate_json(path.read_bytes())
        except FileNotFoundError, ValidationError:
            return None
        return record if all(map(self.has, digests_in(record.model_dump_json()))) else None

    def save_result(self, kind: str, key: str, record: BaseModel) -> None:
        write_atomically(self.work / kind / f"{key}.json", record.model_dump_json())

    def forget(self, kind: str, key: str) -> None:
        (self.work / kind / f"{key}.json").unlink(missing_ok=True)

    def forget_unused(self, kind: str) -> None:
        """Remove the results of this kind that nobody asked this store for."""
        for path in set(self.work.glob(f"{kind}/*.json")) - self._used:
            path.unlink()

    def collect_garbage(self, records: Collection[Path]) -> None:
        """Remove the artifacts that neither a result nor one of `records` names. No one else may be at work here."""
        paths = [*self.work.glob("*/*.json"), *filter(Path.exists, records)]
        needed = {digest for path in paths for digest in digests_in(path.read_text(errors="replace"))}
        for path in self.work.glob("artifacts/sha256-*"):
            if path.name not in needed:
                self.discard(Digest(path.name))
