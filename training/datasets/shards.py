"""Images as artifacts, so that tasks pass them by reference and read only what they use."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel

from planner.files import Array

from ..artifacts.digests import Digest
from ..artifacts.store import Artifacts
from .arrays import Images

SHARD_BYTES, IN_MEMORY_BYTES = 64 * 2**20, 256 * 2**20


class Rows:
    """Shards of one array, read as if they were joined. `order` picks some of their rows."""

    def __init__(self, artifacts: Artifacts, shards: Sequence[Digest], order: Array | None = None) -> None:
        arrays = [artifacts.array(digest) for digest in shards]
        self.shards, self._artifacts, self._starts = tuple(shards), artifacts, np.cumsum([0, *map(len, arrays)])
        self.order = np.arange(self._starts[-1]) if order is None else order
        self._empty = arrays[0][:0].copy() if arrays else np.zeros(0)
        # Pages of a mapped file count as memory for as long as it stays mapped.
        is_small = sum(array.nbytes for array in arrays) <= 2 * IN_MEMORY_BYTES
        self._open = {d: array for d, array in zip(shards, arrays, strict=True) if is_small or d in artifacts.held}

    def __len__(self) -> int:
        return len(self.order)

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), *self._empty.shape[1:]

    def __getitem__(self, chosen: int | slice | Array) -> Array:
        if isinstance(chosen, int):
            return self[np.array([chosen])][0]
        rows = self.order[chosen]
        owners = np.searchsorted(self._starts, rows, side="right") - 1
        values = np.empty((len(rows), *self.shape[1:]), self._empty.dtype)
        for owner in np.unique(owners):
            digest = self.shards[owner]
            shard = self._open[digest] if digest in self._open else self._artifacts.array(digest)
            values[owners == owner] = shard[rows[owners == owner] - self._starts[owner]]
        return values

    def picked(self, chosen: slice | Array) -> Rows:
        """Without reading them."""
        rows = copy(self)
        rows.order = self.order[chosen]
        return rows


@dataclass(frozen=True)
class StoredImages(Images):
    """Too many for the memory, so `pixels` are `Rows`. A part that is small enough comes as plain images."""

    pixels: Any
    known_digests: Array

    def __getitem__(self, chosen: slice | Array) -> Images:
        rows, labels = self.pixels.picked(chosen), self.labels[chosen]
        if math.prod(rows.shape) <= IN_MEMORY_BYTES:
            return Images(rows[:], labels)
        return StoredImages(rows, labels, self.known_digests[chosen])

    def scaled(self) -> Array:
        return Images(self.pixels[:], self.labels).scaled()

    def digests(self) -> list[str]:
        return self.known_digests.tolist()


class Shards(BaseModel, frozen=True):
    """Labelled images, by reference."""

    pixels: tuple[Digest, ...]
    labels: Digest

    def rows(self, artifacts: Artifacts) -> Rows:
        return Rows(artifacts, self.pixels)

    def read(self, artifacts: Artifacts, rows: slice | Array = slice(None)) -> Images:
        return Images(self.rows(artifacts)[rows], artifacts.array(self.labels)[rows])


class OrderedShards(Shards, frozen=True):
    """Some rows of shards that exist already, which spares a copy."""

    order: Digest

    def rows(self, artifacts: Artifacts) -> Rows:
        return Rows(artifacts, self.pixels, np.array(artifacts.array(self.order)))


def put_images(artifacts: Artifacts, images: Images) -> Shards:
    labels = artifacts.put_array(images.labels)
    if isinstance(images, StoredImages):
        return OrderedShards(pixels=images.pixels.shards, labels=labels, order=artifacts.put_array(images.pixels.order))
    size = max(1, SHARD_BYTES // images.pixels[0].size)
    pixels = tuple(artifacts.put_array(images.pixels[start : start + size]) for start in range(0, len(images), size))
    return Shards(pixels=pixels, labels=labels)
