"""Proofs that a network's answer cannot change within some radius of an image.

A certificate is a plain function of a model, images from 0 to 1, and a norm's name. It gives a radius for each image.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from planner.errors import PlannerError
from planner.files import Array
from planner.norm import Norm

from .intervals import interval_radii
from .lipschitz import lipschitz_radii

__all__ = ["Certificate", "checked_radii", "interval_radii", "lipschitz_radii"]

Certificate = Callable[[Any, Array, Norm], Array]


def checked_radii(certificate: Certificate, model: Any, images: Array, norm: Norm, defense: str) -> Array:
    """In float32, rounded down."""
    exact = np.asarray(certificate(model, images, norm), np.float64)
    if exact.shape != (len(images),) or not (np.isfinite(exact) & (exact >= 0)).all():
        raise PlannerError(f"the certificate of {defense} must give one finite radius of 0 or more for each image")
    radii = exact.astype(np.float32)
    return np.where(radii > exact, np.nextafter(radii, np.float32(0)), radii)
