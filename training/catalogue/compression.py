"""Compression without an autoencoder: principal components, and bit-depth squeezing."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from planner.files import Array

from ..models import networks
from ..models.networks import DENSE_CODE, layers
from ..recipe import Recipe
from ..stages.calculated import Compute
from ..stages.declarations import Component, Defense
from ..stages.fit import Fit
from ..stages.workshop import Workshop

RANK = 1
_CODE_SIZE = math.prod(DENSE_CODE)
_MOST_VALUES = 10**8


def catalogue(recipe: Recipe) -> Iterator[Component | Defense]:
    def classifier(workshop: Workshop) -> Any:
        return networks.small_classifier(DENSE_CODE, workshop.classes)

    stages = (
        Compute("pca", _projection, _principal_axes),
        Fit("pca-clf", classifier, recipe.training.reduced, behind="pca"),
    )
    yield Component("pca", stages, "PCA", "principal components and their classifier")
    yield Defense("pca", ["pca", "pca-clf"], "PCA", "classify the image's 81 principal components")

    bits = recipe.networks.squeeze_bits
    yield Defense(
        "squeeze", [lambda: networks.BitDepth(bits), "clf"], "Squeeze", f"round pixels to {bits} bits, then classify"
    )


def _projection(workshop: Workshop) -> Any:
    return networks.chain(workshop.shape, layers.Flatten(), layers.Dense(_CODE_SIZE), layers.Reshape(DENSE_CODE))


def _principal_axes(workshop: Workshop) -> list[Array]:
    """By subspace iteration, which never forms the pixel covariance: that is too big for large images."""
    size = math.prod(workshop.shape)
    images = workshop.pixels[: _MOST_VALUES // size].reshape(-1, size).astype(np.float32) / 255
    mean = images.mean(0)
    images -= mean
    basis: Array = np.random.default_rng(0).standard_normal((size, min(size, 2 * _CODE_SIZE)), np.float32)
    for _ in range(4):
        basis = np.linalg.qr(images.T @ (images @ basis)).Q
    codes = images @ basis
    axes = (basis @ np.linalg.eigh(codes.T @ codes).eigenvectors[:, ::-1])[:, :_CODE_SIZE]
    axes = np.pad(axes, ((0, 0), (0, _CODE_SIZE - axes.shape[1])))
    return [axes, -mean @ axes]
