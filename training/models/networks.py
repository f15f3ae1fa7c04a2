"""The paper's architectures, sized to the data. Classifiers end in logits."""

import math
from typing import Any

from ..backend import keras, tf

layers = keras.layers
Shape = tuple[int, ...]

_PIPELINE = "planner_pipeline"
DENSE_CODE = (9, 9, 1)
VGG_FILTERS = (32, 64, 128, 128)
VGG_DROPOUT = (0.2, 0.3, 0.4, 0.4)


def chain(shape: Shape, *stages: Any, name: str | None = None) -> keras.Sequential:
    return keras.Sequential([keras.Input(shape), *stages], name=name)


def pipeline(shape: Shape, *stages: Any) -> keras.Model:
    """A chain in inference mode. Called plainly, Keras's augmentation layers would otherwise augment."""
    inputs = outputs = keras.Input(shape)
    for stage in stages:
        outputs = chain(outputs.shape[1:], stage)(outputs, training=False)
    return keras.Model(inputs, outputs, name=_PIPELINE)


def stages_of(model: Any) -> list[Any]:
    """What a chain or a pipeline applies in turn. Any other model is one stage."""
    if type(model) is keras.Sequential or getattr(model, "name", None) == _PIPELINE:
        return [
            stage for layer in model.layers if not isinstance(layer, layers.InputLayer) for stage in stages_of(layer)
        ]
    return [model]


def small_classifier(shape: Shape, classes: int) -> keras.Sequential:
    """The MNIST and Fashion-MNIST victim."""
    convolutions = [layers.Conv2D(filters, 3, activation="relu") for filters in (32, 64)]
    return chain(shape, *convolutions, layers.Flatten(), layers.Dense(classes))


def vgg_classifier(shape: Shape, classes: int, variant: int = 0) -> keras.Sequential:
    """The CIFAR-10 victim (Table I). Variants 1 to 4 have a third convolution in that block."""
    stages = []
    for block, (filters, dropout) in enumerate(zip(VGG_FILTERS, VGG_DROPOUT, strict=True), start=1):
        for _ in range(3 if block == variant else 2):
            stages.append(layers.Conv2D(filters, 3, padding="same", activation="elu"))
            # Keras's default momentum of 0.99 leaves the statistics stale after a short training.
            stages.append(layers.BatchNormalization(momentum=0.9))
        stages += [layers.MaxPool2D(padding="same"), layers.Dropout(dropout)]
    return chain(shape, *stages, layers.Flatten(), layers.Dense(classes))


def perceptron(shape: Shape, classes: int) -> keras.Sequential:
    """Not from the paper. On a CPU, dense layers give the most adversarial epochs per second."""
    shrink = math.ceil(max(shape[:2]) / 32)
    front = [layers.AveragePooling2D(shrink, padding="same")] if shrink > 1 else []
    hidden = [layers.Dense(width, "silu") for width in (384, 256)]
    return chain(shape, *front, layers.Rescaling(2, -0.5), layers.Flatten(), *hidden, layers.Dense(classes))


def dense_autoencoder(shape: Shape, hidden: Shape, activation: str | None) -> keras.Sequential:
    """Fully connected, through the `hidden` widths down to a 9 by 9 code and back."""
    down = [layers.Dense(width, activation) for width in (*hidden, math.prod(DENSE_CODE))]
    up = [layers.Dense(width, activation) for width in reversed(hidden)]
    pixels = layers.Dense(math.prod(shape), "sigmoid")
    return _autoencoder(
        shape,
        [layers.Flatten(), *down, layers.Reshape(DENSE_CODE)],
        [layers.Flatten(), *up, pixels, layers.Reshape(shape)],
    )


def convolutional_autoencoder(shape: Shape) -> keras.Sequential:
    """Table II, whose last layer needs one filter per channel. The code has half the height and width."""

    def convolution(filters: int, activation: str = "relu", **options: Any) -> Any:
        return layers.Conv2D(filters, 3, padding="same", activation=activation, **options)

    # With so few filters, one that starts below zero never recovers and a colour is lost.
    code = convolution(shape[-1], bias_initializer=keras.initializers.Constant(0.5))
    return _autoencoder(
        shape,
        [convolution(64), convolution(32), layers.MaxPool2D(padding="same"), code],
        [convolution(32), *upsampling(shape), convolution(64), convolution(shape[-1], "sigmoid")],
    )


def upsampling(shape: Shape) -> list[Any]:
    """From half the height and width of `shape`, rounded up, to all of it."""
    return [layers.UpSampling2D(), layers.Cropping2D(((0, shape[0] % 2), (0, shape[1] % 2)))]


def _autoencoder(shape: Shape, down: list[Any], up: list[Any]) -> keras.Sequential:
    encoder = chain(shape, *down, name="encoder")
    return chain(shape, encoder, chain(encoder.output_shape[1:], *up, name="decoder"))


@keras.saving.register_keras_serializable("planner")
class BitDepth(keras.Layer):
    """Rounds pixels to `bits` bits. The backward pass is straight through, so attacks are not blinded."""

    def __init__(self, bits: int, **options: Any) -> None:
        super().__init__(**options)
        self.bits, self.top_level = bits, 2**bits - 1

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"bits": self.bits}

    def call(self, images: Any) -> Any:
        rounded = tf.round(images * self.top_level) / self.top_level
        return tf.stop_gradient(rounded) + (images - tf.stop_gradient(images))


@keras.saving.register_keras_serializable("planner")
class SpaceToDepth(keras.Layer):
    """Turns each square patch into one pixel of many channels."""

    def __init__(self, side: int, **options: Any) -> None:
        super().__init__(**options)
        self.side = side

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"side": self.side}

    def compute_output_shape(self, shape: Shape) -> Shape:
        return shape[0], *(math.ceil(size / self.side) for size in shape[1:3]), shape[3] * self.side**2

    def call(self, images: Any) -> Any:
        padding = [(0, 0), *((0, -size % self.side) for size in images.shape[1:3]), (0, 0)]
        return tf.nn.space_to_depth(tf.pad(images, padding) if any(map(any, padding)) else images, self.side)


def leaves(model: Any) -> list[Any]:
    """A model's layers in order, with nested models opened up."""
    return [leaf for layer in model.layers for leaf in leaves(layer)] if hasattr(model, "layers") else [model]
