"""Running the user's own Python file, which may add to the catalogue and define layers for their model."""

import traceback
import types
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from planner.errors import InputError

from ..setting import Setting
from .registry import Entry


def run_user_code(setting: Setting) -> tuple[list[Entry], dict[str, Any]]:
    """Its components and defenses, and its classes and functions by name."""
    if setting.code is None:
        return [], {}
    module = types.ModuleType("user_code")
    with blaming(str(setting.recipe.code)):
        exec(compile(setting.code, str(setting.recipe.code), "exec"), vars(module))
        if not hasattr(module, "catalogue") and not setting.recipe.classifier:
            raise ValueError("it must define catalogue(recipe), which yields components and defenses")
        entries = list(module.catalogue(setting.recipe)) if hasattr(module, "catalogue") else []
    is_own = (name for name, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__)
    return entries, {name: vars(module)[name] for name in is_own}


@contextmanager
def blaming(path: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
        place = f"{path}, line {lines[-1]}" if lines else path
        raise InputError(f"{place}: {type(error).__name__}: {error}") from error
