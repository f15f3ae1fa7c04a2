"""Dask workers in place of the local process. Dask places tasks and inputs, and redoes those of a lost worker."""

import asyncio
import contextlib
import logging
import os
import pickle
import threading
import time
from concurrent.futures import wait
from functools import cached_property
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import dask
from distributed import Client, Future, KilledWorker, LocalCluster

from planner.errors import InputError, PlannerError

from ..artifacts.digests import Digest, digests_in
from ..artifacts.store import Store
from .definitions import Task
from .executor import Executor, Stopped
from .hardware import hardware_names, own_cores, pin_to

_PACKAGE = "defense-planner"
_RELEASE = version(_PACKAGE)
PATIENCE_SECONDS = 60
_ONE_AT_A_TIME = threading.Lock()


class DaskCluster(Executor):
    is_cluster = True

    def __init__(self, store: Store, log: Path, count: int | None, scheduler: str | None) -> None:
        super().__init__(store)
        self._sent: dict[Digest, Future[bytes]] = {}
        self._lock, self._cluster = threading.Lock(), None
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        # Artifacts travel through the scheduler, which can then hand them to a worker that joins later.
        dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"})
        if scheduler:
            self._connect(scheduler)
            return
        assert count is not None
        os.environ["PYTHONSAFEPATH"] = "1"
        self._cluster = LocalCluster(
            n_workers=count,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        )
        self.client, cores = Client(self._cluster, set_as_default=False), own_cores()
        share = max(1, len(cores) // count)
        for index, address in enumerate(sorted(self.client.nthreads())):
            first = index * share % len(cores)
            self.client.run(_settle, cores[first : first + share], log.resolve(), workers=[address])

    def workers(self) -> int:
        return len(self._running())

    def lanes(self) -> int:
        return len(self._lane_workers)

    def close(self) -> None:
        if not self.is_closed:
            super().close()
            with contextlib.suppress(OSError, TimeoutError):
                self.client.close(timeout=2)
                if self._cluster is not None:
                    self._cluster.close(timeout=2)

    def _call[Result](self, task: Task[Result], lane: int | None) -> tuple[Result, dict[Digest, bytes]]:
        place = {} if lane is None else {"workers": [self._lane_workers[lane]], "allow_other_workers": True}
        try:
            # Pickled, so that Dask does not search the task for keys and collections.
            inputs = self._inputs(task)
            future = self.client.submit(
                _perform, pickle.dumps((task, list(inputs))), *inputs.values(), pure=False, **place
            )
            # A timeout of Dask's own would cancel a transfer under way, which other tasks' results may share.
            gather = self.client.gather(future, asynchronous=True)
            loop = self.client.loop.asyncio_loop  # type: ignore[union-attr]
            answer = asyncio.run_coroutine_threadsafe(gather, loop)
            while not wait([answer], timeout=0.25).done:
                self._running()
            return answer.result()
        except PlannerError:
            raise
        except KilledWorker as error:
            raise PlannerError(
                "several workers died on one task, perhaps out of memory; the same command resumes"
            ) from error
        except ImportError as error:
            raise PlannerError(f"a Dask worker needs {_PACKAGE}[cluster]: {error}") from error
        except Exception as error:
            raise PlannerError(f"lost the Dask scheduler ({error}); the same command resumes") from error

    def _inputs(self, task: Task[Any]) -> dict[Digest, Future[bytes]]:
        with self._lock:
            self._sent = {digest: sent for digest, sent in self._sent.items() if self.store.location(digest).exists()}
            needed = list(filter(self.store.has, digests_in(repr(task))))
            for digest in set(needed) - self._sent.keys():
                self._sent[digest] = self.client.submit(bytes, self.store.read(digest), key=digest)
            return {digest: self._sent[digest] for digest in needed}

    def _running(self) -> list[str]:
        """Dask itself would wait for ever, in silence, for a worker to join or to resume."""
        give_up = time.monotonic() + PATIENCE_SECONDS
        while not self.is_closed:
            workers = self.client.scheduler_info(n_workers=-1).get("workers", {})
            if running := [address for address, worker in workers.items() if worker["status"] == "running"]:
                return running
            if time.monotonic() > give_up:
                cause = "has no workers; start some"
                if workers:
                    cause = "has paused its workers for lack of memory; start them with a higher --memory-limit"
                raise PlannerError(f"the Dask cluster {cause}, and the same command resumes")
            time.sleep(0.1)
        raise Stopped("stopped")

    @cached_property
    def _lane_workers(self) -> list[str]:
        """Workers that share no hardware, so that each can time its training."""
        chosen, taken = [], set[str]()
        try:
            answers = self.client.run(hardware_names, workers=self._running())
        except (ImportError, RuntimeError) as error:
            raise PlannerError(f"a Dask worker needs {_PACKAGE}[cluster]: {error}") from error
        for address, names in sorted(answers.items()):
            if taken.isdisjoint(names):
                chosen.append(address)
                taken |= names
        return chosen

    def _connect(self, scheduler: str) -> None:
        try:
            self.client = Client(scheduler, timeout=15, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"--scheduler {scheduler}: no Dask scheduler answers there: {error}") from error
        try:
            theirs = {self.client.run_on_scheduler(version, _PACKAGE), *self.client.run(version, _PACKAGE).values()}
        except PackageNotFoundError:
            theirs = {"none"}
        if others := theirs - {_RELEASE}:
            self.close()
            raise InputError(
                f"--scheduler {scheduler}: the scheduler and its workers all need {_PACKAGE}[cluster] "
                f"{_RELEASE}, and one of them has {others.pop()}"
            )


def _perform(call: bytes, *inputs: bytes) -> Any:
    """On a worker. The import is by name, since it brings TensorFlow, and commands load this module too."""
    task, digests = pickle.loads(call)
    with _ONE_AT_A_TIME:
        return import_module("planner.training.tasks.worker").perform(
            task, None, dict(zip(digests, inputs, strict=True))
        )


def _settle(cores: list[int], log: Path) -> None:
    pin_to(cores)
    descriptor = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    for stream in 1, 2:
        os.dup2(descriptor, stream)
