"""What a model of another framework tells the rest of the code."""

from abc import ABC, abstractmethod

import numpy as np

from planner.errors import InputError
from planner.files import Array

from ...backend import keras
from ...inputs import Described


class Bridge(keras.Layer, ABC):
    """It takes what the model takes, except that images always have their channels last."""

    def __init__(self, shape: tuple[int | None, ...], dtype: str = "float32") -> None:
        """`shape` is of one input, as the model's own runtime takes it."""
        super().__init__(name="bridge", dtype="float32", autocast=False)
        self.takes_channels_first = len(shape) == 3 and shape[0] in (1, 3, None) and shape[2] not in (1, 3)
        self.inputs = [
            keras.KerasTensor((None, *(shape[1:] + shape[:1] if self.takes_channels_first else shape)), dtype)
        ]
        self.described, self.built = Described(resize="antialiased"), True

    @abstractmethod
    def own_answers(self, inputs: Array) -> dict[str, Array]:
        """By the model's own runtime, with nothing of ours in between."""

    @abstractmethod
    def in_onnx(self, example: Array, opset: int) -> bytes:
        """`example` is a batch as its own runtime takes it."""

    @property
    def is_all_tensorflow(self) -> bool:
        return False

    def as_own(self, inputs: Array) -> Array:
        return np.ascontiguousarray(inputs.transpose(0, 3, 1, 2) if self.takes_channels_first else inputs)

    def require_own_answers(self, inputs: Array, source: str) -> None:
        ours = self(inputs)
        for name, theirs in self.own_answers(self.as_own(inputs)).items():
            gap = np.abs(np.reshape(ours[name], theirs.shape) - theirs).max()
            if not gap <= 1e-3 * np.abs(theirs).max() + 1e-5:
                raise InputError(
                    f"{source}: its outputs here differ by {gap:.2g} from those of its own runtime, so any figure "
                    "would be of another function. Save it in float32 and in inference mode, without random steps"
                )
