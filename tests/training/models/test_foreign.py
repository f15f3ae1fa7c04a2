"""Bridged models against their own runtimes."""

import json

import numpy as np
import onnx
import pytest
from classifiers import SHAPE, images, setting
from foreign_models import ported, saved, torch
from PIL import Image

from planner import InputError
from planner.training.backend import keras, tf
from planner.training.commands.model_source import _hugging_face_files
from planner.training.datasets.image_files import Resizing, read_images
from planner.training.models.calibration import calibrate, has_useful_gradient
from planner.training.models.foreign.torch_model import TorchModel
from planner.training.models.model_file import described, open_model, packed_function
from planner.training.models.user_model import UserModel

nn = torch.nn
BATCH = np.random.default_rng(0).random((3, 17, 18, 3), np.float32)


def opened(path):
    return open_model(
        onnx.load(path).SerializeToString() if path.suffix == ".onnx" else path.read_bytes(), str(path), {}
    )


def slopes(function, values, *others):
    values = tf.constant(values)
    with tf.GradientTape() as tape:
        tape.watch(values)
        [outputs] = tf.nest.flatten(function(values))
        total = tf.reduce_sum(tf.sin(outputs))
    return outputs, *tape.gradient(total, [values, *others])


def assert_same_function(bridge, module):
    given = torch.tensor(BATCH.transpose(0, 3, 1, 2).copy(), requires_grad=True)
    [wanted] = tf.nest.flatten(module(given))
    wanted.sin().sum().backward()
    outputs, slope = tf.function(lambda: slopes(bridge, BATCH), autograph=False)()
    assert outputs.numpy() == pytest.approx(wanted.detach().numpy(), abs=2e-5)
    assert slope.numpy() == pytest.approx(
        given.grad.permute(0, 2, 3, 1).numpy(), abs=1e-3 * float(given.grad.abs().max())
    )


class Assorted(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            *(nn.Conv2d(3, 8, 3, 2, 1), nn.Hardswish(), nn.BatchNorm2d(8), nn.MaxPool2d(2, ceil_mode=True)),
            *(nn.Conv2d(8, 16, 3, padding=2, dilation=2, groups=8), nn.ReLU6(), nn.ReflectionPad2d(1)),
            *(nn.Conv2d(16, 8, 2, padding="same", groups=2), nn.SiLU(), nn.GroupNorm(2, 8), nn.PReLU(8)),
            *(nn.AvgPool2d(3, 2, 1, count_include_pad=False), nn.ELU(), nn.Dropout()),
        )
        self.token, self.norm, self.mix = nn.Parameter(torch.rand(1, 1, 8)), nn.LayerNorm(8), nn.Linear(8, 24)
        self.last = nn.Linear(16, 4)

    def forward(self, x):
        x = self.stem(x)
        tokens = self.norm(torch.cat([self.token.expand(x.shape[0], -1, -1), x.flatten(2).transpose(1, 2)], 1))
        queries, keys, values = nn.functional.gelu(self.mix(tokens)).chunk(3, -1)
        attended = (queries @ keys.transpose(1, 2)).softmax(-1) @ values
        return self.last(torch.cat([attended[:, 0], x[:, :, 1:, ::2].mean((2, 3))], 1))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("m.pt", {}),
        ("m.pt2", {}),
        ("m.onnx", {"opset_version": 12}),
        pytest.param("m.onnx", {"dynamo": True}, marks=pytest.mark.slow),
    ],
)
def test_a_bridge_has_the_models_answers_and_gradient(tmp_path, name, options):
    torch.manual_seed(0)
    module = Assorted().eval()
    assert_same_function(opened(saved(module, tmp_path / name, (2, 3, 17, 18), **options)), module)


def test_weights_get_their_gradient_and_the_module_follows_them():
    module = Assorted()
    bridge = TorchModel(module)
    _, _, *found = slopes(lambda values: bridge(values, training=True), BATCH, *bridge.weights)
    bridge.trained_module()(torch.tensor(BATCH).permute(0, 3, 1, 2)).sin().sum().backward()
    for weight, slope in zip(bridge.weights, found, strict=True):
        weight.assign(slope)
    for parameter in bridge.trained_module().parameters():
        assert parameter.detach().numpy() == pytest.approx(parameter.grad.numpy(), abs=1e-4)


