"""Tasks on which nothing was tuned: python -m benchmarks.untuned FOLDER CIFAR-10 MNIST

Each becomes FOLDER/NAME.npz, and the photos get a user's model, FOLDER/photos.keras.
"""

import sys
from pathlib import Path

import numpy as np

from planner.training.backend import keras
from planner.training.datasets import load_dataset
from planner.training.datasets.arrays import Images
from planner.training.recipe_file import load_recipe
from planner.training.tasks.machine import download

from .zoo import fitted, pooling

# By CIFAR-10's class numbers: ships, horses, birds and trucks.
_PHOTOS = {8: 1000, 7: 550, 2: 300, 9: 150}
_VEHICLES = 0, 1, 8, 9


def photos(images: Images) -> Images:
    rows = [np.flatnonzero(images.labels == label)[:count] for label, count in _PHOTOS.items()]
    return Images(images.pixels[np.concatenate(rows)], np.repeat(np.arange(4, dtype=np.int32), [*_PHOTOS.values()]))


def vehicles(images: Images) -> Images:
    """Against animals, in grey."""
    return Images(images.pixels.mean(3, keepdims=True).astype(np.uint8), np.int32(np.isin(images.labels, _VEHICLES)))


def digits(images: Images) -> Images:
    """Dark on light, at half the size."""
    halved = images.pixels.reshape(-1, 14, 2, 14, 2, 1).mean((2, 4))
    return Images(255 - halved.astype(np.uint8), images.labels)


def make(folder: Path, cifar_10: str, mnist: str) -> None:
    colour, ink = (load_dataset(load_recipe("standard", data=source), download) for source in (cifar_10, mnist))
    for change, data, count in (photos, colour, None), (vehicles, colour, 20_000), (digits, ink, 10_000):
        train, test = change(data.train[:count]), change(data.test)
        arrays = {"x_train": train.pixels, "y_train": train.labels, "x_test": test.pixels, "y_test": test.labels}
        np.savez(folder / f"{change.__name__}.npz", **arrays)
    keras.utils.set_random_seed(0)
    fitted(pooling(colour.shape, len(_PHOTOS)), photos(colour.train), 30).save(folder / "photos.keras")


if __name__ == "__main__":
    make(Path(sys.argv[1]), *sys.argv[2:])
