"""The folder of a measure or a run: who may work in it, and its records."""

import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from planner.errors import InputError, PlannerError, some_of
from planner.files import PARTIAL_SUFFIX, read_bytes, write_atomically

from .store import Store

FORMAT = 2
RUN_FILE, NETWORKS_FILE = "run.json", "work/networks.json"
HARDEN_FILE = "work/harden.json"
WRITTEN_FILE = "work/written.json"
"""The digests of the study files that `measure` wrote. It marks a study's folder from the start."""


class InUse(PlannerError):
    """Another process holds a lock."""


class Damaged(InputError):
    """A record cannot be read."""


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[None]:
    """The system releases the lock when its process dies, so kill -9 leaves nothing to clean up."""
    try:
        held = FileLock(path, thread_local=False, fallback_to_soft=False).acquire(blocking=wait)
    except Timeout as error:
        raise InUse(f"{path.parents[2]} is in use by another planner process") from error
    except (OSError, NotImplementedError) as error:
        raise InputError(f"{path}: cannot lock it ({error}); use a writable folder on a disk with locks") from error
    with held:
        yield


class Folder:
    def __init__(self, path: Path) -> None:
        self.path, self.work = path, path / "work"
        self.store, self.log = Store(self.work), self.work / "worker.log"

    def create(self, *, force: bool = False) -> None:
        """Take over a folder that is new, empty or already ours."""
        ours = self.work / "locks"
        try:
            if self.path.exists() and not ours.exists() and not force:
                others = sorted(p.name for p in self.path.iterdir() if p != self.work or any(p.iterdir()))
                if others and not ours.exists():
                    raise InputError(
                        f"{self.path} holds other files ({some_of(others, 12)}); choose a new folder, or pass --force"
                    )
            ours.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{self.path}: cannot be used as the output folder: {error.strerror}") from error

    def lock(self, name: str) -> Path:
        return self.work / "locks" / f"{name}.lock"

    @contextmanager
    def entered(self, *, alone: bool) -> Iterator[None]:
        """Work here, alone or beside others who share the folder. The last to leave tidies up."""
        worked = False
        try:
            with self._alone() if alone else self._shared():
                yield
            worked = True
        finally:
            self._tidy(keep_log=not worked)

    def read_json(self, name: str) -> dict[str, Any] | None:
        path = self.path / name
        if not path.exists():
            return None
        try:
            record = json.loads(read_bytes(path))
            is_known = record["format"] <= FORMAT
        except (ValueError, KeyError, TypeError) as error:
            raise Damaged(f"{path} is damaged; repeat the command that made this folder, which rewrites it") from error
        if not is_known:
            raise InputError(f"{path}: this release reads formats up to {FORMAT}, not {record['format']}; upgrade it")
        return record

    def read_or_start(self, name: str) -> dict[str, Any]:
        """For a record that this command is about to write anew."""
        with suppress(Damaged):
            return self.read_json(name) or {}
        return {}

    def write_json(self, name: str, record: dict[str, Any]) -> None:
        write_atomically(self.path / name, json.dumps({"format": FORMAT} | record, indent=2) + "\n")

    @contextmanager
    def _alone(self) -> Iterator[None]:
        with ExitStack() as held:
            with locked(self.lock("entry")):
                held.enter_context(locked(self.lock("folder"), wait=False))
                for guest in self.work.glob("locks/guest-*.lock"):
                    with locked(guest, wait=False):
                        guest.unlink(missing_ok=True)
            yield

    @contextmanager
    def _shared(self) -> Iterator[None]:
        with ExitStack() as held:
            with locked(self.lock("entry")), locked(self.lock("folder"), wait=False):
                held.enter_context(locked(self.lock(f"guest-{uuid.uuid4().hex}")))
            yield

    def _tidy(self, *, keep_log: bool) -> None:
        # Holding the entry lock makes a newcomer wait, where it would otherwise find the folder in use.
        with suppress(PlannerError), locked(self.lock("entry")), ExitStack() as held:
            for other in self.lock("folder"), *self.work.glob("locks/guest-*.lock"):
                held.enter_context(locked(other, wait=False))
            for place in "", "work/", "work/*/":
                for leftover in self.path.glob(f"{place}.*{PARTIAL_SUFFIX}"):
                    shutil.rmtree(leftover, ignore_errors=True)
            self.store.collect_garbage([self.path / RUN_FILE, self.path / NETWORKS_FILE])
            if not keep_log:
                self.log.unlink(missing_ok=True)
