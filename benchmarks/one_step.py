"""A plain script that `harden` must match: python -m benchmarks.one_step DATA NORM RADIUS SECONDS OUTPUT.keras

A strided network with batch normalisation, trained by AdamW on one attack step. All of its time goes to training.
"""

import sys
import time
from typing import Any

import numpy as np

from planner.training.backend import keras, precision, tf
from planner.training.tasks.machine import describe_machine

from .zoo import strided

_BATCH, _RATE, _FORGIVENESS, _SHIFT = 128, 0.004, 0.7, 2


def augmented(images: Any) -> Any:
    padded = tf.pad(images, [(0, 0), (_SHIFT, _SHIFT), (_SHIFT, _SHIFT), (0, 0)], "SYMMETRIC")
    return tf.image.random_flip_left_right(tf.image.random_crop(padded, images.shape))


def trained(pixels: Any, labels: Any, norm: str, radius: float, seconds: float) -> Any:
    shape, classes = pixels.shape[1:], 1 + int(labels.max())
    with precision(describe_machine().precision):
        model = strided(shape, classes)
    optimizer = keras.optimizers.AdamW(_RATE)

    def surprise(images: Any, labels: Any, training: bool) -> Any:
        logits = tf.cast(model(images, training=training), tf.float32)
        return tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)

    @tf.function
    def step(pixels: Any, labels: Any, attacks: bool) -> None:
        images = tf.cast(pixels, tf.float32) / 255
        images = augmented(images) if shape[-1] == 3 else images
        if attacks:
            images += tf.random.uniform(images.shape, -radius, radius) if norm == "linf" else 0
            slope = tf.gradients(surprise(images, labels, False), images)[0]
            direction = tf.sign(slope) if norm == "linf" else tf.math.l2_normalize(slope, (1, 2, 3), 1e-30)
            images = tf.clip_by_value(tf.stop_gradient(images + radius * direction), 0, 1)
        loss = tf.reduce_mean(1 - tf.exp(-_FORGIVENESS * surprise(images, labels, True))) / _FORGIVENESS
        optimizer.apply(tf.gradients(loss, [v.value for v in model.trainable_variables]), model.trainable_variables)

    for attacks in False, True:
        step(pixels[:_BATCH], labels[:_BATCH], attacks)
    started, random = time.monotonic(), np.random.default_rng(0)
    while (share := (time.monotonic() - started) / seconds) < 1:
        optimizer.learning_rate = _RATE * min(1, 2 * (1 - share))
        rows = random.choice(len(labels), _BATCH, replace=False)
        step(pixels[rows], labels[rows], share > 0.1)
    exact = strided(shape, classes)
    exact.set_weights(model.get_weights())
    return exact


if __name__ == "__main__":
    keras.utils.set_random_seed(0)
    data, (norm_name, size, budget, output) = np.load(sys.argv[1]), sys.argv[2:]
    trained(data["x_train"], data["y_train"], norm_name, float(size), float(budget)).save(output)
