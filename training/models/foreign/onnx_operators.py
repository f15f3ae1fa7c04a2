"""The ONNX operators of image classifiers, in TensorFlow. Every tensor has one more axis in front than ONNX gives it.

Each entry turns a node into a function of those of its inputs that depend on the pixels. It raises
`NotImplementedError` for settings that it does not cover.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import onnx

from planner.files import Array

from ...backend import Tensor, tf

Function = Callable[..., Tensor]

MOVES = {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Slice", "Gather", "Split", "Expand", "Tile", "SpaceToDepth"}
"""They only rearrange, so ONNX's reference code can say where each value goes."""


class Node:
    """`inputs` are arrays where they are constant, tensors where they depend on the pixels, and None if left out."""

    def __init__(self, proto: Any, inputs: Sequence[Any], opset: int) -> None:
        self.inputs, self.opset = inputs, opset
        self._attributes = {entry.name: onnx.helper.get_attribute_value(entry) for entry in proto.attribute}

    @property
    def shape(self) -> tuple[int, ...]:
        """Of its first input."""
        return self.shape_of(self.inputs[0])

    @staticmethod
    def shape_of(value: Any) -> tuple[int, ...]:
        return tuple(value.shape[1:] if tf.is_tensor(value) else np.shape(value))

    def get(self, name: str, default: Any = None, at: int = 99) -> Any:
        """An attribute, which later opsets may give as the input `at`."""
        value = self._attributes.get(name, self.inputs[at] if at < len(self.inputs) else None)
        if tf.is_tensor(value):
            raise NotImplementedError
        return default if value is None else value.decode() if isinstance(value, bytes) else value

    def axis(self, axis: int) -> int:
        return int(axis) % len(self.shape) + 1

    def over_all(self, function: Function, *, keeps_ranks: bool = False) -> Function:
        """Calls `function` with every input, each given the same rank so that they broadcast as in ONNX."""
        present = [value for value in self.inputs if value is not None]
        rank = max(len(self.shape_of(value)) for value in present)
        shapes = [(*[1] * (0 if keeps_ranks else rank - len(s)), *s) for s in map(self.shape_of, present)]
        fixed = [
            None if tf.is_tensor(v) else _constant(np.reshape(v, (1, *s))) for v, s in zip(present, shapes, strict=True)
        ]

        def apply(*tensors: Tensor) -> Tensor:
            given = iter(tensors)
            return function(
                *(tf.reshape(next(given), (-1, *s)) if v is None else v for v, s in zip(fixed, shapes, strict=True))
            )

        return apply


def _constant(values: Any) -> Tensor:
    return tf.constant(values if np.asarray(values).dtype == bool else np.asarray(values, np.float32))


def moved(sources: Array, size: int) -> Function:
    if np.array_equal(sources.ravel(), np.arange(size)):
        return lambda values: tf.reshape(values, (-1, *sources.shape))
    positions = tf.constant(sources)
    return lambda values: tf.gather(tf.reshape(values, (-1, size)), positions, axis=1)


def _on_images(node: Node, function: Function) -> Function:
    """`function` gets a plain batch with its channels last."""
    if len(node.shape) != 4:
        raise NotImplementedError
    batch, *shape = node.shape

    def apply(values: Tensor) -> Tensor:
        made = tf.transpose(function(tf.transpose(tf.reshape(values, (-1, *shape)), (0, 2, 3, 1))), (0, 3, 1, 2))
        return tf.reshape(made, (-1, batch, *made.shape[1:]))

    return apply


