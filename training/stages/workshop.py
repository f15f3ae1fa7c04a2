"""What a stage can reach while it works: the data, and the results of earlier stages."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from planner.errors import InputError
from planner.files import Array, Arrays

from ..backend import keras, precision
from ..datasets.shards import Rows, Shards
from ..models import networks
from ..models.snapshots import Snapshots
from ..recipe import Recipe
from ..setting import Results, Setting, stage_of
from ..threat import Threat, norm_named


@dataclass(frozen=True)
class Workshop:
    """It holds only the results that a stage has declared, so the stage's key covers all that goes in."""

    setting: Setting
    builders: Mapping[str, Callable[[Workshop], Any]]
    snapshots: Snapshots
    user_model: Callable[[], Any]
    """Makes a new copy of the user's classifier."""
    results: Results
    data: Shards | None = None
    precision: str = "float32"
    allows_stand_ins: bool = False
    """Whether an untrained part may stand in, while a stage is timed ahead of its prerequisites."""

    @property
    def recipe(self) -> Recipe:
        return self.setting.recipe

    @property
    def shape(self) -> tuple[int, ...]:
        return self.setting.shape

    @property
    def classes(self) -> int:
        return len(self.setting.class_names)

    @property
    def threat(self) -> Threat:
        return Threat(norm_named(self.recipe.norm), self.recipe.radius)

    @cached_property
    def pixels(self) -> Rows:
        """The training images, as uint8. Only the rows that are taken are read."""
        return self._data.rows(self.snapshots.artifacts)

    @cached_property
    def labels(self) -> Array:
        return self.snapshots.artifacts.array(self._data.labels)

    @cached_property
    def training_data(self) -> Arrays:
        """All `pixels` and `labels`, in memory."""
        return {"pixels": self.pixels[:], "labels": self.labels}

    def examples(self, stage: str) -> Rows:
        return Rows(self.snapshots.artifacts, self.results.get(stage, ()))

    def untrained(self, part: str) -> keras.Model:
        """A new copy of a part's architecture."""
        return _inner(self.builders[stage_of(part)](self), part)

    def part(self, part: str) -> keras.Model:
        """A trained part, in float32. It is shared, so never train it further."""
        stage = stage_of(part)
        if stage in self.results:
            return _inner(self.snapshots.load(self.results[stage][0], lambda: self.untrained(stage)), part)
        if not self.allows_stand_ins:
            raise InputError(f"{self.recipe.code}: a stage uses the part {part!r}; list it in that stage's `reads`")
        with precision("float32"):
            return self.untrained(part)

    @property
    def _data(self) -> Shards:
        if self.data is None:
            raise InputError(f"{self.recipe.code}: `build` reads the training data, which serving lacks; use `adapt`")
        return self.data


def _inner(model: Any, part: str) -> Any:
    if "/" not in part:
        return model
    layer = model.get_layer(part.partition("/")[2])
    # The wrapper has a fresh name, so one network can hold two parts called "encoder".
    return networks.chain(layer.input_shape[1:] if hasattr(layer, "layers") else layer.input.shape[1:], layer)
