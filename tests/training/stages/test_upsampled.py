"""A code that loses nothing lets the matched classifier answer exactly as the original does."""

from types import SimpleNamespace

import numpy as np
import pytest

from planner.training.backend import keras
from planner.training.stages.upsampled import match_first_layer, upsampled_classifier

layers = keras.layers
SHAPE = (12, 16, 3)
PIXELS = np.random.default_rng(0).integers(256, size=(40, 6, 8, 3), dtype=np.uint8).repeat(2, 1).repeat(2, 2)
IMAGES = PIXELS / np.float32(255)


def matched(first, offset):
    """The classifier's logits on images, and the upsampled classifier's on their codes, before and after matching."""
    keras.utils.set_random_seed(0)
    inputs = keras.Input(SHAPE)
    features = layers.Flatten()(first(layers.Rescaling(255)(inputs)))
    classifier = keras.Model(inputs, layers.Dense(3)(layers.Rescaling(1 / 255)(features)))
    mixing = layers.Conv2D(3, 1)
    encoder = keras.Sequential([keras.Input(SHAPE), layers.AveragePooling2D(2), mixing])
    mixing.set_weights([np.array([[[[0.2, -1, 0], [0.5, 0.3, 1], [-1, 0, 0.4]]]]), np.full(3, offset)])
    parts = {"clf": classifier, "encoder": encoder}
    workshop = SimpleNamespace(shape=SHAPE, pixels=PIXELS[:30], part=parts.get, untrained=parts.get)
    wanted, model = classifier(IMAGES[30:]).numpy(), upsampled_classifier("encoder", workshop)
    before = model(encoder(IMAGES[30:])).numpy()
    match_first_layer("encoder", workshop, model)
    return wanted, before, model(encoder(IMAGES[30:])).numpy()


@pytest.mark.parametrize(
    ("options", "offset"),
    [({}, 0.7), ({"strides": 2}, 0.7), ({"dilation_rate": 2}, 0.7), ({"use_bias": False, "padding": "same"}, 0)],
)
def test_a_first_convolution_undoes_the_codes_mixing_of_colours(options, offset):
    wanted, before, after = matched(layers.Conv2D(4, 3, activation="relu", **options), offset)
    assert np.abs(before - wanted).max() > 0.1
    assert after == pytest.approx(wanted, abs=1e-3)


def test_another_first_layer_is_left_to_training():
    _, before, after = matched(layers.DepthwiseConv2D(3), 0.7)
    assert (after == before).all()
