"""One classifier, wrapped in ways that keep its function, gives the same figures or a stop that names the option."""

from functools import cache

import numpy as np
import pytest
from classifiers import TWO_CLASSES, classifier, layers, wrapped
from recipes import write_data

from planner import load_study, plan
from planner.training import load_defenses
from planner.training.backend import keras, tf

pytestmark = pytest.mark.slow
ops = keras.ops
RECIPE = """
extends = "quick"
defenses = ["none"]
epsilon = 0.3
attacks.pgd = { images = 20, steps = 3 }
evidence = { images = 160, every_set_of = [], gallery = 0 }
"""
CODE = """
from planner.training.backend import keras, tf

class Jagged(keras.Layer):
    def call(self, x):
        return x + 2e-4 * tf.sin(1e5 * x)

class Blind(keras.Layer):
    def call(self, x):
        return tf.stop_gradient(x)

class Outside(keras.Layer):
    def call(self, x):
        return tf.ensure_shape(tf.numpy_function(lambda values: values[:, ::-1], [x], tf.float32), x.shape)[:, ::-1]

    def compute_output_shape(self, shape):
        return shape
"""
OWN = {}
exec(CODE, OWN)


def by_hand(logits):
    powers = ops.exp(logits - ops.max(logits, -1, keepdims=True))
    return powers / ops.sum(powers, -1, keepdims=True)


def inside(model, step):
    """With a step between its hidden layer and its last."""
    return wrapped(lambda x: model.layers[-1](step(model.layers[-2](model.layers[-3](x)))))


WRAPPINGS = {
    "softmax layer": lambda m: wrapped(lambda x: layers.Softmax()(m(x))),
    "softmax operation": lambda m: wrapped(lambda x: ops.softmax(m(x))),
    "log-softmax": lambda m: wrapped(lambda x: layers.Activation("log_softmax")(m(x))),
    "sharp softmax": lambda m: wrapped(lambda x: ops.softmax(1000 * m(x))),
    "sharp softmax by hand": lambda m: wrapped(lambda x: by_hand(300 * m(x))),
    "logarithm of a sharp softmax": lambda m: wrapped(lambda x: ops.log(ops.softmax(300 * m(x)) + 1e-7)),
    "sigmoid for each class": lambda m: wrapped(lambda x: ops.sigmoid(m(x) / 4)),
    "named heads": lambda m: wrapped(lambda x: {"features": layers.Flatten()(x), "class": ops.softmax(m(x))}),
    "channels first": lambda m: wrapped(lambda x: m(ops.transpose(x, (0, 2, 3, 1))), (1, 14, 14)),
    "flat input": lambda m: wrapped(lambda x: m(layers.Reshape((14, 14, 1))(x)), (196,)),
    "half precision": lambda m: wrapped(lambda x: m(ops.cast(ops.cast(x, "float16"), "float32"))),
    "area resizing": lambda m: wrapped(lambda x: m(layers.Resizing(14, 14, "area")(layers.UpSampling2D(3)(x)))),
    "lambda": lambda m: wrapped(lambda x: m(layers.Lambda(lambda v: tf.identity(v), (14, 14, 1))(x))),
    "jagged pixels": lambda m: wrapped(lambda x: m(OWN["Jagged"]()(x))),
    "stopped gradient": lambda m: inside(m, OWN["Blind"]()),
    "a call out of TensorFlow": lambda m: wrapped(lambda x: m(OWN["Outside"]()(x))),
    "rounded features": lambda m: inside(m, lambda hidden: ops.round(hidden * 1000) / 1000),
    "rounded pixels": lambda m: wrapped(lambda x: m(ops.round(x * 255) / 255)),
    "rounded by a cast": lambda m: wrapped(lambda x: m(ops.cast(ops.cast(x * 255 + 0.5, "uint8"), "float32") / 255)),
    "rounded, as uint8 input": lambda m: wrapped(lambda x: m(layers.Rescaling(1 / 255)(x)), dtype="uint8"),
}
OF_ONE_LOGIT = {
    "sigmoid layer": lambda m: wrapped(lambda x: layers.Activation("linear")(layers.Activation("sigmoid")(m(x)))),
    "sharp sigmoid operation": lambda m: wrapped(lambda x: ops.sigmoid(100 * m(x))[:, 0]),
    "two logits": lambda m: wrapped(lambda x: ops.concatenate([0 * m(x), m(x)], -1)),
}


