"""Handing tasks to workers, and keeping what they make."""

import os
import pickle
import subprocess
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path

from planner.errors import PlannerError

from ..artifacts.digests import Digest
from ..artifacts.store import Store
from .definitions import Task

# glibc would hand each tensor's pages back to the system, and fault them in again at the next step.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**29)}


class Stopped(PlannerError):
    """The executor was closed while work was under way."""


class OutOfTime(Exception):
    """A deadline came first. What was done is kept."""


class Executor(ABC):
    """Only the command's own process writes files."""

    is_cluster = False

    def __init__(self, store: Store) -> None:
        self.store, self.is_closed = store, False

    def run[Result](self, task: Task[Result], lane: int | None = None) -> Result:
        """A timed task names a lane. Tasks in different lanes share no hardware."""
        try:
            result, made = self._call(task, lane)
        except Exception as error:
            if self.is_closed:
                raise Stopped("stopped") from error
            raise
        for content in made.values():
            self.store.put(content)
        return result

    def each[Item, Result](
        self, work: Callable[[Item], Result], items: Iterable[Item], at_once: int = 0
    ) -> list[Result]:
        """Call `work` on every item, with enough under way to keep the workers busy."""
        with ThreadPoolExecutor(at_once or 2 * self.workers()) as threads:
            futures = [threads.submit(work, item) for item in items]
            try:
                for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                    future.result()
            except BaseException:
                self.close()
                threads.shutdown(cancel_futures=True)
                raise
        return [future.result() for future in futures]

    def workers(self) -> int:
        return 1

    def lanes(self) -> int:
        return 1

    def close(self) -> None:
        """Ends every task under way."""
        self.is_closed = True

    @abstractmethod
    def _call[Result](self, task: Task[Result], lane: int | None) -> tuple[Result, dict[Digest, bytes]]: ...


class LocalProcess(Executor):
    """One child interpreter, which reads artifacts from the store's own disk."""

    def __init__(self, store: Store, log: Path) -> None:
        super().__init__(store)
        self._log, self._turn = log, threading.Lock()
        with log.open("ab") as errors:
            self._process = subprocess.Popen(
                # -P keeps the user's own training.py or data/ off the import path.
                [sys.executable, "-P", "-m", "planner.training.tasks"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,
                env=_KEEP_FREED_MEMORY | os.environ,
            )

    def close(self) -> None:
        super().close()
        self._process.kill()
        self._process.wait()

    def _call[Result](self, task: Task[Result], lane: int | None) -> tuple[Result, dict[Digest, bytes]]:
        assert self._process.stdin and self._process.stdout
        try:
            with self._turn:
                pickle.dump((task, self.store.work, {}), self._process.stdin, pickle.HIGHEST_PROTOCOL)
                self._process.stdin.flush()
                answer = pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            status = self._process.wait()
            said = self._log.read_text(errors="replace").strip().rpartition("\n")[2][:300]
            cause = said if status == 1 else "perhaps out of memory"
            raise PlannerError(
                f"the worker process died (status {status}): {cause}; see {self._log}. The same command resumes"
            ) from error
        if isinstance(answer, PlannerError):
            raise answer
        return answer
