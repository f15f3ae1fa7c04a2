"""Data stored as image files, with their classes from folders or from a table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from planner.errors import InputError, some_of, unknown_name

from ..inputs import Described
from ..recipe import Recipe
from .arrays import MAX_CLASSES, RawData, check_side, shuffled_order
from .decoded import decoded
from .image_files import Resizing, image_files, is_hidden, usual_shape
from .label_tables import SPLIT_NAMES, Labelled, comparable, read_label_table


@dataclass(frozen=True)
class _Listing:
    train: Labelled
    test: Labelled
    classes: list[str]
    """In their usual order."""
    is_split: bool


def read_labelled_files(source: Path, model: Described, recipe: Recipe, sample: int | None = None) -> RawData:
    """With `sample`, only so many are decoded: of the test split if there is one."""
    listing = _in_folders(source, is_sampled=bool(sample)) if source.is_dir() else _in_table(source)
    names, numbers = _numbered(
        listing.classes, recipe.classes or model.class_names, source, is_stated=bool(recipe.classes)
    )
    train, test = listing.train, listing.test
    if sample:
        train, test = {} if test else _sample(train, sample), _sample(test, sample)
    shape = model.shape
    if shape is None:
        usual = usual_shape(list(train or test))
        shape = (*(recipe.image_size or usual[:2]), model.channels or usual[2])
    check_side(shape, str(source))
    resizing = Resizing(shape, recipe.resizing, recipe.crop)
    train_images, test_images = (
        decoded(list(files), np.array([numbers[name] for name in files.values()], np.int32), resizing)
        if files
        else None
        for files in (train, test)
    )
    return RawData(train_images, test_images, tuple(names), listing.is_split)


def _in_table(path: Path) -> _Listing:
    train, test, is_split = read_label_table(path)
    classes = {*train.values(), *test.values()}
    if all(name.isdecimal() for name in classes) and (last := max(map(int, classes))) < MAX_CLASSES:
        train, test = ({file: str(int(name)) for file, name in split.items()} for split in (train, test))
        return _Listing(train, test, list(map(str, range(last + 1))), is_split)
    return _Listing(train, test, sorted(classes), is_split)


def _in_folders(root: Path, *, is_sampled: bool) -> _Listing:
    """`root/CLASS/*` or `root/{train,test}/CLASS/*`. Classes are numbered in sorted order, as Keras does."""
    # A data set may have a class called "train", which holds images where a split holds folders.
    splits = {folder.name.casefold(): folder for folder in _subfolders(root) if _subfolders(folder)}
    train_root, test_root = (next((splits[n] for n in names if n in splits), None) for names in SPLIT_NAMES)
    is_split = bool(train_root or test_root)
    train_root = train_root if is_split else root
    first = train_root or test_root or root
    names = [folder.name for folder in _subfolders(first)]
    if not 2 <= len(names) <= MAX_CLASSES:
        advice = "; if a table has the labels, name that file" if len(names) < 2 else ""
        raise InputError(
            f"{first}: expected IDX files, or 2 to {MAX_CLASSES} class folders; found {len(names)}{advice}"
        )
    train = _files_in(train_root, names) if train_root and not (is_sampled and test_root) else {}
    test = _files_in(test_root, names) if test_root else {}
    if train_root and not is_sampled and (empty := set(names) - set(train.values())):
        raise InputError(f"{train_root / min(empty)}: no images in this class folder")
    if not train and not test:
        raise InputError(f"{test_root or first}: no images in its class folders")
    return _Listing(train, test, names, is_split)


def _sample(files: Labelled, count: int) -> Labelled:
    paths = list(files)
    return {paths[index]: files[paths[index]] for index in shuffled_order(len(paths))[:count]}


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not is_hidden(path.name))


def _files_in(root: Path, names: list[str]) -> Labelled:
    spellings = {name.casefold(): name for name in names}
    if len(spellings) < len(names):
        raise InputError(f"{root}: two class folders differ only in letter case; merge or rename them")
    files: Labelled = {}
    for folder in _subfolders(root):
        if folder.name.casefold() not in spellings:
            raise InputError(f"{folder}: " + unknown_name("class", folder.name, names))
        files |= dict.fromkeys(image_files(folder), spellings[folder.name.casefold()])
    return files


def _numbered(
    found: list[str], outputs: Sequence[str], source: Path, *, is_stated: bool
) -> tuple[Sequence[str], dict[str, int]]:
    """All classes, and the number of each that the data has. `outputs` may name more than it has."""
    if not 2 <= len(found) <= MAX_CLASSES:
        raise InputError(f"{source}: expected 2 to {MAX_CLASSES} classes; found {len(found)}")
    matches = _matches(found, outputs)
    if outputs and not any(matches.values()) and all(n.isdecimal() and int(n) < len(outputs) for n in found):
        return outputs, {name: int(name) for name in found}
    if not outputs or (not is_stated and len(outputs) == len(found) and not any(matches.values())):
        return found, {name: number for number, name in enumerate(found)}
    uses = Counter(numbers[0] for numbers in matches.values() if numbers)
    for name, numbers in matches.items():
        if not numbers:
            listed = "--classes must list each class folder once" if is_stated else "the model does not answer it"
            raise InputError(f"{source}: {listed}: " + unknown_name("class", name, outputs))
        if len(numbers) > 1 or uses[numbers[0]] > 1:
            fits = some_of(f"{outputs[number]!r} ({number})" for number in numbers)
            raise InputError(
                f"{source}: the class {name!r} is ambiguous, as it fits {fits}; use full names, or numbers"
            )
    return outputs, {name: numbers[0] for name, numbers in matches.items()}


def _matches(found: list[str], outputs: Sequence[str]) -> dict[str, list[int]]:
    """By the closest spelling that fits. An output may have several names, as in "tabby, tabby cat"."""

    def plain(name: str) -> str:
        return " ".join(comparable(name).replace("_", " ").replace("-", " ").split())

    tables: list[dict[str, list[int]]] = [{}, {}, {}]
    for number, name in enumerate(outputs):
        for table, keys in zip(tables, ([name], [plain(name)], set(map(plain, name.split(",")))), strict=True):
            for key in keys:
                table.setdefault(key, []).append(number)
    return {name: tables[0].get(name) or tables[1].get(plain(name)) or tables[2].get(plain(name), []) for name in found}
