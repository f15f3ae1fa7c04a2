"""Adversarial training, in stages. Each continues from the last, so a plan chooses how long to train."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from ..attacks.targets import examined
from ..attacks.training_examples import forgiving_loss, perturb
from ..backend import tf
from ..models import networks
from ..recipe import AdversarialFitting, Recipe
from ..stages.declarations import Component, Defense
from ..stages.fit import Fit
from ..stages.workshop import Workshop
from ..threat import Threat, norm_named

RANK = 2
_NETWORKS = {"clf": "the classifier", "ae": "the compressing pipeline", "mlp": "a small dense network"}


def catalogue(recipe: Recipe) -> Iterator[Component | Defense]:
    training = recipe.training
    if recipe.model_kind != "onnx":  # Its weights are constants.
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
    examples = perturb(target, inputs, labels, threat, fitting.attack_steps)
    return forgiving_loss(model(examples, training=True), labels, fitting.forgiveness)
