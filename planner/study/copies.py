"""Copies of a study, for editing and passing on."""

from collections.abc import Mapping, MutableMapping
from pathlib import Path
from typing import Any

import tomli_w
import tomlkit

from ..errors import InputError
from ..files import decode, write_atomically
from ..paths import rebased
from .folder import MANIFEST, RECIPE, study_paths
from .model import Study
from .names import folded

_EDITED = "Edited copy of "


def copy_study(study: Study, folder: Path) -> list[str]:
    """Write a copy for editing, and return its files' names."""
    if taken := study_paths(folder):
        raise InputError(f"{next(iter(taken.values()))} exists; choose a folder that holds no study")
    manifest = _as_edited(study)
    # Once edited, the copy's figures are no longer those that these keys describe.
    for key in "against", "measured":
        manifest.pop(_spelling(manifest, key), None)
    files = _files_at(study, folder) | {MANIFEST: tomlkit.dumps(manifest).encode()}
    for name, content in files.items():
        write_atomically(folder / name, content)
    return list(files)


def files_with_costs(study: Study, costs: Mapping[str, float]) -> dict[str, bytes]:
    """The study's files, with these components' costs replaced."""
    files = _files_at(study, study.folder or Path())
    if not costs:
        return files
    manifest = _as_edited(study)
    components = manifest[_spelling(manifest, "components")]
    for name, seconds in costs.items():
        entry = components[_spelling(components, name)]
        entry[_spelling(entry, "cost")] = seconds
    return files | {MANIFEST: tomlkit.dumps(manifest).encode()}


def _files_at(study: Study, folder: Path) -> dict[str, bytes]:
    """With the recipe's paths as seen from `folder`."""
    files = dict(study.files)
    if isinstance(study.recipe, dict):
        recipe = rebased(study.recipe, study.folder or Path(), folder)
        if recipe != study.recipe:
            files[RECIPE] = tomli_w.dumps(recipe).encode()
    return files


def _as_edited(study: Study) -> MutableMapping[str, Any]:
    """The manifest with its comments, no longer claiming to be the original."""
    manifest: Any = tomlkit.parse("\n".join(decode(study.files[MANIFEST], MANIFEST).splitlines()) + "\n")
    if study.name.startswith(_EDITED):
        return manifest
    manifest[_spelling(manifest, "name")] = (_EDITED + (study.bundled_as or study.name))[:200]
    provenance = manifest.setdefault(_spelling(manifest, "provenance"), tomlkit.table())
    for key in "source", "note", "command":
        if key in provenance:
            provenance[f"original_{key}"] = str(provenance.pop(key))
    provenance["copied_from"] = f"{study.name}. The figures here may differ from that study's."
    return manifest


def _spelling(table: Mapping[str, Any], key: str) -> str:
    return next((typed for typed in table if folded(typed) == folded(key)), key)
