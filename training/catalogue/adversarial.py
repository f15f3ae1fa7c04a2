"""Adversarial training, in stages. Each continues from the last, so a plan chooses how long to train."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from ..attacks.descent import Position, descend
from ..attacks.fixed_radius import steady_loss
from ..attacks.targets import examined
from ..backend import Tensor, tf
from ..models import networks
from ..models.gradients import call
from ..recipe import AdversarialFitting, Recipe
from ..stages.declarations import Component, Defense
from ..stages.fit import Fit
from ..stages.workshop import Workshop
from ..threat import Threat, norm_named

RANK = 2
_RIVAL_NOISE = 2.0
_NETWORKS = {"clf": "the classifier", "ae": "the compressing pipeline", "mlp": "a small dense network"}


def catalogue(recipe: Recipe) -> Iterator[Component | Defense]:
    training = recipe.training
    yield from _stages("clf", "clf", ["clf"], training.adv_clf, recipe)
    yield from _stages("ae", "AE", ["ae/encoder", "ae-clf"], training.adv_ae, recipe)
    yield from _stages("mlp", "MLP", [], training.adv_mlp, recipe)


def _stages(
    base: str, label: str, parts: list[str], fittings: Sequence[AdversarialFitting], recipe: Recipe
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
        threat = Threat(norm_named(recipe.norm), fitting.stretch * recipe.radius)
        loss = partial(_adversarial_loss, fitting, threat, bool(recipe.classifier) and base != "mlp")
        stage = Fit(name, build, fitting, loss, start_from=previous, settings=recipe.radius)
        yield Component(name, [stage], title, about)
        yield Defense(name, [name], title, about)
        previous = [name]


def _adversarial_loss(
    fitting: AdversarialFitting, threat: Threat, may_mask: bool, model: Any, inputs: Any, images: Any, labels: Any
) -> Any:
    with tf.init_scope():
        target = examined(model, tuple(inputs.shape[1:])).model if may_mask else model
    examples = _perturb(target, inputs, labels, threat, fitting.attack_steps)
    logits = tf.cast(model(examples, training=True), tf.float32)
    surprise = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
    if not fitting.forgiveness:
        return tf.reduce_mean(surprise)
    # Generalised cross-entropy (Zhang and Sabuncu, 2018) spends less on images that cannot be saved.
    return tf.reduce_mean(1 - tf.exp(-fitting.forgiveness * surprise)) / fitting.forgiveness


def _perturb(model: Any, images: Tensor, labels: Tensor, threat: Threat, steps: int) -> Tensor:
    """PGD for very few steps, of which the first spans the radius."""
    # From the batch, so that a resumed run draws the same.
    seed = [tf.reduce_sum(labels * tf.range(tf.size(labels))), tf.math.count_nonzero(images > 0.5, dtype=tf.int32)]

    def slope_at(step: int, at: Position) -> tuple[Tensor, Any]:
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(at.points)
            logits = tf.cast(call(model, at.points), tf.float32)
            logits = logits if step else logits + _rival_noise(logits, seed)
            safety = -steady_loss(labels, logits[:, None])
        return tape.gradient(safety, at.points), ()

    start = threat.training_start(images, seed[::-1])
    # Around the noisy start, as in N-FGSM (de Jorge et al., 2022): a network learns to defeat one projected step.
    centre = start if steps == 1 else images
    return descend(
        slope_at, lambda step: threat.radius / (1 + 0.2 * step), centre, threat, Position(start), steps
    ).points


def _rival_noise(logits: Any, seed: Any) -> Any:
    """Gumbel noise, which varies the wrong class aimed at. A network learns to guard only those that it meets."""
    return -_RIVAL_NOISE * tf.math.log(
        -tf.math.log(tf.random.stateless_uniform(tf.shape(logits), seed, 1e-6, 1 - 1e-6))
    )
