import json
import shutil

import pytest
from recipes import TINY


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    path = tmp_path_factory.mktemp("recipe") / "tiny.toml"
    path.write_text(TINY)
    return path


@pytest.fixture(scope="session")
def measured(cli, tiny, tmp_path_factory):
    """The folder of a whole measure. Tests that change it take `copy`."""
    folder = tmp_path_factory.mktemp("measured")
    cli("measure", "--recipe", tiny, "--output", folder)
    return folder


@pytest.fixture
def copy(measured, tmp_path):
    return shutil.copytree(measured, tmp_path / "copy")


@pytest.fixture(scope="session")
def deployed(cli, measured, tmp_path_factory):
    """A run that deploys a quarter None and three quarters AE."""
    folder = tmp_path_factory.mktemp("deployed")
    schedule = json.loads(cli("plan", "--study", measured, "--format", "json").stdout)
    cli("run", "-", "--output", folder, input=json.dumps(schedule | {"mix": {"none": 0.25, "ae": 0.75}}))
    return folder
