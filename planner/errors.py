"""Failures that users can act on. Each reaches them as one message, without a traceback."""

import difflib
from collections.abc import Iterable
from importlib.util import find_spec


class PlannerError(Exception):
    """The work failed."""

    exit_status = 1

    def __init__(self, *args: object, plainly: str | None = None) -> None:
        super().__init__(*args)
        self.plainly = plainly or str(self)
        """The message without options and commands, for the app."""


class InputError(PlannerError, ValueError):
    """A file or an option is wrong."""

    exit_status = 2


class NothingFits(PlannerError):
    """No plan meets the request. `smallest_budget` is in seconds, or None if time is not the obstacle."""

    def __init__(self, message: str, smallest_budget: float | None = None) -> None:
        super().__init__(message)
        self.smallest_budget = smallest_budget


def unknown_name(kind: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is unknown, and what was probably meant."""
    names = list(known)
    nearest = difflib.get_close_matches(name.casefold(), names, n=1, cutoff=0.5)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"known: {some_of(names, 12) or 'nothing'}"
    return f"unknown {kind} {name[:80]!r}; {hint}"


def some_of(names: Iterable[str], most: int = 6) -> str:
    listed = list(names)
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def require_extra(extra: str, *modules: str) -> None:
    """Check for optional packages without importing them."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise PlannerError(
            f"this needs the '{extra}' extra ({missing[0]} is not installed). "
            f'In the Defense Planner checkout, run: pip install ".[{extra}]"'
        )
