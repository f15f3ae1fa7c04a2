"""Data stored as image files, one folder per class."""

from pathlib import Path

import numpy as np

from planner.errors import InputError, some_of, unknown_name

from ..recipe import Recipe
from .arrays import MAX_CLASSES, Images, RawData, check_size, shuffled_order
from .image_files import image_files, is_hidden, read_images, usual_shape

_SPLIT_NAMES = ("train", "training"), ("test", "testing", "val", "valid", "validation")


def read_class_folders(root: Path, shape: tuple[int, ...] | None, recipe: Recipe, sample: int | None = None) -> RawData:
    """`root/CLASS/*` or `root/{train,test}/CLASS/*`. Classes are numbered in sorted order, as Keras does.

    With `sample`, only so many are decoded: of the test split if there is one.
    """
    # A data set may have a class called "train", which holds images where a split holds folders.
    splits = {folder.name.casefold(): folder for folder in _subfolders(root) if _subfolders(folder)}
    train_root, test_root = (next((splits[n] for n in names if n in splits), None) for names in _SPLIT_NAMES)
    is_split = bool(train_root or test_root)
    train_root = train_root if is_split else root
    first = train_root or test_root or root
    names = _class_order([folder.name for folder in _subfolders(first)], recipe.classes, first)
    train_files = _labelled_files(train_root, names) if train_root and not (sample and test_root) else {}
    test_files = _labelled_files(test_root, names) if test_root else {}
    if sample:
        train_files, test_files = (_sample(files, sample) for files in (train_files, test_files))
    elif train_root and (empty := set(range(len(names))) - set(train_files.values())):
        raise InputError(f"{train_root / names[min(empty)]}: no images in this class folder")
    if not train_files and not test_files:
        raise InputError(f"{test_root or first}: no images in its class folders")
    if shape is None or len(shape) == 2:
        usual = usual_shape(list(train_files or test_files))
        shape = (*(shape or usual[:2]), usual[2])
    check_size(len(train_files) + len(test_files), shape, str(root))
    train, test = (
        Images(read_images(list(files), shape, recipe.resizing), np.array(list(files.values()), np.int32))
        for files in (train_files, test_files)
    )
    return RawData(train or None, test or None, tuple(names), is_split)


def _sample(files: dict[Path, int], count: int) -> dict[Path, int]:
    paths = list(files)
    return {paths[index]: files[paths[index]] for index in shuffled_order(len(paths))[:count]}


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
