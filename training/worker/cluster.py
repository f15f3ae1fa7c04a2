"""Dask workers in place of the local process."""

import contextlib
import logging
import os
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any

import dask
from distributed import Client, KilledWorker, LocalCluster

from planner.errors import InputError, PlannerError
from planner.files import Arrays

from .cores import core_names, own_cores, pin_to
from .pool import Worker, WorkerLost
from .protocol import Job, perform

_WAIT_FOR_WORKERS_SECONDS = 60


class DaskCluster:
    is_cluster = True

    def __init__(self, log: Path, count: int | None, scheduler: str | None) -> None:
        self._known: dict[str, _DaskWorker] = {}
        self._lock = threading.Lock()
        self._cluster = None
        self.closed = False
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        # Inputs such as the training images travel with a job, once per worker, by design.
        dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"})
        if scheduler:
            try:
                self.client = Client(scheduler, timeout=15, set_as_default=False)
            except (OSError, ValueError) as error:
                raise InputError(f"--scheduler {scheduler}: no Dask scheduler answers there: {error}") from error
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
        self.client = Client(self._cluster, set_as_default=False)
        cores = own_cores()
        share = max(1, len(cores) // count)
        for index, address in enumerate(sorted(self.addresses())):
            first = index * share % len(cores)
            self.client.run(_settle, cores[first : first + share], log.resolve(), workers=[address])

    def addresses(self) -> set[str]:
        return set(self.client.nthreads())

    def workers(self) -> Sequence[Worker]:
        give_up = time.monotonic() + _WAIT_FOR_WORKERS_SECONDS
        with self._lock:
            while True:
                alive = self._while_connected(self.addresses)
                for address in alive - set(self._known):
                    try:
                        cores = self.client.run(core_names, workers=[address])[address]
                    except (OSError, KeyError):
                        continue
                    except (ImportError, RuntimeError) as error:
                        raise PlannerError(f"worker {address} needs defense-planner[cluster]: {error}") from error
                    self._known[address] = _DaskWorker(self, address, cores)
                if found := [worker for address, worker in self._known.items() if address in alive]:
                    return found
                if time.monotonic() > give_up:
                    raise PlannerError("the Dask cluster has no workers; start some, and the same command resumes")
                time.sleep(0.5)

    def close(self) -> None:
        self.closed = True
        with contextlib.suppress(OSError, TimeoutError):
            self.client.close(timeout=2)
            if self._cluster is not None:
                self._cluster.close(timeout=2)

    def _while_connected(self, ask: Any) -> Any:
        try:
            return ask()
        except Exception as error:
            raise PlannerError(f"lost the Dask scheduler ({error}); the same command resumes") from error


class _DaskWorker:
    def __init__(self, cluster: DaskCluster, address: str, cores: frozenset[tuple[str, int]]) -> None:
        self.cluster, self.address, self.cores = cluster, address, cores

    def call(self, job: Job, sent: Mapping[str, Arrays]) -> Any:
        try:
            future = self.cluster.client.submit(_Call(job, sent), workers=[self.address], pure=False)
            while not self.cluster.closed:
                with contextlib.suppress(TimeoutError):
                    return future.result(timeout=1)
                # Dask would wait for ever for a named worker to come back.
                if self.address not in self.cluster.addresses():
                    future.cancel()
                    break
        except PlannerError:
            raise
        except (KilledWorker, CancelledError, OSError, RuntimeError) as error:
            raise WorkerLost(f"worker {self.address} was lost: {error}") from error
        raise WorkerLost(f"worker {self.address} was lost")


class _Call:
    """Keeps Dask from searching the job for task keys and collections."""

    def __init__(self, job: Job, sent: Mapping[str, Arrays]) -> None:
        self.job, self.sent = job, sent
        self.__name__ = job.task

    def __call__(self) -> Any:
        return perform(self.job, self.sent)


def _settle(cores: list[int], log: Path) -> None:
    pin_to(cores)
    descriptor = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    for stream in 1, 2:
        os.dup2(descriptor, stream)
