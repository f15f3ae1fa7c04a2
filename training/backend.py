"""The one place that imports TensorFlow and Keras, because their settings are read on import."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")

import keras
import tensorflow as tf

__all__ = ["LEAST_BATCH", "Tensor", "keras", "precision", "tf"]

Tensor = Any
LEAST_BATCH = 2
"""oneDNN can take 60 times as long to convolve one image as two, so a lone image is doubled."""

# On a GPU, TF32 rounds products to ten bits, and attacks are judged in float32.
tf.config.experimental.enable_tensor_float_32_execution(False)


@contextmanager
def precision(policy: str) -> Iterator[None]:
    """Layers made inside the block compute under this Keras dtype policy."""
    previous = keras.config.dtype_policy()
    keras.config.set_dtype_policy(policy)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(previous)
