"""Real Dask processes on loopback."""

import asyncio
import json
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack

import dask
import pytest
from distributed import LocalCluster
from distributed.core import Status
from recipes import start, wait_until

from planner import InputError, PlannerError, load_study, plan
from planner.training.artifacts.store import Store
from planner.training.tasks import cluster as dask_executor
from planner.training.tasks.definitions import DescribeMachine
from planner.training.tasks.executor import Stopped

pytestmark = pytest.mark.slow


@pytest.fixture
def cluster(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{probe.getsockname()[1]}"
    quiet = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", address, "--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", "--memory-limit", "0", *quiet]
    with ExitStack() as stack:
        processes = []
        for arguments in ["scheduler", "--host", address, *quiet], worker, worker:
            command = [sys.executable, "-P", "-m", "dask", *arguments]
            processes.append(stack.enter_context(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL)))
            stack.callback(processes[-1].kill)
        yield address, processes[1:]


def count_all_timings(folder):
    """A cluster drops the costs of stages that shared the machine, and costs decide which plans are attacked."""
    for path in folder.glob("work/stages/*.json"):
        record = json.loads(path.read_text())
        if not record["quiet_units"]:
            quiet = {"quiet_units": record["done"], "quiet_seconds": record["disturbed_seconds"]}
            path.write_text(json.dumps(record | quiet))


def test_the_evidence_equals_a_local_runs_even_if_a_worker_dies(cluster, measured, copy, tiny):
    address, workers = cluster
    shutil.rmtree(copy / "work" / "attacks")
    (copy / "evidence.npz").unlink()
    count_all_timings(copy)
    with start("measure", "--recipe", tiny, "--output", copy, "--scheduler", address) as process:
        wait_until(lambda: len(list(copy.glob("work/attacks/*.json"))) > 8, process)
        workers[0].kill()
        assert process.wait() == 0
    local, remote = load_study(measured), load_study(copy)
    assert remote.files["accuracy.csv"] == local.files["accuracy.csv"]
    assert remote.files["evidence.npz"] == local.files["evidence.npz"]


def test_a_local_cluster_trains_a_schedule(measured, tmp_path):
    schedule = plan(budget=400, attacks="cw", objective="average", workers=2).to_dict()
    schedule["run"]["recipe"] = plan(measured).to_dict()["run"]["recipe"]
    with start("run", "-", "--output", tmp_path, "--workers", 2, stdin=subprocess.PIPE, text=True) as process:
        process.communicate(json.dumps(schedule))
    assert process.returncode == 0
    assert json.loads((tmp_path / "run.json").read_text())["mix"] == {"none": 0.5, "ae": 0.5}


@pytest.fixture
def idle(tmp_path):
    """A scheduler without workers, and a way to connect to it."""
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=0, host="127.0.0.1", protocol="tcp", processes=False, **quiet) as local:
        yield local, lambda: dask_executor.DaskCluster(Store(tmp_path), tmp_path / "log", None, local.scheduler_address)


def test_missing_or_paused_workers_are_reported(idle, monkeypatch):
    local, connect = idle
    monkeypatch.setattr(dask_executor, "PATIENCE_SECONDS", 0.5)
    executor = connect()
    with pytest.raises(PlannerError, match="has no workers"):
        executor.run(DescribeMachine())
    with dask.config.set({"distributed.worker.memory.pause": 1e-6}):
        local.scale(1)
        while [worker.status for worker in local.scheduler.workers.values()] != [Status.paused]:
            time.sleep(0.05)
    with pytest.raises(PlannerError, match="--memory-limit"):
        executor.run(DescribeMachine())
    executor.close()


def test_results_that_travel_slowly_arrive_and_travel_once(idle, monkeypatch):
    local, connect = idle
    gather, asked = local.scheduler.handlers["gather"], []

    async def slowly(keys):
        asked.extend(keys)
        assert len(asked) <= 4
        await asyncio.sleep(0.6)
        return await gather(keys)

    local.scheduler.handlers["gather"] = slowly
    monkeypatch.setattr(dask_executor, "_perform", lambda call: ("answer", {}))
    local.scale(1)
    executor = connect()
    assert executor.each(executor.run, [DescribeMachine()] * 4, at_once=4) == ["answer"] * 4
    executor.close()


def test_closing_ends_the_wait_for_workers(idle, monkeypatch):
    monkeypatch.setattr(dask_executor, "PATIENCE_SECONDS", 10**6)
    executor = idle[1]()
    threading.Timer(0.6, executor.close).start()
    with pytest.raises(Stopped):
        executor.run(DescribeMachine())


def test_a_scheduler_without_the_package_is_named(idle, monkeypatch):
    monkeypatch.setattr(dask_executor, "_PACKAGE", "not-installed")
    with pytest.raises(InputError, match="the scheduler and its workers all need"):
        idle[1]()
