"""Images as artifacts, so that tasks pass them by reference and read only what they use."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from planner.files import Array

from ..artifacts.digests import Digest
from ..artifacts.store import Artifacts
from .arrays import Images

_SHARD_BYTES = 64 * 2**20


class Rows:
    """Shards of one array, read as if they were joined."""

    def __init__(self, artifacts: Artifacts, shards: Sequence[Digest]) -> None:
        self._shards = [artifacts.array(digest) for digest in shards]
        self._starts = np.cumsum([0, *map(len, self._shards)])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __getitem__(self, chosen: slice | Array) -> Array:
        rows = np.arange(*chosen.indices(len(self))) if isinstance(chosen, slice) else chosen
        owners = np.searchsorted(self._starts, rows, side="right") - 1
        values = np.empty((len(rows), *self._shards[0].shape[1:]), self._shards[0].dtype)
        for owner in np.unique(owners):
            values[owners == owner] = self._shards[owner][rows[owners == owner] - self._starts[owner]]
        return values


class Shards(BaseModel, frozen=True):
    """Labelled images, by reference."""

    pixels: tuple[Digest, ...]
    labels: Digest

    def read(self, artifacts: Artifacts, rows: slice | Array = slice(None)) -> Images:
        return Images(Rows(artifacts, self.pixels)[rows], artifacts.array(self.labels)[rows])


def put_images(artifacts: Artifacts, images: Images) -> Shards:
    size = max(1, _SHARD_BYTES // images.pixels[0].size)
    pixels = tuple(artifacts.put_array(images.pixels[start : start + size]) for start in range(0, len(images), size))
    return Shards(pixels=pixels, labels=artifacts.put_array(images.labels))
