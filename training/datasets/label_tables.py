"""Labels from a table with a row for each image file."""

import os
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from planner.errors import InputError, unknown_name
from planner.files import read_bytes
from planner.study.sheets import cell_text, find_table

from .image_files import image_files

Labelled = dict[Path, str]
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
SPLIT_NAMES = ("train", "training"), ("test", "testing", "val", "valid", "validation")
_FILE = ("file", "filename", "filepath", "path", "image", "imagename", "imagepath", "imageid", "img", "id")
_LABEL = ("label", "class", "classname", "category", "target", "labels")
_SPLIT = ("split", "set", "subset")


def read_label_table(path: Path) -> tuple[Labelled, Labelled, bool]:
    """Training and test files, in sorted order, and whether the table tells them apart."""
    sheet = find_table(read_bytes(path), str(path), lambda row: None not in (_column(row, _FILE), _column(row, _LABEL)))
    if sheet is None:
        raise InputError(
            f"{path}: expected a header with the columns file and label, and split if there is a test split"
        )
    header, files = list(map(cell_text, sheet.header)), _Files(path.parent)
    columns = [at for names in (_FILE, _LABEL, _SPLIT) if (at := _column(header, names)) is not None]
    splits: dict[str, Labelled] = {}
    seen: dict[Path, tuple[int, str, str]] = {}
    spellings: dict[str, str] = {}
    for number, cells in sheet.rows:
        name, label, *rest = (cell_text(cells[at]) if at < len(cells) else "" for at in columns)
        place, split = f"{sheet.source}, row {number}", rest[0].casefold() if rest else "train"
        if not name and not label:
            continue
        if not name or not label:
            raise InputError(f"{place}: the {'label' if name else 'file'} is missing")
        if not label.replace("\N{NO-BREAK SPACE}", " ").replace("\N{ZERO WIDTH JOINER}", "").isprintable():
            raise InputError(f"{place}: the label {label!r} has a character that cannot be printed")
        if split not in (known := [*SPLIT_NAMES[0], *SPLIT_NAMES[1]]):
            raise InputError(f"{place}: " + unknown_name("split", split, known))
        file, label = files.find(name, place), spellings.setdefault(comparable(label), label)
        if seen.setdefault(file, (number, label, split))[1:] != (label, split):
            raise InputError(f"{place}: row {seen[file][0]} gives {name} another label or split")
        splits.setdefault(split, {})[file] = label
    if not splits:
        raise InputError(f"{sheet.source}: no row names an image")
    train, test = (next((splits[name] for name in names if name in splits), {}) for names in SPLIT_NAMES)
    return dict(sorted(train.items())), dict(sorted(test.items())), len(columns) > 2


def comparable(name: str) -> str:
    """macOS stores an accent apart from its letter, and a table does not."""
    return unicodedata.normalize("NFC", name).casefold()


def _column(header: list[str], names: Sequence[str]) -> int | None:
    plain = ["".join(filter(str.isalnum, title.casefold())) for title in header]
    return next((plain.index(name) for name in names if name in plain), None)


class _Files:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def find(self, name: str, place: str) -> Path:
        """By its path from the table, or else by its name anywhere below, with or without a suffix."""
        if os.path.isfile(direct := self._folder / name.replace("\\", "/")):
            return direct
        found = self._by_name.get(comparable(name).replace("\\", "/"), [])
        if len(found) != 1:
            cause = (
                f"it could be {found[0]} or {found[1]}; give its path" if found else f"no such image in {self._folder}"
            )
            raise InputError(f"{place}: {name}: {cause}")
        return found[0]

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        found: dict[str, list[Path]] = {}
        for path in image_files(self._folder):
            for name in {path.name, path.stem, path.relative_to(self._folder).as_posix()}:
                found.setdefault(comparable(name), []).append(path)
        return found
