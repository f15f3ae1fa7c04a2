import numpy as np
import pytest
from classifiers import SHAPE, classifier, images, layers, setting, wrapped

from planner import InputError
from planner.training import attacks
from planner.training.attacks.targets import examined, targets_of
from planner.training.backend import keras, precision, tf
from planner.training.datasets.arrays import Images
from planner.training.models.calibration import calibrate, has_useful_gradient
from planner.training.models.model_file import open_model
from planner.training.models.networks import BitDepth, chain

TRAIN = images("train", 1500)


@pytest.mark.parametrize(("scale", "offset", "name"), [(1, 0, "0..1"), (2, -1, "-1..1")])
def test_an_unmistakable_convention_is_found(scale, offset, name):
    assert calibrate(classifier(10, scale, offset), setting(), TRAIN)[0].name == name


def test_the_models_own_layers_settle_its_inputs():
    model = wrapped(lambda x: classifier()(layers.Rescaling(1 / 255)(x)))
    inputs, reason, *_ = calibrate(model, setting(), TRAIN[:50])
    assert (inputs.name, reason) == ("0..255", "from its Rescaling layer")


@pytest.mark.parametrize(("scale", "offset"), [(4, -2), (1, -0.5), (3, -0.9)])
def test_a_convention_without_a_name_is_not_taken_for_the_nearest(scale, offset):
    with pytest.raises(InputError, match=r"\d%  --inputs -1\.\.1"):
        calibrate(classifier(10, scale, offset), setting(), TRAIN)


def test_a_weak_model_goes_on_once_its_inputs_are_stated():
    labels = np.where(np.arange(len(TRAIN)) % 5, np.random.default_rng(0).integers(10, size=len(TRAIN)), TRAIN.labels)
    accuracy = calibrate(classifier(), setting(inputs="0..1"), Images(TRAIN.pixels, labels))[2]
    assert accuracy == pytest.approx(0.2 * 0.8 + 0.8 * 0.1, abs=0.04)


@pytest.mark.parametrize(
    ("relabel", "classes", "message"),
    [
        (lambda labels: (labels + 1) % 10, 10, "--classes 1,2,3,4,5,6,7,8,9,0"),
        (lambda labels: labels + 1, 11, "the labels run from 1 to 10"),
        (lambda labels: labels % 2, 2, "10 outputs, but the data has 2 classes"),
    ],
)
def test_a_mismatch_of_classes_names_its_cause(relabel, classes, message):
    with pytest.raises(InputError, match=message):
        calibrate(classifier(), setting(classes), Images(TRAIN.pixels, relabel(TRAIN.labels)))


def test_a_model_that_draws_at_random_is_refused():
    class Noisy(keras.Layer):
        def call(self, x):
            return x + tf.random.normal(tf.shape(x), stddev=0.05)

    with pytest.raises(InputError, match="vary between calls"):
        calibrate(wrapped(lambda x: classifier()(Noisy()(x))), setting(inputs="0..1"), TRAIN[:50])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("m.onnx", "has 0 inputs"),
        ("m.tflite", "a LiteRT file"),
        ("m.pt2", "not a PyTorch model"),
        ("m.keras", "not a Keras model"),
    ],
)
def test_other_files_get_a_true_message(name, message):
    with pytest.raises(InputError, match=message):
        open_model(b"\x08\x07\x12\x07pytorch", name, {})


@pytest.mark.parametrize("policy", ["mixed_bfloat16", "float16"])
def test_a_half_precision_model_opens_in_float32_throughout(tmp_path, policy):
    def attend(x):
        rows = layers.Reshape((14, 14))(x)
        return layers.Dense(10)(layers.Flatten()(layers.MultiHeadAttention(2, 4)(rows, rows)))

    with precision(policy):
        half = wrapped(attend)
    half.save(tmp_path / "m.keras")
    full = wrapped(attend)
    full.set_weights(half.get_weights())
    opened, batch = open_model((tmp_path / "m.keras").read_bytes(), "m.keras", {}), TRAIN[:4].scaled()
    assert opened(batch).numpy() == pytest.approx(full(batch).numpy(), abs=1e-6)


def test_grouped_convolutions_meet_few_batch_sizes():
    sizes = set()

    def model(x, head=wrapped(lambda x: layers.Conv2D(4, 3, 3, groups=2)(layers.Conv2D(4, 1)(x)))):  # noqa: B008
        noted = tf.numpy_function(lambda count: np.float32(sizes.add(int(count)) or 0), [tf.shape(x)[0]], tf.float32)
        return tf.reshape(head(x), (-1, 64))[:, :10] + tf.ensure_shape(noted, ())

    batch, target = TRAIN[:13].scaled(), targets_of([model], SHAPE)
    wanted = model(tf.constant(batch)).numpy()
    sizes.clear()
    for count in range(1, 14):
        assert target.predict(batch[:count])[:, 0] == pytest.approx(wanted[:count], abs=1e-5)
    assert sizes == {4, 8, 16}


def test_a_custom_gradient_behind_rounding_is_kept():
    @tf.custom_gradient
    def squared(x):
        return x * x, lambda upstream: 2 * x * upstream

    def model(x):
        return classifier()(squared(BitDepth(4)(x)))

    assert has_useful_gradient(examined(model, SHAPE).model, TRAIN)


def test_coarse_rounding_inside_a_model_is_attacked_like_the_squeeze_defense():
    test, lengths = images("test", 40), []
    for model in chain(SHAPE, BitDepth(3), classifier()), wrapped(lambda x: classifier()(keras.ops.round(7 * x) / 7)):
        examples = attacks.joint([model], test.scaled(), test.labels)
        lengths.append(np.linalg.norm((examples - test.scaled()).reshape(40, -1), axis=1))
    assert lengths[1].mean() == pytest.approx(lengths[0].mean(), rel=0.03)
