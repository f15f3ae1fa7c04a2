"""The words in which components and defenses are declared."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from planner.files import Arrays

if TYPE_CHECKING:
    from .workshop import Workshop


class Runner(Protocol):
    """A stage that is ready to work. Its progress is counted in units: batches or images."""

    def advance(self, done: int, count: int, state: Arrays) -> tuple[Arrays, Arrays]:
        """Do `count` more units. Returns the state to resume from, and output to append."""


class Stage(Protocol):
    """One resumable job within a component."""

    @property
    def name(self) -> str: ...

    @property
    def uses(self) -> Sequence[str]:
        """The stages whose results it reads. A component requires the components that own them."""

    def identity(self) -> object:
        """Plain data that changes whenever the result would."""

    def size(self, train_images: int) -> tuple[int, int]:
        """Units in all, and units between checkpoints."""

    def start(self, workshop: "Workshop") -> Runner: ...


@dataclass(frozen=True)
class Component:
    id: str
    stages: Sequence[Stage]
    label: str = ""
    about: str = ""


@dataclass(frozen=True)
class Defense:
    """A pipeline from image to logits.

    Each item is a trained part, named `"stage"` or `"stage/layer"`, or a function that makes a layer
    which needs no training. The defense needs the components that train its parts.
    """

    id: str
    pipeline: Sequence[str | Callable[[], Any]]
    label: str = ""
    about: str = ""
    settings: object = None


def stage_of(part: str) -> str:
    return part.partition("/")[0]
