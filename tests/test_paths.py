"""Nothing that people share names the machine or the user, and a project can move."""

import json
import shutil
import tomllib

import pytest
from studies import write_example

from planner import load_study
from planner.output.exports import SUFFIXES
from planner.paths import located, portable, rebased
from planner.schedule_file import read_schedule
from planner.study.copies import files_with_costs


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(folder := tmp_path / "home" / "ada-lovelace"))
    return folder


@pytest.mark.parametrize(
    ("path", "start", "expected"),
    [
        ("p/data", "p", "./data"),
        ("p", "p", "./"),
        ("p", "p/out", "../"),
        ("p/..data", "p", "./..data"),
        ("p/data", "p/out/deep", "../../data"),
        ("p/data", "../../scratch", "~/p/data"),
        ("p/data", "..", "~/p/data"),
        ("../../datasets/photos", "p", "../../../datasets/photos"),
    ],
)
def test_portable_and_its_inverse(home, path, start, expected):
    assert portable(home / path, home / start) == expected
    assert located(expected, home / start) == (home / path).resolve()


def test_a_linked_folder_is_left_by_its_real_parent(home):
    (home / "deep" / "out").mkdir(parents=True)
    (home / "link").symlink_to(home / "deep" / "out")
    (home / "data").write_text("here")
    assert (home / "link" / portable(home / "data", home / "link")).read_text() == "here"


def test_rebasing_moves_paths_and_keeps_names(home):
    recipe = {"data": "mnist", "classifier": str(home / "p/m.keras"), "code": "../mine.py", "name": "a/b"}
    moved = {"data": "mnist", "classifier": "./m.keras", "code": "./mine.py", "name": "a/b"}
    assert rebased(recipe, home / "p/study", home / "p") == moved
    assert rebased({"data": "./mnist"}, home / "p/study", home / "p") == {"data": "./study/mnist"}


@pytest.fixture
def project(home, monkeypatch):
    """Its recipe holds an absolute path."""
    (folder := home / "project").mkdir(parents=True)
    (folder / "photos").mkdir()
    (write_example(folder / "study") / "recipe.toml").write_text(f'data = "{folder / "photos"}"')
    monkeypatch.chdir(folder)
    return folder


@pytest.mark.parametrize("file_format", SUFFIXES)
def test_no_export_names_the_user(cli, project, tmp_path, file_format):
    for file in project / "out" / "plan", tmp_path / "plan":
        cli("plan", "--study", project / "study", "--format", file_format, "--output", file)
        assert "ada-lovelace" not in file.read_text()
        assert str(tmp_path) not in file.read_text()


def test_a_schedule_moves_with_its_project(cli, project, tmp_path):
    cli("plan", "--study", "study", "--output", "out/plan.json")
    assert json.loads(cli("plan", "--study", "study", "--format=json").stdout)["run"]["folder"] == "./study"
    moved = shutil.copytree(project, tmp_path / "moved")
    run = read_schedule(str(moved / "out/plan.json")).run
    assert located(run.folder, moved / "out") == moved / "study"
    assert located(run.recipe["data"], moved / "out") == moved / "photos"


def test_copies_lead_to_the_same_data(cli, project):
    cli("init", "copies/mine", "--study", "study")
    assert load_study("copies/mine").recipe == {"data": "../../photos"}
    assert tomllib.loads(files_with_costs(load_study("study"), {})["recipe.toml"].decode()) == {"data": "../photos"}
