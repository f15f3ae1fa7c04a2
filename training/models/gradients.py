"""Seeing through the steps of a model that have no useful gradient, however deep in it they lie.

An attack that such a step blinds finds nothing, which flatters the model. So the model's graph is
copied with bridges: each keeps a tensor's value, and passes its gradient to an earlier tensor.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from planner.files import Array

from ..backend import Tensor, keras, tf

Model = Callable[..., Tensor]
Bridges = dict[str, tuple[str, float]]
"""By the name of a tensor: the earlier one, and the slope between them."""

_ROUNDING = {"Round", "Rint", "Floor", "Ceil", "FloorDiv"}
_BLOCKING = {"StopGradient", "PreventGradient", "Sign", "Bucketize", "PyFunc", "PyFuncStateless", "AdjustSaturation"}
_SHAPE_ONLY = {"Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike"}
_PROBE_VALUES = 2**14
_RAMP = 255 * 256
_MOST_LEVELS = 1024
_GOOD_FIT = 0.8


@dataclass(frozen=True)
class Levels:
    """The pixel values that a model rounds to the same level, as ranges."""

    lows: Array
    highs: Array
    _along_ramp: Array

    def of(self, pixels: Array) -> Array:
        return self._along_ramp[np.rint(pixels * _RAMP).astype(np.int32)]

    def nearest(self, pixels: Array, levels: Array) -> Array:
        return np.clip(pixels, self.lows[levels], self.highs[levels])


@dataclass(frozen=True)
class Examined:
    model: Model
    """The same function, with the most useful gradient that was found."""
    levels: Levels | None
    classes: int
    logit_size: float
    compiles_each_size: bool
    """Keras compiles grouped and channels-first convolutions anew for each batch size."""


def call(model: Model, inputs: Tensor) -> Tensor:
    return model(inputs, training=False) if isinstance(model, keras.Layer) else model(inputs)


def probe_images(shape: Sequence[int]) -> Array:
    """Noise at several contrasts. It is fixed, so that every process comes to the same view of a model."""
    count = min(16, max(4, _PROBE_VALUES // math.prod(shape)))
    noise = np.random.default_rng(0).random((count, *shape), np.float32)
    return (noise.T * np.linspace(1, 0.3, count, dtype=np.float32)).T


def examine(model: Model, shape: tuple[int, ...]) -> Examined:
    graph, probes = _Graph(model, shape), probe_images(shape)
    logits = np.asarray(call(model, tf.constant(probes)), np.float32)
    best: tuple[float, Model, Bridges] = -1, model, {}
    for bridges in graph.ways_across(probes):
        bridged = graph.copy(bridges, [graph.output]) if bridges else None
        candidate = (lambda images, run=bridged: run(images)[0]) if bridged else model
        try:
            fit = gradient_fit(candidate, probes)
        except TypeError:  # A custom gradient that keeps tensors of its own graph does not work in a copy.
            if best[0] >= 0:
                break
            candidate, fit = model, gradient_fit(model, probes)
        best = max(best, (fit, candidate, bridges), key=lambda found: found[0])
        if best[0] > _GOOD_FIT:
            break
    _, chosen, bridges = best
    size = float(np.median(np.abs(np.nan_to_num(logits, neginf=0)).max(-1)))
    compiles = any("_XlaMustCompile" in op.node_def.attr for op in graph.operations if "Call" in op.type)
    return Examined(chosen, graph.levels(bridges), logits.shape[-1], size, compiles)


def gradient_fit(model: Model, probes: Array) -> float:
    """From 0 to 1: how well the gradient foretells the margin's fall along it, at the best of several step sizes."""
    images = tf.constant(probes)
    try:
        with tf.GradientTape() as tape:
            tape.watch(images)
            logits = tf.cast(call(model, images), tf.float32)
            leaders = np.eye(logits.shape[-1], dtype=np.float32)[np.argsort(-logits.numpy(), -1)[:, :2]]
            weights = leaders[:, 0] - leaders[:, -1]
            margins = tf.reduce_sum(logits * weights, -1)
        slopes = np.float64(tape.gradient(margins, images, unconnected_gradients=tf.UnconnectedGradients.ZERO))
    except LookupError:  # An operation with no gradient at all.
        return 0
    fit, each = 0.0, tuple(range(1, probes.ndim))
    with np.errstate(all="ignore"):
        direction = np.nan_to_num(slopes / np.sqrt((slopes**2).mean(each, keepdims=True)))
        for levels in 0.5, 2, 8, 32, 0.125:
            moved = np.clip(probes - levels / 255 * direction, 0, 1).astype(np.float32)
            fall = margins.numpy() - (np.asarray(call(model, tf.constant(moved)), np.float32) * weights).sum(-1)
            ratios = fall / (slopes * (probes - moved)).sum(each)
            fit = max(fit, float(np.median(np.nan_to_num(np.minimum(ratios, 1 / ratios), neginf=0))))
            if fit > _GOOD_FIT:
                break
    return fit


