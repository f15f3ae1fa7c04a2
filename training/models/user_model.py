"""A user's trained classifier, as a layer from [0, 1] images to logits."""

from typing import Any, Literal

import numpy as np
from scipy.special import expit, logsumexp, softmax

from planner.errors import InputError, some_of, unknown_name
from planner.files import Array

from ..backend import Tensor, keras, tf
from ..inputs import Inputs
from ..setting import Setting
from .gradients import probe_images
from .model_file import declared_input, is_channels_first, last_cause

Route = tuple[int, ...]
"""The way from a model's output back to an earlier tensor: which input to take of each operation."""

_LONGEST_PATH = 12
_TINY = 1e-37


class UserModel(keras.Layer):
    """Attacks on probabilities stall, which flatters a model. So this reads the logits that they were made from."""

    def __init__(self, model: Any, setting: Setting, **options: Any) -> None:
        super().__init__(**options | {"dtype": "float32"})
        self.model, self._setting, self._source = model, setting, str(setting.recipe.classifier)
        self._shape, self._type = declared_input(model, self._source)
        self._spec = tf.TensorSpec((None, *setting.shape))
        self._path: Route = ()
        try:
            self.head = self._chosen_head()
            self._are_probabilities = self._find_logits()
        except InputError:
            raise
        except Exception as error:
            cause = last_cause(str(error))
            raise InputError(f"{self._source}: it fails on images shaped {setting.shape}: {cause}") from error
        self._in_graph = tf.function(lambda images, training: self.logits(self.fed(images), training), autograph=False)
        self.built = True

    @property
    def layers(self) -> list[Any]:
        return [self.model]

    def get_config(self) -> dict[str, Any]:
        """All that decides its answers, so that a snapshot's digest does too."""
        described = self._setting.model_dump(mode="json", include={"classifier", "code", "inputs", "shape"})
        return {"name": self.name, "made_of": described | {"head": self.head}}

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape[0], max(2, self._width)

    def call(self, images: Tensor, training: bool = False) -> Tensor:
        # Only a graph keeps the tensors behind its output.
        if self._path and tf.executing_eagerly():
            return self._in_graph(images, bool(training))
        return self.logits(self.fed(images), bool(training))

    def fed(self, images: Tensor, inputs: Inputs | None = None) -> Tensor:
        inputs = inputs or self._setting.inputs or Inputs(name="", scale=(1,))
        pixels = images[..., ::-1] if inputs.reverses_channels else images
        return pixels * np.array(inputs.scale, np.float32) + np.array(inputs.offset, np.float32)

    def logits(self, fed: Tensor, training: bool = False) -> Tensor:
        values = self._as_rows(_behind(self._outputs(fed, training)[self.head], self._path))
        if self._are_probabilities:
            return tf.math.log((tf.concat([1 - values, values], -1) if self._width == 1 else values) + _TINY)
        return tf.concat([-values, values], -1) / 2 if self._width == 1 else values

    def as_taken(self, fed: Tensor) -> Tensor:
        """In the model's own layout and type."""
        if is_channels_first(self._shape):
            fed = tf.transpose(fed, (0, 3, 1, 2))
        elif len(self._shape) in (1, 2):
            fed = tf.reshape(fed, (-1, *self._shape))
        return tf.cast(tf.round(fed), self._type) if "int" in self._type else fed

    def own_output(self, images: Tensor) -> Tensor:
        """As its callers get it."""
        return self._outputs(self.fed(images))[self.head]

    def output_kind(self) -> Literal["logits", "probabilities", "logarithms"]:
        values = np.asarray(self._as_rows(self._outputs(tf.constant(self._wild_probes()))[self.head]), float)
        shares = _as_probabilities(values)
        return "logits" if shares is None else "probabilities" if shares is values else "logarithms"

    def _wild_probes(self) -> Array:
        """Probabilities stay between 0 and 1 whatever comes in."""
        return np.concatenate([scale * probe_images(self._setting.shape) for scale in (1, -4, 255)])

    def _outputs(self, fed: Tensor, training: bool = False) -> dict[str, Tensor]:
        outputs = self.model(self.as_taken(fed), training=training)
        if isinstance(outputs, dict):
            return outputs
        outputs = tf.nest.flatten(outputs)
        names = getattr(self.model, "output_names", None) or ()
        return dict(zip(names if len(set(names)) == len(outputs) else map(str, range(99)), outputs, strict=False))

    def _as_rows(self, values: Tensor) -> Tensor:
        return tf.reshape(tf.cast(values, tf.float32), (-1, self._width))

    def _chosen_head(self) -> str:
        outputs = self._outputs(tf.constant(probe_images(self._setting.shape)))
        widths = {name: int(np.prod(values.shape[1:])) for name, values in outputs.items()}
        classes, head = len(self._setting.class_names), self._setting.recipe.head
        if head is not None and head not in widths:
            raise InputError(f"{self._source}: --head: " + unknown_name("output", head, widths))
        fitting = [name for name, width in widths.items() if max(2, width) == classes]
        heads = [head] if head else list(widths) if len(widths) == 1 else fitting
        if len(heads) != 1:
            listed = some_of(f"{name} ({width} wide)" for name, width in widths.items())
            raise InputError(f"{self._source}: the model has several outputs: {listed}. Choose one with --head NAME")
        self._width = widths[heads[0]]
        return heads[0]

    def _find_logits(self) -> bool:
        """Set the path to the logits, by behaviour. Returns whether all that can be had is probabilities."""
        paths: list[Route] = [()]

        def ancestors(fed: Tensor) -> list[Tensor]:
            tensors = [self._outputs(fed)[self.head]]
            for path, tensor in zip(paths, tensors, strict=True):  # Both grow meanwhile, nearest first.
                # What lies behind a custom gradient may have none of its own.
                is_last = len(path) == _LONGEST_PATH or "_gradient_op_type" in tensor.op.node_def.attr
                for index, earlier in enumerate(() if is_last else tensor.op.inputs):
                    is_new = earlier.dtype.is_floating and not any(earlier is known for known in tensors)
                    is_batch = earlier.shape.rank and earlier.shape[0] is None
                    if is_new and is_batch and earlier.shape[1:].num_elements() == self._width:
                        paths.append((*path, index))
                        tensors.append(earlier)
            return list(map(self._as_rows, tensors))

        graph = tf.function(ancestors, autograph=False).get_concrete_function(self._spec)
        values = [np.asarray(tensor, float) for tensor in graph(tf.constant(self._wild_probes()))]
        at = 0
        while (shares := _as_probabilities(values[at])) is not None:
            earlier = (n for n in range(at + 1, len(values)) if _gives(values[n], shares))
            if (found := next(earlier, None)) is None:
                return shares is values[at]
            at, self._path = found, paths[found]
        return False


def _behind(tensor: Tensor, path: Route) -> Tensor:
    for index in path:
        tensor = tensor.op.inputs[index]
    return tensor


def _as_probabilities(values: Array) -> Array | None:
    if ((values >= 0) & (values <= 1.001)).all():
        return values
    are_logarithms = (values <= 1e-3).all() and (
        values.shape[1] == 1 or np.allclose(logsumexp(values, 1), 0, atol=0.01)
    )
    return np.exp(values) if are_logarithms else None


def _gives(logits: Array, shares: Array) -> bool:
    with np.errstate(all="ignore"):
        return any(np.allclose(made, shares, atol=1e-3) for made in (softmax(logits, 1), expit(logits)))
