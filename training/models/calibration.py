"""Checking that a user's model is fed as it was trained. Fed otherwise, it is another function."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax

from planner.errors import InputError
from planner.files import Array

from ..backend import tf
from ..datasets.arrays import Images
from ..inputs import CONVENTIONS, Inputs, normalised, stated_inputs
from ..memory import fitting_batch
from ..setting import Setting
from .foreign.bridge import Bridge
from .gradients import Model, examine, gradient_fit
from .model_file import declares_bytes
from .user_model import UserModel

_BATCH_VALUES = 256 * 28 * 28
_LEAST_FIT = 0.15
# How much logits vary over the images. A ReLU network ranks classes alike at any scale of input, but not within this.
_PLAUSIBLE_SPREAD = 0.2, 100


@dataclass(frozen=True)
class _Fed:
    """A model's answers to the sample under one convention."""

    inputs: Inputs
    logits: Array
    labels: Array

    @property
    def accuracy(self) -> float:
        return float((self.logits.argmax(1) == self.labels).mean())

    @property
    def spread(self) -> float:
        return float((self.logits - self.logits.mean(1, keepdims=True)).std(0).mean())

    @cached_property
    def sharpening(self) -> float:
        """The factor on the logits that fits the labels best. Training leaves it near 1."""
        return min(np.geomspace(0.1, 30, 80) / (self.spread + 1e-30), key=lambda factor: self._losses(factor).mean())

    @cached_property
    def losses(self) -> Array:
        """At the best sharpening, since a wrong scale of input can pass for better calibration."""
        return self._losses(self.sharpening)

    def _losses(self, factor: float) -> Array:
        shares = softmax(factor * self.logits, 1)[np.arange(len(self.labels)), self.labels]
        return -np.log(0.99 * shares + 0.01 / self.logits.shape[1])

    def beats(self, other: _Fed, by: float) -> bool:
        """By this share of the loss, and by more than chance would."""
        gains = other.losses - self.losses
        return bool(gains.mean() > max(3 * gains.std() / np.sqrt(len(gains)), by * other.losses.mean(), 0.003))


