"""The paper's attacks against closed forms. Logits scaled by 1,000 stall naive implementations."""

import numpy as np
import pytest
from linear_models import linear, near_grey, norms, optimum

from planner import InputError
from planner.training.attacks import carlini_wagner, deepfool, fgs, joint, pgd

scales = pytest.mark.parametrize("scale", [1, 1000])


def direction(model):
    slope = model.weights[:, 1] - model.weights[:, 0]
    return slope / np.linalg.norm(slope)


@pytest.mark.parametrize("scale", [1e-8, 1, 1000])
@pytest.mark.parametrize("attack", [fgs, pgd])
def test_fixed_radius_attacks_end_on_the_steepest_direction(attack, scale):
    model, (images, labels) = linear(1, classes=2, scale=scale), near_grey()
    shifts = (attack([model], images, labels, epsilon=0.25) - images).reshape(len(images), -1)
    assert shifts == pytest.approx(np.tile(0.25 * direction(model), (len(images), 1)), abs=1e-4)


def test_gradients_are_averaged_over_the_targets():
    models, (images, labels) = [linear(seed, classes=2) for seed in (1, 2)], near_grey(1)
    wrong = [1 / (1 + np.exp(-np.diff(model(images).numpy())[0, 0])) for model in models]
    slope = sum(share * np.diff(model.weights)[:, 0] for share, model in zip(wrong, models, strict=True))
    shift = (fgs(models, images, labels, epsilon=0.1) - images).ravel()
    assert shift == pytest.approx(0.1 * slope / np.linalg.norm(slope), abs=1e-5)


@scales
def test_deepfool_finds_the_nearest_boundary(scale):
    model, (images, labels) = linear(3, scale=scale), near_grey()
    examples = deepfool([model], images, labels)
    assert (model.answers(examples) != labels).all()
    assert norms(examples, images) == pytest.approx(1.02 * optimum([model], images), abs=5e-4)


@scales
def test_carlini_wagner_comes_close_to_the_optimum(scale):
    model, (images, labels) = linear(1, classes=2, scale=scale), near_grey()
    examples = carlini_wagner([model], images, labels)
    assert (model.answers(examples) != labels).all()
    assert norms(examples, images) == pytest.approx(optimum([model], images), rel=0.05)


@pytest.mark.parametrize("attack", [deepfool, carlini_wagner])
def test_unbounded_attacks_fool_both_of_two_targets(attack):
    models, (images, labels) = [linear(4), linear(5)], near_grey()
    examples = attack(models, images, labels)
    assert all((model.answers(examples) != labels).all() for model in models)


@pytest.mark.parametrize("attack", [deepfool, carlini_wagner, joint])
def test_an_image_that_is_already_wrong_is_left_alone(attack):
    images, labels = near_grey()
    assert (attack([linear(3)], images, labels + 1) == images).all()


@pytest.mark.parametrize("attack", [fgs, pgd, deepfool, carlini_wagner, joint])
def test_arguments_are_checked_first(attack):
    model, (images, labels) = linear(3), near_grey()
    for arguments in (([model], 255 * images, labels), ([model], images, labels + 4), ([], images, labels)):
        with pytest.raises(InputError):
            attack(*arguments)
    assert attack([model], images[:0], labels[:0]).shape == images[:0].shape


@pytest.mark.parametrize("attack", [fgs, deepfool, joint])
def test_labels_may_be_one_hot_or_a_column(attack):
    model, (images, labels) = linear(3), near_grey()
    labels[:4] = 2
    for form in np.eye(4)[labels], labels[:, None].astype(np.uint8):
        assert (attack([model], images, form) == attack([model], images, labels)).all()
    with pytest.raises(InputError, match="one-hot"):
        attack([model], images, np.ones((len(images), 4)))
