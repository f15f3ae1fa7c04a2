"""Recipes as files: bundled or the user's own, extending each other, with options as typed."""

from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from planner.errors import InputError, unknown_name
from planner.files import decode, parse_toml, read_bytes
from planner.norm import parse_norm
from planner.paths import DATA_NAMES, HUB_PREFIX, located
from planner.schema import MAX_NAME_LENGTH, validate

from .model_kinds import HUB_CONFIG
from .radii import typed_radius
from .recipe import Recipe, known_as

_INPUT_KEYS = ("inputs", "mean", "std")


def bundled_recipes() -> dict[str, Path]:
    folder = Path(str(files("planner.data"))) / "recipes"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def load_recipe(name: str, **options: str | None) -> Recipe:
    """A recipe file or a bundled recipe, with options as typed. `paper` on `mnist` means `paper-mnist`."""
    own = f"{name}-{known_as(options.get('data') or '')}".casefold()
    name = own if own in bundled_recipes() and not Path(name).is_file() else name
    return validate(Recipe, with_options(_read(name, Path(), []), options), name)


def files_of(name: str) -> list[Path]:
    """The file of a recipe, and those that it extends."""
    paths: list[Path] = []
    _read(name, Path(), paths)
    return paths


def with_options(table: dict[str, Any], options: Mapping[str, str | None]) -> dict[str, Any]:
    norm = options.get("norm") or table.get("norm")
    readers: dict[str, Any] = {
        "data": lambda data: located_data(data, Path()),
        "classifier": lambda path: _located_model(path, Path()),
        "code": lambda path: _located(path, Path()),
        "classes": _class_names,
        "epsilon": lambda radius: typed_radius("--epsilon", radius, parse_norm(norm) if norm else None),
    }
    changes = {key: readers.get(key, str)(value) for key, value in options.items() if value is not None}
    # What a recipe says of its model's inputs holds neither for another model nor beside another statement.
    models = {source["classifier"] for source in (table, changes) if "classifier" in source}
    is_restated = len(models) > 1 or changes.keys() & _INPUT_KEYS
    kept = {key: value for key, value in table.items() if not (is_restated and key in _INPUT_KEYS)}
    return _for_norm_of(changes, kept) | changes


def _for_norm_of(changes: dict[str, Any], table: dict[str, Any]) -> dict[str, Any]:
    """Lengths in one norm mean nothing in another, so a change of norm drops them."""
    if "norm" not in changes or parse_norm(changes["norm"]) == parse_norm(table.get("norm", "l2")):
        return table
    return _without_lengths(table)


def _without_lengths(table: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _without_lengths(value) if isinstance(value, dict) and key != "families" else value
        for key, value in table.items()
        if key not in ("epsilon", "step_size")
    }


def with_absolute_paths(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    locators = {"data": located_data, "classifier": _located_model, "code": _located}
    return table | {key: at(table[key], folder) for key, at in locators.items() if isinstance(table.get(key), str)}


def located_data(data: str, folder: Path) -> str:
    """A data set's name, or an absolute path. A folder named like a data set is written `./mnist`."""
    return data.casefold() if data.casefold() in DATA_NAMES else _located(data, folder)


def _located_model(path: str, folder: Path) -> str:
    if path.startswith(HUB_PREFIX):
        return path
    found = located(path, folder)
    return str(found / HUB_CONFIG if (found / HUB_CONFIG).is_file() else found)


def _class_names(typed: str) -> list[str]:
    """With commas between them, or a text file with one on each line."""
    if not typed.casefold().endswith(".txt"):
        return typed.split(",")
    lines = decode(read_bytes(Path(typed).expanduser()), typed).splitlines()
    return [line.strip()[:MAX_NAME_LENGTH] for line in lines if line.strip()]


def _located(path: str, folder: Path) -> str:
    return str(located(path, folder))


def _read(name: str, folder: Path, extended_by: list[Path]) -> dict[str, Any]:
    path, bundled = folder / Path(name).expanduser(), bundled_recipes()
    if not path.is_file():
        if name.casefold() not in bundled:
            raise InputError(f"{path}: no such file, and " + unknown_name("bundled recipe", name, bundled))
        path = bundled[name.casefold()]
    if path.resolve() in extended_by:
        raise InputError(f"{path}: extends: the recipe extends itself")
    extended_by.append(path.resolve())
    table = _normalise(parse_toml(read_bytes(path), str(path)))
    table.setdefault("name", path.stem)
    table = with_absolute_paths(table, path.parent)
    if "extends" not in table:
        return table
    return _merge(_for_norm_of(table, _read(str(table.pop("extends")), path.parent, extended_by)), table)


def _normalise(table: dict[str, Any], are_names: bool = False) -> dict[str, Any]:
    """Spell keys one way, so that they merge with those of the recipe being extended."""
    normal = {}
    for typed, value in table.items():
        key = typed.casefold() if are_names else typed.casefold().replace("-", "_")
        normal[key] = _normalise(value, key in ("attacks", "families", "anytime")) if isinstance(value, dict) else value
    return normal


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Tables merge key by key, and `false` in place of a table removes it."""
    merged = base | changes
    for key, value in changes.items():
        if isinstance(base.get(key), dict) and isinstance(value, dict):
            merged[key] = _merge(base[key], value)
        elif isinstance(base.get(key), dict) and value is False:
            del merged[key]
    return merged
