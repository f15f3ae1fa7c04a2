"""The user's own trained classifier, wrapped to take [0, 1] images and give logits."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import log_softmax

from planner.errors import InputError
from planner.files import Array, Arrays

from .. import networks
from ..backend import keras, tf
from ..networks import layers
from .workshop import Workshop

# How [0, 1] pixels map to what a model may have been trained on: scale, then offset.
INPUT_RANGES = {"0 to 1": (1.0, 0.0), "0 to 255": (255.0, 0.0), "-1 to 1": (2.0, -1.0)}


@dataclass(frozen=True)
class Given:
    """A stage with no work. Its result is the model's file, and the input range that `calibrate` found."""

    name: str
    uses = ()

    def identity(self) -> object:
        return "given"

    def size(self, train_images: int) -> tuple[int, int]:
        return 0, 1

    def start(self, workshop: Workshop) -> NoReturn:
        raise AssertionError("a given model is never trained")

    def build(self, workshop: Workshop) -> Any:
        stored = workshop.fetch(self.name)
        assert stored is not None
        model = _giving_logits(load(stored["model"], str(workshop.recipe.classifier)), workshop.shape)
        return networks.chain(workshop.shape, layers.Rescaling(*map(float, stored["scaling"]), dtype="float32"), model)


def load(content: Array, source: str) -> Any:
    """A private copy in float32, since attacks are judged in float32 and the user's file is never touched."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.keras")
        path.write_bytes(content.tobytes())
        try:
            model = keras.saving.load_model(path, compile=False, safe_mode=True)
        except Exception as error:
            cause = str(error).replace(str(path), source).strip().splitlines()[0][:300]
            raise InputError(f"{source}: Keras cannot load it as a .keras model: {cause}") from error
    for layer in networks.leaves(model):
        if layer.compute_dtype in ("float16", "bfloat16"):
            layer.dtype_policy = "float32"
    return model


def input_shape(model: Any, source: str) -> tuple[int, ...] | None:
    """Height, width and channels, or None if the model takes any size or flat vectors."""
    if len(getattr(model, "inputs", None) or []) != 1 or len(model.outputs) != 1:
        raise InputError(f"{source}: the model must be built, with one image input and one output")
    shape = tuple(model.inputs[0].shape[1:])
    if None in shape or len(shape) == 1:
        return None
    return shape if len(shape) == 3 else (*shape, 1)


def _giving_logits(model: Any, shape: tuple[int, ...]) -> Any:
    """Remove a final softmax or sigmoid. Attacks on probabilities stall, and that flatters the model."""
    stages = [model]
    wanted = tuple(model.inputs[0].shape[1:])
    if len(wanted) != 3:
        stages.insert(0, layers.Reshape(wanted, dtype="float32"))
    last = networks.leaves(model)[-1]
    if isinstance(last, layers.Softmax):
        last.call = lambda inputs, mask=None: inputs
    elif getattr(last, "activation", None) in (keras.activations.softmax, keras.activations.sigmoid):
        last.activation = keras.activations.linear
    probe = np.random.default_rng(0).random((8, *shape), np.float32)
    outputs = np.asarray(networks.chain(shape, *stages)(probe, training=False))
    if outputs.shape[-1] == 1:
        stages.append(layers.Lambda(lambda odds: tf.concat([-odds, odds], -1) / 2, dtype="float32"))
    elif outputs.min() >= 0 and np.allclose(outputs.sum(-1), 1, atol=1e-3):
        stages.append(layers.Lambda(lambda shares: tf.math.log(shares + 1e-37), dtype="float32"))
    return networks.chain(shape, *stages)


def calibrate(model: Any, images: Array, labels: Array, class_names: tuple[str, ...], source: str) -> Arrays:
    """Find the input range that the model expects, or say why it does not match the data."""
    if (wanted := input_shape(model, source)) not in (None, images.shape[1:]):
        raise InputError(f"{source}: the model takes images shaped {wanted}, but the data's are {images.shape[1:]}")
    model = _giving_logits(model, images.shape[1:])
    logits = {
        name: model.predict(images * scale + offset, batch_size=64, verbose=0)
        for name, (scale, offset) in INPUT_RANGES.items()
    }
    classes = len(class_names)
    if logits["0 to 1"].shape[1:] != (classes,):
        outputs = logits["0 to 1"].shape[-1]
        raise InputError(f"{source}: the model has {outputs} outputs, but the data has {classes} classes")
    if not np.allclose(model(images[:8], training=False), model(images[:8], training=False), atol=1e-5):
        raise InputError(f"{source}: its answers vary between calls; a layer may be called with training=True")

    def accuracy(name: str) -> float:
        return float((logits[name].argmax(1) == labels).mean())

    def surprise(name: str) -> float:
        return float(np.nan_to_num(-log_softmax(logits[name], 1)[np.arange(len(labels)), labels].mean(), nan=np.inf))

    best = max(map(accuracy, logits))
    reordered, order = max(_best_class_order(values, labels, classes) for values in logits.values())
    if reordered > best + 0.05 and reordered > (1 + 1 / classes) / 2:
        names = ",".join(class_names[label] for label in order)
        raise InputError(
            f"{source}: it gets {best:.0%} of training images right, but {reordered:.0%} with its classes in "
            f"another order. For class folders, pass --classes {names}; for arrays, renumber the labels so"
        )
    chance = np.bincount(labels).max() / len(labels)
    if best < chance + (1 - chance) / 4:
        raise InputError(
            f"{source}: it gets only {best:.0%} of training images right (guessing gets {chance:.0%}) with "
            f"inputs of {' or '.join(INPUT_RANGES)}. It probably expects other data, another channel order, or "
            "mean and deviation normalisation; put that preprocessing inside the model"
        )
    # ReLU networks are about as accurate at any input scale, but are calibrated only at the right one.
    chosen = min((name for name in logits if accuracy(name) >= best - 0.03), key=surprise)
    return {"scaling": np.array(INPUT_RANGES[chosen]), "input_range": np.array(chosen)}


def _best_class_order(logits: Array, labels: Array, classes: int) -> tuple[float, list[int]]:
    confusion = np.zeros((classes, classes))
    np.add.at(confusion, (logits.argmax(1), labels), 1)
    outputs, order = linear_sum_assignment(confusion, maximize=True)
    return float(confusion[outputs, order].sum() / len(labels)), order.tolist()
