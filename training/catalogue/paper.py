"""The paper's four components and five defenses (its section 4)."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from ..models import networks
from ..recipe import ADVERSARY, Recipe
from ..stages.anytime.shrinking import shrink_factor
from ..stages.calculated import Examples
from ..stages.declarations import Component, Defense
from ..stages.fit import Fit, reconstruction_loss
from ..stages.pretrained import Pretrained
from ..stages.upsampled import match_first_layer, upsampled_classifier
from ..stages.workshop import Workshop

RANK = 0


def catalogue(recipe: Recipe) -> Iterator[Component | Defense]:
    training = recipe.training
    given = Pretrained("clf", lambda workshop: workshop.user_model())
    yield Component("clf", [given if recipe.classifier else _victim(recipe, "clf", 0)], about="the ordinary classifier")

    variants = [_victim(recipe, f"clf-variant-{n}", n) for n in range(1, recipe.networks.variants + 1)]
    # The paper's FGS is in L2, at a radius of its own.
    fgs = {} if recipe.norm == "l2" else {"norm": recipe.norm, "epsilon": recipe.radius}
    examples = [
        Examples(f"{method}-on-{victim}", method, victim, count, fgs if method == "fgs" else {})
        for victim in ("clf", *(variant.name for variant in variants))
        for method, count in recipe.dae_examples
        if count
    ]
    denoiser = Fit(
        "dae",
        partial(_autoencoder, hidden=(256, 128), activation=None),
        training.dae,
        reconstruction_loss,
        examples=[stage.name for stage in examples],
        settings=_autoencoder_kind(recipe),
    )
    yield Component("dae", [*variants, *examples, denoiser], "DAE", "a denoising autoencoder")
    yield Component(
        "dae-clf",
        [_reduced(recipe, "dae-clf", "dae/encoder")],
        "DAE-red clf",
        "a classifier of the denoiser's hidden layer",
    )

    compressor = Fit(
        "ae",
        partial(_autoencoder, hidden=(), activation="relu"),
        training.ae,
        reconstruction_loss,
        settings=_autoencoder_kind(recipe),
    )
    yield Component(
        "ae",
        [compressor, _reduced(recipe, "ae-clf", "ae/encoder")],
        "AE",
        "a compressing autoencoder and its classifier",
    )
    yield Component("adversary", [_victim(recipe, ADVERSARY, 4)], "Adversary's network")

    yield Defense("none", ["clf"], "None", "the classifier with no defense")
    yield Defense("dae", ["dae/encoder", "dae/decoder", "clf"], "DAE", "denoise the image, then classify it")
    yield Defense(
        "cascade",
        ["dae/encoder", "dae/decoder", "ae/encoder", "ae-clf"],
        "Cascade",
        "denoise the image, compress it, then classify it",
    )
    yield Defense("hl", ["dae/encoder", "dae-clf"], "HL", "classify the denoiser's hidden layer")
    yield Defense("ae", ["ae/encoder", "ae-clf"], "AE", "compress the image, then classify it")


def _victim(recipe: Recipe, name: str, variant: int) -> Fit:
    def build(workshop: Workshop) -> Any:
        if variant or recipe.networks.classifier == "vgg":
            return networks.vgg_classifier(workshop.shape, workshop.classes, variant)
        return networks.small_classifier(workshop.shape, workshop.classes)

    return Fit(name, build, recipe.training.clf, settings=recipe.networks.classifier)


def _upsamples(recipe: Recipe) -> bool:
    """That retrains the classifier's first layer, which only a Keras model lays open."""
    return recipe.model_kind == "keras" if recipe.classifier else recipe.networks.reduced == "upsample"


def _autoencoder_kind(recipe: Recipe) -> str:
    # Only a convolutional code is a small image, which upsampling can hand to a trained classifier.
    return "convolutional" if recipe.classifier or _upsamples(recipe) else recipe.networks.autoencoder


def _autoencoder(workshop: Workshop, hidden: tuple[int, ...], activation: str | None) -> Any:
    kind = _autoencoder_kind(workshop.recipe)
    if kind == "dense" or (kind == "auto" and math.prod(workshop.shape) <= 32 * 32):
        return networks.dense_autoencoder(workshop.shape, hidden, activation)
    return networks.convolutional_autoencoder(workshop.shape)


def _reduced(recipe: Recipe, name: str, encoder: str) -> Fit:
    """A classifier of an encoder's codes, by the re-training method or the upsampling method."""

    def retrained(workshop: Workshop) -> Any:
        build = networks.vgg_classifier if recipe.networks.classifier == "vgg" else networks.small_classifier
        shape = workshop.untrained(encoder).output_shape[1:]
        if not recipe.classifier or (shrink := shrink_factor(shape)) == 1:
            return build(shape, workshop.classes)
        pooling = networks.layers.AveragePooling2D(shrink, padding="same")
        return networks.chain(shape, pooling, build(pooling.compute_output_shape((None, *shape))[1:], workshop.classes))

    if _upsamples(recipe):
        build, adapt = partial(upsampled_classifier, encoder), partial(match_first_layer, encoder)
        return Fit(name, build, recipe.training.reduced, behind=encoder, start_from=["clf"], adapt=adapt)
    return Fit(name, retrained, recipe.training.reduced, behind=encoder, settings=recipe.networks.classifier)
