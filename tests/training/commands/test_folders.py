"""Users' files in our folders, other data, and folders that move or break."""

import errno
import fcntl
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from recipes import SMALL, snapshots, start, write_data

from planner import InputError, load_study
from planner.training import Deployment
from planner.training.artifacts.folder import Folder

pytestmark = pytest.mark.slow
MEASURE = "measure", "--recipe", "small.toml", "--output"


def words(result):
    return " ".join(result.output.split())


def test_each_file_at_risk_is_named_and_none_is_lost(cli, small):
    mine = {"Accuracy.xlsx": "sheet", "accuracy.tsv": "tabs", "study.toml": "# mine"}
    for name, text in mine.items():
        (small / "study" / name).write_text(text)
    assert all(name in cli(*MEASURE, "study", status=2).stderr for name in mine)
    assert "Moved" in cli(*MEASURE, "study", "--force").stderr
    assert {path.name: path.read_text() for path in small.glob("study/replaced-*/*")} == mine
    assert load_study("study").defenses.ids == ["pca"]
    assert "holds other files (data.npz" in cli(*MEASURE, ".", status=2).stderr


def test_an_input_is_never_overwritten(cli, small):
    whole = "# mine\n" + Path("study/recipe.toml").read_text()
    Path("study/recipe.toml").write_text(whole)
    cli("measure", "--recipe", "study/recipe.toml", "--output", "study")
    assert Path("study/recipe.toml").read_text() == whole
    Path("recipe.toml").write_text(SMALL)
    assert "is an input" in cli("measure", "--recipe", "recipe.toml", "--output", ".", "--force", status=2).stderr
    assert Path("recipe.toml").read_text() == SMALL


def test_a_moved_project_runs_and_its_files_name_no_place_on_the_machine(cli, small, monkeypatch, trained_stages):
    monkeypatch.chdir(small.parent)
    assert "Study says" in cli("run", "project/schedule.json", "--output", "project/run").stdout
    assert not trained_stages()
    for path in [*small.glob("study/*.*"), *small.rglob("*.json")]:
        assert str(small.parents[1]).encode() not in path.read_bytes(), path
    assert "never used" in words(cli("verify", small.rename("elsewhere") / "run", "--images", 5))


def test_lost_data_gets_a_hint(cli, small):
    Path("data.npz").rename("moved.npz")
    assert "--data" in cli("run", "schedule.json", status=2).stderr
    assert "Study says" in cli("run", "schedule.json", "--data", "moved.npz").stdout


def test_the_studys_figure_is_never_shown_for_other_data(cli, small):
    write_data("other.npz", classes=(1, 2, 3))
    result = cli("run", "schedule.json", "--data", "other.npz")
    assert "other training images" in result.stderr
    assert "Study says" not in result.stdout
    assert json.loads(Path("run/run.json").read_text())["plan"]["score"] is None
    assert "plan said" not in cli("verify", "run", "--images", 5).stdout
    assert "not this run's" in cli("verify", "run", "--data", "data.npz", status=2).stderr


@pytest.mark.parametrize("grown_before", ["run", "verify"])
def test_verify_knows_planning_images_in_a_grown_test_set(cli, small, grown_before):
    if grown_before == "verify":
        cli("run", "schedule.json")
    write_data("data.npz", test=120, shrink=2)
    cli("run", "schedule.json")
    assert json.loads(cli("verify", "run", "--format", "json").stdout)["images"] == 120 - 40
    # With the planning images alone left, there is nothing to verify on.
    arrays, used = dict(np.load("data.npz")), np.random.RandomState(0).permutation(100)[:40]
    np.savez("used.npz", **arrays | {name: arrays[name][used] for name in ("x_test", "y_test")})
    assert "none is left" in cli("verify", "run", "--data", "used.npz", status=2).stderr


def test_a_run_stays_out_of_a_study_and_a_missing_source_is_refused(cli, small):
    assert "holds a study" in cli("run", "schedule.json", "--output", "study", "--force", status=2).stderr
    assert "--reuse nowhere" in cli("run", "schedule.json", "--reuse", "nowhere", status=2).stderr
    cli(*MEASURE, "study")
    cli(*MEASURE, "unfinished", "--data", "missing.npz", status=2)
    assert "holds a study" in cli("run", "schedule.json", "--output", "unfinished", status=2).stderr


def test_verify_needs_no_more_than_the_deployed_part_of_a_recipe(cli, small):
    schedule = json.loads(Path("schedule.json").read_text())
    schedule["run"]["recipe"] |= {
        "defenses": ["none", "pca"],
        "attacks": {"pgd": {"method": "pgd", "images": 5, "targets": [["none"]]}},
    }
    cli("run", "-", input=json.dumps(schedule))
    assert json.loads(cli("verify", "run", "--images", 5, "--format", "json").stdout)["mix"] == {"pca": 1}


@pytest.mark.parametrize("name", ["run.json", "work/spent.json", "snapshot"])
def test_a_damaged_run_says_so_and_is_mended_by_running_again(cli, small, name):
    cli("run", "schedule.json")
    path = Path("run", f"work/artifacts/{snapshots(Path('study'))['pca'].name}" if name == "snapshot" else name)
    path.write_bytes(path.read_bytes()[:20])
    if name != "work/spent.json":
        assert "repeat the command" in cli("predict", "run", "data.npz", status=2).stderr
    cli("run", "schedule.json")
    assert len(cli("predict", "run", "data.npz").stdout.splitlines()) == 101


def test_a_deployment_reads_its_record_once(cli, small, monkeypatch):
    cli("run", "schedule.json")
    read = Folder.read_json
    monkeypatch.setattr(
        Folder, "read_json", lambda *arguments: (read(*arguments), Path("run/run.json").write_text(""))[0]
    )
    assert Deployment("run").predict(np.zeros((2, 14, 14))).shape == (2,)


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK])
def test_a_disk_without_locks_is_named(tmp_path, monkeypatch, number):
    def refuse(*_):
        raise OSError(number, "No locks available")

    folder = Folder(tmp_path)
    folder.create()
    monkeypatch.setattr(fcntl, "flock", refuse)
    with pytest.raises(InputError, match="a disk with locks"), folder.entered(alone=True):
        pass


def test_a_full_output_gets_one_line():
    with open("/dev/full", "w") as full, start("studies", stdout=full, stderr=subprocess.PIPE, text=True) as process:
        assert process.communicate()[1] == "Error: cannot write the output: No space left on device\n"
    assert process.returncode == 1
