"""What passes between the coordinator and a worker. Nothing here imports TensorFlow on its own.

A worker reads and writes no files of the run. Everything it needs arrives with a job, and large
inputs are cached by key, so the same jobs serve a local process and a remote machine.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from planner.files import Array, Arrays

from ..recipe import Recipe


@dataclass(frozen=True)
class Setting:
    """Enough to build every network of a recipe."""

    recipe: Recipe
    shape: tuple[int, ...]
    class_names: tuple[str, ...]
    code: str | None = None
    precision: str = "float32"


@dataclass(frozen=True)
class Job:
    task: str
    """The name of a function in `tasks`."""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    setting: Setting | None = None
    keys: Mapping[str, str] = field(default_factory=dict)
    """The key of every stage, and of "data"."""
    inputs: tuple[str, ...] = ()
    """Those of `keys` whose arrays the task reads."""


@dataclass(frozen=True)
class Missing:
    """The answer to a job whose inputs the worker does not hold."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class StageOutline:
    name: str
    uses: tuple[str, ...]
    identity: str
    units: int
    piece: int


@dataclass(frozen=True)
class ComponentOutline:
    label: str
    stages: tuple[str, ...]
    requires: tuple[str, ...]
    about: str


@dataclass(frozen=True)
class DefenseOutline:
    label: str
    stages: tuple[str, ...]
    needs: tuple[str, ...]
    identity: str
    about: str


@dataclass(frozen=True)
class Outline:
    """The part of the catalogue that a recipe uses, with prerequisites before what needs them."""

    stages: dict[str, StageOutline]
    components: dict[str, ComponentOutline]
    defenses: dict[str, DefenseOutline]


@dataclass(frozen=True)
class Piece:
    """The outcome of advancing a stage."""

    state: Arrays
    output: Arrays
    setup_seconds: float
    seconds: float
    had_cores_alone: bool
    machine: str


@dataclass(frozen=True)
class Attacked:
    examples: Array
    passes: Array


def perform(job: Job, sent: Mapping[str, Arrays]) -> Any:
    """The entry point on a worker."""
    from .session import SESSION

    return SESSION.perform(job, sent)
