import numpy as np
import pytest
from linear_models import SHAPE, Linear, linear, near_grey, norms, optimum

from planner.training.attacks import joint
from planner.training.attacks.joint import MissedImagesWarning
from planner.training.attacks.tighten import tighten
from planner.training.backend import keras, tf
from planner.training.models.networks import BitDepth, chain


def assert_optimal(models, images, labels):
    for norm in "l2", "linf":
        examples = joint(models, images, labels, norm=norm)
        assert all((model.answers(examples) != labels).all() for model in models)
        assert ((examples >= 0) & (examples <= 1)).all()
        assert norms(examples, images, norm) == pytest.approx(optimum(models, images, norm), rel=0.01)


@pytest.mark.parametrize("seeds", [(1,), (1, 2), (3, 4), (5, 6, 7), (8, 9, 10), (11, 12, 13, 14)])
def test_within_one_percent_of_the_quadratic_and_the_linear_program(seeds):
    assert_optimal([linear(seed) for seed in seeds], *near_grey(6))


def test_ten_classes():
    assert_optimal([linear(1, classes=10), linear(2, classes=10)], *near_grey(6))


def test_logits_scaled_by_a_thousand():
    assert_optimal([linear(1, scale=1000), linear(2)], *near_grey(6))


def test_a_pair_whose_averaged_gradients_nearly_cancel():
    across, along = np.eye(16)[0], np.ones(16) / 4
    slopes = [sign * across + 0.03 * along for sign in (1, -1)]
    models = [Linear(np.outer(slope, [0, 1]), np.array([0.01, -slope.sum() / 2])) for slope in slopes]
    images, labels = near_grey(6)
    images[:, 0, 0] = 0.5
    assert_optimal(models, images, labels)


def test_the_pixel_box_binds():
    images = np.random.default_rng(0).choice([0, 1, 0.5], (8, *SHAPE)).astype(np.float32)
    models = [Linear(model.weights, model.bias + 3 * (np.arange(4) == 0)) for model in (linear(1), linear(2))]
    assert_optimal(models, images, np.zeros(8, int))


def test_what_cannot_be_fooled_is_counted_and_returned_unchanged():
    images, labels = near_grey(3)
    with pytest.warns(MissedImagesWarning, match="missed 3 of 3"):
        examples = joint([Linear(np.zeros((16, 2)), np.array([1, 0]))], images, labels)
    assert (examples == images).all()


@pytest.mark.parametrize("norm", ["l2", "linf"])
def test_tightening_reaches_the_optimum_and_spares_what_is_out_of_range(norm):
    model, (images, labels) = linear(1, classes=2), near_grey(4)
    loose = images + 1.2 * (joint([model], images, labels, norm=norm) - images)
    found = tighten([model], images, labels, starts=[loose], longest=1, norm=norm)
    assert norms(found, images, norm) == pytest.approx(optimum([model], images, norm), rel=0.01)
    assert (model.answers(found) != labels).all()
    assert (tighten([model], images, labels, starts=[loose], longest=1e-3, norm=norm) == loose).all()


def test_examples_of_a_single_logit_stay_examples_in_any_batch():
    """Both logits are zero at the boundary, so their size there says nothing of the rounding error."""
    draw = np.random.default_rng(0)
    keras.utils.set_random_seed(0)
    odds = chain((28, 28, 1), keras.layers.Flatten(), keras.layers.Dense(200, "relu"), keras.layers.Dense(1))

    def model(images):
        return 30 * tf.concat([-odds(images), odds(images)], -1)

    images = draw.random((64, 28, 28, 1), np.float32)
    labels = np.argmax(model(images), 1)
    examples = joint([model], images, labels, steps=30)
    assert (np.concatenate([np.argmax(model(example[None]), 1) for example in examples]) != labels).all()


def as_keras(model, *front):
    dense = keras.layers.Dense(len(model.bias))
    pipeline = chain(SHAPE, *front, keras.layers.Flatten(), dense)
    dense.set_weights([model.weights, model.bias])
    return pipeline


def test_a_step_without_gradients_gets_a_straight_through_pass():
    model, (images, labels) = linear(1), near_grey()
    masked = as_keras(model, keras.layers.Lambda(lambda pixels: tf.round(pixels * 4096) / 4096))
    assert norms(joint([masked], images, labels), images) == pytest.approx(optimum([model], images), rel=0.03)


def test_squeezing_falls_to_the_one_pixel_that_is_about_to_round():
    model = Linear(np.outer(np.ones(16), [0, 1]), np.array([0.5, 0]))
    images = np.full((1, *SHAPE), 0.1, np.float32)
    images[0, 2, 2] = 0.49
    squeezed, labels = as_keras(model, BitDepth(1)), np.zeros(1, int)
    alone = joint([squeezed], images, labels)
    assert norms(alone, images) == pytest.approx([0.01], abs=1e-4)

    other = Linear(np.outer(np.eye(16)[0], [0, 1]), np.array([0.12, 0]))
    both = joint([squeezed, other], images, labels, starts=[alone, joint([other], images, labels)])
    assert norms(both, images) == pytest.approx([np.hypot(0.01, 0.02)], rel=0.05)
