"""The words in which components and defenses are declared."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from planner.files import Array, Arrays

from ..certificates import Certificate
from .workshop import Workshop


class Runner(Protocol):
    """A stage that is ready to work. Its progress is counted in units: batches or images."""

    def advance(self, done: int, count: int, state: Arrays) -> Arrays | Array:
        """Do `count` more units. A network gives the state to resume from, and any other stage its output."""


class Stage(Protocol):
    """One resumable job within a component."""

    @property
    def name(self) -> str: ...

    @property
    def uses(self) -> Sequence[str]:
        """The stages whose results it reads. A component requires the components that own them."""

    @property
    def build(self) -> Callable[[Workshop], Any] | None:
        """Makes its network, untrained, if it has one."""

    def identity(self) -> object:
        """Its settings, as plain data."""

    def revisions(self) -> tuple[int, ...]:
        """Of all the code that decides its result."""

    def size(self, train_images: int) -> tuple[int, int]:
        """Units in all, and units between checkpoints."""

    def passes(self, train_images: int) -> dict[str, float]:
        """Roughly how many images go through each part, forward or backward."""

    def start(self, workshop: Workshop) -> Runner: ...


@dataclass(frozen=True)
class Component:
    """What a plan can choose to train."""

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
    snapshot_of: str | None = None
    """The label of its family, if it has one that trains for any length of time."""
    certificate: Certificate | None = None
