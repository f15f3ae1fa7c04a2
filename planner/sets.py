"""Sets of components or defenses as bit masks: bit i stands for the i-th one declared."""

from collections.abc import Iterable, Sequence

import numpy as np

from .files import Array


def mask_of(indices: Iterable[int]) -> int:
    return sum(1 << int(index) for index in set(indices))


def members(mask: int) -> list[int]:
    found = []
    while mask:
        lowest = mask & -mask
        found.append(lowest.bit_length() - 1)
        mask ^= lowest
    return found


def is_subset(part: int, whole: int) -> bool:
    return part & whole == part


def one_smaller(mask: int) -> list[int]:
    """The non-empty subsets that lack exactly one member."""
    return [smaller for index in members(mask) if (smaller := mask ^ 1 << index)]


def by_size(masks: Iterable[int]) -> list[int]:
    """Smallest sets first, then in order of declaration, as in the paper's tables."""
    return sorted(masks, key=lambda mask: (mask.bit_count(), members(mask)))


def as_table(masks: Sequence[int], width: int) -> Array:
    """One row of booleans per set."""
    size = width // 8 + 1
    packed = np.frombuffer(b"".join(mask.to_bytes(size, "little") for mask in masks), np.uint8)
    return np.unpackbits(packed.reshape(-1, size), axis=1, count=width, bitorder="little").astype(bool)


def from_table(table: Array) -> list[int]:
    return [int.from_bytes(row.tobytes(), "little") for row in np.packbits(table, axis=1, bitorder="little")]
