"""A PyTorch module as a Keras layer. PyTorch runs it forward and backward; its weights are the layer's."""

import io
import itertools
import threading
import warnings
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from planner.files import Array

from ...backend import Tensor, tf
from .bridge import Bridge
from .torch_import import torch

_ACTIVATIONS = {"softmax": tf.nn.softmax, "log_softmax": tf.nn.log_softmax, "sigmoid": tf.sigmoid}
_ROUNDING = {"round", "floor", "ceil", "trunc"}


class _Watch(torch.overrides.TorchFunctionMode):
    """Notes what each activation was given, and lets gradients pass straight through rounding."""

    def __init__(self) -> None:
        super().__init__()
        self.activations: list[tuple[str, Any, Any]] = []
        self.saw_rounding = False

    def __torch_function__(self, function: Callable[..., Any], _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, name = function(*args, **(kwargs or {})), getattr(function, "__name__", "").partition(".")[0]
        if name in _ACTIVATIONS and args:
            self.activations.append((name, args[0], result))
        if name in _ROUNDING and args and isinstance(result, torch.Tensor) and result.is_floating_point():
            self.saw_rounding = True
            return result.detach() + (args[0] - args[0].detach())
        return result

    def behind(self, output: Any) -> tuple[str | None, Any]:
        found = ((name, given) for name, given, made in self.activations if made is output and made.ndim == 2)
        return next(found, (None, output))


@dataclass(frozen=True)
class _Habits:
    """What a first pass at one size of image shows."""

    widths: dict[str, int]
    activations: dict[str, str | None]
    needs_watching: bool
    takes_any_strides: bool


class TorchModel(Bridge):
    """Always in inference mode, so fine-tuning leaves the statistics of batch normalisation as they are."""

    def __init__(self, module: Any, shape: tuple[int | None, ...] = (), batch: int | None = None) -> None:
        """`batch` is the only number of images that the module takes, if it has one."""
        with suppress(NotImplementedError):  # An exported program has its mode built in.
            module.eval()
        first = next((weight.shape[1] for weight in module.parameters() if weight.ndim == 4), None)
        super().__init__(shape or (first if first in (1, 3) else None, None, None))
        module.float().cpu()
        # In a closure, since Keras would wrap a module that it finds on a layer.
        self.module, self._batch = (lambda: module), batch
        self._shape = shape
        self._turn, self._tickets = threading.Lock(), itertools.count()
        self._kept: Any = None
        self._habits: Any = None
        for number, parameter in enumerate(module.parameters()):
            rows = _as_rows(parameter.detach()).numpy()
            self.add_weight(rows.shape, lambda *_, rows=rows, **__: rows, name=f"weight_{number}")

    def call(self, inputs: Tensor, training: bool = False) -> dict[str, Tensor]:
        """Weights get a gradient only in training, since attacks would pay double for it."""
        habits = self._habits = self._habits or self._first_pass(tuple(inputs.shape[1:]))
        weights = [tf.convert_to_tensor(weight.value) for weight in self.weights] if training else []
        # A graph asks for its gradient before it ever runs, so a pass knows whether to keep what that needs.
        is_differentiated = threading.Event()

        @tf.custom_gradient
        def bridged(images: Tensor, *trained: Tensor) -> tuple[Tensor, Any]:
            def forward(images: Array) -> tuple[Array, Array]:
                with self._turn:
                    self._follow()
                    return self._forward(images, keeps=is_differentiated.is_set(), trains=training)

            def backward(images: Array, ticket: Array, upstream: Array) -> list[Array]:
                with self._turn:
                    return self._backward(images, ticket, upstream, trains=training)

            def gradient(upstream: Tensor) -> list[Tensor]:
                is_differentiated.set()
                given = [images, *trained]
                slopes = tf.numpy_function(backward, [images, ticket, upstream], [tf.float32] * len(given))
                return list(map(tf.ensure_shape, tf.nest.flatten(slopes), (v.shape for v in given), strict=True))

            outputs, ticket = tf.numpy_function(forward, [images], [tf.float32, tf.int64])
            return tf.ensure_shape(outputs, (images.shape[0], sum(habits.widths.values()))), gradient

        heads = tf.split(bridged(inputs, *weights), list(habits.widths.values()), 1)
        # Last activations are applied here, where the logits behind them can be found.
        return {
            name: _ACTIVATIONS[activation](values) if activation else values
            for (name, activation), values in zip(habits.activations.items(), heads, strict=True)
        }

    def own_answers(self, inputs: Array) -> dict[str, Array]:
        module, size = self.trained_module(), self._batch or 1
        with torch.no_grad():
            each = [_heads(module(torch.tensor(np.repeat(one[None], size, 0)))) for one in inputs]
        return {name: np.array([heads[name][0].numpy() for heads in each]) for name in each[0]}

    def of_same_form(self) -> TorchModel:
        """A new layer, whose weights are those that the module has now."""
        return TorchModel(self.module(), self._shape, self._batch)

    def in_onnx(self, example: Array, opset: int) -> bytes:
        module, file = self.trained_module(), io.BytesIO()
        batch = (torch.tensor(np.resize(example, (self._batch or 2, *example.shape[1:]))),)
        options = {"input_names": ["images"], "opset_version": opset, "verbose": False}
        with warnings.catch_warnings(action="ignore"):
            if isinstance(module, torch.jit.ScriptModule):  # Only the older exporter reads these.
                torch.onnx.export(module, batch, file, dynamo=False, dynamic_axes={"images": {0: "batch"}}, **options)
                return file.getvalue()
            sizes = None if self._batch else ({0: torch.export.Dim.DYNAMIC},)
            return torch.onnx.export(module, batch, dynamic_shapes=sizes, **options).model_proto.SerializeToString()

    def trained_module(self) -> Any:
        """With the layer's weights, laid out as PyTorch usually has them."""
        with self._turn:
            self._follow()
            for parameter in self.module().parameters():
                parameter.data = _in_usual_order(parameter.data)
        return self.module()

    def _first_pass(self, shape: tuple[int, ...]) -> _Habits:
        """Convolutions are quicker with channels last, but a module that calls `view` on them fails so."""

        def tried(*, any_strides: bool) -> _Habits:
            self._habits = _Habits({}, {}, needs_watching=True, takes_any_strides=any_strides)
            try:
                self._follow()
                with torch.no_grad(), _Watch() as watch:
                    heads = _heads(self.module()(self._tensor(torch.rand(self._batch or 2, *shape))))
            finally:
                self._habits = None
            activations = {name: watch.behind(values)[0] for name, values in heads.items()}
            widths = {name: values[0].numel() for name, values in heads.items()}
            return _Habits(widths, activations, watch.saw_rounding or any(activations.values()), any_strides)

        with suppress(RuntimeError):
            return tried(any_strides=True)
        return tried(any_strides=False)

    def _tensor(self, images: Any) -> Any:
        images = images.permute(0, 3, 1, 2) if self.takes_channels_first else images
        return images if self._habits.takes_any_strides else _in_usual_order(images)

    def _follow(self) -> None:
        """Point the module at the layer's weights as they are now, without copying them."""
        self._kept = None
        for parameter, weight in zip(self.module().parameters(), self.weights, strict=True):
            with tf.init_scope():
                rows = tf.raw_ops.ReadVariableOp(resource=weight.value.handle, dtype=tf.float32)
            values = _from_rows(torch.from_dlpack(rows).cpu(), parameter.shape)
            parameter.data = values if self._habits and self._habits.takes_any_strides else _in_usual_order(values)

    def _forward(self, images: Array, *, keeps: bool, trains: bool) -> tuple[Array, Array]:
        for parameter in self.module().parameters():
            parameter.requires_grad_(trains)
        given, size, ticket = torch.tensor(images, requires_grad=keeps), self._batch or len(images), next(self._tickets)
        rows = []
        with torch.set_grad_enabled(keeps):
            for part in given.split(size):
                whole = part if len(part) == size else part[torch.arange(size) % len(part)]
                with _Watch() if self._habits.needs_watching else nullcontext() as watch:
                    heads = _heads(self.module()(self._tensor(whole)))
                bare = [watch.behind(values)[1] if watch else values for values in heads.values()]
                rows.append(torch.cat([values.reshape(size, -1) for values in bare], 1)[: len(part)])
            outputs = torch.cat(rows).float()
        self._kept = (ticket, given, outputs) if keeps else None
        return outputs.detach().numpy().copy(), np.array(ticket, np.int64)

    def _backward(self, images: Array, ticket: Array, upstream: Array, *, trains: bool) -> list[Array]:
        """Only the last pass is kept, since one may take gigabytes. Any other is made again."""
        if self._kept is None or self._kept[0] != ticket:
            self._kept = None
            self._forward(images, keeps=True, trains=trains)
        (_, given, outputs), self._kept = self._kept, None
        wanted = [given, *(self.module().parameters() if trains else ())]
        slopes = (
            list(map(torch.zeros_like, wanted))
            if not outputs.requires_grad
            else torch.autograd.grad(outputs, wanted, torch.tensor(upstream), materialize_grads=True)
        )
        return [slopes[0].contiguous().numpy(), *(_as_rows(slope).numpy() for slope in slopes[1:])]


def _heads(outputs: Any) -> dict[str, Any]:
    if isinstance(outputs, Mapping):
        named = {"logits": outputs["logits"]} if "logits" in outputs else outputs
    else:
        named = dict(enumerate(outputs if isinstance(outputs, tuple | list) else [outputs]))
    return {str(name): values for name, values in named.items() if isinstance(values, torch.Tensor)}


def _as_rows(weight: Any) -> Any:
    """A kernel as one row for each filter: the matrix that our optimizer turns, with channels last in memory."""
    return weight.permute(0, 2, 3, 1).reshape(len(weight), -1) if weight.ndim == 4 else weight.contiguous()


def _from_rows(rows: Any, shape: Any) -> Any:
    return rows.reshape(shape[0], *shape[2:], shape[1]).permute(0, 3, 1, 2) if len(shape) == 4 else rows


def _in_usual_order(values: Any) -> Any:
    """With one channel, `contiguous` would leave strides that make every later tensor channels-last."""
    return values.clone(memory_format=torch.contiguous_format)
