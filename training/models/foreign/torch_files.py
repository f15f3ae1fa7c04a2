"""Opening a PyTorch model: an exported program, TorchScript, a user's function, or a Hugging Face classifier."""

import contextlib
import io
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path
from typing import Any

from planner.errors import InputError
from planner.files import read_bytes

from ...model_kinds import as_archive, function_of, is_function, is_hugging_face
from .torch_import import torch
from .torch_model import TorchModel

# isort: split
import safetensors.torch

_SOURCE, _STATE = "source.py", "state.pt"


def open_torch(content: bytes, source: str) -> TorchModel:
    archive = zipfile.ZipFile(io.BytesIO(content)) if zipfile.is_zipfile(io.BytesIO(content)) else None
    names = {Path(name).name for name in archive.namelist()} if archive else set()
    with warnings.catch_warnings(action="ignore"):
        if archive and is_function(source):
            module = _built(archive.read(_SOURCE), source)
            module.load_state_dict(torch.load(io.BytesIO(archive.read(_STATE)), weights_only=True))
            return TorchModel(module)
        if archive and is_hugging_face(source):
            from .hugging_face import open_classifier

            with tempfile.TemporaryDirectory() as folder:
                archive.extractall(folder)
                return open_classifier(Path(folder), source)
        if "archive_format" in names:
            return _exported(torch.export.load(io.BytesIO(content)), source)
        if "constants.pkl" in names:  # PyTorch 2.16 still reads TorchScript, but has dropped the public name.
            return TorchModel(torch.jit._serialization.load(io.BytesIO(content), "cpu"))
    if "data.pkl" not in names and not _is_safetensors(content) and not content.startswith(b"\x80\x02"):
        raise InputError(f"{source}: not a PyTorch model, or cut short")
    name = Path(source).name
    weights = f"safetensors.torch.load_file({name!r})" if _is_safetensors(content) else f"torch.load({name!r})"
    raise InputError(
        f"{source}: this holds weights, but not the code of their network. Beside it, write model.py with your "
        f"imports and these lines, and name the model as model.py:load\n\n"
        f"def load():\n    model = YourNetwork(); model.load_state_dict({weights})\n    return model"
    )


def packed_function(source: str) -> bytes:
    """The file with the weights that its function gives now, so that other weights make another model."""
    code, state = read_bytes(function_of(source)[0]), io.BytesIO()
    # As plain contiguous tensors, so that equal weights give equal bytes.
    torch.save({name: values.cpu().contiguous() for name, values in _built(code, source).state_dict().items()}, state)
    return as_archive({_SOURCE: code, _STATE: state.getvalue()})


def save_weights(model: TorchModel, path: Path) -> None:
    safetensors.torch.save_model(model.trained_module(), str(path), {"format": "pt"})


def load_weights(model: TorchModel, path: Path) -> TorchModel:
    safetensors.torch.load_model(model.trained_module(), path)
    return model.of_same_form()


def _built(code: bytes, source: str) -> Any:
    """It runs in the file's own folder, where it finds its imports and its weights."""
    path, function = function_of(source)
    if not path.parent.is_dir():
        raise InputError(f"{path.parent}: this folder is gone, and {path.name} runs in it")
    names: dict[str, Any] = {"__name__": path.stem, "__file__": str(path)}
    sys.path.append(str(path.parent))
    try:
        with contextlib.chdir(path.parent):
            exec(compile(code, str(path), "exec"), names)
            if not callable(names.get(function)):
                raise InputError(f"{path}: it defines no function {function!r}")
            module = names[function]()
    except OSError as error:
        raise InputError(f"{source}: {error}. It runs in its own folder, {path.parent}") from error
    finally:
        sys.path.remove(str(path.parent))
    if not isinstance(module, torch.nn.Module):
        raise InputError(f"{source}: it must return a torch.nn.Module, not {type(module).__name__}")
    return module


def _exported(program: Any, source: str) -> TorchModel:
    inputs = [node for node in program.graph.nodes if node.name in program.graph_signature.user_inputs]
    if len(inputs) != 1:
        raise InputError(f"{source}: the model has {len(inputs)} inputs, and must take just a batch of images")
    for node in program.graph.nodes:
        names = [argument.name for argument in node.target._schema.arguments] if hasattr(node.target, "_schema") else []
        if any(value is True for name, value in zip(names, node.args, strict=False) if name in ("train", "training")):
            raise InputError(f"{source}: it was exported in training mode; call model.eval() before torch.export")
    batch, *shape = (size if isinstance(size, int) else None for size in inputs[0].meta["val"].shape)
    return TorchModel(program.module(), tuple(shape), batch)


def _is_safetensors(content: bytes) -> bool:
    return content[8:10] == b'{"'
