"""Exports of a new network, for each way in which a user's Keras model takes images and gives answers."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from classifiers import layers, setting, wrapped

from planner.errors import PlannerError
from planner.training.backend import keras
from planner.training.inputs import CONVENTIONS
from planner.training.models.networks import SpaceToDepth, pipeline
from planner.training.models.user_model import UserModel
from planner.training.serving.exports.drop_in import DropIn

SHAPE = (9, 10, 3)
PIXELS = np.random.default_rng(0).integers(256, size=(20, *SHAPE), dtype=np.uint8)


def drop_in(inputs, shape, dtype, outputs, activation):
    def body(x):
        return layers.Dense(outputs, activation)(layers.Flatten()(layers.Rescaling(0.01)(x)))

    known = setting(max(2, outputs)).model_copy(
        update={"shape": SHAPE, "inputs": CONVENTIONS[inputs], "classifier": "m"}
    )
    loader = SimpleNamespace(setting=known, user_model=lambda: UserModel(wrapped(body, shape, dtype), known))
    network = wrapped(lambda x: layers.Dense(max(2, outputs))(layers.Flatten()(SpaceToDepth(2)(x))), SHAPE)
    return DropIn(pipeline(SHAPE, network), loader), np.array(network(np.float32(PIXELS / 255)))


@pytest.mark.parametrize(
    ("inputs", "fed", "outputs", "activation"),
    [
        ("caffe", np.float32(PIXELS[..., ::-1] - [103.939, 116.779, 123.68]), 3, "softmax"),
        ("0..255", PIXELS, 1, "sigmoid"),
        ("-1..1", np.float32(PIXELS.transpose(0, 3, 1, 2) / 127.5 - 1), 3, "log_softmax"),
        ("0..1", np.float32(PIXELS.reshape(20, -1) / 255), 1, "linear"),
    ],
)
def test_it_takes_and_gives_what_the_users_model_does(tmp_path, inputs, fed, outputs, activation):
    made, logits = drop_in(inputs, fed.shape[1:], fed.dtype.name, outputs, activation)
    (model := made.in_keras()).save(tmp_path / "m.keras")
    assert "planner" not in model.to_json()
    wanted = keras.activations.get(activation)(np.diff(logits) if outputs == 1 else logits)
    assert np.array(keras.saving.load_model(tmp_path / "m.keras")(fed)) == pytest.approx(np.array(wanted), abs=1e-4)
    made.check(model, Path("m.keras"))
    with pytest.raises(PlannerError, match="not written"):
        made.check(lambda images: model(images[:, ::-1]), Path("m.keras"))
