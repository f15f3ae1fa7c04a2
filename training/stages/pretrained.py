"""A network that needs no training: the user's own classifier, or a fixed layer of a defense."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

from .workshop import Workshop


@dataclass(frozen=True)
class Pretrained:
    name: str
    build: Callable[[Workshop], Any]
    uses = ()

    def identity(self) -> object:
        return "given"

    def revisions(self) -> tuple[int, ...]:
        return ()

    def size(self, train_images: int) -> tuple[int, int]:
        return 0, 1

    def passes(self, train_images: int) -> dict[str, float]:
        return {}

    def start(self, workshop: Workshop) -> NoReturn:
        raise AssertionError("a given network is never trained")
