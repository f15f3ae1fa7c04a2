import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from planner import InputError, PlannerError
from planner.training.backend import keras, tf
from planner.training.progress import Progress
from planner.training.tasks import hardware
from planner.training.tasks.machine import download


def test_being_offline_gets_a_clear_message(monkeypatch, tmp_path):
    def offline():
        raise OSError("Name or service not known")

    monkeypatch.setenv("KERAS_HOME", str(tmp_path))
    monkeypatch.setattr(keras.datasets.mnist, "load_data", offline)
    with pytest.raises(PlannerError, match=r"offline\? Give a local copy with --data"):
        download("mnist")


def test_an_unusable_keras_home_is_named(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("KERAS_HOME", str(tmp_path / "file"))
    with pytest.raises(InputError, match="set KERAS_HOME"):
        download("mnist")


def test_loads_of_one_data_set_take_turns(monkeypatch, tmp_path):
    unpacking = threading.Lock()

    def load():
        assert unpacking.acquire(blocking=False)
        time.sleep(0.05)
        unpacking.release()
        return [[np.zeros(1)] * 2] * 2

    monkeypatch.setenv("KERAS_HOME", str(tmp_path))
    monkeypatch.setattr(keras.datasets.cifar10, "load_data", load)
    with ThreadPoolExecutor(3) as threads:
        assert len(list(threads.map(download, ["cifar-10"] * 3))) == 3


def test_tf32_is_off():
    assert not tf.config.experimental.tensor_float_32_execution_enabled()


def test_disturbed_work_is_priced_at_the_quiet_pace():
    assert Progress(done=30, setup_seconds=1, quiet_units=10, quiet_seconds=2, disturbed_seconds=50).seconds == 7


@pytest.fixture
def system(monkeypatch, tmp_path):
    """Writes files of a machine with four cores, of which 0 and 2 are hyperthreads."""

    def write(name, text=""):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    for core, siblings in enumerate(["0,2", "1", "0,2", "3"]):
        write(f"sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list", siblings + "\n")
    monkeypatch.setattr(hardware, "ROOT", tmp_path)
    monkeypatch.setattr(hardware.os, "cpu_count", lambda: 4)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return write


def test_workers_compete_for_a_physical_core_a_quota_or_a_gpu(system, monkeypatch):
    def compete(*cores):
        names = []
        for core in cores:
            monkeypatch.setattr(hardware.os, "sched_getaffinity", lambda _, core=core: {core}, raising=False)
            names.append(hardware.hardware_names())
        return bool(names[0] & names[1])

    assert (compete(0, 2), compete(0, 1)) == (True, False)
    system("sys/fs/cgroup/cpu.max", "150000 100000\n")
    assert compete(0, 1)
    system("sys/fs/cgroup/cpu.max", "max 100000\n")
    assert not compete(0, 1)
    system("dev/nvidia0")
    assert compete(0, 1)


@pytest.mark.parametrize(("busy", "throttled", "alone"), [(1, 0, True), (2, 0, False), (1, 5, False)])
def test_work_on_a_sibling_or_within_a_spent_quota_disturbs_a_timing(system, monkeypatch, busy, throttled, alone):
    seconds = [0.0] * 4
    monkeypatch.setattr(hardware.os, "sched_getaffinity", lambda _: {0}, raising=False)
    monkeypatch.setattr(hardware, "_busy_seconds", seconds.copy)
    stopwatch = hardware.Stopwatch()
    seconds[busy] += 100
    system("sys/fs/cgroup/cpu.stat", f"nr_throttled {throttled}\n")
    assert stopwatch.stop()[1] == alone
