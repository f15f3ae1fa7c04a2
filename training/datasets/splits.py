"""Choosing the training and test images of a recipe."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path

import numpy as np

from planner.errors import InputError
from planner.files import Arrays
from planner.paths import DATA_NAMES

from ..artifacts.digests import key_of
from ..inputs import Described
from ..recipe import Recipe
from .arrays import Images, RawData, from_arrays, idx_files, read_idx, read_npz, shuffled_order
from .label_tables import TABLE_SUFFIXES
from .labelled_files import read_labelled_files

_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.2, 10_000
_CHOOSING_SHARE, _MOST_FOR_CHOOSING = 0.15, 2_000


@dataclass(frozen=True)
class Dataset:
    """Both splits are shuffled, so that any prefix is a fair sample."""

    train: Images
    test: Images
    class_names: tuple[str, ...]
    dropped_from_test: int
    is_from_files: bool
    held_out: Images
    """Training images that nothing is trained on, if the recipe says so."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.train.pixels.shape[1:]

    @cached_property
    def digest(self) -> str:
        """Of the labelled training images, in whatever order."""
        return key_of(self.shape, sorted(zip(self.train.digests(), self.train.labels.tolist(), strict=True)))


@dataclass(frozen=True)
class Sample:
    """Shuffled test images, for a model that is already trained."""

    images: Images
    class_names: tuple[str, ...]
    is_from_files: bool
    is_split: bool
    """Whether the data itself calls them test images."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.images.pixels.shape[1:]


def load_test_images(recipe: Recipe, download: Callable[[str], Arrays], model: Described, count: int) -> Sample:
    raw = _read(recipe, download, model, count)
    images = raw.test if raw.is_split else raw.train
    if images is None:
        raise InputError(
            f"{recipe.data}: it has training images alone, on which a model looks better than it is; "
            "add test/, or x_test and y_test"
        )
    is_from_files = bool(raw.class_names)
    images = images if is_from_files else _shuffled(images)[:count]
    return Sample(images, _class_names(raw, recipe, model), is_from_files, raw.is_split)


def load_dataset(recipe: Recipe, download: Callable[[str], Arrays], model: Described | None = None) -> Dataset:
    raw = _read(recipe, download, model := model or Described())
    if raw.train is None:
        raise InputError(f"{recipe.data}: it has test images alone; training needs train/, or x_train and y_train")
    if raw.test is None and recipe.classifier:
        raise InputError(
            f"{recipe.data}: your model has probably seen these images, so the data must bring its own test "
            "split: train/ and test/ folders, a split column, or x_test and y_test"
        )
    train, test = _shuffled(raw.train), raw.test
    if len(np.unique(train.labels)) < 2:
        raise InputError(f"{recipe.data}: the training images need at least two classes")
    names = _class_names(raw, recipe, model)
    if test is None:
        train, test = _hold_out(train)
    if recipe.evaluate_on == "validation":
        train, test = _hold_out(train)
    seen = set(digests := train.digests())
    unseen = _shuffled(test[np.array([digest not in seen for digest in test.digests()], bool)])
    if not len(unseen):
        raise InputError(f"{recipe.data}: no test images are left once those seen in training are dropped")
    held_out = train[:0]
    if recipe.hold_out:
        is_held = np.isin(digests, digests[-min(_MOST_FOR_CHOOSING, max(1, round(_CHOOSING_SHARE * len(train)))) :])
        train, held_out = train[~is_held], train[is_held]
        if len(np.unique(train.labels)) < 2:
            raise InputError(f"{recipe.data}: too few training images are left once some are held out")
    dropped = len(test) - len(unseen)
    return Dataset(train[: recipe.train_images], unseen, names, dropped, bool(raw.class_names), held_out)


def _class_names(raw: RawData, recipe: Recipe, model: Described) -> tuple[str, ...]:
    labels = np.concatenate([split.labels for split in (raw.train, raw.test) if split])
    classes = 1 + int(labels.max())
    known = model.class_names if len(model.class_names) >= classes else ()
    names = raw.class_names or recipe.classes or known or tuple(map(str, range(classes)))
    if len(names) == classes - 1 and labels.min() == 1:
        raise InputError(f"{recipe.data}: the labels run from 1, but classes are numbered from 0; subtract 1")
    if len(names) < classes:
        raise InputError(f"{recipe.data}: the labels run to {classes - 1}, but --classes names {len(names)}")
    return names


def _read(recipe: Recipe, download: Callable[[str], Arrays], model: Described, sample: int | None = None) -> RawData:
    if recipe.data == "sample":
        return read_npz(Path(str(files("planner.data"))) / "samples" / "fashion-mnist.npz")
    if recipe.data in DATA_NAMES:
        return from_arrays(download(recipe.data), recipe.data)
    path = Path(recipe.data)
    if not path.exists():
        raise InputError(
            f"{path}: no such file or folder; say where it is with --data, or name one of {', '.join(DATA_NAMES)}"
        )
    if path.is_file() and path.suffix.casefold() not in TABLE_SUFFIXES:
        return read_idx(path.parent) if path in idx_files(path.parent).values() else read_npz(path)
    if path.is_dir() and idx_files(path):
        return read_idx(path)
    return read_labelled_files(path, model, recipe, sample)


def _shuffled(images: Images) -> Images:
    return images[shuffled_order(len(images))]


def _hold_out(images: Images) -> tuple[Images, Images]:
    kept = len(images) - min(_MOST_HELD_OUT, max(1, round(_HELD_OUT_SHARE * len(images))))
    return images[:kept], images[kept:]
