"""Handing jobs to workers, whether one local process or a cluster."""

import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol, TypeVar

from planner.errors import PlannerError
from planner.files import Arrays

from .cores import core_names
from .protocol import Job, Missing

Item = TypeVar("Item")
Result = TypeVar("Result")

_ATTEMPTS = 4


class WorkerLost(PlannerError):
    """A worker died. Its job can be given to another."""


class Stopped(PlannerError):
    """The pool was closed while work was under way."""


class Worker(Protocol):
    cores: frozenset[tuple[str, int]]

    def call(self, job: Job, sent: Mapping[str, Arrays]) -> Any: ...


class Executor(Protocol):
    is_cluster: bool

    def workers(self) -> Sequence[Worker]:
        """The workers alive now. Raises if there are none."""

    def close(self) -> None: ...


class LocalProcess:
    """One child interpreter, which is both the executor and its only worker."""

    is_cluster = False

    def __init__(self, log: Path) -> None:
        self.cores, self._log = core_names(), log
        with log.open("ab") as errors:
            self._process = subprocess.Popen(
                # -P keeps the user's own training.py or data/ off the import path.
                [sys.executable, "-P", "-m", "planner.training.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,
            )

    def workers(self) -> Sequence[Worker]:
        return [self]

    def call(self, job: Job, sent: Mapping[str, Arrays]) -> Any:
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump((job, sent), self._process.stdin, pickle.HIGHEST_PROTOCOL)
            self._process.stdin.flush()
            answer = pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise PlannerError(
                f"the worker process died (status {self._process.wait()}), perhaps out of memory; see {self._log}. "
                "The same command resumes"
            ) from error
        if isinstance(answer, PlannerError):
            raise answer
        return answer

    def close(self) -> None:
        self._process.kill()
        self._process.wait()


class Pool:
    """Gives each worker one job at a time, and a timed job its cores to itself."""

    def __init__(self, executor: Executor) -> None:
        self.executor = executor
        self._changed = threading.Condition()
        self._busy: dict[Worker, bool] = {}
        self._last_stage: dict[Worker, object] = {}
        self._closed = False

    def run(self, job: Job, load: Callable[[str], Arrays] | None = None, *, timed: bool = False) -> Any:
        """`load` gives the arrays of an input that the worker turns out not to hold."""
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                with self._borrow(timed, job.arguments.get("stage")) as worker:
                    answer = worker.call(job, {})
                    while isinstance(answer, Missing):
                        assert load is not None
                        answer = worker.call(job, {name: load(name) for name in answer.names})
                    return answer
            except PlannerError as error:
                if self._closed:
                    raise Stopped("stopped") from error
                if not isinstance(error, WorkerLost) or attempt == _ATTEMPTS:
                    raise
        raise AssertionError("unreachable")

    def each(self, work: Callable[[Item], Result], items: Iterable[Item], at_once: int = 0) -> list[Result]:
        """Call `work` on every item, with as many under way as there are workers."""
        with ThreadPoolExecutor(at_once or len(self.executor.workers())) as threads:
            futures = [threads.submit(work, item) for item in items]
            try:
                for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                    future.result()
            except BaseException:
                self.close()
                threads.shutdown(cancel_futures=True)
                raise
        return [future.result() for future in futures]

    def close(self) -> None:
        with self._changed:
            if self._closed:
                return
            self._closed = True
            self._changed.notify_all()
        self.executor.close()

    @contextmanager
    def _borrow(self, timed: bool, stage: object) -> Iterator[Worker]:
        with self._changed:
            while (worker := self._free_worker(timed, stage)) is None:
                self._changed.wait(1)
            self._busy[worker], self._last_stage[worker] = timed, stage
        try:
            yield worker
        finally:
            with self._changed:
                del self._busy[worker]
                self._changed.notify_all()

    def _free_worker(self, timed: bool, stage: object) -> Worker | None:
        if self._closed:
            raise Stopped("stopped")
        free = [
            worker
            for worker in self.executor.workers()
            if worker not in self._busy
            and not any((timed or its_timed) and worker.cores & other.cores for other, its_timed in self._busy.items())
        ]
        # The worker that advanced a stage last still has its graph.
        return min(free, key=lambda worker: self._last_stage.get(worker) != stage, default=None)
