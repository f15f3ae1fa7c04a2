"""The families that train for any length of time. `harden` tries them in this order."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from ..backend import keras
from ..models import networks
from ..models.networks import SpaceToDepth, layers
from ..recipe import Recipe
from ..stages.anytime import Family
from ..stages.anytime.shrinking import shrink_factor
from ..stages.workshop import Workshop

RANK = 3
# Each is two or three times as costly as the one before: its width, and whether it has residual layers.
_SIZES = {"small": (32, False), "medium": (64, False), "large": (96, True)}


def catalogue(recipe: Recipe) -> Iterator[Family]:
    if recipe.model_kind in ("keras", "torch") or ("fine-tuned" in recipe.anytime and not recipe.classifier):
        about = "your model" if recipe.classifier else "the classifier"
        yield Family("fine-tuned", _classifier, "Fine-tuned", about, rate=0.01, batch_size=128, start_from=["clf"])
    smaller = None
    for size, (width, is_deep) in _SIZES.items():
        build, about = partial(_convolutional, width, is_deep), f"a {size} strided convolutional network"
        family = Family(f"conv-{size}", build, f"{size.capitalize()} conv", about, outgrows=smaller, shrinks=True)
        # Residual layers without normalisation need shorter steps, and can fit more of the hard images.
        yield replace(family, rate=0.025, forgiveness=0.5, overtakes_after=6000) if is_deep else family
        if recipe.classifier and not smaller:
            yield replace(family, id="student", label="Student", about=f"{about}, taught by your model", teacher="clf")
        smaller = f"conv-{size}"
    yield Family("dense", _dense, "Dense", "a network of two dense layers", batch_size=512, shifts=False, shrinks=True)


def _classifier(workshop: Workshop) -> Any:
    model = networks.chain(workshop.shape, workshop.untrained("clf"))
    model.trainable = True
    return model


def _shrunk(images: Any) -> Any:
    shrink = shrink_factor(images.shape[1:])
    images = layers.AveragePooling2D(shrink, padding="same")(images) if shrink > 1 else images
    return layers.Rescaling(4, -1.8 if images.shape[-1] > 1 else -1)(images)


def _head(workshop: Workshop, images: Any, values: Any, *widths: int) -> Any:
    values = layers.Flatten()(values)
    for width in widths:
        values = layers.Dense(width, "silu", kernel_initializer="lecun_normal")(values)
    return keras.Model(images, layers.Dense(workshop.classes, kernel_initializer="lecun_normal")(values))


def _dense(workshop: Workshop) -> Any:
    images = keras.Input(workshop.shape)
    return _head(workshop, images, _shrunk(images), 384, 256)


def _convolutional(width: int, is_deep: bool, workshop: Workshop) -> Any:
    """No normalisation, and patches turned into channels at once: on a CPU, both leave more time for arithmetic."""

    def convolution(filters: int, stride: int = 1) -> Any:
        return layers.Conv2D(filters, 3, stride, "same", activation="silu", kernel_initializer="lecun_normal")

    images = keras.Input(workshop.shape)
    values = convolution(width // 2)(SpaceToDepth(2)(_shrunk(images)))
    for filters in width, 2 * width:
        values = convolution(filters, 2)(values)
        values = layers.Add()([values, convolution(filters)(values)]) if is_deep else values
    return _head(workshop, images, values, 256)
