"""A quick idea of how fast a network is on this machine."""

import math
import time
from typing import Any

from ..backend import LEAST_BATCH, tf

_BATCH_VALUES = 128 * 28 * 28


def forward_seconds(model: Any, image_shape: tuple[int, ...]) -> float:
    """For one more image in a batch. It runs eagerly, which needs no tracing."""
    shape = model.input_shape[1:] if hasattr(model, "input_shape") else image_shape

    def seconds(count: int) -> float:
        images, times = tf.zeros((count, *shape)), []
        for _ in range(3):
            started = time.perf_counter()
            model(images, training=False)
            times.append(time.perf_counter() - started)
        return min(times)

    count = max(2 * LEAST_BATCH, min(256, _BATCH_VALUES // math.prod(shape)))
    whole = seconds(count)
    return max(whole - seconds(LEAST_BATCH), whole / 10) / (count - LEAST_BATCH)
