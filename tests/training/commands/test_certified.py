"""Certificates through the commands."""

import json
from pathlib import Path

import numpy as np
import pytest
from recipes import write_data

from planner import load_study
from planner.errors import InputError
from planner.training import Deployment, attacks, load_defenses
from planner.training.tasks import worker

pytestmark = pytest.mark.slow
CLAIMING = """
import numpy as np
from planner.training.catalogue import Defense

def catalogue(recipe):
    yield Defense("mine", ["pca", "pca-clf"], certificate=lambda model, images, norm: np.full(len(images), RADIUS))
"""


def test_harden_plans_by_proof_and_every_command_agrees(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_data("data.npz", train=1500, test=150, shrink=2)
    command = "harden", "--data", "data.npz", "--epsilon", 0.3, "--objective", "certified", "--budget", "20s"
    assert "conv-small has no certificate" in cli(*command, "--family", "conv-small", status=2).stderr
    found, data = (
        json.loads(cli(*command, "--family", "lipschitz-dense", "--format", "json").stdout),
        np.load("data.npz"),
    )
    assert 45 < found["certified"] <= found["worst_case"]
    assert found["plan"]["objective"] == "certified" and "Certified (%)" in Path("hardened/report.html").read_text()

    rows = json.loads(cli("predict", "hardened", "data.npz", "--radius", "--format", "json").stdout)["predictions"]
    is_right = Deployment("hardened").predict(data["x_test"]) == data["y_test"]
    is_proved = is_right & (np.array([row["certified_l2"] for row in rows]) > 0.3)

    attacked, probe = [], worker._PERFORMERS[worker.tasks.Probe]

    def noting(task):
        attacked.extend(task.images.read(worker._ARTIFACTS, task.rows).pixels)
        return probe(task)

    monkeypatch.setitem(worker._PERFORMERS, worker.tasks.Probe, noting)
    failed = cli("verify", "hardened", "--require", 100 * is_proved.mean() + 0.1, "--format", "json", status=1)
    assert "certified is below" in failed.stderr
    found = json.loads(failed.stdout)
    assert found["certified"] == pytest.approx(100 * is_proved.mean())
    by_class = [100 * is_proved[data["y_test"] == label].mean() for label in np.unique(data["y_test"])]
    assert [entry["certified"] for entry in found["per_class"]] == pytest.approx(by_class)
    assert attacked and not {*map(bytes, attacked)} & {*map(bytes, data["x_test"][is_proved])}
    cli("verify", "hardened", "--require", found["worst_case"] - 1, "--objective", "worst-case")
    # The first few images might be easier than the rest.
    assert "cut the attack short" in cli("verify", "hardened", "--require", 1, "--time-limit", 0.001, status=1).stderr


def test_a_study_keeps_radii_that_no_attack_undercuts(cli, small):
    recipe = (small / "small.toml").read_text().replace("epsilon = 0.3", 'norm = "linf"\nepsilon = 0.03')
    (small / "proved.toml").write_text(recipe.replace('"pca"', '"interval-small-1"') + "anytime.interval-small = [500]")
    cli("measure", "--recipe", "proved.toml", "--output", "new")
    evidence = load_study("new").evidence
    assert (evidence.certified[0] <= evidence.smallest_norms([0])).all()
    assert (evidence.certified[0] > 0.03).mean() > 0.4
    from planner.training.certificates import interval_radii

    model, images = load_defenses("new")["interval-small-1"], np.float32(np.load("data.npz")["x_test"][:40] / 255)
    examples = attacks.joint([model], images, np.argmax(model(images), 1), norm="linf")
    assert (interval_radii(model, images, "linf") <= np.abs(examples - images).max((1, 2, 3))).all()


def test_a_users_certificate_counts_until_an_example_breaks_it(cli, small):
    (small / "mine.toml").write_text('extends = "small.toml"\ncode = "mine.py"')
    (small / "mine.py").write_text(CLAIMING.replace("RADIUS", "5.0"))
    assert "certificate of mine is false" in cli("measure", "--recipe", "mine.toml", "--output", "new", status=1).stderr
    assert not Path("new/study.toml").exists()
    (small / "mine.py").write_text(CLAIMING.replace("RADIUS", "1e-5"))
    cli("measure", "--recipe", "mine.toml", "--output", "new")
    cli("plan", "--study", "new", "--objective", "certified", "--epsilon", 0, "--output", "plan.json")
    schedule = json.loads(Path("plan.json").read_text())
    assert (schedule["mix"], schedule["certified"]) == ({"mine": 1}, schedule["clean"])
    cli("run", "plan.json", "--output", "run", "--trust")
    Path("run/run.json").write_text(Path("run/run.json").read_text().replace("1e-5", "0.4"))
    assert "certificate of mine is false" in cli("verify", "run", "--trust", "--epsilon", 0.3, status=1).stderr


def test_without_a_certificate_nothing_passes_for_proved(cli, small):
    cli("run", "schedule.json", "--output", "run")
    failed = cli("verify", "run", "--images", 8, "--objective", "certified", "--require", 1, status=1)
    assert "nothing is proved" in failed.stderr and "pca has no certificate" in " ".join(failed.stdout.split())
    with pytest.raises(InputError, match="pca, has no certificate"):
        Deployment("run").certified_radii(np.zeros((1, 14, 14), np.uint8))
