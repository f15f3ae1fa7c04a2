"""The preprocessing that a user's model expects. Radii are measured before it, on pixels from 0 to 1."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from planner.errors import InputError

from .recipe import Recipe, Resize


class Inputs(BaseModel, frozen=True):
    """The model takes `pixels * scale + offset`, per channel."""

    name: str
    scale: tuple[float, ...]
    offset: tuple[float, ...] = (0,)
    reverses_channels: bool = False


class Described(BaseModel, frozen=True):
    """What a model, or a run that was made before, settles about its data."""

    shape: tuple[int, ...] | None = None
    channels: int | None = None
    class_names: tuple[str, ...] = ()
    inputs: Inputs | None = None
    resize: Resize | None = None
    crop: float | None = None


def normalised(mean: Sequence[float], std: Sequence[float]) -> Inputs:
    """Figures above 1 can only be meant for pixels from 0 to 255."""
    top = 255 if max(*mean, *std) > 1 else 1
    name = f"--mean {','.join(f'{v:g}' for v in mean)} --std {','.join(f'{v:g}' for v in std)}"
    return Inputs(name=name, scale=tuple(top / np.array(std)), offset=tuple(-np.array(mean) / std))


CONVENTIONS = {
    inputs.name: inputs
    for inputs in (
        Inputs(name="0..1", scale=(1,)),
        Inputs(name="0..255", scale=(255,)),
        Inputs(name="-1..1", scale=(2,), offset=(-1,)),
        normalised((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)).model_copy(update={"name": "imagenet"}),
        Inputs(name="caffe", scale=(255,), offset=(-103.939, -116.779, -123.68), reverses_channels=True),
    )
}


def stated_inputs(recipe: Recipe, channels: int) -> Inputs | None:
    if not (recipe.inputs or recipe.mean or recipe.std):
        return None
    inputs = CONVENTIONS[recipe.inputs] if recipe.inputs else normalised(recipe.mean or (0,), recipe.std or (1,))
    if len(inputs.offset) not in (1, channels):
        raise InputError(
            f"{'--inputs ' if recipe.inputs else ''}{inputs.name} describes {len(inputs.offset)} channels, "
            f"but the images have {channels}" + ("" if recipe.inputs else "; write decimals with a point")
        )
    return inputs
