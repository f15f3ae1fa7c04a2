"""Measuring studies, running schedules and serving them. Importing this package does not import TensorFlow."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from planner.errors import require_extra

if TYPE_CHECKING:
    from .serving.deployment import Deployment, load_defenses

__all__ = ["Deployment", "load_defenses"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require_extra("train", "tensorflow", "filelock")
    return getattr(import_module(".serving.deployment", __name__), name)
