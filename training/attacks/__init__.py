"""Attacks on sets of defenses.

Each is `attack(models, images, labels, *, options)`: `models` is a list of callables from [0, 1]
images to logits, and the result is a NumPy array of adversarial images.
"""

from collections.abc import Callable

from planner.files import Array

from .carlini_wagner import carlini_wagner
from .deepfool import deepfool
from .fixed_radius import fgs, pgd
from .joint import joint, transfer
from .tighten import tighten

__all__ = ["carlini_wagner", "deepfool", "fgs", "joint", "pgd"]

METHODS: dict[str, Callable[..., Array]] = {
    "fgs": fgs,
    "pgd": pgd,
    "cw": carlini_wagner,
    "deepfool": deepfool,
    "joint": joint,
    "transfer": transfer,
    "tighten": tighten,
}
"""By their ids in recipes and studies."""
