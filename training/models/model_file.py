"""Opening a user's model file."""

import json
import re
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from planner.errors import InputError, PlannerError, require_extra

from ..backend import keras, precision
from ..inputs import Described
from ..model_kinds import kind_of
from .foreign.bridge import Bridge
from .lambdas import FOREIGN, prepare_for_lambdas
from .networks import leaves
from .snapshots import in_float32

_OTHER_KINDS = {".tflite": "a LiteRT", ".pb": "a TensorFlow graph"}


def open_model(content: bytes, source: str, custom_objects: Mapping[str, Any]) -> Any:
    """A private copy, in float32 throughout. It can run code, so the user must have named or trusted it."""
    if (kind := kind_of(source)) == "keras":
        return _open_keras(content, source, custom_objects)
    require_extra(kind, *(["torch", "safetensors"] if kind == "torch" else ["onnx", "onnxruntime"]))
    with _blamed_on(source), precision("float32"):
        if kind == "torch":
            from .foreign.torch_files import open_torch

            return open_torch(content, source)
        from .foreign.onnx_model import OnnxModel

        return OnnxModel(content, source)


def packed_function(source: str) -> bytes:
    from .foreign import torch_files

    with _blamed_on(source):
        return torch_files.packed_function(source)


@contextmanager
def _blamed_on(source: str) -> Iterator[None]:
    try:
        yield
    except PlannerError:
        raise
    except Exception as error:
        raise InputError(f"{source}: it cannot be loaded: {type(error).__name__}: {last_cause(str(error))}") from error


def _open_keras(content: bytes, source: str, custom_objects: Mapping[str, Any]) -> Any:
    with tempfile.TemporaryDirectory() as folder, precision("float32"):
        path = Path(folder, "model" + _suffix(content, source))
        path.write_bytes(content)
        prepare_for_lambdas()
        try:
            model = keras.saving.load_model(path, dict(custom_objects), compile=False, safe_mode=False)
            if (config := _config(model)) != in_float32(config):
                weights = model.get_weights()
                model = keras.saving.deserialize_keras_object(json.loads(in_float32(config)), custom_objects, False)
                model.set_weights(weights)
        except Exception as error:
            text = str(error).replace(str(path), source)
            if FOREIGN in text:
                raise InputError(f"{source}: {FOREIGN}") from error
            if unknown := re.search(r"(?:Could not locate \w+|Unknown \w+:) '(?:\w+>)?([^']+)'", text):
                raise InputError(
                    f"{source}: it uses {unknown[1]}, which is not part of Keras. Define that in a Python file, "
                    'and name the file in your recipe, as in code = "layers.py", or give it to evaluate with --code'
                ) from error
            raise InputError(f"{source}: Keras cannot load it: {last_cause(text)}") from error
    return model


def last_cause(text: str) -> str:
    """Keras wraps an error in one report for each layer that it passed through."""
    lines = re.sub(r"\x1b\[\d+m", "", text).partition("Arguments received")[0].strip().splitlines()
    return lines[-1].strip()[:300] if lines else "no reason given"


def declared_input(model: Any, source: str) -> tuple[tuple[int | None, ...], str]:
    """The shape of one image, which is empty if the model does not say, and its type."""
    inputs = getattr(model, "inputs", None) or [
        layer.output for layer in getattr(model, "_layers", ()) if isinstance(layer, keras.layers.InputLayer)
    ]
    if len(inputs) > 1:
        raise InputError(f"{source}: the model has {len(inputs)} inputs, and must take just a batch of images")
    return (tuple(inputs[0].shape[1:]), str(inputs[0].dtype)) if inputs else ((), "float32")


def is_channels_first(shape: tuple[int | None, ...]) -> bool:
    return len(shape) == 3 and shape[0] in (1, 3) and shape[2] not in (1, 3)


def described(model: Any, source: str) -> Described:
    """Without a shape if the model takes any size or flat vectors."""
    shape, own = declared_input(model, source)[0], model.described if isinstance(model, Bridge) else Described()
    shape = (*shape[1:], shape[0]) if is_channels_first(shape) else shape
    whole = (*shape, 1)[:3] if len(shape) > 1 and all(shape) else None
    return own.model_copy(update={"shape": whole, "channels": shape[2] if len(shape) == 3 else None})


def declares_bytes(model: Any, source: str) -> str | None:
    """What in the model says that it takes pixels from 0 to 255, if anything does."""
    if "int" in declared_input(model, source)[1]:
        return "its integer input"
    for layer in leaves(model):
        if isinstance(layer, keras.layers.Rescaling):
            return "its Rescaling layer" if np.max(layer.scale) < 1 / 100 else None
        if isinstance(layer, keras.layers.Normalization):
            return "its Normalization layer" if np.min(layer.variance) > 100 else None
        if layer.weights:
            break
    return None


def _suffix(content: bytes, source: str) -> str:
    """Keras goes by a file's suffix, and reports a wrong one as a missing file."""
    if content.startswith(b"\x89HDF"):
        return ".h5"
    if zipfile.is_zipfile(BytesIO(content)) and "config.json" in zipfile.ZipFile(BytesIO(content)).namelist():
        return ".keras"
    kind = _OTHER_KINDS.get(Path(source).suffix.casefold())
    cause = f"this is {kind} file, which cannot be read" if kind else "not a Keras model, or cut short"
    raise InputError(f"{source}: {cause}; give a whole model, saved as .keras, .h5, .pt2 or .onnx")


def _config(model: Any) -> str:
    return json.dumps(keras.saving.serialize_keras_object(model), default=str)
