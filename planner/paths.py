"""Paths in files that people share: relative, so that a project can move, and without the user's name."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

DATA_NAMES = ("fashion-mnist", "mnist", "cifar-10", "sample")
"""In a recipe's `data`, these are data sets and not paths. A folder of such a name is written `./mnist`."""

HUB_PREFIX = "hf:"
"""A `classifier` that begins so is a name on the Hugging Face Hub."""

_PATH_KEYS = ("data", "classifier", "code")


def portable(path: str | os.PathLike[str], start: str | os.PathLike[str]) -> str:
    """`path` as seen from the folder `start`. It begins with `./`, `../` or `~/`."""
    # The system follows links before it follows "..", so only real locations can be related.
    target, origin, home = (Path(os.path.realpath(os.path.expanduser(place))) for place in (path, start, "~"))
    if target.is_relative_to(home) and not origin.is_relative_to(home):
        return "~/" + "/".join(target.relative_to(home).parts)
    if target.anchor != origin.anchor:  # No relative path leads to another drive.
        return target.as_posix()
    parts = Path(os.path.relpath(target, origin)).parts
    if parts == ("..",):
        return "../"
    return "/".join(parts) if parts[:1] == ("..",) else "./" + "/".join(parts)


def located(path: str, start: str | os.PathLike[str]) -> Path:
    """The inverse of `portable`. An absolute path stays where it is."""
    return Path(os.path.realpath(Path(start, os.path.expanduser(path))))


def rebased(recipe: Mapping[str, Any], old: str | os.PathLike[str], new: str | os.PathLike[str]) -> dict[str, Any]:
    """A recipe's table whose paths were relative to the folder `old`, with them relative to `new`."""

    def moved(key: str, value: Any) -> Any:
        if key not in _PATH_KEYS or not isinstance(value, str) or "\0" in value or value.startswith(HUB_PREFIX):
            return value
        return value if key == "data" and value.casefold() in DATA_NAMES else portable(located(value, old), new)

    return {key: moved(key.casefold(), value) for key, value in recipe.items()}
