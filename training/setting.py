"""What networks are made from and of, as plain values that a process without TensorFlow can read too."""

from pydantic import BaseModel

from .artifacts.digests import Digest
from .inputs import Described, Inputs
from .recipe import Recipe

Results = dict[str, tuple[Digest, ...]]
"""What each finished stage made: one snapshot, or shards of examples."""


class Value(BaseModel, frozen=True, defer_build=True):
    """Immutable, and checked when it is read from a file."""


class Setting(Value, frozen=True):
    """A recipe, joined with the contents of the user's own files and the form of the data."""

    recipe: Recipe
    code: str | None = None
    classifier: Digest | None = None
    inputs: Inputs | None = None
    shape: tuple[int, ...] = ()
    class_names: tuple[str, ...] = ()

    def described(self) -> Described:
        return Described(shape=self.shape, class_names=self.class_names)


class Networks(Value, frozen=True):
    """Trained defenses, by reference."""

    setting: Setting
    stages: Results
    defenses: dict[str, tuple[str, ...]]
    """Each defense's parts, as `"stage"` or `"stage/layer"`."""

    def contents(self, defense: str) -> tuple[tuple[Digest, str], ...]:
        """All that decides a defense's answers: its snapshots, and the layer that it takes of each."""
        return tuple((self.stages[stage_of(part)][0], part.partition("/")[2]) for part in self.defenses[defense])


def stage_of(part: str) -> str:
    return part.partition("/")[0]
