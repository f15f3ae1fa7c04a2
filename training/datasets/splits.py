"""Choosing the training and test images of a recipe."""

from collections.abc import Callable
from dataclasses import dataclass
from hashlib import blake2b
from importlib.resources import files
from pathlib import Path

import numpy as np

from planner.errors import InputError, unknown_name
from planner.files import Arrays

from ..recipe import DATA_NAMES, Recipe
from .arrays import Images, RawData, from_arrays, idx_files, read_idx, read_npz
from .folders import read_class_folders

_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.2, 10_000


@dataclass(frozen=True)
class Dataset:
    """Both splits are shuffled, so that any prefix is a fair sample."""

    train: Images
    test: Images
    class_names: tuple[str, ...]
    dropped_from_test: int

    @property
    def shape(self) -> tuple[int, ...]:
        return self.train.pixels.shape[1:]


def load_dataset(
    recipe: Recipe, download: Callable[[str], Arrays], model_shape: tuple[int, ...] | None = None
) -> Dataset:
    raw = _read(recipe, download, model_shape)
    if raw.test is None and recipe.classifier:
        raise InputError(
            f"{recipe.data}: your model has probably seen these images, so the data must bring its own test "
            "split: train/ and test/ folders, or x_test and y_test"
        )
    train, test = _shuffled(raw.train), raw.test
    classes = 1 + max(int(split.labels.max()) for split in (train, test) if split is not None)
    if len(np.unique(train.labels)) < 2:
        raise InputError(f"{recipe.data}: the training images need at least two classes")
    names = raw.class_names or recipe.classes or tuple(map(str, range(classes)))
    if len(names) < classes:
        raise InputError(f"{recipe.data}: the labels run to {classes - 1}, but --classes names {len(names)}")
    if test is None:
        train, test = _hold_out(train)
    if recipe.evaluate_on == "validation":
        train, test = _hold_out(train)
    seen = set(_digests(train))
    unseen = _shuffled(test[np.array([digest not in seen for digest in _digests(test)], bool)])
    if not len(unseen):
        raise InputError(f"{recipe.data}: no test images are left once those seen in training are dropped")
    return Dataset(train[: recipe.train_images], unseen, names, len(test) - len(unseen))


def _read(recipe: Recipe, download: Callable[[str], Arrays], model_shape: tuple[int, ...] | None) -> RawData:
    if recipe.data == "sample":
        return read_npz(Path(str(files("planner.data"))) / "samples" / "fashion-mnist.npz")
    if recipe.data in DATA_NAMES:
        return from_arrays(download(recipe.data), recipe.data)
    path = Path(recipe.data)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder, and " + unknown_name("data set", path.name, DATA_NAMES))
    if path.is_file():
        return read_idx(path.parent) if path in idx_files(path.parent).values() else read_npz(path)
    if idx_files(path):
        return read_idx(path)
    return read_class_folders(path, model_shape or recipe.image_size, recipe.classes)


def _shuffled(images: Images) -> Images:
    # Not the recipe's seed: studies with different seeds should share their test images.
    return images[np.random.RandomState(0).permutation(len(images))]


def _hold_out(images: Images) -> tuple[Images, Images]:
    kept = len(images) - min(_MOST_HELD_OUT, max(1, round(_HELD_OUT_SHARE * len(images))))
    return images[:kept], images[kept:]


def _digests(images: Images) -> list[bytes]:
    return [blake2b(image.tobytes(), digest_size=16).digest() for image in images.pixels]
