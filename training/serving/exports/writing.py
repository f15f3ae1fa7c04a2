"""Choosing an export's format, and checking it against the deployment before it appears."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from planner.errors import InputError, PlannerError, require_extra
from planner.files import PARTIAL_SUFFIX, Array

from ...backend import keras, tf
from ...models.foreign.bridge import Bridge
from ...models.model_file import last_cause
from ...models.networks import stages_of
from ...models.user_model import UserModel
from ..loader import Loader
from .drop_in import DropIn
from .saved_model import write_saved_model

_UNWRITTEN_SUFFIXES = (".h5", ".hdf5", ".tflite", ".pb", ".pt", ".pt2", ".pth", ".zip")


@dataclass(frozen=True)
class Exported:
    models: Sequence[Any]
    thresholds: Array
    """The mix's cumulative shares."""
    loader: Loader

    @property
    def bridges(self) -> list[Any]:
        """The user's PyTorch or ONNX model, wherever a defense ends in it."""
        lasts = (stages_of(model)[-1] for model in self.models)
        return [last.model for last in lasts if isinstance(last, UserModel) and isinstance(last.model, Bridge)]

    @property
    def needs_torch(self) -> bool:
        return bool(self.bridges) and self.loader.setting.recipe.model_kind == "torch"


def export(exported: Exported, target: Path) -> str:
    suffix = target.suffix.casefold()
    if suffix in _UNWRITTEN_SUFFIXES:
        raise InputError(f"{target}: end it in {', '.join(_WRITERS)}, or drop the suffix for a SavedModel folder")
    if suffix in _WRITERS and len(exported.models) > 1:
        raise InputError(
            f"{target}: this run draws a defense at random for each image and hides which, and a {suffix} file "
            "can do neither; drop the suffix for a SavedModel folder"
        )
    if target.exists():
        raise InputError(f"{target} exists; choose another name")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".", suffix=PARTIAL_SUFFIX) as scratch:
            draft = Path(scratch, f"model{suffix}")
            usage = _WRITERS.get(suffix, _saved_model)(exported, draft, target)
            draft.rename(target)
    except OSError as error:
        raise InputError(f"{target}: cannot write: {error.strerror}") from error
    except PlannerError:
        raise
    except Exception as error:
        raise PlannerError(f"{target}: this defense cannot be converted: {last_cause(str(error))}") from error
    return usage


def _saved_model(exported: Exported, draft: Path, target: Path) -> str:
    if exported.needs_torch or not all(bridge.is_all_tensorflow for bridge in exported.bridges):
        advice = "serve it with planner.training.Deployment" if exported.models[1:] else "export it as .onnx"
        raise InputError(f"{target}: a SavedModel cannot hold your model, which its own framework runs; {advice}")
    images = tf.TensorSpec((None, *exported.loader.setting.shape), tf.float32, "images")
    write_saved_model(exported.models, exported.thresholds, images, draft)
    return f"Use it as: model = tf.saved_model.load({str(target)!r}); model.serve(images)"


def _keras(exported: Exported, draft: Path, target: Path) -> str:
    if exported.bridges:
        raise InputError(f"{target}: this defense runs your own model, which is not a Keras one; export it as .onnx")
    drop_in = DropIn(exported.models[0], exported.loader)
    drop_in.in_keras().save(draft)
    loaded = keras.saving.load_model(draft, dict(exported.loader.custom_objects), compile=False, safe_mode=False)
    drop_in.check(lambda inputs: loaded(inputs, training=False), target)
    return f"{drop_in.usage} Load it with keras.saving.load_model."


def _onnx(exported: Exported, draft: Path, target: Path) -> str:
    require_extra("onnx", "onnx", "onnxruntime", "onnxscript", "tf2onnx")
    from .onnx_file import write_onnx

    drop_in = DropIn(exported.models[0], exported.loader)
    drop_in.check(write_onnx(drop_in, exported.bridges, draft), target)
    return drop_in.usage


def _safetensors(exported: Exported, draft: Path, target: Path) -> str:
    if not exported.needs_torch or len(stages_of(exported.models[0])) > 1:
        raise InputError(
            f"{target}: it holds the weights of a fine-tuned PyTorch model, and this run deploys another defense; "
            "export it as .onnx, or harden with --family fine-tuned"
        )
    from ...models.foreign.torch_files import load_weights, save_weights

    save_weights(exported.bridges[0], draft)
    fresh = load_weights(exported.loader.users_file(), draft)
    DropIn(exported.models[0], exported.loader).check(fresh.own_answers, target)
    return f"Load it into your own class: safetensors.torch.load_model(model, {str(target)!r})"


_WRITERS: dict[str, Callable[[Exported, Path, Path], str]] = {
    ".keras": _keras,
    ".onnx": _onnx,
    ".safetensors": _safetensors,
}
