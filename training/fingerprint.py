"""Keys that change exactly when the inputs of some piece of work do."""

import hashlib
import json

import numpy as np
from pydantic import BaseModel


def fingerprint(*inputs: object) -> str:
    return hashlib.sha256(json.dumps(inputs, default=_plain, sort_keys=True).encode()).hexdigest()[:24]


def _plain(value: object) -> object:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if isinstance(value, np.ndarray):
        return [value.shape, value.dtype.str, hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()]
    raise TypeError(f"settings must be plain data, not {type(value).__name__}")
