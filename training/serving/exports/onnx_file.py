"""A defense as one ONNX file, from the exporters of the frameworks that its parts are in."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
import tf2onnx

from planner.files import Array

from ...backend import tf
from ...models.foreign.onnx_model import OnnxModel
from .drop_in import DropIn

_OPSET = 18


def write_onnx(drop_in: DropIn, bridges: Sequence[Any], path: Path) -> Callable[[Array], Any]:
    """Returns the file as its runtime runs it."""
    example, original = drop_in.examples, drop_in.own.model if drop_in.own else None
    if not bridges:
        model = _of_keras(drop_in.in_keras(), example, _OPSET)
    else:
        model = onnx.load_from_string(bridges[0].in_onnx(example, _OPSET))
        if drop_in.stages:
            model = _joined(drop_in.front(), model, example)
    if isinstance(original, OnnxModel):  # Its callers feed and fetch by name.
        _rename(model.graph, model.graph.input[0].name, original.input_name)
        if not bridges and drop_in.own:
            _rename(model.graph, model.graph.output[0].name, drop_in.own.head)
    onnx.save(model, path)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    given = session.get_inputs()[0]
    size = given.shape[0] if isinstance(given.shape[0], int) else 1

    def run(inputs: Array) -> list[Any]:
        each = [session.run(None, {given.name: one[None].repeat(size, 0)}) for one in inputs]
        return [tf.stack([values[0] for values in output]) for output in zip(*each, strict=True)]

    return run


def _of_keras(model: Any, example: Array, opset: int) -> Any:
    spec = [tf.TensorSpec((None, *example.shape[1:]), example.dtype, "images")]
    function = tf.function(lambda images: model(images, training=False), autograph=False)
    return tf2onnx.convert.from_function(function, spec, opset=opset)[0]


def _joined(front: Any, back: Any, example: Array) -> Any:
    opset = next(entry.version for entry in back.opset_import if not entry.domain)
    first = onnx.compose.add_prefix(_of_keras(front, example, min(opset, _OPSET)), "defense/")
    first = onnx.version_converter.convert_version(first, opset) if opset > _OPSET else first
    del first.opset_import[:]
    first.opset_import.extend(back.opset_import)
    first.ir_version, given = back.ir_version, {tensor.name for tensor in back.graph.initializer}
    taken = next(value for value in back.graph.input if value.name not in given)
    first.graph.input[0].type.CopyFrom(taken.type)
    name = taken.name
    _rename(back.graph, name, "defense/defended")
    joined = onnx.compose.merge_models(first, back, [(first.graph.output[0].name, "defense/defended")])
    _rename(joined.graph, joined.graph.input[0].name, name)
    return joined


def _rename(graph: Any, old: str, new: str) -> None:
    for value in *graph.input, *graph.output, *graph.value_info:
        value.name = new if value.name == old else value.name
    for names in (names for node in graph.node for names in (node.input, node.output)):
        names[:] = [new if name == old else name for name in names]
