"""Reading folders of format 1, which filed weights under their settings and kept no architectures."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from planner.errors import InputError
from planner.files import Arrays, read_bytes, unpack_arrays
from planner.schema import validate

from ..artifacts.digests import key_of
from ..artifacts.store import Artifacts
from ..datasets.arrays import Images
from ..graph import TrainingGraph
from ..inputs import CONVENTIONS, Inputs
from ..progress import Progress
from ..setting import Networks, Results, Setting

_MAX_BYTES = 8 * 2**30


def setting_of(record: dict[str, Any], folder: Path, artifacts: Artifacts, source: str) -> Setting:
    setting = validate(Setting, record.get("setting"), source)
    changes: dict[str, Any] = {"resize": "antialiased"}
    if setting.recipe.classifier and "clf" in record["stages"]:
        stored = _arrays(folder, record["stages"]["clf"])
        inputs = _inputs(stored)
        setting = setting.model_copy(update={"classifier": artifacts.put(stored["model"].tobytes()), "inputs": inputs})
        changes["inputs"] = inputs.name
    return setting.model_copy(update={"recipe": setting.recipe.model_copy(update=changes)})


def networks_of(
    record: dict[str, Any], folder: Path, artifacts: Artifacts, setting: Setting, graph: TrainingGraph
) -> Networks:
    """A file of weights serves as a snapshot, whose architecture is the catalogue's at its first revision."""
    results: Results = {name: (stage.snapshot,) for name, stage in graph.stages.items() if stage.snapshot}
    for name, key in record["stages"].items():
        if name in graph.stages and graph.stages[name].is_network and name not in results:
            results[name] = (artifacts.put(read_bytes(_path(folder, key), _MAX_BYTES)),)
    return graph.networks(setting, results)


def stage_keys(setting: Setting, graph: TrainingGraph, train: Images, artifacts: Artifacts) -> dict[str, str]:
    model = np.frombuffer(artifacts.read(setting.classifier), np.uint8) if setting.classifier else None
    keys = {"data": key_of(train.pixels[:], train.labels)}
    for name, stage in graph.stages.items():
        inputs: list[object] = [model] if stage.snapshot else [setting.recipe.seed, setting.recipe.precision]
        keys[name] = key_of(stage.settings, len(setting.class_names), [*inputs, *map(keys.get, ("data", *stage.uses))])
    return keys


def is_in(folder: Path) -> bool:
    return any(folder.glob("work/*.npz"))


def holds_any(folder: Path, keys: dict[str, str]) -> bool:
    return any(_path(folder, key).exists() for key in keys.values())


def stored_progress(folder: Path, key: str, artifacts: Artifacts) -> Progress | None:
    """With its state and outputs put among `artifacts`. None if any of it is lost."""
    try:
        state = _arrays(folder, key)
        record = json.loads(state.pop("progress").item())
        shards = [_arrays(folder, f"{key}-{number}")["examples"] for number in range(record["outputs"])]
    except InputError:
        return None
    record |= {
        "state": artifacts.put_arrays(state) if state else None,
        "outputs": list(map(artifacts.put_array, shards)),
    }
    return Progress(**record, migrated_from=content_key(folder, key))


def content_key(folder: Path, key: str) -> str | None:
    """What a later stage there was trained on. A user's model is known by its key, so for it this is its inputs."""
    try:
        stored = _arrays(folder, key)
    except InputError:
        return None
    return _inputs(stored).name if "scaling" in stored else key_of(stored)


def _inputs(stored: Arrays) -> Inputs:
    return next(inputs for inputs in CONVENTIONS.values() if [*inputs.scale, *inputs.offset] == [*stored["scaling"]])


def _arrays(folder: Path, key: str) -> Arrays:
    return unpack_arrays(_path(folder, key), str(_path(folder, key)))


def _path(folder: Path, key: str) -> Path:
    return folder / "work" / f"{key}.npz"
