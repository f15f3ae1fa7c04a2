"""How far the training of a stage has come."""

from typing import Self

from .artifacts.digests import Digest
from .setting import Value


class Piece(Value, frozen=True):
    """The outcome of advancing a stage."""

    state: Digest | None
    output: Digest | None
    setup_seconds: float
    seconds: float
    had_hardware_alone: bool
    machine: str
    memory_bytes: int


class Progress(Value, frozen=True):
    """The cached result of a stage, finished or not, and what it took."""

    done: int = 0
    state: Digest | None = None
    """A checkpoint, and in the end the snapshot."""
    outputs: tuple[Digest, ...] = ()
    setup_seconds: float = 0
    quiet_units: int = 0
    quiet_seconds: float = 0
    disturbed_seconds: float = 0
    machines: tuple[str, ...] = ()
    memory_bytes: int = 0
    migrated_from: str | None = None
    """The key of its content in a folder of format 1."""

    @property
    def seconds(self) -> float:
        """Pieces that shared their hardware with other work are priced at the pace of those that did not."""
        working = self.quiet_seconds * self.done / self.quiet_units if self.quiet_units else self.disturbed_seconds
        return self.setup_seconds + working

    @property
    def working_seconds(self) -> float:
        """As they passed, disturbed or not, and without setting up."""
        return self.quiet_seconds + self.disturbed_seconds

    def after(self, piece: Piece, units: int) -> Self:
        alone = piece.had_hardware_alone
        changes = {
            "done": self.done + units,
            "state": piece.state,
            "outputs": (*self.outputs, piece.output) if piece.output else self.outputs,
            # Setting up again after a restart is no part of the cost.
            "setup_seconds": self.setup_seconds if self.done else piece.setup_seconds,
            "quiet_units": self.quiet_units + (units if alone else 0),
            "quiet_seconds": self.quiet_seconds + (piece.seconds if alone else 0),
            "disturbed_seconds": self.disturbed_seconds + (0 if alone else piece.seconds),
            "machines": tuple(dict.fromkeys([*self.machines, piece.machine])),
            "memory_bytes": max(self.memory_bytes, piece.memory_bytes),
            "migrated_from": None,
        }
        return self.model_copy(update=changes)
