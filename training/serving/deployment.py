"""Using trained defenses from Python."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np

from planner.errors import InputError
from planner.files import Array

from ..artifacts.store import Artifacts
from ..backend import LEAST_BATCH, tf
from ..memory import fitting_batch
from ..setting import Networks
from .exports import Exported, export
from .loader import Loader
from .records import Trained

_BATCH_VALUES = 512 * 28 * 28


def load_defenses(folder: str | os.PathLike[str], *, trust: bool = False) -> dict[str, Any]:
    """The trained defenses of a measure or run folder, as Keras models from [0, 1] images to logits.

    A folder made with your own model or Python file runs their code, so it needs `trust=True`.
    """
    artifacts = Artifacts(Path(folder, "work"))
    loader, networks = _opened(Trained(Path(folder), artifacts, trust=trust), artifacts)
    return {name: loader.defense(networks, name) for name in networks.defenses}


def _opened(trained: Trained, artifacts: Artifacts) -> tuple[Loader, Networks]:
    loader = Loader(trained.setting, artifacts)
    return loader, trained.networks(lambda _: loader.training_graph(1))


class Deployment:
    """Answers each query with a defense drawn from a run's mix, and never says which."""

    def __init__(self, folder: str | os.PathLike[str], *, trust: bool = False) -> None:
        artifacts = Artifacts(Path(folder, "work"))
        trained = Trained(Path(folder), artifacts, trust=trust)
        mix = trained.deployed().mix
        self.class_names, self.image_shape = trained.setting.class_names, trained.setting.shape
        self._names, (self._loader, self._networks) = list(mix), _opened(trained, artifacts)
        self._models = [self._loader.defense(self._networks, name) for name in mix]
        self._thresholds = np.cumsum(list(mix.values()))[:-1]
        self._exported = Exported(self._models, self._thresholds, self._loader)
        self._batch_size = fitting_batch(max(8, _BATCH_VALUES // math.prod(self.image_shape)), self.image_shape)
        self._images = tf.TensorSpec((None, *self.image_shape), tf.float32, "images")

        def classifier(model: Any) -> Any:
            def classify(images: Any) -> Any:
                return tf.argmax(model(images, training=False), -1)

            return tf.function(classify, autograph=False).get_concrete_function(self._images)

        self._classifiers = [classifier(model) for model in self._models]

    def predict(self, images: Any) -> Array:
        """Class numbers for a batch of uint8 or [0, 1] images. Logits would give the defense away."""
        images = self._checked(np.asarray(images))
        draws = np.frombuffer(os.urandom(4 * len(images)), np.uint32) / 2**32
        chosen = np.searchsorted(self._thresholds, draws, side="right")
        labels = np.empty(len(images), np.int64)
        size = self._batch_size
        for index, classify in enumerate(self._classifiers):
            group = np.flatnonzero(chosen == index)
            for start in range(0, len(group), size):
                rows = group[start : start + size]
                count = self._padded(len(rows))
                is_whole = count == len(rows) and len(self._models) == 1
                batch = images[slice(start, start + size) if is_whole else np.resize(rows, count)]
                labels[rows] = classify(_scaled(batch)).numpy()[: len(rows)]
        return labels

    def certified_radii(self, images: Any) -> Array:
        """Per image, the radius in the run's norm within which the answer of `predict` provably cannot change."""
        name, norm = self._names[0], self._networks.setting.recipe.norm
        if len(self._names) > 1:
            raise InputError("this run deploys a mix, whose answer varies by itself; only a single defense has radii")
        if not self._loader.has_certificate(name):
            raise InputError(f"the deployed defense, {name}, has no certificate; use --objective certified to get one")
        images, size = self._checked(np.asarray(images)), self._batch_size
        batches = (_scaled(images[start : start + size]) for start in range(0, len(images), size))
        radii = (self._loader.certified_radii(self._networks, name, batch, norm) for batch in batches)
        return np.concatenate([np.zeros(0, np.float32), *radii])

    def export(self, target: str | os.PathLike[str]) -> str:
        """Write a model that needs nothing of ours. The suffix chooses its format. Returns how to use it."""
        return export(self._exported, Path(target))

    def _padded(self, count: int) -> int:
        """Each new batch size costs TensorFlow a fresh kernel, so a mix's groups are padded to a few sizes."""
        if len(self._models) > 1:
            return -(-count // 8) * 8
        return count if self._exported.needs_torch else max(count, LEAST_BATCH)

    def _checked(self, images: Array) -> Array:
        images = images[..., None] if images.ndim == 3 and self.image_shape[-1] == 1 else images
        if images.shape[1:] != self.image_shape or images.dtype.kind not in "uif":
            raise InputError(
                f"expected a batch of images shaped {self.image_shape}, not an array shaped {images.shape}"
            )
        return images


def _scaled(images: Array) -> Array:
    if images.dtype == np.uint8:
        return np.divide(images, 255, dtype=np.float32)
    images = images.astype(np.float32, copy=False)
    # As unsigned integers, negative floats and NaN exceed 1.0, so one pass settles the usual case.
    if images.view(np.uint32).max() > np.float32(1).view(np.uint32) and not (images.min() >= 0 and images.max() <= 1):
        raise InputError(f"pixels run from {images.min():g} to {images.max():g}; give uint8, or floats from 0 to 1")
    return images
