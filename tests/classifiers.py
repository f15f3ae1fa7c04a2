"""Small trained classifiers of the bundled sample, and ways to wrap them."""

from functools import cache

import numpy as np
from recipes import sample

from planner.training.backend import keras
from planner.training.datasets.arrays import Images
from planner.training.recipe_file import load_recipe
from planner.training.setting import Setting

layers = keras.layers
SHAPE = (14, 14, 1)
TWO_CLASSES = (0, 6)


def images(split, count, classes=range(10)):
    return Images(*sample(split, count, classes, shrink=2))


@cache
def classifier(outputs=10, scale=1.0, offset=0.0, epochs=8):
    """From `pixels * scale + offset` to logits. With one output, it tells two classes apart."""
    train = images("train", 2000, TWO_CLASSES if outputs == 1 else range(10))
    keras.utils.set_random_seed(0)
    stages = [layers.Conv2D(8, 3, 2, activation="relu"), layers.Flatten(), layers.Dense(outputs)]
    model = keras.Sequential([keras.Input(SHAPE), *stages])
    loss = keras.losses.BinaryCrossentropy if outputs == 1 else keras.losses.SparseCategoricalCrossentropy
    model.compile(keras.optimizers.Adam(0.01), loss(from_logits=True), steps_per_execution=20)
    model.fit(train.scaled() * scale + offset, train.labels, 100, epochs, verbose=0)
    return keras.Model(model.inputs[0], model.outputs[0])


def wrapped(function, shape=SHAPE, dtype="float32"):
    inputs = keras.Input(shape, dtype=dtype)
    return keras.Model(inputs, function(inputs))


def setting(classes=10, **options):
    recipe = load_recipe("quick", classifier="model.keras", **options)
    return Setting(recipe=recipe, shape=SHAPE, class_names=tuple(map(str, np.arange(classes))))
