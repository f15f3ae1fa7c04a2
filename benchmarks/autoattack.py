"""Standard AutoAttack on the zoo, saving its verdicts as it goes: python -m benchmarks.autoattack FOLDER [NAME ...]

It needs `pip install torch && pip install --no-deps pyautoattack`.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pyautoattack import AutoAttack
from torch import nn

from planner.files import Array, write_atomically
from planner.training.backend import keras

from .audited import AUDITED, EVIDENCE_RADII, read_verdicts, verdicts_file

BATCH = 250
_ACTIVATIONS = {"linear": nn.Identity, "relu": nn.ReLU, "silu": nn.SiLU}


class Apply(nn.Module):
    def __init__(self, function: Any) -> None:
        super().__init__()
        self.function = function

    def forward(self, values: Any) -> Any:
        return self.function(values)


class ContiguousGradient(torch.autograd.Function):
    """Convolutions are fastest with channels last, and AutoAttack's L2 code needs its gradients the other way."""

    @staticmethod
    def forward(_: Any, images: Any) -> Any:
        return images.contiguous(memory_format=torch.channels_last)

    @staticmethod
    def backward(_: Any, slopes: Any) -> Any:
        return slopes.contiguous()


def ported(layer: Any) -> list[nn.Module]:
    kind, weights = type(layer).__name__, [torch.tensor(values) for values in layer.get_weights()]
    modules: list[nn.Module] = []
    if hasattr(layer, "layers"):
        return [module for inner in layer.layers for module in ported(inner)]
    if kind == "Dense":
        kernel = weights[0].T.contiguous()
        modules = [Apply(lambda x: nn.functional.linear(x, kernel, weights[1]))]
    elif kind == "Conv2D":
        kernel = weights[0].permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
        extra = layer.kernel_size[0] - layer.strides[0]
        modules = [nn.ZeroPad2d((extra // 2, extra - extra // 2) * 2)] if layer.padding == "same" else []
        modules.append(Apply(lambda x: nn.functional.conv2d(x, kernel, weights[1], layer.strides)))
    elif kind == "BatchNormalization":
        modules = [Apply(lambda x: nn.functional.batch_norm(x, *weights[2:], *weights[:2], eps=layer.epsilon))]
    elif kind == "MaxPooling2D":
        modules = [nn.MaxPool2d(2)]
    elif kind == "PReLU":
        slopes = weights[0].flatten()
        modules = [Apply(lambda x: nn.functional.prelu(x, slopes))]
    elif kind == "Flatten":
        modules = [Apply(lambda x: x.permute(0, 2, 3, 1).flatten(1))]
    elif kind == "Rescaling":
        modules = [Apply(lambda x: x * layer.scale + layer.offset)]
    return [*modules, _ACTIVATIONS[layer.activation.__name__]()] if hasattr(layer, "activation") else modules


def run(folder: Path, name: str) -> None:
    original, data = keras.saving.load_model(folder / f"{name}.keras"), np.load(folder / f"{name}.npz")
    rounding = [Apply(lambda x: torch.round(x * 7) / 7)] if name == "masked" else []
    model = nn.Sequential(Apply(ContiguousGradient.apply), *rounding, *ported(original)).eval()
    pixels, labels = data["x_test"].astype(np.float32) / 255, torch.tensor(data["y_test"], dtype=torch.long)
    images = torch.tensor(pixels).permute(0, 3, 1, 2).contiguous()
    np.testing.assert_allclose(model(images), original(pixels), atol=2e-3)

    def attack(norm: str, radius: float, known: Array) -> Array:
        """`known` is 1 for an image that held a larger radius, 0 for one that fell at a smaller, and otherwise -1."""
        verdicts = read_verdicts(folder, name, norm, radius)
        # The targeted losses need at least four classes.
        how = {"version": "custom", "attacks": ["apgd-ce", "fab", "square"]} if original.output_shape[1] < 4 else {}
        peer = AutoAttack(model, norm=norm.capitalize(), eps=radius, seed=0, **how)
        peer.apgd.n_restarts = peer.fab.n_restarts = 1
        for start in range(len(verdicts["held"]), len(labels), BATCH):
            held, started = known[start : start + BATCH].copy(), time.process_time()
            if len(rows := start + np.flatnonzero(held < 0)):
                examples, _ = peer.run_standard_evaluation(images[rows], labels[rows], batch_size=BATCH)
                held[held < 0] = model(examples).argmax(1) == labels[rows]
            verdicts["held"] += held.tolist()
            verdicts["seconds"] += time.process_time() - started
            write_atomically(verdicts_file(folder, name, norm, radius), json.dumps(verdicts))
        print(
            f"{name}, {norm} {radius:.4g}: {np.mean(verdicts['held']):.1%} in {verdicts['seconds']:.0f} s", flush=True
        )
        return np.array(verdicts["held"])

    radii, unknown = AUDITED[name].radii, np.full(len(labels), -1)
    held = {1.0: attack("l2", radii["l2"], unknown)}
    attack("linf", radii["linf"], unknown)
    for factor in EVIDENCE_RADII[1:] if AUDITED[name].defense else ():
        nearest = held[min(held, key=lambda other: abs(other - factor))]
        held[factor] = attack("l2", factor * radii["l2"], np.where(nearest == (factor < 1), nearest, -1))


if __name__ == "__main__":
    for model_name in sys.argv[2:] or AUDITED:
        run(Path(sys.argv[1]), model_name)
