"""The evaluator. An attack's own word is never taken for what it found."""

from collections.abc import Sequence

import numpy as np

from planner.errors import PlannerError
from planner.files import Array, Arrays

from ..threat import norm_named
from .targets import Model, flat, is_wrong, targets_of


def judge(
    models: Sequence[Model], images: Array, labels: Array, examples: Array, norm: str, radius: float | None
) -> Arrays:
    """Each example's distance from its image, which models it fools, and their answers.

    `radius` is the attack's own limit.
    """
    if examples.shape != images.shape:
        raise PlannerError(f"an attack on images shaped {images.shape} returned examples shaped {examples.shape}")
    if not ((examples >= 0) & (examples <= 1)).all():
        raise PlannerError("an attack returned pixels that are not finite or not in [0, 1]")
    examples = examples.astype(np.float32)
    norms = norm_named(norm).lengths(flat(examples.astype(np.float64) - images))
    if radius is not None and norms.max(initial=0) > radius * 1.001 + 1e-5:
        raise PlannerError(f"an attack moved an image by {norms.max():g}, beyond its radius of {radius:g}")
    logits = targets_of(models, images.shape[1:]).predict(examples)
    return {"fooled": is_wrong(logits, labels), "norms": norms, "answers": logits.argmax(-1).astype(np.int32)}
