"""What a user's model thinks of some training images, for a student to learn from."""

import math
from typing import Any

import numpy as np
from scipy.special import softmax

from planner.files import Array

from ...attacks.targets import targets_of
from ..workshop import Workshop

# A large model takes longer over an image than a student does over hundreds, so it sees only so many values.
_TAUGHT_VALUES = 6 * 10**7
_TEMPERATURE, _SHARE = 2.0, 0.4


def taught_images(shape: tuple[int, ...], images: int) -> int:
    return min(images, _TAUGHT_VALUES // math.prod(shape))


def soft_labels(teacher: Any, workshop: Workshop) -> Array:
    """For the first training images. Where the teacher errs, the label stands alone."""
    targets, count = targets_of([teacher], workshop.shape), taught_images(workshop.shape, len(workshop.labels))
    parts = (slice(part.start, min(part.stop, count)) for part in targets.batches(count))
    logits = np.concatenate(
        [targets.predict(np.divide(workshop.pixels[part], 255, dtype=np.float32))[:, 0] for part in parts]
    )
    labels = workshop.labels[:count]
    shares = _SHARE * (logits.argmax(1) == labels)[:, None]
    taught = np.nan_to_num(softmax(logits / _TEMPERATURE, 1))
    return (shares * taught + (1 - shares) * np.eye(workshop.classes)[labels]).astype(np.float32)
