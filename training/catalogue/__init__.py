"""What can be trained, and the defenses made of it: one file per family.

Each module here has a `catalogue(recipe)` function that yields components and defenses, and may have a `RANK`
that places them in a study. A user's own Python file has the same shape, and imports its words from here.
"""

import math
import pkgutil
from importlib import import_module
from types import ModuleType

from ..certificates import interval_radii, lipschitz_radii
from ..stages.anytime import Family
from ..stages.calculated import Compute, Examples
from ..stages.declarations import Component, Defense
from ..stages.fit import Fit
from ..stages.workshop import Workshop

__all__ = [
    "Component",
    "Compute",
    "Defense",
    "Examples",
    "Family",
    "Fit",
    "Workshop",
    "families",
    "interval_radii",
    "lipschitz_radii",
]


def families() -> dict[str, ModuleType]:
    modules = {found.name: import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)}
    return dict(sorted(modules.items(), key=lambda item: getattr(item[1], "RANK", math.inf)))
