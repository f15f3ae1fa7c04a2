"""Evaluating and hardening models, measuring studies, running schedules and serving them.

Importing this package does not import TensorFlow.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from planner.errors import require_extra

if TYPE_CHECKING:
    from .commands.evaluating.functions import BelowRequirement, evaluate, verify
    from .commands.hardening.functions import harden
    from .serving.deployment import Deployment, load_defenses

__all__ = ["BelowRequirement", "Deployment", "evaluate", "harden", "load_defenses", "verify"]
_HOMES = {
    "Deployment": ".serving.deployment",
    "load_defenses": ".serving.deployment",
    "harden": ".commands.hardening.functions",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require_extra("train", "tensorflow", "filelock")
    return getattr(import_module(_HOMES.get(name, ".commands.evaluating.functions"), __name__), name)