def _margins(node: Node, window: Sequence[int]) -> list[tuple[int, int]]:
    pads, how = node.get("pads", [0] * 4), node.get("auto_pad", "NOTSET")
    pairs = list(zip(pads[:2], pads[2:], strict=True))
    for at, (side, size, stride) in enumerate(zip(node.shape[2:], window, node.get("strides", [1, 1]), strict=True)):
        if how.startswith("SAME"):
            total = max(0, (math.ceil(side / stride) - 1) * stride + size - side)
            pairs[at] = (total // 2, (total + 1) // 2) if how == "SAME_UPPER" else ((total + 1) // 2, total // 2)
        elif node.get("ceil_mode") and (more := -(side + sum(pairs[at]) - size) % stride) + pairs[at][1] < size:
            pairs[at] = pairs[at][0], pairs[at][1] + more
    return [(0, 0), *pairs, (0, 0)]


def _convolution(node: Node) -> Function:
    if len(node.shape) != 4:
        raise NotImplementedError
    kernel, groups = node.get("W", at=1).transpose(2, 3, 1, 0), node.get("group", 1)
    strides, dilations = ([1, *node.get(name, [1, 1]), 1] for name in ("strides", "dilations"))
    margins = _margins(node, [(size - 1) * gap + 1 for size, gap in zip(kernel.shape[:2], dilations[1:3], strict=True)])
    is_depthwise = groups > 1 and kernel.shape[2] == 1 and strides[1] == strides[2]
    # TensorFlow has no gradient for grouped or dilated convolutions on a CPU, so they are spelt out.
    spread = np.zeros(
        ((kernel.shape[0] - 1) * dilations[1] + 1, (kernel.shape[1] - 1) * dilations[2] + 1, *kernel.shape[2:])
    )
    spread[:: dilations[1], :: dilations[2]] = kernel
    kernels = [spread.reshape(*spread.shape[:2], groups, -1)] if is_depthwise else np.split(spread, groups, -1)
    fixed, bias = list(map(_constant, kernels)), _constant(node.get("B", np.zeros(kernel.shape[-1]), 2))
    convolve = tf.nn.depthwise_conv2d if is_depthwise else tf.nn.conv2d

    def apply(images: Tensor) -> Tensor:
        parts = tf.split(tf.pad(images, margins) if any(map(any, margins)) else images, len(fixed), -1)
        return tf.concat([convolve(*pair, strides, "VALID") for pair in zip(parts, fixed, strict=True)], -1) + bias

    return _on_images(node, apply)


def _pooling(node: Node, *, is_max: bool) -> Function:
    window, strides = node.get("kernel_shape"), node.get("strides", [1, 1])
    counts_padding = not is_max and node.get("count_include_pad")
    if len(window) != 2 or set(node.get("dilations", [1])) != {1} or (counts_padding and node.get("ceil_mode")):
        raise NotImplementedError
    margins = _margins(node, window)

    def pool(images: Tensor) -> Tensor:
        padded = tf.pad(images, margins, constant_values=-1e30 if is_max else 0)
        return (tf.nn.max_pool2d if is_max else tf.nn.avg_pool2d)(padded, window, strides, "VALID")

    shares = 1 if is_max or counts_padding else pool(tf.ones((1, *node.shape[2:], 1)))
    return _on_images(node, lambda images: pool(images) / shares)


def _reduction(reduction: Function, node: Node) -> Function:
    axes = [node.axis(axis) for axis in node.get("axes", range(len(node.shape)), 1)]
    return partial(reduction, axis=axes, keepdims=bool(node.get("keepdims", 1)))


def _normalisation(node: Node, axes: Sequence[int], shape: Sequence[int], statistics: Any = None) -> Function:
    scale, shift = (_constant(np.reshape(node.get("", 0 * node.inputs[1], at), shape)) for at in (1, 2))

    def apply(values: Tensor) -> Tensor:
        mean, variance = statistics or tf.nn.moments(values, axes, keepdims=True)
        return tf.nn.batch_normalization(values, mean, variance, shift, scale, node.get("epsilon", 1e-5))

    return apply


def _per_channel(node: Node) -> list[int]:
    return [-1, *[1] * (len(node.shape) - 2)]


def _batch_normalisation(node: Node) -> Function:
    statistics = [_constant(node.get("", at=at).reshape(_per_channel(node))) for at in (3, 4)]
    return _normalisation(node, (), _per_channel(node), statistics)


def _product(node: Node) -> Function:
    if min(len(node.shape_of(value)) for value in node.inputs) < 2:
        raise NotImplementedError
    if tf.is_tensor(node.inputs[1]) or np.ndim(node.inputs[1]) > 2:
        return node.over_all(tf.matmul)
    return _times(node.inputs[1], 0)


def _times(matrix: Array, shift: Any) -> Function:
    fixed, added = _constant(matrix), _constant(shift)
    return lambda rows: (
        tf.reshape(tf.reshape(rows, (-1, len(matrix))) @ fixed, (-1, *rows.shape[1:-1], matrix.shape[1])) + added
    )


def _general_product(node: Node) -> Function:
    if node.get("transA"):
        raise NotImplementedError
    matrix = node.get("alpha", 1) * node.get("B", at=1)
    return _times(matrix.T if node.get("transB") else matrix, node.get("beta", 1) * node.get("C", 0, 2))


def _joining(node: Node) -> Function:
    def join(*parts: Tensor) -> Tensor:
        count = reduce(tf.maximum, (tf.shape(part)[0] for part in parts))
        whole = [tf.ensure_shape(tf.broadcast_to(p, [count, *p.shape[1:]]), (None, *p.shape[1:])) for p in parts]
        return tf.concat(whole, node.axis(node.get("axis")))

    return node.over_all(join, keeps_ranks=True)


def _padding(node: Node) -> Function:
    modes = {"constant": "CONSTANT", "reflect": "REFLECT"}
    if node.get("mode", "constant") not in modes or node.get("axes", at=3) is not None:
        raise NotImplementedError
    margins = [[0, 0], *np.reshape(node.get("pads", at=1), (2, -1)).T.tolist()]
    filling = float(np.ravel(node.get("value", 0, 2))[0])
    return lambda values: tf.pad(values, margins, modes[node.get("mode", "constant")], filling)


def _softmax(function: Function, node: Node) -> Function:
    axis = node.axis(node.get("axis", -1 if node.opset >= 13 else 1))
    if node.opset < 13 and math.prod(node.shape[axis:]) > 1:
        raise NotImplementedError
    return partial(function, axis=axis)


def _casting(node: Node) -> Function:
    """Whole numbers stay floats."""
    kind = onnx.helper.tensor_dtype_to_np_dtype(node.get("to")).kind
    if kind in "iu":
        return lambda values: tf.cast(tf.cast(values, tf.int32), tf.float32)
    return partial(tf.cast, dtype=tf.bool if kind == "b" else tf.float32)


def _quantising(node: Node, *, is_forward: bool) -> Function:
    scale, zero = node.get("", at=1), node.get("", np.uint8(0), 2)
    if np.size(scale) > 1 or zero.dtype.kind not in "iu":
        raise NotImplementedError
    low, high, scale, zero = np.iinfo(zero.dtype).min, np.iinfo(zero.dtype).max, scale.item(), zero.item()
    if is_forward:
        return lambda values: tf.clip_by_value(tf.round(values / scale) + zero, low, high)
    return lambda values: (values - zero) * scale


def _hard_sigmoid(values: Tensor, slope: float, middle: float) -> Tensor:
    return tf.clip_by_value(slope * values + middle, 0.0, 1.0)


_ELEMENTWISE: dict[str, Function] = {
    "Identity": tf.identity,
    "Relu": tf.nn.relu,
    "Sigmoid": tf.sigmoid,
    "Tanh": tf.tanh,
    "Selu": tf.nn.selu,
    "Softplus": tf.nn.softplus,
    "Mish": lambda values: values * tf.tanh(tf.nn.softplus(values)),
    "HardSwish": lambda values: values * _hard_sigmoid(values, 1 / 6, 0.5),
    "PRelu": lambda values, slopes: tf.where(values > 0, values, slopes * values),
    "Erf": tf.math.erf,
    "Exp": tf.exp,
    "Log": tf.math.log,
    "Sqrt": tf.sqrt,
    "Reciprocal": tf.math.reciprocal,
    "Neg": tf.negative,
    "Abs": tf.abs,
    "Round": tf.round,
    "Floor": tf.floor,
    "Ceil": tf.math.ceil,
    "Add": tf.add,
    "Sub": tf.subtract,
    "Mul": tf.multiply,
    "Div": tf.divide,
    "Pow": tf.pow,
    "Sum": lambda *values: reduce(tf.add, values),
    "Max": lambda *values: reduce(tf.maximum, values),
    "Min": lambda *values: reduce(tf.minimum, values),
    "Greater": tf.greater,
    "Less": tf.less,
    "IsNaN": tf.math.is_nan,
    "Where": tf.where,
}


def _elementwise(function: Function, node: Node) -> Function:
    return node.over_all(function)


def _spatial(node: Node) -> list[int]:
    return list(range(3, len(node.shape) + 1))


OPERATORS: dict[str, Callable[[Node], Function]] = {
    name: partial(_elementwise, f) for name, f in _ELEMENTWISE.items()
} | {
    "Conv": _convolution,
    "MaxPool": partial(_pooling, is_max=True),
    "AveragePool": partial(_pooling, is_max=False),
    "GlobalAveragePool": lambda node: partial(tf.reduce_mean, axis=_spatial(node), keepdims=True),
    "GlobalMaxPool": lambda node: partial(tf.reduce_max, axis=_spatial(node), keepdims=True),
    "ReduceMean": partial(_reduction, tf.reduce_mean),
    "ReduceSum": partial(_reduction, tf.reduce_sum),
    "ReduceMax": partial(_reduction, tf.reduce_max),
    "BatchNormalization": _batch_normalisation,
    "InstanceNormalization": lambda node: _normalisation(node, _spatial(node), _per_channel(node)),
    "LayerNormalization": lambda node: _normalisation(
        node, range(node.axis(node.get("axis", -1)), len(node.shape) + 1), node.inputs[1].shape
    ),
    "MatMul": _product,
    "Gemm": _general_product,
    "Concat": _joining,
    "Pad": _padding,
    "Transpose": lambda node: partial(
        tf.transpose, perm=[0, *map(node.axis, node.get("perm", range(len(node.shape))[::-1]))]
    ),
    "Softmax": partial(_softmax, tf.nn.softmax),
    "LogSoftmax": partial(_softmax, tf.nn.log_softmax),
    "Dropout": lambda node: tf.identity,
    "Cast": _casting,
    "QuantizeLinear": partial(_quantising, is_forward=True),
    "DequantizeLinear": partial(_quantising, is_forward=False),
    "Clip": lambda node: partial(
        tf.clip_by_value,
        clip_value_min=float(node.get("min", -np.inf, 1)),
        clip_value_max=float(node.get("max", np.inf, 2)),
    ),
    "LeakyRelu": lambda node: partial(tf.nn.leaky_relu, alpha=node.get("alpha", 0.01)),
    "Elu": lambda node: lambda x: tf.nn.relu(x) + node.get("alpha", 1.0) * tf.math.expm1(tf.minimum(x, 0.0)),
    "Gelu": lambda node: partial(tf.nn.gelu, approximate=node.get("approximate", "none") == "tanh"),
    "HardSigmoid": lambda node: partial(_hard_sigmoid, slope=node.get("alpha", 0.2), middle=node.get("beta", 0.5)),
}
