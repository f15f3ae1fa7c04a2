"""Keras stores a Lambda layer as bytecode, without its imports or the version of Python that made it."""

import base64
import opcode
import sys
from typing import Any

import numpy as np

from ..backend import keras, tf

FOREIGN = (
    f"a Lambda layer in it was saved by another Python than {sys.version_info.major}.{sys.version_info.minor}. "
    "Build the model under this one, call its load_weights on the file, and save it again"
)
_UTILITIES = keras.src.utils.python_utils
_load = _UTILITIES.func_load
# Where a marshalled function's first instruction lies, and what it can be. Each Python numbers them differently.
_START, _OPENINGS = 26, {opcode.opmap[name] for name in ("RESUME", "COPY_FREE_VARS", "MAKE_CELL")}


def prepare_for_lambdas() -> None:
    """Keras runs their code among the names of its own module."""
    vars(_UTILITIES).update(tf=tf, keras=keras, np=np, ops=keras.ops, K=keras.backend, func_load=_load_if_ours)


def _load_if_ours(code: Any, *args: Any, **options: Any) -> Any:
    """Other bytecode would crash the process."""
    if base64.b64decode(code if isinstance(code, str) else code[0])[_START] not in _OPENINGS:
        raise ValueError(FOREIGN)
    return _load(code, *args, **options)
