"""Folders, recipes and schedules as commit 98de462 wrote them, in a project that stood at /project.

`logits.npz` has what that commit's `load_defenses` answered. The images are shrunken from the bundled sample.
"""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

from planner import InputError, load_study, plan
from planner.training import Deployment, load_defenses

pytestmark = pytest.mark.slow
projects = pytest.mark.parametrize("name", ["built-in", "own"])


@pytest.fixture(autouse=True)
def _project(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).parents[2] / "fixtures" / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def assert_same_answers(folder, recorded_as):
    images, logits = np.load("data.npz")["x_test"][:20, ..., None] / np.float32(255), np.load("logits.npz")
    wanted = {key.partition(":")[2]: logits[key] for key in logits if key.startswith(f"{recorded_as}:")}
    defenses = load_defenses(folder, trust=True)
    assert list(defenses) == list(wanted)
    for name, model in defenses.items():
        assert model(images).numpy() == pytest.approx(wanted[name], abs=1e-3), name


def moved_here(path):
    Path(path).write_text(Path(path).read_text().replace("/project", str(Path.cwd())))
    return path


@projects
def test_a_study_gives_the_same_plan(name):
    before, now = json.loads(Path(f"{name}-plan.json").read_text()), plan(f"{name}-study", 400).to_dict()
    before["steps"] = [step | {"certified": None} for step in before["steps"]]
    for key in "mix", "score", "clean", "worst_case", "total_seconds", "repertoire", "steps":
        assert json.loads(json.dumps(now[key])) == before[key]


@pytest.mark.parametrize("folder", ["built-in-study", "built-in-run", "own-study", "own-run"])
def test_networks_answer_as_before_and_opening_changes_nothing(folder):
    before = {path: path.stat().st_mtime_ns for path in Path(folder).rglob("*")}
    assert_same_answers(folder, folder)
    assert {path: path.stat().st_mtime_ns for path in Path(folder).rglob("*")} == before


@projects
def test_measuring_again_trains_nothing_and_keeps_the_costs(cli, name, trained_stages):
    folder = f"{name}-study"
    before = load_study(folder)
    Path("whole.toml").write_bytes(before.files["recipe.toml"])
    cli("measure", "--recipe", moved_here("whole.toml"), "--output", folder)
    assert not trained_stages()
    assert load_study(folder).manifest.components == before.manifest.components
    assert plan(folder).score == pytest.approx(plan(before).score)
    for old in Path(folder).glob("work/*.npz"):
        old.unlink()
    assert_same_answers(folder, folder)


@projects
def test_a_schedule_reuses_its_study(cli, name, trained_stages):
    assert "Study says" in cli("run", moved_here(f"{name}-schedule.json"), "--trust").stdout
    assert not trained_stages()
    assert_same_answers("run", f"{name}-run")


def test_a_run_goes_on_with_the_time_that_it_had_spent(cli, trained_stages):
    spent = Path("built-in-run/work/spent.json")
    spent.write_text(json.dumps(json.loads(spent.read_text()) | {"seconds": 123}))
    output = cli("run", "built-in-schedule.json", "--output", "built-in-run", "--data", "data.npz", "--no-reuse").stdout
    assert "123.0 s of 400 s" in output
    assert not trained_stages()
    assert_same_answers("built-in-run", "built-in-run")


@projects
def test_a_run_is_verified_served_and_exported(cli, name):
    found = json.loads(cli("verify", f"{name}-run", "--data", "data.npz", "--trust", "--format", "json").stdout)
    assert (found["images"], found["images_known_unused"]) == (44, False)
    data = np.load("data.npz")
    assert np.mean(Deployment(f"{name}-run", trust=True).predict(data["x_test"]) == data["y_test"]) > 0.6
    cli("export", f"{name}-run", "--output", "model", "--trust")


def test_what_was_built_on_a_lost_file_is_not_taken_over(cli, trained_stages):
    keys = json.loads(Path("built-in-study/work/networks.json").read_text())["stages"]
    Path(f"built-in-study/work/{keys['pca']}.npz").unlink()
    with pytest.raises(InputError, match=keys["pca"]):
        load_defenses("built-in-study")
    Path("whole.toml").write_bytes(Path("built-in-study/recipe.toml").read_bytes())
    cli("measure", "--recipe", moved_here("whole.toml"), "--output", "built-in-study")
    assert trained_stages() == {"pca", "pca-clf"}
