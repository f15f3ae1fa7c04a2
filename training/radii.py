"""The radii that are usual for a kind of image, and radii as users type them."""

import math

from planner.errors import InputError
from planner.norm import Norm
from planner.quantities import parse_radius

_SMALL_SIDE = 96


def usual_radius(norm: Norm, shape: tuple[int, ...]) -> float:
    """Those of the benchmarks with such images: Fashion-MNIST, CIFAR-10 and ImageNet."""
    if math.sqrt(shape[0] * shape[1]) > _SMALL_SIDE:
        return {"l2": 3.0, "linf": 4 / 255}[norm]
    if shape[-1] == 1:
        return {"l2": 1.0, "linf": 0.1}[norm]
    return {"l2": 0.5, "linf": 8 / 255}[norm]


def typed_radius(option: str, typed: object, norm: Norm | None) -> float:
    """Without a norm it is L2, but whoever types a fraction probably means the other."""
    radius = parse_radius(option, typed)
    if norm is None and "/" in str(typed):
        raise InputError(
            f"{option}: {typed} is usually an L∞ radius, but the default norm is L2; add --norm linf or --norm l2"
        )
    if norm == "linf" and radius >= 1:
        raise InputError(
            f"{option}: pixels run from 0 to 1, so L∞ {radius:g} allows any image; for levels, write {radius:g}/255"
        )
    return radius
