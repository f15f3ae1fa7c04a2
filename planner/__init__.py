"""Plan which adversarial defenses to train, and in what order, on a compute budget."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import InputError, NothingFits, PlannerError

if TYPE_CHECKING:
    from .search.planning import plan
    from .study.folder import load_study

__all__ = ["InputError", "NothingFits", "PlannerError", "load_study", "plan"]

# Imported on first use: `--help` needs no solver, and a TensorFlow worker must not load one.
_HOMES = {"load_study": ".study.folder", "plan": ".search.planning"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
