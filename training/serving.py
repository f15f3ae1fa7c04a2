"""Using trained defenses from Python. TensorFlow is imported only when one is loaded."""

import math
import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from planner.errors import InputError, require_extra
from planner.files import Array

_BATCH_VALUES = 512 * 28 * 28


def load_defenses(folder: str | os.PathLike[str], *, trust: bool = False) -> dict[str, Any]:
    """The trained defenses of a measure or run folder, as Keras models from [0, 1] images to logits.

    A folder made with your own model or Python file runs their code, so it needs `trust=True`.
    """
    require_extra("train", "tensorflow", "filelock")
    from .catalogue import Workshop
    from .records import read_networks
    from .store import Store

    networks, store = read_networks(Path(folder), trust=trust), Store(Path(folder))

    def fetch(stage: str) -> dict[str, Array]:
        # Without this check a lost file would leave a network with random weights.
        if stage not in networks.stages or not (result := store.result(networks.stages[stage])):
            raise InputError(f"{folder}: the trained weights of {stage} are missing from its work folder")
        return result

    workshop = Workshop(networks.setting, fetch)
    return {name: workshop.defense(name) for name in networks.defenses}


class Deployment:
    """Answers each query with a defense drawn from a run's mix, and never says which."""

    def __init__(self, folder: str | os.PathLike[str], *, trust: bool = False) -> None:
        defenses = load_defenses(folder, trust=trust)
        from .backend import tf
        from .records import read_deployment

        deployed = read_deployment(Path(folder), trust=trust)
        self.class_names = deployed.networks.setting.class_names
        self.image_shape = deployed.networks.setting.shape
        self._models = [defenses[name] for name in deployed.mix]
        self._thresholds = np.cumsum(list(deployed.mix.values()))[:-1]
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
        size = max(8, _BATCH_VALUES // math.prod(self.image_shape))
        for index, classify in enumerate(self._classifiers):
            group = np.flatnonzero(chosen == index)
            for start in range(0, len(group), size):
                rows = group[start : start + size]
                # Each new batch size costs TensorFlow a fresh kernel, so groups are padded to a few sizes.
                padded = np.resize(rows, -(-len(rows) // 8) * 8)
                batch = images[padded] if self._thresholds.size else images[start : start + size]
                labels[rows] = classify(_scaled(batch)).numpy()[: len(rows)]
        return labels

    def export(self, target: str | os.PathLike[str]) -> None:
        """Write a TensorFlow SavedModel whose `serve(images)` does what `predict` does, on [0, 1] images."""
        from .saved_model import write_saved_model

        target = Path(target)
        if target.exists():
            raise InputError(f"{target} exists; choose another name")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as scratch:
                write_saved_model(self._models, self._thresholds, self._images, Path(scratch, "model"))
                Path(scratch, "model").rename(target)
        except OSError as error:
            raise InputError(f"{target}: cannot write: {error.strerror}") from error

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
