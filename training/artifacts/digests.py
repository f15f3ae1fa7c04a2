"""Names that change exactly when what they name does."""

import hashlib
import json
import re
from typing import NewType

import numpy as np
from pydantic import BaseModel

Digest = NewType("Digest", str)
"""The name of an artifact."""

_DIGEST = re.compile(r"sha256-[0-9a-f]{32}")


def digest_of(content: bytes) -> Digest:
    return Digest(f"sha256-{hashlib.sha256(content).hexdigest()[:32]}")


def key_of(*inputs: object) -> str:
    """The key under which a result that follows from these inputs is filed."""
    return hashlib.sha256(json.dumps(inputs, default=_plain, sort_keys=True).encode()).hexdigest()[:24]


def digests_in(text: str) -> set[Digest]:
    return set(_DIGEST.findall(text))


def _plain(value: object) -> object:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if isinstance(value, np.ndarray):
        return [value.shape, value.dtype.str, hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()]
    raise TypeError(f"settings must be plain data, not {type(value).__name__}")
