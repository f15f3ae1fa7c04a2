"""The paper's upsampling method: the trained classifier reads an enlarged code, and only its first layer learns."""

import math
from typing import Any

import numpy as np

from ..backend import tf
from ..models import networks
from ..models.networks import layers
from .workshop import Workshop

_SAMPLE_IMAGES = 200
_BATCH_VALUES = 256 * 256 * 3
# Directions in which codes hardly vary would get huge weights, for an attacker to exploit.
_LEAST_VARIANCE = 1e-6


def upsampled_classifier(encoder: str, workshop: Workshop) -> Any:
    classifier = workshop.untrained("clf")
    classifier.trainable = True
    for layer in _learning_layers(classifier)[1:]:
        layer.trainable = False
    code_shape = workshop.untrained(encoder).output_shape[1:]
    return networks.chain(code_shape, *networks.upsampling(workshop.shape), classifier)


def match_first_layer(encoder: str, workshop: Workshop, model: Any) -> None:
    """Set a first convolution, by least squares, to answer a code as it answered the image.

    A code's channels are not colours, and gradient descent needs many epochs to find that out.
    """
    first: Any = next(iter(_learning_layers(model)), None)
    if not _is_plain_convolution(first):
        return
    images = workshop.pixels[:_SAMPLE_IMAGES].astype(np.float32) / 255
    encode = workshop.part(encoder)
    of_codes, of_images = _patches_seen_by(first, model), _patches_seen_by(first, model.layers[-1])
    count, total, products = 0, np.zeros(()), np.zeros(())
    for batch in np.array_split(images, math.ceil(images.size / _BATCH_VALUES)):
        pairs = np.c_[of_codes(encode(batch, training=False)), of_images(batch)].astype(np.float64)
        count, total, products = count + len(pairs), total + pairs.sum(0), products + pairs.T @ pairs
    # Only a bias can make up for a shift.
    mean = total / count * first.use_bias
    (spread, agreement), _ = (np.hsplit(half, 2) for half in np.vsplit(products / count - np.outer(mean, mean), 2))
    restoring = np.linalg.lstsq(spread, agreement, rcond=_LEAST_VARIANCE)[0]
    code_mean, image_mean = np.split(mean, 2)
    kernel, *bias = first.get_weights()
    weights = kernel.reshape(-1, first.filters)
    shift = (image_mean - code_mean @ restoring) @ weights
    first.set_weights([(restoring @ weights).reshape(kernel.shape), *(values + shift for values in bias)])


def _is_plain_convolution(layer: Any) -> bool:
    is_convolution = type(layer) is layers.Conv2D and layer.data_format == "channels_last"
    return is_convolution and layer.groups == 1 and len(layer.weights) == 1 + layer.use_bias


def _learning_layers(model: Any) -> list[Any]:
    return [layer for layer in networks.leaves(model) if layer.trainable_weights]


def _patches_seen_by(convolution: Any, model: Any) -> Any:
    """One row per position of the kernel. A user's model may preprocess in any way, so it is watched as it runs."""
    call = convolution.call
    sizes = [[1, *pair, 1] for pair in (convolution.kernel_size, convolution.strides, convolution.dilation_rate)]

    def patches(inputs: Any) -> Any:
        seen = []

        def watched(values: Any) -> Any:
            seen.append(values)
            return call(values)

        convolution.call = watched
        try:
            model(inputs, training=False)
        finally:
            convolution.call = call
        found = tf.image.extract_patches(tf.cast(seen[0], tf.float32), *sizes, convolution.padding.upper())
        return tf.reshape(found, (-1, found.shape[-1]))

    return tf.function(patches, autograph=False)
