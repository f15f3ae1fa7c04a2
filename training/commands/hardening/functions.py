"""`harden` as the CLI and Python both call it, with the options as typed."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from planner.durations import parse_duration
from planner.errors import InputError
from planner.search.request import Request

from ...recipe import Recipe
from ...recipe_file import load_recipe
from ..evaluating.evaluation import Evaluation
from ..evaluating.functions import BelowRequirement, PathLike, as_typed
from ..project import Workers
from .budget import Budget
from .harden import harden as harden_into

_RECIPE_OPTIONS = (
    "classifier",
    "norm",
    "epsilon",
    "inputs",
    "mean",
    "std",
    "head",
    "resize",
    "crop",
    "image_size",
    "classes",
    "code",
)


def harden(
    data: PathLike,
    budget: str | float,
    output: PathLike = "hardened",
    *,
    objective: str = "worst-case",
    min_clean: str | float | None = None,
    family: str | Sequence[str] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
    **options: Any,
) -> Evaluation:
    """Train, deploy and verify the best defense that `budget` allows, in the run folder `output`.

    The other keywords are `classifier` (a file), `norm`, `epsilon`, and those with which `evaluate` describes a model.
    """
    clock, request = Budget(parse_duration(budget)), Request().with_typed(objective=objective, min_clean=min_clean)
    if unknown := options.keys() - set(_RECIPE_OPTIONS):
        raise TypeError(f"harden() got an unexpected keyword argument {unknown.pop()!r}")
    if not isinstance(options.get("classifier") or "", str | os.PathLike):
        raise InputError("classifier: save the model, and name its file")
    if request.objective == "average":
        raise InputError(
            "--objective: harden deploys one defense, which has no average; use worst-case, balanced or certified"
        )
    recipe = load_recipe("standard", data=str(data), **{name: as_typed(value) for name, value in options.items()})
    changes = {
        "hold_out": True,
        "anytime": {},
        "attacks": {},
        "class_balance": 1 if request.objective == "balanced" else 0.5,
    }
    recipe = Recipe.model_validate(recipe.as_table() | changes | {"evidence": {"images": recipe.evidence.images}})
    families = [family] if isinstance(family, str) else family
    found = harden_into(recipe, request, families, clock, Path(output), Workers(workers, scheduler), force=force)
    plan = found.subject.plan
    if plan and (plan.clean or 0) < (request.min_clean or 0):
        reached = f"the deployed one has {plan.clean:.2f}% of the held-out images"
        raise BelowRequirement(f"no defense kept {request.min_clean:g}% on clean images; {reached}", found)
    return found
