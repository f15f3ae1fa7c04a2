import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from classifiers import classifier
from recipes import start, wait_until, write_data

from planner import load_study, plan
from planner.training import BelowRequirement, Deployment, harden
from planner.training.datasets import load_dataset
from planner.training.recipe_file import load_recipe

pytestmark = pytest.mark.slow
COMMAND = "harden", "--data", "data.npz", "--epsilon", 0.4, "--output", "out"


def snapshots_in(folder):
    stages = json.loads((Path(folder) / "run.json").read_text())["networks"]["stages"]
    return {name: digests for name, digests in stages.items() if name[-1].isdigit()}


@pytest.fixture(scope="module")
def _hardened(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("hardened")
    write_data(folder / "data.npz", train=1500, test=150, shrink=2)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return folder, json.loads(cli(*COMMAND, "--budget", "20s", "--format", "json").stdout)


@pytest.fixture
def found(_hardened, tmp_path, monkeypatch):
    """What `harden` printed. The current folder is a moved copy of its project."""
    monkeypatch.chdir(shutil.copytree(_hardened[0], tmp_path / "project"))
    return _hardened[1]


def test_it_deploys_the_best_of_its_study_and_verifies_on_the_test_images(cli, found):
    # A slow machine leaves time for only the first of the test images.
    schedule, test = plan("out"), load_dataset(load_recipe("out/study/recipe.toml"), None).test[: found["images"]]
    assert (found["mix"], found["plan"]["score"]) == (schedule.mix, schedule.score)
    assert "held-out training images" in found["plan"]["against"]
    assert 100 <= found["images"] <= 150 and found["worst_case"] > 45
    assert found["clean"] == pytest.approx(100 * np.mean(Deployment("out").predict(test.scaled()) == test.labels))
    again = json.loads(cli("verify", "out", "--images", len(test), "--format", "json").stdout)
    assert again["worst_case"] == pytest.approx(found["worst_case"], abs=0.7)
    assert all(words in Path("out/report.html").read_text() for words in ("Where the time went", "Threat model"))


def test_it_chooses_on_images_that_neither_train_nor_verify(found):
    data = load_dataset(load_recipe("out/study/recipe.toml"), None)
    used = load_study("out").digests.planning_images
    assert used == "".join(data.held_out.digests()) != ""
    assert not set(data.held_out.digests()) & {*data.train.digests(), *data.test.digests()}


def test_its_study_claims_nothing_of_other_radii_and_can_be_run(cli, found, trained_stages):
    assert "only radius" in cli("plan", "--study", "out", "--epsilon", 0.2, status=2).stderr
    assert "no attack on another defense" in cli("robustness", "--study", "out").stdout
    cli("plan", "--study", "out", "--output", "plan.html")
    assert "Learning curves" in Path("plan.html").read_text()
    cli("plan", "--study", "out", "--output", "plan.json")
    cli("run", "plan.json", "--output", "run")
    assert not trained_stages()
    assert json.loads(Path("run/run.json").read_text())["mix"] == found["mix"]


def test_the_same_command_trains_nothing_and_a_larger_budget_goes_on(cli, found, trained_stages):
    before = snapshots_in("out")
    same = json.loads(cli(*COMMAND, "--budget", "5s", "--format", "json").stdout)
    assert (same["mix"], same["images"], trained_stages()) == (found["mix"], 150, set())
    data = np.load("data.npz")
    assert same["clean"] == pytest.approx(100 * np.mean(Deployment("out").predict(data["x_test"]) == data["y_test"]))
    cli(*COMMAND, "--budget", round(sum(same["hardening"]["seconds"].values())) + 22)
    assert before.items() < snapshots_in("out").items()
    assert not trained_stages() & before.keys()


def test_a_named_family_is_deployed_alone_and_the_others_are_kept(cli, found):
    before = snapshots_in("out")
    alone = json.loads(cli(*COMMAND, "--budget", "30s", "--family", "Dense", "--format", "json").stdout)
    assert all(name.startswith("dense-") for name in [*alone["mix"], *load_study("out").defenses.ids])
    assert "--classifier" in cli(*COMMAND, "--budget", "1s", "--family", "fine-tuned", status=2).stderr
    dense = snapshots_in("out")
    cli(*COMMAND, "--budget", "1s")
    assert snapshots_in("out") == dense | before


def test_other_work_is_never_replaced_unasked(cli, found):
    assert "--force" in cli(*COMMAND[:3], "--epsilon", 0.2, "--output", "out", "--budget", "9s", status=2).stderr
    assert "other files" in cli(*COMMAND[:5], "--output", ".", "--budget", "9s", status=2).stderr
    with Path("out/study/study.toml").open("a") as manifest:
        manifest.write("# mine\n")
    assert "your study.toml" in cli(*COMMAND, "--budget", "60s", status=2).stderr
    assert Path("out/report.html").exists()


def test_kill_9_loses_no_snapshot(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_data("data.npz", train=1500, test=150, shrink=2)
    with start(*COMMAND, "--budget", "200s", stderr=subprocess.DEVNULL) as process:
        wait_until(Path("out/study/study.toml").exists, process)
    before = snapshots_in("out")
    assert before and len(Deployment("out").predict(np.load("data.npz")["x_test"])) == 150
    cli(*COMMAND, "--budget", "1s")
    assert before.items() <= snapshots_in("out").items()


def test_a_users_model_is_fine_tuned_and_shown_beside_the_result(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_data("data.npz", train=1500, test=150, shrink=2)
    classifier().save("model.keras")
    task = {"classifier": "model.keras", "inputs": "0..1", "norm": "linf", "epsilon": 0.1}
    [threat], study = harden("data.npz", "25s", **task).threats, load_study("hardened")
    assert threat.worst_case > threat.undefended.overall.percent + 10
    assert {"none", "fine-tuned-1"} <= set(study.defenses.ids)
    with pytest.raises(BelowRequirement, match="no defense kept 99%"):
        harden("data.npz", "1s", **task, min_clean=99)
