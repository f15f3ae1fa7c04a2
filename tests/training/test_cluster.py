"""Real Dask processes on loopback."""

import json
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest
from recipes import start, wait_until

from planner import load_study, plan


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


def test_the_evidence_equals_a_local_runs_even_if_a_worker_dies(cluster, measured, copy, tiny):
    address, workers = cluster
    trained = json.loads((copy / "work" / "networks.json").read_text())["stages"].values()
    for path in [*copy.glob("work/*.npz"), copy / "evidence.npz"]:
        if not path.stem.startswith(tuple(trained)):
            path.unlink()
    kept = len(list(copy.glob("work/*.npz")))
    with start("measure", "--recipe", tiny, "--output", copy, "--scheduler", address) as process:
        wait_until(lambda: len(list(copy.glob("work/*.npz"))) > kept + 8, process)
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
