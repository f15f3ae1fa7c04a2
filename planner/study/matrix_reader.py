"""Reading an accuracy matrix as people type it and spreadsheets save it."""

import difflib
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError, some_of
from ..files import Array
from ..schema import check_name
from ..sets import as_table
from .matrix import CLEAN, Matrix, Row, from_text_cell
from .names import Roster, folded
from .sheets import Sheet, cell_text, find_table

MAX_ROWS, MAX_CELLS = 50_000, 5_000_000
_KEY_COLUMNS = {"attack": "attack", "attacks": "attack", "targets": "targets", "target": "targets"}
_REMARKS = re.compile(r"(note|remark|comment|source)s?")
_NO_ATTACK = {CLEAN, "no attack"}
_MOST_COMPARED_ATTACKS = 100


@dataclass(frozen=True)
class _Line:
    number: int
    row: Row
    values: Array
    signed: Array
    """Which values had a percent sign."""


def read_matrix(content: bytes, source: str, defenses: Roster, declared: Collection[str] = ()) -> Matrix:
    """`declared` are the attacks that the manifest names, which cannot be misspellings."""
    sheet = find_table(content, source, _is_header)
    if sheet is None:
        raise InputError(f"{source}: no header row; it must read: attack, targets, then one column per defense")
    source, header, layout = sheet.source, sheet.header, _Layout(sheet, defenses)
    lines: list[_Line] = []
    for number, cells in sheet.rows:
        if not any(map(cell_text, cells)) or cells == header or cell_text(cells[0]).startswith("#"):
            continue
        if len(lines) > MAX_ROWS or len(lines) * len(defenses) > MAX_CELLS:
            raise InputError(f"{source}: larger than the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells")
        lines.append(layout.read(number, cells, f"{source}, row {number}"))
    clean = next((line for line in lines if line.row == (CLEAN, 0)), None)
    if clean is None:
        raise InputError(f"{source}: no clean row; add one with the attack 'clean' and no targets")
    scale = _scale(lines, clean, source, defenses)
    distinct: dict[Row, _Line] = {}
    for line in lines:
        first = distinct.setdefault(line.row, line)
        if first is not line and not np.array_equal(first.values, line.values):
            what = " ".join([line.row[0], "+".join(defenses.ids_in(line.row[1]))]).strip()
            raise InputError(f"{source}: rows {first.number} and {line.number} both give {what}, and conflict")
    values = np.array([line.values for line in (distinct.pop(clean.row), *distinct.values())])
    if scale != 1:
        values = np.round(scale * values, 10)
    _refuse_misspelt_attacks(list(distinct.values()), {folded(name) for name in declared}, source)
    return Matrix(values[0], list(distinct), values[1:], layout.spellings)


def _refuse_misspelt_attacks(lines: Sequence[_Line], declared: Collection[str], source: str) -> None:
    """A misspelt row would count as an attack of its own, and leave a gap among those of the attack that was meant."""
    aimed: dict[str, dict[int, int]] = {}
    for line in lines:
        aimed.setdefault(line.row[0], {})[line.row[1]] = line.number
    commonest = sorted(aimed, key=lambda name: (-len(aimed[name]), name not in declared))[:_MOST_COMPARED_ATTACKS]
    for position, attack in enumerate(commonest):
        # Names such as pgd-10 and pgd-20 differ on purpose.
        others = [name for name in commonest[:position] if re.sub(r"\d", "", name) != re.sub(r"\d", "", attack)]
        gapped = [name for name in others if aimed[name].keys().isdisjoint(aimed[attack])]
        if attack not in declared and (meant := difflib.get_close_matches(attack, gapped, n=1, cutoff=0.8)):
            raise InputError(
                f"{source}, row {min(aimed[attack].values())}, column attack: {attack!r} looks like a misspelling of "
                f'{meant[0]!r}. If it is another attack, add [attacks."{attack}"] to study.toml'
            )


def _is_header(cells: list[str]) -> bool:
    return {_KEY_COLUMNS.get(folded(cell)) for cell in cells} >= {"attack", "targets"}


def _name_in(cell: str | float) -> str:
    return from_text_cell(cell_text(cell))


