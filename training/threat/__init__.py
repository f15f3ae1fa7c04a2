"""What an attacker may change. No code outside this package knows a norm's geometry."""

from dataclasses import dataclass

from planner.norm import parse_norm

from ..backend import Tensor, tf
from .l2 import L2
from .linf import LInfinity
from .norm import Norm, pixel_axes

# isort: split
from cleverhans.tf2.utils import clip_eta, optimize_linear

__all__ = ["Norm", "Threat", "norm_named"]

_NORMS: dict[str, Norm] = {"l2": L2(), "linf": LInfinity()}


def norm_named(name: str) -> Norm:
    return _NORMS[parse_norm(name)]


@dataclass(frozen=True)
class Threat:
    """The images within `radius` of the original, with pixels from 0 to 1. Each image may have its own radius."""

    norm: Norm
    radius: float | Tensor

    def steepest(self, slopes: Tensor) -> Tensor:
        """The shift of length 1 that climbs fastest."""
        if self.norm.order == 2:
            # CleverHans floors the squared length of a gradient at 1e-12, which would shorten steps on flat models.
            slopes *= tf.math.reciprocal_no_nan(tf.reduce_max(tf.abs(slopes), pixel_axes(slopes), keepdims=True))
        return optimize_linear(slopes, 1.0, self.norm.order)

    def project(self, points: Tensor, images: Tensor) -> Tensor:
        shifts = clip_eta(tf.clip_by_value(points, 0.0, 1.0) - images, self.norm.order, self.radius)
        return tf.clip_by_value(images + shifts, 0.0, 1.0)

    def random_shift(self, images: Tensor, seed: Tensor) -> Tensor:
        """As long as the radius."""
        return self.radius * self.steepest(tf.random.stateless_uniform(tf.shape(images), seed, -1, 1))

    def random_start(self, images: Tensor, seed: Tensor) -> Tensor:
        # From far out, so that the pixel box does not leave the start short of the radius.
        return self.project(images + 4 * self.random_shift(images, seed), images)

    def training_start(self, images: Tensor, seed: Tensor) -> Tensor:
        if not self.norm.trains_from_noise:
            return images
        noise = tf.random.stateless_uniform(tf.shape(images), seed, -self.radius, self.radius)
        return tf.clip_by_value(images + noise, 0.0, 1.0)
