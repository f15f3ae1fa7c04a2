"""A run folder's `work/` directory: results filed under the fingerprint of their inputs."""

import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from filelock import BaseFileLock, FileLock, Timeout

from planner.errors import InputError, PlannerError
from planner.files import PARTIAL_SUFFIX, Arrays, pack_arrays, read_bytes, unpack_arrays, write_atomically
from planner.schema import FORMAT

RUN_FILE, NETWORKS_FILE = "run.json", "work/networks.json"
_PROGRESS = "progress"


@dataclass
class Progress:
    """How far a stage has come, and what that took. It is saved in one file with the stage's state."""

    done: int = 0
    pieces: int = 0
    outputs: int = 0
    setup_seconds: float = 0
    quiet_units: int = 0
    quiet_seconds: float = 0
    disturbed_seconds: float = 0
    machines: list[str] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        """Pieces that shared their cores with other work are priced at the pace of those that did not."""
        working = self.quiet_seconds * self.done / self.quiet_units if self.quiet_units else self.disturbed_seconds
        return self.setup_seconds + working


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder, self.work = folder, folder / "work"
        self.log = self.work / "worker.log"

    def create(self, *, force: bool = False) -> None:
        """Take over a folder that is new, empty or already ours."""
        ours = self.work / "locks"
        try:
            if self.folder.exists() and not ours.exists() and not force:
                strangers = [path for path in self.folder.iterdir() if path != self.work or any(path.iterdir())]
                if strangers and not ours.exists():
                    raise InputError(f"{self.folder} holds other files; choose a new folder, or pass --force")
            ours.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{self.folder}: cannot be used as the output folder: {error.strerror}") from error

    def lock(self, name: str) -> BaseFileLock:
        """The system releases it when its process dies, so kill -9 leaves nothing to clean up."""
        return FileLock(self.work / "locks" / f"{name}.lock", thread_local=False)

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Have the folder alone, and clear away what a killed process left half written."""
        with ExitStack() as held:
            with self.lock("entry"):
                held.enter_context(self._taken("folder"))
                for guest in self.work.glob("locks/guest-*.lock"):
                    with self._taken(guest.stem):
                        guest.unlink(missing_ok=True)
            for folder in self.folder, self.work:
                for leftover in folder.glob(f".*{PARTIAL_SUFFIX}"):
                    shutil.rmtree(leftover, ignore_errors=True)
            yield

    @contextmanager
    def shared(self) -> Iterator[None]:
        """Work beside others who share the folder, but not beside one who has it alone."""
        with ExitStack() as held:
            with self.lock("entry"), self._taken("folder"):
                held.enter_context(self._taken(f"guest-{uuid.uuid4().hex}"))
            yield

    def _taken(self, name: str) -> AbstractContextManager[object]:
        try:
            return self.lock(name).acquire(blocking=False)
        except Timeout as error:
            raise PlannerError(f"{self.folder} is in use by another planner process") from error

    def get(self, key: str, only: str | None = None) -> Arrays | None:
        path = self._path(key)
        return unpack_arrays(path, f"{path} (delete it to redo that work)", only=only) if path.exists() else None

    def put(self, key: str, arrays: Arrays) -> None:
        write_atomically(self._path(key), pack_arrays(arrays))

    def progress(self, key: str) -> Progress:
        state = self.get(key, only=_PROGRESS)
        return Progress(**json.loads(state[_PROGRESS].item())) if state else Progress()

    def checkpoint(self, key: str) -> tuple[Progress, Arrays]:
        state = self.get(key)
        return (Progress(**json.loads(state.pop(_PROGRESS).item())), state) if state else (Progress(), {})

    def save_checkpoint(self, key: str, progress: Progress, state: Arrays, output: Arrays) -> None:
        # Output first: a crash between the two writes leaves a file that the redone piece replaces.
        if output:
            self.put(f"{key}-{progress.outputs}", output)
            progress.outputs += 1
        self.put(key, state | {_PROGRESS: np.array(json.dumps(asdict(progress)))})

    def result(self, key: str) -> Arrays:
        """A finished stage's last state, with the outputs of its pieces joined."""
        progress, state = self.checkpoint(key)
        outputs = [unpack_arrays(self._path(f"{key}-{n}"), f"{self.work}: {key}") for n in range(progress.outputs)]
        return state | {name: np.concatenate([o[name] for o in outputs]) for name in (outputs or [{}])[0]}

    def copy_from(self, other: "Store", key: str) -> None:
        for name in [*(f"{key}-{n}" for n in range(other.progress(key).outputs)), key]:
            write_atomically(self._path(name), other._path(name).read_bytes())

    def read_json(self, name: str) -> dict[str, Any] | None:
        path = self.folder / name
        if not path.exists():
            return None
        try:
            record = json.loads(read_bytes(path))
            if record["format"] != FORMAT:
                raise InputError(f"this release reads format {FORMAT}, not {record['format']}; upgrade it")
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path}: cannot be read: {error}") from error
        return record

    def write_json(self, name: str, record: dict[str, Any]) -> None:
        write_atomically(self.folder / name, json.dumps({"format": FORMAT} | record, indent=2) + "\n")

    def _path(self, key: str) -> Path:
        return self.work / f"{key}.npz"
