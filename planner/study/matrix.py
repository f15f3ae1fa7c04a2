"""The accuracy matrix: one row per attack and target set, one column per defense."""

import csv
import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from ..files import Array
from .names import Roster

CLEAN = "clean"
Row = tuple[str, int]
"""An attack, and its target set as a mask."""


@dataclass(frozen=True, eq=False)
class Matrix:
    """Accuracies in percent."""

    clean: Array
    rows: list[Row]
    values: Array
    spellings: Mapping[str, str] = field(default_factory=dict)
    """Each attack as the file first writes it."""

    @cached_property
    def position(self) -> dict[Row, int]:
        return {row: number for number, row in enumerate(self.rows)}

    @cached_property
    def rows_of(self) -> dict[str, list[int]]:
        numbers: dict[str, list[int]] = {}
        for number, (attack, _) in enumerate(self.rows):
            numbers.setdefault(attack, []).append(number)
        return numbers

    @property
    def attacks(self) -> list[str]:
        return list(self.rows_of)

    def to_csv(self, defenses: Roster) -> str:
        # Without the sign, figures this low would read as fractions.
        unit = "%" if self.clean.min() <= 1 or any(row.max() <= 1 for row in self.values) else ""
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(["attack", "targets", *map(as_text_cell, defenses.ids)])
        for (attack, targets), values in [((CLEAN, 0), self.clean), *zip(self.rows, self.values, strict=True)]:
            names = attack, "+".join(defenses.ids_in(targets))
            writer.writerow([*map(as_text_cell, names), *(f"{value:.10g}{unit}" for value in values)])
        return text.getvalue()


def as_text_cell(text: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text


def from_text_cell(cell: str) -> str:
    cell = cell.strip()
    return cell[1:] if as_text_cell(cell[1:]) == cell else cell
