from dataclasses import replace

import numpy as np
import pytest
from classifiers import SHAPE, images
from recipes import sample

from planner import load_study
from planner.training.artifacts.store import Artifacts
from planner.training.backend import keras, tf
from planner.training.datasets.arrays import Images
from planner.training.datasets.shards import put_images
from planner.training.recipe import Recipe
from planner.training.serving.loader import Loader
from planner.training.setting import Setting
from planner.training.stages.anytime.batches import Batches
from planner.training.stages.anytime.method import Moment
from planner.training.stages.anytime.muon import Muon


def trunk_after(rungs, pieces):
    """The last trunk's state, with each trunk done in so many pieces."""
    artifacts, recipe = Artifacts(), Recipe(evidence={"images": 1}, epsilon=0.4, anytime={"conv-small": rungs})
    loader, results = Loader(Setting(recipe=recipe, shape=SHAPE, class_names=tuple("0123456789")), artifacts), {}
    for number in range(1, len(rungs) + 1):
        stage, state = loader.registry.stages[f"conv-small-trunk-{number}"], {}
        runner = stage.start(replace(loader.workshop(results), data=put_images(artifacts, images("train", 600))))
        for steps in np.array_split(np.arange(stage.steps), pieces):
            state = runner.advance(int(steps[0]), len(steps), state)
        results = {stage.name: (artifacts.put_arrays(state),)}
    return np.concatenate([values.ravel() for values in state.values()])


@pytest.mark.slow
def test_a_trunk_is_the_same_wherever_it_is_cut():
    whole = trunk_after([12], 1)
    assert whole == pytest.approx(trunk_after([5, 12], 2), abs=1e-4)
    assert whole != pytest.approx(trunk_after([11], 1), abs=1e-4)


@pytest.mark.slow
def test_measure_takes_snapshots_as_defenses_and_never_mixes_them(cli, small):
    recipe = (small / "small.toml").read_text() + "anytime.dense = [10, 60]\n"
    (small / "longer.toml").write_text(recipe.replace('["pca"]', '["dense-1", "dense-2"]'))
    listed = cli("measure", "--recipe", "longer.toml", "--output", "new", "--dry-run").stdout
    assert "Train Dense trunk 2" in listed and "in all" in listed
    assert not (small / "new").exists()
    assert "Dense 2 alone" in cli("measure", "--recipe", "longer.toml", "--output", "new").stdout
    study = load_study("new")
    assert study.manifest.components["dense-2"].requires == ("dense-trunk-2",)
    assert sorted(study.evidence.missed) == [1, 2]


def test_each_epoch_shows_every_image_once_unless_classes_are_uneven():
    pixels, even, uneven = np.arange(100).reshape(-1, 1, 1, 1), np.arange(100) % 2, np.int32(np.arange(100) < 10)

    def epoch(labels, balance):
        return np.concatenate([Batches(pixels, labels, 20, 0, balance).draw(n, 0)[0].ravel() for n in range(5)])

    assert sorted(epoch(even, 0.5)) == list(range(100))
    assert [(epoch(uneven, balance) < 10).sum() for balance in (0, 0.5, 1)] == pytest.approx([10, 25, 50], abs=1)


def test_images_are_mirrored_only_where_their_classes_face_both_ways():
    pixels, labels = sample("train", 2000)
    both_ways = np.where(np.random.default_rng(0).random((2000, 1, 1, 1)) < 0.5, pixels, pixels[:, :, ::-1])
    assert [Batches(values, labels, 10, 0, 0).may_mirror for values in (pixels, both_ways)] == [False, True]


@pytest.mark.parametrize("shape", [(3, 3, 8, 16), (10, 40)])
def test_muon_steps_along_the_polar_factor(shape):
    slope = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    weight = keras.Variable(np.ones(shape, np.float32))
    Muon([weight], 0, "float32").apply([tf.constant(slope)], 0.1, 0.0)
    left, _, right = np.linalg.svd(slope.reshape(-1, shape[-1]), full_matrices=False)
    step = (1 - weight.numpy()).ravel()
    assert np.corrcoef(step, (left @ right).ravel())[0, 1] > 0.97
    assert np.sqrt(np.mean(step**2)) == pytest.approx(0.1, rel=0.2)


@pytest.mark.parametrize(("norm", "radius", "shrunken"), [("l2", 3.0, 1.0), ("linf", 0.02, 0.02)])
def test_large_images_train_shrunken_at_the_radius_that_shrinking_leaves(norm, radius, shrunken):
    artifacts, recipe = Artifacts(), Recipe(evidence={"images": 1}, norm=norm, epsilon=radius, anytime={"dense": [1]})
    pixels, labels = sample("train", 50)
    large = Images(pixels.repeat(4, 1).repeat(4, 2)[:, 5:104, 5:104], labels)
    loader = Loader(Setting(recipe=recipe, shape=(99, 99, 1), class_names=tuple("0123456789")), artifacts)
    workshop = replace(loader.workshop({}), data=put_images(artifacts, large))
    learner = loader.registry.stages["dense-trunk-1"].start(workshop).learner
    assert learner.method.schedule(Moment(1000, radius, None, 0))[0] == pytest.approx(shrunken)
    deployed = workshop.untrained("dense-1")
    deployed.set_weights(learner.model.get_weights())
    assert learner.model(learner.batches.pixels[:9] / 255).numpy() == pytest.approx(
        deployed(large[:9].scaled()).numpy(), abs=0.03
    )