def calibrate(
    model: Any, setting: Setting, sample: Images, split: str = "training"
) -> tuple[Inputs, str, float, float]:
    """The model's inputs, what settled them, its accuracy with them, and its seconds for one image."""
    layer, source, images = UserModel(model, setting), str(setting.recipe.classifier), sample.scaled()
    answer = tf.function(layer.logits, autograph=False).get_concrete_function(tf.TensorSpec((None, *setting.shape)))

    batches, paces = (
        np.array_split(
            images, min(-(-len(images) // fitting_batch(8, setting.shape)), -(-images.size // _BATCH_VALUES))
        ),
        [],
    )

    def answers(batch: Array, inputs: Inputs) -> Array:
        started, logits = time.perf_counter(), np.asarray(answer(tf.constant(layer.fed(batch, inputs))))
        paces.append((time.perf_counter() - started) / len(batch))
        return logits

    def feed(inputs: Inputs) -> _Fed:
        logits = np.concatenate([answers(batch, inputs) for batch in batches])
        return _Fed(inputs, np.nan_to_num(logits.astype(float), posinf=1e30, neginf=-1e30), sample.labels)

    own_inputs = model.described.inputs if isinstance(model, Bridge) else None
    stated = stated_inputs(setting.recipe, setting.shape[-1]) or own_inputs
    named = [inputs for inputs in CONVENTIONS.values() if len(inputs.offset) in (1, setting.shape[-1])]
    tried = [feed(inputs) for inputs in ([stated] if stated else named)]
    again = np.nan_to_num(answers(batches[0], tried[0].inputs).astype(float), posinf=1e30, neginf=-1e30)
    if not np.allclose(again, tried[0].logits[: len(again)], atol=1e-4 * tried[0].spread):
        raise InputError(f"{source}: its answers vary between calls; a layer may be called with training=True")
    if isinstance(model, Bridge):
        model.require_own_answers(np.asarray(layer.as_taken(layer.fed(images[:4], tried[0].inputs))), source)
    _check_classes(tried, setting, source, split)
    if stated:
        return stated, "from its configuration" if stated == own_inputs else "as stated", tried[0].accuracy, min(paces)

    own = feed(normalised(*(np.round(values, 3).tolist() for values in _moments(images))))
    if reason := declares_bytes(model, source):
        [declared] = (fed for fed in tried if fed.inputs == CONVENTIONS["0..255"])
        if not any(other.beats(declared, by=0.2) for other in (*tried, own)):
            return declared.inputs, f"from {reason}", declared.accuracy, min(paces)
    plausible = [fed for fed in (*tried, own) if _PLAUSIBLE_SPREAD[0] < fed.spread < _PLAUSIBLE_SPREAD[1]] or tried
    best = min(plausible, key=lambda fed: fed.losses.mean())
    is_ahead = best is not own and all(best.beats(other, by=0.02) for other in plausible if other is not best)
    if is_ahead and _is_exact(best, tried, feed, images):
        return best.inputs, "the only convention that fits", best.accuracy, min(paces)
    listed = "".join(f"\n  {fed.accuracy:6.1%}  {_option(fed.inputs)}" for fed in (*tried, own))
    raise InputError(
        f"{source}: it is not clear which preprocessing the model expects, and with the wrong one it is another "
        f"function. Its accuracy on {len(sample):,} {split} images, where guessing gets {_chance(sample.labels):.0%}:"
        f"{listed}\nPass the option that matches its training, or its own --mean and --std"
    )


def has_useful_gradient(model: Model, sample: Images) -> bool:
    # Off the grid of 256 levels, where a model that nearly rounds is flat.
    images = sample[
        : fitting_batch(16 if sample.pixels[0].size < _BATCH_VALUES / 4 else 4, sample.pixels.shape[1:])
    ].scaled()
    images = np.clip(images + np.random.default_rng(0).uniform(-2, 2, images.shape) / 255, 0, 1).astype(np.float32)
    return gradient_fit(model, images) >= _LEAST_FIT


def require_useful_gradient(layer: UserModel, source: str, sample: Images) -> None:
    if not has_useful_gradient(examine(layer, sample.pixels.shape[1:]).model, sample):
        raise InputError(
            f"{source}: some step in it hides its gradient, in a way that the attacks cannot see through, so every "
            "figure would flatter it. Look for integer arithmetic, a call out of TensorFlow, or outputs that saturate; "
            "give that step a gradient with tf.custom_gradient, or save the model without it"
        )


def _moments(images: Array) -> tuple[Array, Array]:
    return images.mean((0, 1, 2), dtype=float), np.maximum(images.std((0, 1, 2), dtype=float), 0.001)


def _option(inputs: Inputs) -> str:
    return f"--inputs {inputs.name}" if inputs.name in CONVENTIONS else f"{inputs.name} (the data's own)"


def _chance(labels: Array) -> float:
    return float(np.bincount(labels).max() / len(labels))


def _is_exact(best: _Fed, tried: list[_Fed], feed: Callable[[Inputs], _Fed], images: Array) -> bool:
    """The best of the conventions that have a name may still be only near the true one."""
    inputs, scale, offset = best.inputs, np.array(best.inputs.scale), np.array(best.inputs.offset)

    def changed(factor: float, shift: float) -> _Fed:
        moved = factor * offset + shift * scale * images.mean(dtype=float)
        return feed(inputs.model_copy(update={"scale": tuple(factor * scale), "offset": tuple(moved)}))

    scaled, others = [changed(0.5, 0), changed(2, 0)], [changed(1, shift) for shift in (-1, -0.4, 0.4)]
    if images.shape[-1] == 3:
        others.append(feed(inputs.model_copy(update={"reverses_channels": not inputs.reverses_channels})))
    # Centred pixels are used at many scales, which a ReLU network may tell apart by its confidence alone.
    is_scale_known = not offset.any() or 0.8 < best.sharpening < 1.5 or all(best.beats(fed, by=0.02) for fed in scaled)
    return is_scale_known and not any(other.beats(best, by=0.05) for other in (*tried, *scaled, *others))


def _check_classes(tried: list[_Fed], setting: Setting, source: str, split: str) -> None:
    labels, classes, outputs = tried[0].labels, len(setting.class_names), tried[0].logits.shape[1]
    if outputs == classes - 1 and labels.min() == 1:
        raise InputError(
            f"{setting.recipe.data}: the labels run from 1 to {outputs}, but the model numbers its {outputs} outputs "
            "from 0; subtract 1 from the labels"
        )
    if outputs != classes:
        hint = ". If the data merely lacks some, name all outputs with --classes" if outputs > classes else ""
        raise InputError(f"{source}: the model has {outputs} outputs, but the data has {classes} classes{hint}")
    best = max(fed.accuracy for fed in tried)
    reordered, order = max(_best_class_order(fed, classes) for fed in tried)
    if reordered > best + 0.05 and reordered > (1 + _chance(labels)) / 2:
        names = ",".join(setting.class_names[label] for label in order)
        raise InputError(
            f"{source}: it gets {best:.0%} of {split} images right, but {reordered:.0%} with its classes in "
            f"another order. For class folders, pass --classes {names}; for arrays, renumber the labels so"
        )


def _best_class_order(fed: _Fed, classes: int) -> tuple[float, list[int]]:
    confusion = np.zeros((classes, classes))
    np.add.at(confusion, (fed.logits.argmax(1), fed.labels), 1)
    outputs, order = linear_sum_assignment(confusion, maximize=True)
    return float(confusion[outputs, order].sum() / len(fed.labels)), order.tolist()