class _Graph:
    """A model's operations in inference mode."""

    def __init__(self, model: Model, shape: tuple[int, ...]) -> None:
        self.shape, self.spec = shape, tf.TensorSpec((None, *shape))
        self.function = tf.function(lambda x: call(model, x), autograph=False).get_concrete_function(self.spec)
        self.operations = self.function.graph.get_operations()
        self.input, self.output = self.function.inputs[0].name, self.function.outputs[0].name

    def ways_across(self, probes: Array) -> Iterator[Bridges]:
        """From the least intrusive. Stopped gradients and comparisons also occur in sound models."""
        rounding, blocking = self._gaps(set()), self._gaps(_BLOCKING)
        yield self._with_slopes(rounding, probes)
        if blocking != rounding:
            yield self._with_slopes(blocking, probes)
        # A step may have a gradient and still mislead. Try the last tensor that looks like the image.
        like_image = [op.outputs[0].name for op in self.operations if op.outputs and self._is_image(op.outputs[0])]
        values = dict(zip(like_image, self.copy({}, like_image)(probes), strict=True))
        alike = [name for name in like_image[1:] if abs(_regression(values[name], probes)[1]) > 0.7]
        if alike:
            yield self._with_slopes(rounding | {alike[-1]: self.input}, probes)

    def copy(self, bridges: Bridges, outputs: list[str]) -> Any:
        """A function from images to these tensors. It reads the model's own variables, so it follows training."""
        graph, definition = self.function.graph, self.function.graph.as_graph_def()
        for name, (source, slope) in bridges.items():
            _bridge(definition, graph.get_tensor_by_name(name), graph.get_tensor_by_name(source), slope)

        def run(images: Tensor) -> list[Tensor]:
            given = zip(self.function.inputs, [images, *self.function.captured_inputs], strict=True)
            return tf.import_graph_def(definition, {inner.name: tf.identity(outer) for inner, outer in given}, outputs)

        return tf.function(run, input_signature=[self.spec], autograph=False)

    def levels(self, bridges: Bridges) -> Levels | None:
        """From the first bridged tensor, if it answers a ramp of pixel values with a staircase."""
        if not bridges or not self._is_image(self.function.graph.get_tensor_by_name(name := next(iter(bridges)))):
            return None
        ramp, area = np.linspace(0, 1, _RAMP + 1, dtype=np.float32), math.prod(self.shape[:-1])
        images = np.resize(ramp, (-(-len(ramp) // area), *self.shape[:-1], 1)).repeat(self.shape[-1], -1)
        jumps = np.diff(np.asarray(self.copy({}, [name])(images)[0])[..., 0].ravel()[: len(ramp)]) != 0
        ends = np.flatnonzero(jumps)
        if not 0 < len(ends) < _MOST_LEVELS:
            return None
        return Levels(ramp[np.r_[0, ends + 1]], ramp[np.r_[ends, -1]], np.r_[0, jumps.cumsum()])

    def _gaps(self, blocking: set[str]) -> dict[str, str]:
        """Each tensor that ends a stretch without gradients, and the tensor before the stretch."""
        reached, cut_off, gaps = {self.input}, dict[str, Tensor](), {}
        for op in self.operations:
            live = [tensor for tensor in op.inputs if tensor.name in reached]
            sources = live or [cut_off[tensor.name] for tensor in op.inputs if tensor.name in cut_off]
            for output in op.outputs if sources and op.type not in _SHAPE_ONLY else ():
                is_float = output.dtype.is_floating
                rounds = op.type in _ROUNDING or (op.type == "Cast" and op.inputs[0].dtype.is_integer)
                if live and is_float and not rounds and op.type not in _BLOCKING:
                    reached.add(output.name)
                elif is_float and (rounds or blocking) and output.value_index == 0 and output.shape == sources[0].shape:
                    reached.add(output.name)
                    gaps[output.name] = sources[0].name
                else:
                    cut_off[output.name] = sources[0]
        return gaps

    def _with_slopes(self, gaps: dict[str, str], probes: Array) -> Bridges:
        values = self.copy({}, [*gaps, *gaps.values()])(probes) if gaps else []
        slopes = (_regression(values[index], values[len(gaps) + index])[0] for index in range(len(gaps)))
        return {name: (source, slope or 1) for (name, source), slope in zip(gaps.items(), slopes, strict=True)}

    def _is_image(self, tensor: Tensor) -> bool:
        return tensor.dtype.is_floating and tensor.shape.rank is not None and tensor.shape[1:] == self.shape


def _regression(later: Tensor, earlier: Tensor) -> tuple[float, float]:
    """The slope and the correlation."""
    if np.shape(later) != np.shape(earlier):
        return 0, 0
    (spread, shared), (_, other) = np.cov(np.ravel(earlier).astype(float), np.ravel(later).astype(float))
    return (shared / spread, shared / math.sqrt(spread * other)) if spread * other > 0 else (0, 0)


def _bridge(definition: Any, tensor: Tensor, source: Tensor, slope: float) -> None:
    """Replace a node by `value + slope * (source - source)`, with the gradient of only the first `source`."""
    name, kind = tensor.op.name, tensor.dtype.as_datatype_enum

    def add(suffix: str, operation: str, *inputs: str, **attributes: Any) -> str:
        node = definition.node.add(name=name + suffix, op=operation, input=inputs)
        for key, value in (attributes or {"T": kind}).items():
            node.attr[key].MergeFrom(tf.compat.v1.AttrValue(**{"tensor" if key == "value" else "type": value}))
        return node.name

    next(node for node in definition.node if node.name == name).name = f"{name}/value"
    live = add("/source", "Cast", source.name, SrcT=source.dtype.as_datatype_enum, DstT=kind)
    zero = add("/zero", "Sub", live, add("/fixed", "StopGradient", live))
    factor = add("/slope", "Const", dtype=kind, value=tf.make_tensor_proto(slope, tensor.dtype))
    add("", "AddV2", add("/kept", "StopGradient", f"{name}/value"), add("/scaled", "Mul", zero, factor))


def _area_resizing_gradient(op: Any, slope: Tensor) -> list[Tensor]:
    """TensorFlow has none. The resizing is linear in rows and in columns, so its matrices come from identities."""
    rows, columns = (
        tf.image.resize(tf.eye(old)[..., None], (new, old), "area")[..., 0]
        for old, new in zip(op.inputs[0].shape[1:3], op.outputs[0].shape[1:3], strict=True)
    )
    return [tf.einsum("biwc,ih->bhwc", tf.einsum("bijc,jw->biwc", slope, columns), rows), None]


with suppress(KeyError):  # The user's program may have registered its own.
    tf.RegisterGradient("ResizeArea")(_area_resizing_gradient)
