"""Data stored as image files, one folder per class."""

from pathlib import Path

import numpy as np

from planner.errors import InputError, some_of, unknown_name

from ..recipe import Recipe
from .arrays import MAX_CLASSES, Images, RawData, check_size
from .image_files import image_files, is_hidden, read_images, usual_shape

_TRAIN_NAMES = ("train", "training")
_TEST_NAMES = ("test", "testing", "val", "valid", "validation")


def read_class_folders(root: Path, shape: tuple[int, ...] | None, recipe: Recipe) -> RawData:
    """`root/CLASS/*` or `root/{train,test}/CLASS/*`. Classes are numbered in sorted order, as Keras does."""
    children = {folder.name.casefold(): folder for folder in _subfolders(root)}
    train_root = next((children[name] for name in _TRAIN_NAMES if name in children), root)
    # A data set may have a class called "train", which holds images where a split holds folders.
    if not _subfolders(train_root):
        train_root = root
    test_root = next((children[name] for name in _TEST_NAMES if name in children and train_root != root), None)
    names = _class_order([folder.name for folder in _subfolders(train_root)], recipe.classes, train_root)
    train_files = _labelled_files(train_root, names)
    test_files = _labelled_files(test_root, names) if test_root else {}
    if empty := set(range(len(names))) - set(train_files.values()):
        raise InputError(f"{train_root / names[min(empty)]}: no images in this class folder")
    if shape is None or len(shape) == 2:
        usual = usual_shape(list(train_files))
        shape = (*(shape or usual[:2]), usual[2])
    check_size(len(train_files) + len(test_files), shape, str(root))
    train, test = (
        Images(read_images(list(files), shape, recipe.resizing), np.array(list(files.values()), np.int32))
        for files in (train_files, test_files)
    )
    return RawData(train, test if len(test) else None, tuple(names))


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not is_hidden(path.name))


def _class_order(found: list[str], wanted: tuple[str, ...], root: Path) -> list[str]:
    if not 2 <= len(found) <= MAX_CLASSES:
        raise InputError(f"{root}: expected IDX files, or 2 to {MAX_CLASSES} class folders; found {len(found)}")
    if not wanted:
        return found
    by_folded = {name.casefold(): name for name in found}
    if sorted(name.casefold() for name in wanted) != sorted(by_folded):
        raise InputError(f"{root}: --classes must list each class folder once: {some_of(found, 20)}")
    return [by_folded[name.casefold()] for name in wanted]


def _labelled_files(root: Path, names: list[str]) -> dict[Path, int]:
    numbers = {name.casefold(): number for number, name in enumerate(names)}
    if len(numbers) < len(names):
        raise InputError(f"{root}: two class folders differ only in letter case; merge or rename them")
    files: dict[Path, int] = {}
    for folder in _subfolders(root):
        if folder.name.casefold() not in numbers:
            raise InputError(f"{folder}: " + unknown_name("class", folder.name, names))
        files |= dict.fromkeys(image_files(folder), numbers[folder.name.casefold()])
    return files
