"""How many large images fit in a batch on this machine."""

import math
from functools import cache
from pathlib import Path

import psutil

# What a large network, such as ResNet-50, keeps for its backward pass.
_BYTES_PER_VALUE = 600
_SHARE = 0.25
_CONTAINER_LIMITS = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")


def fitting_batch(wanted: int, shape: tuple[int, ...]) -> int:
    """By all of the memory and not what is free now, so that a machine always draws the same batches."""
    return max(1, min(wanted, int(_SHARE * _memory() / (_BYTES_PER_VALUE * math.prod(shape)))))


@cache
def _memory() -> int:
    limits = (path.read_text().strip() for path in _CONTAINER_LIMITS if path.is_file())
    return min([psutil.virtual_memory().total, *map(int, filter(str.isdecimal, limits))])
