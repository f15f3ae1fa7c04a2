"""A mix as a TensorFlow SavedModel that needs nothing of ours."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from planner.files import Array

from ...backend import keras, tf


def write_saved_model(models: Sequence[Any], thresholds: Array, images: Any, folder: Path) -> None:
    """`thresholds` are the mix's cumulative shares, and `images` is the input's specification."""

    def classify(model: Any, batch: Any) -> Any:
        return tf.argmax(model(batch, training=False), -1)

    def serve(batch: Any) -> Any:
        is_in_range = (tf.reduce_min(batch) >= 0) & (tf.reduce_max(batch) <= 1) & ~tf.math.is_nan(tf.reduce_sum(batch))
        with tf.control_dependencies([tf.debugging.Assert(is_in_range, ["pixels must be floats from 0 to 1"])]):
            batch = tf.identity(batch)
        # With zero seeds the kernel seeds itself from the system. tf.random would bake in a global seed.
        draws = tf.raw_ops.RandomUniform(shape=tf.shape(batch)[:1], dtype=tf.float64, seed=0, seed2=0)
        chosen = tf.reduce_sum(tf.cast(draws[:, None] >= thresholds, tf.int32), 1)
        rows = tf.dynamic_partition(tf.range(tf.shape(batch)[0]), chosen, len(models))
        answers = [
            tf.cond(
                tf.size(group) > 0, partial(classify, model, tf.gather(batch, group)), lambda: tf.zeros([0], tf.int64)
            )
            for model, group in zip(models, rows, strict=True)
        ]
        return tf.dynamic_stitch(rows, answers)

    archive = keras.export.ExportArchive()
    for model in models:
        archive.track(model)
    archive.add_endpoint("serve", serve, [images])
    archive.write_out(str(folder), verbose=False)
