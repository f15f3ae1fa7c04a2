"""Evaluating models, measuring studies, running schedules and serving them.

Importing this package does not import TensorFlow.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from planner.errors import require_extra

if TYPE_CHECKING:
    from .commands.evaluating.functions import BelowRequirement, evaluate, verify
    from .serving.deployment import Deployment, load_defenses

__all__ = ["BelowRequirement", "Deployment", "evaluate", "load_defenses", "verify"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require_extra("train", "tensorflow", "filelock")
    home = ".serving.deployment" if name in ("Deployment", "load_defenses") else ".commands.evaluating.functions"
    return getattr(import_module(home, __name__), name)