class _Layout:
    """Which column holds what."""

    def __init__(self, sheet: Sheet, defenses: Roster) -> None:
        self.defenses, self.is_text = defenses, sheet.is_text
        self.spellings: dict[str, str] = {}
        place = f"{sheet.source}, row {sheet.header_row}"
        columns: dict[str | int, int] = {}
        for column, cell in enumerate(map(_name_in, sheet.header)):
            if not cell:
                continue
            key: str | int | None = _KEY_COLUMNS.get(folded(cell))
            if cell not in defenses and _REMARKS.fullmatch(folded(cell)):
                key = cell
            elif key is None or (key in columns and cell in defenses):
                key = defenses.index(cell if cell in defenses else re.sub(r"\s*\(?%\)?$", "", cell), place)
            if columns.setdefault(key, column) != column:
                raise InputError(f"{place}: two columns are headed {cell!r}")
        if missing := [name for index, name in enumerate(defenses.ids) if index not in columns]:
            raise InputError(f"{place}: no column for the defense {some_of(missing)}")
        self.attack, self.targets = columns["attack"], columns["targets"]
        self.values = [columns[index] for index in range(len(defenses))]
        self.used, self.width = set(columns.values()), max(columns.values()) + 1
        # Figures that slip one column to the right would land in the unheaded ones.
        self.unheaded = [column for column in range(min(self.used), self.width) if column not in self.used]

    def read(self, number: int, cells: list[Any], place: str) -> _Line:
        cells = self._with_braces_joined(cells)
        cells += [""] * (self.width - len(cells))
        for column in [*self.unheaded, *range(self.width, len(cells))]:
            self._allow_remark(cell_text(cells[column]), column, place)
        row = self._row(_name_in(cells[self.attack]), _name_in(cells[self.targets]), place)
        texts = [cells[column] for column in self.values]
        try:
            values, signed = np.array(texts, float), np.zeros(len(texts), bool)
        except ValueError:
            texts = list(map(cell_text, texts))
            values = self._numbers(texts, place)
            signed = np.array(["%" in text for text in texts])
        if not (valid := (values >= 0) & (values <= 100)).all():
            index = int(valid.argmin())
            raise InputError(f"{self._cell(place, index)}: {cell_text(texts[index])[:40]} is outside 0 to 100")
        return _Line(number, row, values, signed)

    def _allow_remark(self, cell: str, column: int, place: str) -> None:
        """Words may stand beside the table. A figure there has slipped from its column."""
        if not re.fullmatch(r"[\d.,\s%]*\d[\d.,\s%]*", cell):
            return
        if self.is_text:
            raise InputError(
                f"{place}: more cells than the header has. Between commas, write 91.06 and none+ae, "
                "or put quotes around cells that hold a comma"
            )
        raise InputError(f"{place}: {cell[:40]} stands in column {column + 1}, which has no header; move or clear it")

    def _with_braces_joined(self, cells: list[Any]) -> list[Any]:
        """Undo the split of an unquoted `{None, AE}` at its comma."""
        start = self.targets
        if self.is_text and start < len(cells) and cells[start].lstrip().startswith("{"):
            end = next((column for column in range(start, len(cells)) if "}" in cells[column]), start)
            return [*cells[:start], ",".join(cells[start : end + 1]), *cells[end + 1 :]]
        return cells

    def _row(self, attack: str, targets: str, place: str) -> Row:
        try:
            spelling = check_name(attack.removesuffix("."))
        except ValueError as error:
            raise InputError(f"{place}, column attack: {error if attack else 'the cell is empty'}") from error
        attack = folded(spelling)
        self.spellings.setdefault(attack, spelling)
        names = [targets] if targets in self.defenses else re.sub(r"^[{\[]|[}\]]$", "", targets).split("+")
        if not all(name in self.defenses for name in names):
            names = [part for name in names for part in re.split("[,;]", name)]
        names = [name.strip() for name in names if name in self.defenses or name.strip() not in ("", "-")]
        if attack in _NO_ATTACK and names:
            raise InputError(f"{place}: the clean row has no targets; leave that cell empty")
        if attack not in _NO_ATTACK and not names and not targets.startswith("{"):
            raise InputError(f"{place}: {attack} has no targets; name the defenses that it aimed at")
        return (attack, self.defenses.mask(names, f"{place}, column targets")) if names else (CLEAN, 0)

    def _numbers(self, texts: list[str], place: str) -> Array:
        numbers: list[float] = []
        try:
            for text in texts:
                numbers.append(float(text.removesuffix("%").replace(",", ".")))
        except ValueError:
            cause = f"{text[:40]!r} is not a number" if text else "the cell is empty"
            raise InputError(f"{self._cell(place, len(numbers))}: {cause}") from None
        return np.array(numbers)

    def _cell(self, place: str, index: int) -> str:
        return f"{place}, column {self.defenses.ids[index]}"


def _scale(lines: list[_Line], clean: _Line, source: str, defenses: Roster) -> int:
    """100 for a matrix of fractions, 1 for one of percentages. A blend of the two is refused."""
    if all(line.values.max() <= 1 and not line.signed.any() for line in lines):
        return 100
    doubtful = [(clean, (clean.values > 0) & (clean.values <= 1) & ~clean.signed)]
    if any(line.signed.any() for line in lines) and all((line.values[~line.signed] <= 1).all() for line in lines):
        doubtful += [(line, (line.values > 0) & ~line.signed) for line in lines]
    for line in lines:
        if line.values.max() <= 1:  # Attacks seldom fell defenses that they did not aim at.
            doubtful.append((line, (line.values > 0) & ~line.signed & ~as_table([line.row[1]], len(defenses))[0]))
    for line, cells in doubtful:
        if cells.any():
            index = int(cells.argmax())
            value = line.values[index]
            raise InputError(
                f"{source}, row {line.number}, column {defenses.ids[index]}: {value:g} looks like a fraction "
                f"among percentages; write {100 * value:g}, or {value:g}% if you mean that"
            )
    return 1
