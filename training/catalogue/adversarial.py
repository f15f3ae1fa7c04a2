"""Adversarial training, in stages. Each continues from the last, so a plan chooses how long to train."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from .. import networks
from ..attacks.fixed_radius import steady_loss
from ..backend import tf
from ..recipe import AdversarialFitting, Recipe
from .declarations import Component, Defense
from .fit import Fit
from .workshop import Workshop

_RIVAL_NOISE = 2.0
_NETWORKS = {"clf": "the classifier", "ae": "the compressing pipeline", "mlp": "a small dense network"}


def catalogue(recipe: Recipe) -> Iterator[Component | Defense]:
    training = recipe.training
    yield from _stages("clf", "clf", ["clf"], training.adv_clf, recipe.radius)
    yield from _stages("ae", "AE", ["ae/encoder", "ae-clf"], training.adv_ae, recipe.radius)
    yield from _stages("mlp", "MLP", [], training.adv_mlp, recipe.radius)


def _stages(
    base: str, label: str, parts: list[str], fittings: Sequence[AdversarialFitting], radius: float
) -> Iterator[Component | Defense]:
    """The first stage continues from `parts`. Without any, it starts a perceptron from scratch."""

    def build(workshop: Workshop) -> Any:
        if not parts:
            return networks.perceptron(workshop.shape, workshop.classes)
        model = networks.chain(workshop.shape, *map(workshop.untrained, parts))
        model.trainable = True
        return model

    previous = parts
    for number, fitting in enumerate(fittings, start=1):
        name, title = f"adv-{base}-{number}", f"Adv {label} {number}"
        about = f"{_NETWORKS[base]}, trained on adversarial examples (stage {number})"
        loss = partial(_adversarial_loss, fitting, radius)
        yield Component(name, [Fit(name, build, fitting, loss, start_from=previous, settings=radius)], title, about)
        yield Defense(name, [name], title, about)
        previous = [name]


def _adversarial_loss(
    fitting: AdversarialFitting, radius: float, model: Any, inputs: Any, images: Any, labels: Any
) -> Any:
    examples = _perturb(model, inputs, labels, fitting.stretch * radius, fitting.attack_steps)
    logits = tf.cast(model(examples, training=True), tf.float32)
    surprise = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
    if not fitting.forgiveness:
        return tf.reduce_mean(surprise)
    # Generalised cross-entropy (Zhang and Sabuncu, 2018) spends less on images that cannot be saved.
    return tf.reduce_mean(1 - tf.exp(-fitting.forgiveness * surprise)) / fitting.forgiveness


def _perturb(model: Any, images: Any, labels: Any, radius: float, steps: int) -> Any:
    """PGD for very few steps: the first spans the radius, and none is wasted on pushing out of [0, 1]."""
    current = images
    for step in range(steps):
        with tf.GradientTape() as tape:
            tape.watch(current)
            logits = tf.cast(model(current, training=False), tf.float32)
            loss = steady_loss(labels, (logits if step else logits + _rival_noise(logits, images, labels))[:, None])
        slope = tape.gradient(loss, current)
        slope = tf.where(tf.where(slope > 0, current < 1, current > 0), slope, 0.0)
        moved = current + radius / (1 + 0.2 * step) * tf.math.l2_normalize(slope, (1, 2, 3), epsilon=1e-30)
        shift = tf.clip_by_norm(tf.clip_by_value(moved, 0.0, 1.0) - images, radius, axes=(1, 2, 3))
        current = tf.stop_gradient(images + shift)
    return current


def _rival_noise(logits: Any, images: Any, labels: Any) -> Any:
    """Gumbel noise, which varies the wrong class aimed at. A network learns to guard only those that it meets."""
    # Seeded by the batch, so that a resumed run draws the same.
    seed = [tf.reduce_sum(labels * tf.range(tf.size(labels))), tf.math.count_nonzero(images > 0.5, dtype=tf.int32)]
    return -_RIVAL_NOISE * tf.math.log(
        -tf.math.log(tf.random.stateless_uniform(tf.shape(logits), seed, 1e-6, 1 - 1e-6))
    )
