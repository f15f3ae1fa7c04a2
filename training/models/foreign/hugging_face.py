"""A Hugging Face image classifier, with what its configuration says of its inputs and classes."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from planner.errors import InputError

from ...inputs import CONVENTIONS, Described, Inputs, normalised
from ...recipe import Resize
from .torch_import import torch
from .torch_model import TorchModel

# isort: split
import transformers

# By Pillow's numbers.
_RESAMPLING: dict[int, Resize] = {0: "nearest", 2: "antialiased", 3: "bicubic"}
# From this side on, ConvNeXt's processor, which ResNets share, stretches an image in place of cropping it.
_UNCROPPED_SIDE = 384


def open_classifier(folder: Path, source: str) -> TorchModel:
    """Code that comes with a model is never run."""
    options = {"trust_remote_code": False, "local_files_only": True}
    model, loading = transformers.AutoModelForImageClassification.from_pretrained(
        folder, dtype=torch.float32, output_loading_info=True, **options
    )
    if lacking := sorted(key for key in loading["missing_keys"] if not key.endswith("num_batches_tracked")):
        raise InputError(f"{source}: it has no weights for {lacking[0]}, so it is no trained image classifier")
    names = [str(model.config.id2label[number]) for number in range(model.config.num_labels)]
    names = [] if all(re.fullmatch(r"LABEL_\d+", name) for name in names) else names
    channels, size, described = getattr(model.config, "num_channels", 3), (None, None), Described(resize="antialiased")
    if (folder / "preprocessor_config.json").exists():
        settings = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil", **options).to_dict()
        size, described = _geometry(settings)
        described = described.model_copy(update={"inputs": _inputs(settings)})
    # Its weights may be mapped from files that are about to go.
    model.load_state_dict({name: values.clone() for name, values in model.state_dict().items()}, assign=True)
    bridge = TorchModel(model, (channels, *size))
    bridge.described = described.model_copy(update={"class_names": tuple(names)})
    return bridge


def _geometry(settings: dict[str, Any]) -> tuple[tuple[Any, Any], Described]:
    size, share = settings.get("size") or {}, settings.get("crop_pct")
    cropped = settings.get("crop_size") if settings.get("do_center_crop") else None
    side = size.get("shortest_edge") or size.get("height")
    if cropped and side:
        shape, share = (cropped["height"], cropped["width"]), min(1, cropped["height"] / side)
    elif size.get("shortest_edge"):
        shape, share = (side, side), None if share and size["shortest_edge"] >= _UNCROPPED_SIDE else share or 1
    else:
        shape, share = (size.get("height"), size.get("width")), None
    return shape, Described(resize=_RESAMPLING.get(settings.get("resample", 2), "bicubic"), crop=share)


def _inputs(settings: dict[str, Any]) -> Inputs | None:
    """None for the processors that do more than rescale and normalise."""
    if any(settings.get(key) for key in ("rescale_offset", "include_top", "do_flip_channel_order")):
        return None
    top = 255 * (settings.get("rescale_factor", 1 / 255) if settings.get("do_rescale", True) else 1)
    mean, std = (settings["image_mean"], settings["image_std"]) if settings.get("do_normalize") else (0, 1)
    inputs = normalised(*(np.round(np.atleast_1d(values) / top, 9).tolist() for values in (mean, std)))

    def is_same(other: Inputs) -> bool:
        return np.allclose(inputs.scale, other.scale) and np.allclose(inputs.offset, other.offset)

    return next((named for named in CONVENTIONS.values() if not named.reverses_channels and is_same(named)), inputs)