@pytest.fixture(scope="module")
def measure(cli, tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    write_data(data / "10.npz", 600, 200, shrink=2)
    write_data(data / "1.npz", 600, 200, shrink=2, classes=TWO_CLASSES)
    (data / "layers.py").write_text(CODE)
    (data / "recipe.toml").write_text('code = "layers.py"' + RECIPE)
    (data / "no-code.toml").write_text(RECIPE)

    def run(model, *options, outputs=10, suffix=".keras", recipe="recipe.toml", status=0):
        folder = tmp_path_factory.mktemp("wrapped")
        model.save(folder / f"model{suffix}")
        files = "--recipe", data / recipe, "--data", data / f"{outputs}.npz", "--classifier", folder / f"model{suffix}"
        result = cli("measure", *files, "--output", folder / "study", *options, status=status)
        return result.stderr if status else folder / "study"

    return run


def figures(study):
    return load_study(study).matrix.clean[0], plan(study).score


@pytest.fixture(scope="module")
def plain(measure):
    return cache(lambda outputs: figures(measure(classifier(outputs), "--inputs", "0..1", outputs=outputs)))


@pytest.mark.parametrize("name", [*WRAPPINGS, *OF_ONE_LOGIT])
def test_a_wrapping_keeps_the_figures(measure, plain, name):
    outputs = 1 if name in OF_ONE_LOGIT else 10
    options = [] if "uint8" in name else ["--inputs", "0..1"]
    clean, held = figures(measure((WRAPPINGS | OF_ONE_LOGIT)[name](classifier(outputs)), *options, outputs=outputs))
    assert 20 < plain(outputs)[1] < plain(outputs)[0] - 10
    assert clean == pytest.approx(plain(outputs)[0], abs=0.7)
    assert plain(outputs)[1] - (3 if "rounded" in name else 0.7) <= held <= plain(outputs)[1] + 0.7


def test_an_h5_file_needs_no_option(measure, plain):
    assert figures(measure(classifier(), suffix=".h5")) == plain(10)


def test_other_preprocessing_stops_until_it_is_stated(measure):
    model = classifier(10, 1 / 0.32, -0.286 / 0.32)
    assert "--mean 0.2" in measure(model, status=2)
    inside = wrapped(lambda x: model((x - 0.286) / 0.32))
    stated = measure(model, "--mean", "0.286", "--std", "0.32")
    assert figures(stated) == pytest.approx(figures(measure(inside, "--inputs", "0..1")), abs=0.7)


def test_two_classifying_heads_need_a_choice(measure, plain):
    def heads(x):
        return [layers.Dense(10, name="side")(layers.Flatten()(x)), layers.Softmax(name="main")(classifier()(x))]

    assert "--head" in measure(wrapped(heads), status=2)
    assert figures(measure(wrapped(heads), "--head", "main")) == plain(10)


def test_a_custom_layer_without_its_code_names_the_remedy(measure):
    message = measure(WRAPPINGS["stopped gradient"](classifier()), recipe="no-code.toml", status=2)
    assert "it uses Blind" in message
    assert 'code = "' in message


def test_a_gradient_that_cannot_be_had_stops_the_measure(measure):
    votes = wrapped(lambda x: ops.one_hot(ops.argmax(classifier()(x), -1), 10))
    assert "hides its gradient" in measure(votes, "--inputs", "0..1", status=2)


def test_augmentation_layers_stay_off_in_a_plain_call(measure):
    study = measure(wrapped(lambda x: classifier()(layers.RandomFlip()(layers.RandomRotation(0.3)(x)))))
    images = np.random.default_rng(0).random((20, 14, 14, 1), np.float32)
    logits = load_defenses(study, trust=True)["none"](images)
    assert logits.numpy() == pytest.approx(classifier()(images).numpy(), abs=1e-4)