class Around(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


@pytest.mark.parametrize("name", ["m.pt2", "m.onnx"])
def test_rounding_and_a_saturated_softmax_are_seen_through(tmp_path, name):
    inner, sample = ported(tmp_path), images("test", 16)
    whole = nn.Sequential(Around(lambda x: torch.round(7 * x) / 7), inner, Around(lambda x: (40 * x).softmax(1)))
    model = UserModel(opened(saved(whole.eval(), tmp_path / name)), setting(inputs="0..1"))
    wanted = 40 * inner(torch.tensor(np.round(7 * sample.scaled()) / 7).reshape(-1, 1, 14, 14))
    assert model(sample.scaled()).numpy() == pytest.approx(wanted.detach().numpy(), abs=1e-2)
    from planner.training.attacks.targets import examined

    assert has_useful_gradient(examined(model, SHAPE).model, sample)


@pytest.mark.parametrize("name", ["m.pt", "m.pt2", "m.onnx"])
@pytest.mark.parametrize("last", [nn.Softmax, nn.LogSoftmax])
def test_a_model_that_gives_probabilities_keeps_its_gradient(tmp_path, name, last):
    bridge = opened(saved(nn.Sequential(ported(tmp_path), last(1)).eval(), tmp_path / name, (16, 1, 14, 14)))
    assert has_useful_gradient(UserModel(bridge, setting(inputs="0..1")), images("test", 16))


def test_an_unknown_onnx_operator_leaves_the_answers_without_a_gradient(tmp_path):
    whole, sample = nn.Sequential(Around(torch.atan), ported(tmp_path)).eval(), images("test", 8)
    bridge = opened(saved(whole, tmp_path / "m.onnx"))
    assert calibrate(bridge, setting(inputs="0..1"), sample)[2] > 0.5
    assert not has_useful_gradient(UserModel(bridge, setting(inputs="0..1")), sample)


def test_logits_that_differ_from_the_runtimes_stop_the_command(tmp_path):
    whole = nn.Sequential(Around(lambda x: x - x.mean(0) + 0.3), ported(tmp_path))
    with pytest.raises(InputError, match="from those of its own runtime"):
        calibrate(TorchModel(whole), setting(inputs="0..1"), images("test", 8))


def test_a_program_that_was_exported_in_training_mode_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"call model\.eval"):
        opened(saved(nn.Sequential(nn.BatchNorm2d(1), ported(tmp_path)).train(), tmp_path / "m.pt2"))


def test_a_state_dict_gets_lines_that_work(tmp_path):
    module = ported(tmp_path)
    with pytest.raises(InputError, match=r"model\.py:load") as refusal:
        opened(tmp_path / "weights.pt")
    lines = str(refusal.value).splitlines()[-3:]
    (tmp_path / "model.py").write_text(
        "\n".join(["import torch", "from network import Network as YourNetwork", *lines])
    )
    source = f"{tmp_path}/model.py:load"
    packed = packed_function(source)
    assert packed == packed_function(source)
    torch.save({name: 0 * values for name, values in module.state_dict().items()}, tmp_path / "weights.pt")
    assert packed != packed_function(source)
    assert open_model(packed, source, {}).module().dense.bias.tolist() == module.dense.bias.tolist()
    for wrong, cause in ("model.py", "name the function"), ("model.py:other", "no function 'other'"):
        with pytest.raises(InputError, match=cause):
            packed_function(f"{tmp_path}/{wrong}")


def test_a_keras_model_that_went_through_onnx_is_the_same(tmp_path):
    layers = keras.layers
    stages = layers.Conv2D(4, 3, 2, "same"), layers.BatchNormalization(), layers.DepthwiseConv2D(3), layers.MaxPool2D()
    model = keras.Sequential([keras.Input(BATCH.shape[1:]), *stages, layers.Flatten(), layers.Dense(3, "softmax")])
    model(BATCH)
    model.export(tmp_path / "m.onnx", format="onnx", verbose=False)
    for ours, theirs in zip(slopes(opened(tmp_path / "m.onnx"), BATCH), slopes(model, BATCH), strict=True):
        assert ours.numpy() == pytest.approx(theirs.numpy(), abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    "processor",
    [
        {
            "image_processor_type": "ConvNextImageProcessor",
            "size": {"shortest_edge": 21},
            "crop_pct": 0.875,
            "resample": 3,
        },
        {
            "image_processor_type": "ViTImageProcessor",
            "size": {"height": 20, "width": 24},
            "image_mean": [0.4, 0.5, 0.6],
        },
        {"image_processor_type": "BitImageProcessor", "size": {"shortest_edge": 24}, "crop_size": 20},
    ],
)
def test_a_hugging_face_model_is_fed_as_its_processor_feeds_it(tmp_path, processor):
    import transformers

    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1], id2label={0: "cat", 1: "owl"})
    module = transformers.ResNetForImageClassification(config).eval()
    module.save_pretrained(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(processor))
    photo = Image.fromarray(np.random.default_rng(0).integers(256, size=(50, 77, 3), dtype=np.uint8))
    photo.save(tmp_path / "photo.png")
    fed = transformers.AutoImageProcessor.from_pretrained(tmp_path, backend="pil")(photo, return_tensors="pt")
    bridge = open_model(_hugging_face_files(source := str(tmp_path / "config.json")), source, {})
    own = described(bridge, source)
    assert own.class_names == ("cat", "owl")
    pixels = read_images([tmp_path / "photo.png"], Resizing(own.shape, own.resize, own.crop))
    ours = np.float32(pixels / 255 * own.inputs.scale + own.inputs.offset)
    assert ours == pytest.approx(fed["pixel_values"].permute(0, 2, 3, 1).numpy(), abs=1e-5)
    assert bridge(ours)["logits"].numpy() == pytest.approx(module(**fed).logits.detach().numpy(), abs=1e-5)
