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


def test_tightening_finds_an_example_within_the_radius_only_if_there_is_one():
    model, (images, labels) = linear(1, classes=2), near_grey(1)
    shortest = joint([model], images, labels)
    loose, exact = images + 1.08 * (shortest - images), optimum([model], images)[0]
    options = {"starts": [loose], "restarts": 6}
    found, kept = (tighten([model], images, labels, focus=factor * exact, **options) for factor in (1.02, 0.98))
    assert norms(found, images) <= 1.02 * exact
    assert model.answers(found) != labels
    assert 0.999 * exact <= norms(kept, images) <= norms(loose, images)
    assert model.answers(kept) != labels
    # Only a restart's jitter looks beyond the radius, where it may shorten an example.
    assert (tighten([model], images, labels, starts=[loose], focus=0.98 * exact, restarts=0) == loose).all()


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


def test_restarts_see_past_a_gradient_that_is_hidden_near_the_image():
    honest, (images, labels) = linear(1, classes=2), near_grey(1)
    shortest = joint([honest], images, labels) - images
    radius = 1.03 * float(np.linalg.norm(shortest))

    def hiding(pixels):
        is_near = tf.reduce_sum((pixels - images) ** 2, (1, 2, 3), keepdims=True) < (1.2 * radius) ** 2
        return honest(tf.where(is_near, tf.stop_gradient(pixels), pixels))

    sideways = np.zeros_like(shortest)
    sideways[0, 0, :2, 0] = shortest[0, 0, 1, 0], -shortest[0, 0, 0, 0]
    loose = images + 1.01 * shortest + 0.5 * radius * sideways / np.linalg.norm(sideways)
    plain, restarted = (tighten([hiding], images, labels, starts=[loose], focus=radius, restarts=n) for n in (0, 6))
    assert honest.answers(restarted) != labels
    assert norms(restarted, images) <= radius < norms(plain, images)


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
