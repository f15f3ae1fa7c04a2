"""SiLU with a compiled gradient. TensorFlow's own takes five passes over memory, and a fifth of a training step."""

from typing import Any

from ...backend import Tensor, keras, tf


def compile_silu_gradients(model: Any) -> None:
    """For training alone, since each new batch size is compiled anew."""
    for layer in model.layers:
        if getattr(layer, "activation", None) is keras.activations.silu:
            layer.activation = _silu


@tf.custom_gradient
def _silu(values: Tensor) -> tuple[Tensor, Any]:
    return values * tf.sigmoid(values), lambda upstream: _gradient(values, upstream)


@tf.function(jit_compile=True, autograph=False)
def _gradient(values: Tensor, upstream: Tensor) -> Tensor:
    exact = tf.cast(values, tf.float32)
    gate = tf.sigmoid(exact)
    return tf.cast(tf.cast(upstream, tf.float32) * gate * (1 + exact * (1 - gate)), values.dtype)
