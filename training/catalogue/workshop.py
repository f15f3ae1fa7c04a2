"""What a stage can reach while it works: the data, and the results of earlier stages."""

import traceback
import types
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from planner.errors import InputError
from planner.files import Arrays

from .. import networks
from ..backend import keras, precision
from ..worker.protocol import Setting
from .declarations import Component, Defense, Stage, stage_of


class Workshop:
    def __init__(self, setting: Setting, fetch: Callable[[str], Arrays | None]) -> None:
        """`fetch` gives a finished stage's arrays by name, and the training images as "data"."""
        self.setting, self.recipe = setting, setting.recipe
        self.shape, self.classes = setting.shape, len(setting.class_names)
        self.fetch = fetch
        self.allows_stand_ins = False
        """Whether an untrained part may stand in, while a stage is timed ahead of its prerequisites."""
        self._parts: dict[str, Any] = {}
        self._pipelines: dict[tuple[str, ...], Any] = {}
        own = list(self._users_catalogue())
        entries = [*self._builtin_catalogue(), *own]
        self.components = _by_name((e.id, e) for e in entries if isinstance(e, Component))
        self.defenses = _by_name((e.id, e) for e in entries if isinstance(e, Defense))
        self.stages: dict[str, Stage] = _by_name((s.name, s) for c in self.components.values() for s in c.stages)
        self.users_own: list[Component | Defense] = own

    @property
    def training_data(self) -> Arrays:
        """`pixels`, as uint8, and `labels`."""
        data = self.fetch("data")
        assert data is not None
        return data

    def untrained(self, part: str) -> keras.Model:
        """A new copy of a part's architecture."""
        name, _, layer = part.partition("/")
        model = self.stages[name].build(self)  # type: ignore[attr-defined]
        return _inner(model, layer)

    def part(self, part: str) -> keras.Model:
        """A trained part, in float32. It is shared, so never train it further."""
        name, _, layer = part.partition("/")
        result = self.fetch(name)
        if result is None and not self.allows_stand_ins:
            raise InputError(f"{self.recipe.code}: a stage uses the part {part!r}; list it in that stage's `reads`")
        model = self._parts.get(name)
        if model is None:
            with precision("float32"):
                model = self.untrained(name)
            if result is not None:
                model.set_weights(stored_weights(result) or model.get_weights())
                self._parts[name] = model
        return _inner(model, layer)

    def defense(self, defense_id: str, swaps: Mapping[str, str] = {}) -> keras.Model:
        """A defense as one model. `swaps` replaces parts by others."""
        key = (defense_id, *swaps.values())
        if key not in self._pipelines:
            pipeline = self.defenses[defense_id].pipeline
            stages = [self.part(swaps.get(item, item)) if isinstance(item, str) else item() for item in pipeline]
            self._pipelines[key] = networks.chain(self.shape, *stages)
        return self._pipelines[key]

    def stages_of(self, defense: Defense) -> list[str]:
        return list(dict.fromkeys(stage_of(item) for item in defense.pipeline if isinstance(item, str)))

    def _builtin_catalogue(self) -> Iterable[Component | Defense]:
        from . import adversarial, compression, paper  # They import this module.

        for module in paper, compression, adversarial:
            yield from module.catalogue(self.recipe)

    def _users_catalogue(self) -> Iterable[Component | Defense]:
        if self.setting.code is None:
            return []
        path, module = str(self.recipe.code), types.ModuleType(__name__)
        try:
            exec(compile(self.setting.code, path, "exec"), module.__dict__)
            if not hasattr(module, "catalogue"):
                raise ValueError("it must define catalogue(recipe), which yields components and defenses")
            return list(module.catalogue(self.recipe))
        except Exception as error:
            lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
            place = f"{path}, line {lines[-1]}" if lines else path
            raise InputError(f"{place}: {type(error).__name__}: {error}") from error


def _inner(model: Any, name: str) -> Any:
    if not name:
        return model
    layer = model.get_layer(name)
    # The wrapper has a fresh name, so one pipeline can hold two parts called "encoder".
    return networks.chain(layer.input_shape[1:] if hasattr(layer, "layers") else layer.input.shape[1:], layer)


def numbered(prefix: str, arrays: Iterable[Any]) -> Arrays:
    return {f"{prefix}{index}": array for index, array in enumerate(arrays)}


def stored_weights(result: Arrays, prefix: str = "weight") -> list[Any]:
    return [result[f"{prefix}{index}"] for index in range(sum(name.startswith(prefix) for name in result))]


def _by_name(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    named = {}
    for name, entry in pairs:
        if name in named:
            raise InputError(f"the name {name!r} is declared twice; give your own {type(entry).__name__} another")
        named[name] = entry
    return named
