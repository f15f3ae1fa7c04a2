"""What a way of training must supply. Batches, rates, averaging and checkpoints are the same for all."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from planner.files import Array

from ...backend import Tensor, tf
from ...certificates import Certificate
from ..workshop import Workshop

_FORGIVING_STEPS = 400


@dataclass(frozen=True)
class Moment:
    """Where a step stands in its training."""

    number: int
    radius: float
    cooled: float | None
    """The share of its cooldown that is over. None in a trunk."""
    epochs: float
    """Of the trunk."""


class Method(Protocol):
    certificate: ClassVar[Certificate | None]
    is_float32: ClassVar[bool]
    passes: ClassVar[int]
    """Of an image in a step, forward or backward."""
    manner: ClassVar[str]
    """Completes "after 100 steps"."""
    variables: Sequence[Any]
    """Its own, which a checkpoint keeps beside the network's."""

    def __init__(self, model: Any, workshop: Workshop, *, weight_decay: float, is_inherited: bool) -> None: ...

    def schedule(self, moment: Moment) -> list[float]: ...

    def step(self, images: Tensor, labels: Tensor, at: Pace) -> None: ...

    def deployed(self, weights: list[Array]) -> list[Array]:
        """From the averages of the network's weights."""


@dataclass(frozen=True)
class Pace:
    """A step's settings, inside its graph."""

    number: Tensor
    rate: Tensor
    full_forgiveness: float
    schedule: Sequence[Tensor]
    """As the method gave it."""
    soft_labels: Tensor | None

    @property
    def forgiveness(self) -> Tensor:
        # From the start, forgiveness would let the network give up whole classes.
        return self.full_forgiveness * tf.minimum(1.0, 0.05 + self.number / _FORGIVING_STEPS) + 1e-3
