import csv
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from recipes import SMALL, TINY, snapshots, stage_records, start, wait_until, write_small_project

from planner import load_study, plan
from planner.files import unpack_arrays
from planner.search.planning import frontier
from planner.search.problem import Problem
from planner.search.request import Request
from planner.study.gallery import load_gallery
from planner.training import load_defenses
from planner.training.datasets import load_dataset
from planner.training.recipe_file import load_recipe

pytestmark = pytest.mark.slow


def test_the_study_has_real_prerequisites_costs_and_provenance(measured):
    manifest = load_study(measured).manifest
    requires = {name: component.requires for name, component in manifest.components.items()}
    assert requires == {"clf": (), "dae": ("clf",), "dae-clf": ("dae",), "ae": (), "adv-ae-1": ("ae",)}
    assert all(component.cost > 0 for component in manifest.components.values())
    assert manifest.defenses["squeeze"].needs == ("clf",)
    assert manifest.provenance.keys() >= {"hardware", "precision", "seed", "versions", "test_images"}


def test_clean_accuracies_are_those_of_the_saved_networks(measured, tiny):
    test = load_dataset(load_recipe(str(tiny)), download=None).test[:50]
    defenses = load_defenses(measured).values()
    accuracies = [100 * (np.argmax(model(test.scaled()), 1) == test.labels).mean() for model in defenses]
    assert load_study(measured).matrix.clean == pytest.approx(accuracies)
    assert min(accuracies) > 40


def test_the_worst_case_is_no_higher_than_any_row_at_its_radius(measured):
    study = load_study(measured)
    attacker = Problem(study, Request()).attacker
    for index, lowest in enumerate(study.matrix.values.min(0)):
        assert attacker.worst_case({index: 1}) <= lowest + 1e-6
    assert plan(study, epsilon=0).score == pytest.approx(study.matrix.clean.max())


def test_plans_on_the_frontier_have_their_averages(measured):
    study = load_study(measured)
    for point in frontier(Problem(study, Request())):
        assert all(step.average["pgd"] is not None for step in plan(study, point.seconds).steps if step.repertoire)


def test_the_log_counts_passes_and_joint_attacks_miss_nothing(measured):
    log = list(csv.DictReader((measured / "attacks.csv").read_text().splitlines()))
    assert (log[0]["attack"], log[0]["targets"], int(log[0]["backward_passes"])) == ("pgd", "none", 50 * 5)
    joint = {row["targets"]: row for row in log if row["attack"] == "joint"}
    assert joint.keys() >= {"none+dae", "none+ae", "dae+ae", "none+dae+ae"}
    assert {row["all_fooled"] for row in joint.values()} == {"50"}


def test_images_are_in_the_gallery_and_nowhere_in_the_study(measured):
    gallery = load_gallery(measured)
    shifts = (gallery.examples.astype(float) - gallery.originals).reshape(6, 8, -1) / 255
    assert np.linalg.norm(shifts, axis=-1) == pytest.approx(gallery.norms, abs=0.04)
    assert "gallery.npz" not in load_study(measured).files
    assert max(values.ndim for values in unpack_arrays(measured / "evidence.npz", "").values()) == 2


def test_a_changed_recipe_redoes_exactly_what_it_invalidates(cli, copy, tmp_path, trained_stages):
    (tmp_path / "longer.toml").write_text(TINY.replace("epochs = 6", "epochs = 7"))
    before = snapshots(copy)
    cli("measure", "--recipe", tmp_path / "longer.toml", "--output", copy)
    assert trained_stages() == {"adv-ae-1"}
    assert [stage for stage, path in snapshots(copy).items() if path != before[stage]] == ["adv-ae-1"]


def test_after_kill_9_the_same_command_trains_the_same_weights(cli, tmp_path):
    write_small_project(tmp_path)
    (tmp_path / "small.toml").write_text(SMALL.replace("epochs = 4", "epochs = 100"))
    folder, arguments = tmp_path / "study", ("measure", "--recipe", tmp_path / "small.toml", "--output")
    with start(*arguments, folder, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: len(stage_records(folder)) == 2, process)
        process.send_signal(signal.SIGSTOP)  # Frozen, it still holds the folder.
        assert "in use" in cli(*arguments, folder, status=1).stderr
    interrupted = max(stage_records(folder), key=lambda record: record["done"])
    assert interrupted["done"] < 800
    cli(*arguments, folder)
    assert (800, interrupted["setup_seconds"]) in [(r["done"], r["setup_seconds"]) for r in stage_records(folder)]
    cli(*arguments, tmp_path / "whole")
    resumed, whole = (load_defenses(path)["pca"].get_weights() for path in (folder, tmp_path / "whole"))
    for ours, theirs in zip(resumed, whole, strict=True):
        assert ours == pytest.approx(theirs, abs=1e-4)


MASKED = """
from planner.training.backend import keras, tf


class Blinding(keras.Layer):
    def call(self, logits):
        return tf.stop_gradient(logits) + 1e-4 * (tf.sin(1e3 * logits) - tf.stop_gradient(tf.sin(1e3 * logits)))


def masks():
    yield Defense("rounded", [lambda: keras.layers.Lambda(lambda x: tf.round(255 * 64 * x) / (255 * 64)), "clf"])
    yield Defense("blinded", ["clf", Blinding])


def catalogue(recipe, documented=catalogue):
    yield from documented(recipe)
    yield from masks()
"""


def test_the_documented_extension_and_masked_copies_of_none(cli, copy, tmp_path):
    guide = (Path(__file__).parents[3] / "docs" / "extending.md").read_text()
    (tmp_path / "mine.py").write_text(guide.split("```python\n")[1].split("```")[0] + MASKED)
    recipe = TINY.replace('"none", "dae", "hl", "ae", "squeeze", "adv-ae-1"', '"none"')
    (tmp_path / "mine.toml").write_text('code = "mine.py"\n' + recipe)
    cli("measure", "--recipe", tmp_path / "mine.toml", "--output", copy)
    study = load_study(copy)
    assert study.defenses.ids == ["none", "blurred", "rounded", "blinded"]
    assert study.matrix.clean[1] > 40
    for radius in 0.25, 0.5, 1.0:
        held = Problem(study, Request(epsilon=radius)).attacker.worst_case
        assert [held({2: 1}), held({3: 1})] == pytest.approx([held({0: 1})] * 2, abs=2)


def test_cifar_architectures_variants_and_the_adversarys_network(cli, tmp_path, trained_stages):
    draw = np.random.default_rng(0)
    np.savez(tmp_path / "data.npz", x=draw.integers(256, size=(40, 16, 16, 3), dtype=np.uint8), y=np.arange(40) % 3)
    (tmp_path / "recipe.toml").write_text("""
        extends = "paper-cifar-10"
        data = "data.npz"
        defenses = ["cascade", "none", "pca"]
        networks.variants = 1
        training = { clf.epochs = 1, dae.epochs = 1, ae.epochs = 1, reduced.epochs = 1 }
        dae_examples = { fgs = 8, deepfool = 0, cw = 0 }
        attacks = { pgd = { steps = 2, network = "adversary", targets = [["none"]] }, deepfool = false, cw = false }
    """)
    cli("measure", "--recipe", tmp_path / "recipe.toml", "--output", tmp_path / "study")
    assert trained_stages() >= {"clf-variant-1", "fgs-on-clf-variant-1", "clf-variant-4"}
    study = load_study(tmp_path / "study")
    assert (study.components.ids, study.matrix.rows) == (["clf", "dae", "ae", "pca"], [("pgd", 1)])
