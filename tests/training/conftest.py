import json
import shutil
import threading

import pytest
from recipes import TINY, write_small_project

from planner.training.commands import predict, project
from planner.training.tasks.executor import Executor


class InThisProcess(Executor):
    """Spares each command the import of TensorFlow, and lets tests see its tasks."""

    turn, performed = threading.Lock(), []

    def __init__(self, store, log):
        super().__init__(store)

    def _call(self, task, lane):
        from planner.training.tasks import worker

        with self.turn:
            assert not self.is_closed
            self.performed.append(task)
            worker._deployment.cache_clear()
            return worker.perform(task, self.store.work, {})


@pytest.fixture(scope="package", autouse=True)
def _workers_in_this_process():
    """Commands that are started as processes still use real workers."""
    with pytest.MonkeyPatch.context() as patch:
        for module in project, predict:
            patch.setattr(module, "LocalProcess", InThisProcess)
        yield


@pytest.fixture
def trained_stages():
    """Gives the stages that have been trained since it was last called."""

    def since_last_call():
        tasks, InThisProcess.performed[:] = list(InThisProcess.performed), []
        return {task.work.stage for task in tasks if type(task).__name__ == "Advance"}

    since_last_call()
    return since_last_call


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    path = tmp_path_factory.mktemp("recipe") / "tiny.toml"
    path.write_text(TINY)
    return path


@pytest.fixture(scope="package")
def measured(cli, tiny, tmp_path_factory):
    """The folder of a whole measure. Tests that change it take `copy`."""
    folder = tmp_path_factory.mktemp("measured")
    cli("measure", "--recipe", tiny, "--output", folder)
    return folder


@pytest.fixture
def copy(measured, tmp_path):
    return shutil.copytree(measured, tmp_path / "copy")


@pytest.fixture(scope="package")
def deployed(cli, measured, tmp_path_factory):
    """A run that deploys a quarter None and three quarters AE."""
    folder = tmp_path_factory.mktemp("deployed")
    schedule = json.loads(cli("plan", "--study", measured, "--format", "json").stdout)
    cli("run", "-", "--output", folder, input=json.dumps(schedule | {"mix": {"none": 0.25, "ae": 0.75}}))
    return folder


@pytest.fixture(scope="package")
def _small_project(cli, tmp_path_factory):
    folder = write_small_project(tmp_path_factory.mktemp("small"))
    cli("measure", "--recipe", folder / "small.toml", "--output", folder / "study")
    cli("plan", "--study", folder / "study", "--output", folder / "schedule.json")
    return folder


@pytest.fixture
def small(_small_project, tmp_path, monkeypatch):
    """The current folder is a moved copy of a project with data.npz, small.toml, study/ and schedule.json."""
    monkeypatch.chdir(shutil.copytree(_small_project, tmp_path / "project"))
    return tmp_path / "project"
