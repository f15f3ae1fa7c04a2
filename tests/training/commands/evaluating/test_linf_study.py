import json
from pathlib import Path

import numpy as np
import pytest

from planner import load_study
from planner.training import attacks, evaluate, load_defenses, verify
from planner.training.datasets import load_dataset
from planner.training.recipe_file import load_recipe

pytestmark = pytest.mark.slow


def test_linf_from_measure_to_export(cli, small):
    assert "--norm linf" in cli("measure", "--recipe", "small.toml", "--epsilon", "8/255", status=2).stderr
    cli("measure", "--recipe", "small.toml", "--norm", "linf", "--epsilon", "12/255", "--output", "linf")
    study, test = load_study("linf"), load_dataset(load_recipe("small.toml"), None).test[:40]
    assert (study.norm, study.manifest.epsilon) == ("linf", pytest.approx(12 / 255))

    # The evidence is in that norm, and no radius flatters against a long PGD.
    model, distances = load_defenses("linf")["pca"], study.evidence.smallest_norms([0])
    for radius in np.array([6, 12, 18]) / 255:
        how = {"norm": "linf", "epsilon": radius, "step_size": radius / 10}
        examples = attacks.pgd([model], test.scaled(), test.labels, **how)
        assert np.abs(examples - test.scaled()).max() == pytest.approx(radius, rel=1e-4)
        gap = (np.argmax(model(examples), 1) == test.labels).sum() - (distances > radius).sum()
        assert 0 <= gap <= 6

    assert "L∞ 12/255" in cli("plan", "--study", "linf").stdout
    cli("plan", "--study", "linf", "--output", "linf.json")
    assert "L∞ 12/255" in cli("run", "linf.json", "--output", "run").stdout
    found = json.loads(cli("verify", "run", "--format", "json").stdout)
    assert (found["norm"], found["epsilon"], found["images"]) == ("linf", pytest.approx(12 / 255), 60)
    assert evaluate("run", "data.npz").threats[0].worst_case == found["worst_case"]
    assert verify("run", norm="l2", epsilon=0.3).threats[0].title == "L2 0.3"
    cli("export", "run", "--output", "saved")
    assert Path("saved/saved_model.pb").exists()
