"""The ways to name a user's model. The name alone tells its framework, also once its file is gone."""

import io
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from planner.errors import InputError
from planner.paths import HUB_PREFIX

Kind = Literal["keras", "torch", "onnx"]
HUB_CONFIG = "config.json"
"""A Hugging Face folder is named by this file in it."""

_TORCH_SUFFIXES = (".pt", ".pth", ".pt2", ".ts", ".jit", ".torchscript", ".safetensors", ".ckpt", ".bin", ".py")
_FUNCTION = re.compile(r"(.*\.py):(\w+)", re.IGNORECASE | re.DOTALL)


def kind_of(source: str) -> Kind:
    if is_hugging_face(source) or is_function(source) or source.casefold().endswith(_TORCH_SUFFIXES):
        return "torch"
    return "onnx" if source.casefold().endswith(".onnx") else "keras"


def is_hugging_face(source: str) -> bool:
    return source.startswith(HUB_PREFIX) or Path(source).name == HUB_CONFIG


def is_function(source: str) -> bool:
    return bool(_FUNCTION.fullmatch(source)) or source.casefold().endswith(".py")


def function_of(source: str) -> tuple[Path, str]:
    if (match := _FUNCTION.fullmatch(source)) is None:
        raise InputError(f"{source}: name the function that returns your module too, as in {Path(source).name}:load")
    return Path(match[1]), match[2]


def as_archive(files: Mapping[str, bytes]) -> bytes:
    """Equal files give equal bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in sorted(files):
            archive.writestr(zipfile.ZipInfo(name), files[name])
    return buffer.getvalue()
