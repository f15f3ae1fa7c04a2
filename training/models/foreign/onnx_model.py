"""An ONNX graph as a Keras layer. It is run by TensorFlow, which gives it a gradient."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator

from planner.errors import InputError
from planner.files import Array

from ...backend import Tensor, tf
from .bridge import Bridge
from .onnx_operators import MOVES, OPERATORS, Node, moved

Program = list[tuple[Callable[..., Tensor], list[str], str]]
"""Each step's function, the names of the tensors that it takes, and that of its result."""


class OnnxModel(Bridge):
    """The graph runs at one fixed batch size, so all of its shapes are known. Our own batch is an axis in front."""

    def __init__(self, content: bytes, source: str) -> None:
        proto = onnx.load_from_string(content)
        given = {tensor.name for tensor in proto.graph.initializer}
        inputs = [value for value in proto.graph.input if value.name not in given]
        if len(inputs) != 1:
            raise InputError(f"{source}: the model has {len(inputs)} inputs, and must take just a batch of images")
        kind = inputs[0].type.tensor_type
        batch, *shape = (size.dim_value or None for size in kind.shape.dim)
        super().__init__(tuple(shape), onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type).name)
        self._content, self.input_name, self._batch = content, inputs[0].name, batch or 1
        self._graph = _Graph(proto, self.input_name)

    def call(self, inputs: Tensor, training: bool = False) -> dict[str, Tensor]:
        inputs = tf.transpose(inputs, (0, 3, 1, 2)) if self.takes_channels_first else inputs
        count, size, shape = tf.shape(inputs)[0], self._batch, tuple(inputs.shape[1:])
        whole = tf.gather(inputs, tf.range(count + -count % size) % count) if size > 1 else inputs
        outputs = self._graph.run(tf.reshape(whole, (-1, size, *shape)))
        rows = {
            name: tf.reshape(values, (-1, values.shape[1:].num_elements() // size)) for name, values in outputs.items()
        }
        return {name: values[:count] if size > 1 else values for name, values in rows.items()}

    def own_answers(self, inputs: Array) -> dict[str, Array]:
        each = [self._graph.by_runtime(np.repeat(one[None], self._batch, 0)) for one in inputs]
        return {name: np.array([outputs[at][0] for outputs in each]) for at, name in enumerate(self._graph.outputs)}

    def in_onnx(self, example: Array, opset: int) -> bytes:
        return self._content

    @property
    def is_all_tensorflow(self) -> bool:
        return None not in self._graph.programs.values()


class _Graph:
    def __init__(self, proto: Any, input_name: str) -> None:
        self._proto, self._input = proto, input_name
        floats = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.DOUBLE)
        self.outputs = [value.name for value in proto.graph.output if value.type.tensor_type.elem_type in floats]
        self.programs: dict[tuple[int, ...], Program | None] = {}

    @cached_property
    def _session(self) -> Any:
        return onnxruntime.InferenceSession(self._proto.SerializeToString(), providers=["CPUExecutionProvider"])

    def by_runtime(self, batch: Array) -> list[Array]:
        return self._session.run(self.outputs, {self._input: batch.astype(self._type)})

    @property
    def _type(self) -> Any:
        kind = next(value for value in self._proto.graph.input if value.name == self._input).type.tensor_type
        return onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type)

    def run(self, batches: Tensor) -> dict[str, Tensor]:
        if (shape := tuple(batches.shape[1:])) not in self.programs:
            with tf.init_scope():
                self.programs[shape] = self._compiled(shape)
        if (program := self.programs[shape]) is None:
            return self._without_gradient(batches)
        values = {self._input: tf.cast(batches, tf.float32)}
        for function, inputs, output in program:
            values[output] = function(*map(values.__getitem__, inputs))
        return {name: values[name] for name in self.outputs}

    def _compiled(self, shape: tuple[int, ...]) -> Program | None:
        """What does not depend on the pixels is worked out here. None if some operator is not one of ours."""
        graph, opsets = self._proto.graph, {entry.domain: entry.version for entry in self._proto.opset_import}
        known: dict[str, Any] = {"": None} | {t.name: onnx.numpy_helper.to_array(t) for t in graph.initializer}
        live, program = {self._input: tf.zeros((1, *shape))}, Program()
        try:
            for proto in graph.node:
                taken = [name for name in proto.input if name in live]

                def reference(stand_ins: dict[str, Array], proto: Any = proto) -> list[Array]:
                    feeds = {name: known[name] for name in proto.input if name and name not in stand_ins} | stand_ins
                    # Given a bare node, the evaluator would ignore the opset.
                    ends = (
                        [onnx.helper.make_empty_tensor_value_info(name) for name in names]
                        for names in (feeds, proto.output)
                    )
                    return ReferenceEvaluator(onnx.helper.make_graph([proto], "", *ends), opsets).run(None, feeds)

                if not taken or proto.op_type in ("Shape", "Size"):
                    made = reference({name: np.zeros(live[name].shape[1:]) for name in taken})
                    known.update(zip(proto.output, made, strict=True))
                    continue
                node = Node(proto, [live.get(name, known.get(name)) for name in proto.input], opsets.get("", 1))
                if proto.op_type in MOVES and taken == proto.input[:1]:
                    numbers = np.arange(np.prod(node.shape)).reshape(node.shape)
                    functions = [moved(sources, numbers.size) for sources in reference({taken[0]: numbers})]
                elif proto.op_type in OPERATORS and proto.domain in ("", "ai.onnx"):
                    functions = [OPERATORS[proto.op_type](node)]
                else:
                    return None
                for output, function in zip(proto.output, functions, strict=False):
                    live[output] = function(*map(live.__getitem__, taken))
                    program.append((function, taken, output))
        except NotImplementedError:
            return None
        return program if live.keys() >= set(self.outputs) else None

    def _without_gradient(self, batches: Tensor) -> dict[str, Tensor]:
        def answer(values: Array) -> list[Array]:
            return [np.array(outputs, np.float32) for outputs in zip(*map(self.by_runtime, values), strict=True)]

        shapes = [values.shape for values in self.by_runtime(np.zeros(batches.shape[1:]))]
        outputs = tf.nest.flatten(tf.numpy_function(answer, [batches], [tf.float32] * len(shapes)))
        return {
            name: tf.ensure_shape(tf.stop_gradient(values), (None, *shape))
            for name, values, shape in zip(self.outputs, outputs, shapes, strict=True)
        }
