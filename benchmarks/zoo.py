"""The models on which AutoAttack audits us: python -m benchmarks.zoo FOLDER NAME [DATA]

Each becomes FOLDER/NAME.keras, with its test images in FOLDER/NAME.npz. DATA is a local copy of its data set.
"""

import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from planner.training import load_defenses
from planner.training.backend import keras, tf
from planner.training.datasets import load_dataset
from planner.training.datasets.arrays import Images
from planner.training.models.networks import chain, layers, stages_of
from planner.training.recipe_file import load_recipe
from planner.training.tasks.machine import download

from .audited import AUDITED, IMAGES

SHIRTS = (0, 6)


def measured(folder: Path, name: str, data: str) -> Any:
    """A defense of the standard recipe. Its study stays in FOLDER/NAME, for the audit of evidence."""
    defense, recipe = AUDITED[name].defense, folder / f"{name}.toml"
    table = {"extends": "standard", "data": data, "epsilon": AUDITED[name].radii["l2"], "defenses": [defense]}
    recipe.write_text(tomli_w.dumps(table | {"attacks": False, "evidence": {"images": IMAGES, "every_set_of": []}}))
    subprocess.run(
        [Path(sys.executable).with_name("planner"), "measure", "--recipe", recipe, "--output", folder / name],
        check=True,
    )
    model = load_defenses(folder / name)[defense]
    return chain(model.input_shape[1:], *stages_of(model))


def pooling(shape: tuple[int, ...], outputs: int, *front: Any) -> Any:
    blocks = [part for n in (8, 16) for part in (layers.Conv2D(n, 3, activation="relu"), layers.MaxPool2D())]
    return chain(shape, *front, *blocks, layers.Flatten(), layers.Dense(64, "relu"), layers.Dense(outputs))


def strided(shape: tuple[int, ...], classes: int) -> Any:
    blocks = []
    for filters, size in (16, 4), (32, 3), (64, 3):
        blocks += [layers.Conv2D(filters, size, 2, "same"), layers.BatchNormalization(momentum=0.9)]
        blocks.append(layers.Activation("silu"))
    return chain(shape, *blocks, layers.Flatten(), layers.Dense(256, "silu"), layers.Dense(classes))


def fitted(model: Any, train: Images, epochs: int, radius: float = 0) -> Any:
    """With one signed step of `radius` on every batch after the first epoch."""
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    optimizer = keras.optimizers.AdamW(keras.optimizers.schedules.CosineDecay(0.004, epochs * len(train) // 128))

    @tf.function
    def step(images: Any, labels: Any, size: float) -> None:
        if size:
            slope = tf.gradients(loss(labels, model(images)), images)[0]
            images = tf.clip_by_value(images + size * tf.sign(slope), 0, 1)
        slopes = tf.gradients(loss(labels, model(images, training=True)), [v.value for v in model.trainable_variables])
        optimizer.apply(slopes, model.trainable_variables)

    for epoch in range(epochs):
        for rows in np.random.permutation(len(train))[: len(train) // 128 * 128].reshape(-1, 128):
            step(train[rows].scaled(), train.labels[rows], radius if epoch else 0)
    return model


def shirts(images: Images) -> Images:
    kept = images[np.isin(images.labels, SHIRTS)]
    return Images(kept.pixels, np.int32(kept.labels == SHIRTS[1]))


def make(folder: Path, name: str, source: str) -> None:
    keras.utils.set_random_seed(0)
    data = load_dataset(load_recipe("standard", data=source), download)
    train, test = data.train, data.test
    if AUDITED[name].defense:
        model = measured(folder, name, source)
    elif name == "convolutional":
        model = fitted(strided(data.shape, 10), train, 7, 5 / 255)
    elif name == "two-classes":
        train, test = shirts(train), shirts(test)
        model = fitted(pooling(data.shape, 2), train, 6, 0.06)
    else:
        model = fitted(pooling(data.shape, 10), train, 3)
    if name == "masked":
        inputs = keras.Input(data.shape)
        model = keras.Model(inputs, model(keras.ops.round(inputs * 7) / 7))
    model.save(folder / f"{name}.keras")
    np.savez(folder / f"{name}.npz", x_test=test.pixels[:IMAGES], y_test=test.labels[:IMAGES])


if __name__ == "__main__":
    make(Path(sys.argv[1]), sys.argv[2], sys.argv[3] if sys.argv[3:] else AUDITED[sys.argv[2]].data)
