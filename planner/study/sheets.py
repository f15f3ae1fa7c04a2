"""The one table of a CSV or xlsx file, however a spreadsheet saved it."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from ..errors import InputError, some_of
from ..files import decode

Rows = Iterator[tuple[int, list[Any]]]
"""Cells, with the row number that a spreadsheet shows. A workbook's numbers stay floats, and all else is text."""
IsHeader = Callable[[list[str]], bool]

_HEADER_WITHIN = 50
_MAX_UNZIPPED_BYTES = 256 * 2**20
# The reader allocates every cell up to the last one used.
_FAR_CELL = re.compile(rb'<c r="([A-Z]{3}\d+|[A-Z]+\d{6,})"[^>]*(?<!/)>')


@dataclass(frozen=True)
class Sheet:
    """A header, and the rows below it."""

    source: str
    """The file, and in a workbook the sheet, as errors name them."""
    header_row: int
    header: list[Any]
    rows: Rows
    is_text: bool


def find_table(content: bytes, source: str, is_header: IsHeader) -> Sheet | None:
    """None if no row near the top is a header."""
    if content.startswith(b"PK\x03\x04"):
        return _in_workbook(content, source, is_header)
    text = decode(content, source)
    readings = (_from_header(_separated(text, mark, source), source, is_header, is_text=True) for mark in ",;\t|")
    return next(filter(None, readings), None)


def _from_header(rows: Rows, source: str, is_header: IsHeader, *, is_text: bool) -> Sheet | None:
    for number, cells in islice(rows, _HEADER_WITHIN):
        if is_header(list(map(cell_text, cells))):
            return Sheet(source, number, cells, rows, is_text)
    return None


def _separated(text: str, separator: str, source: str) -> Rows:
    number, reader = 0, csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    try:
        for number, cells in enumerate(reader, start=1):
            yield number, cells
    except csv.Error as error:
        raise InputError(f"{source}, row {number + 1}: {error}") from error


def _in_workbook(content: bytes, source: str, is_header: IsHeader) -> Sheet | None:
    """A hidden sheet is never read in place of what the user sees, and of two visible tables neither is."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    visible, hidden = {}, []
    try:
        _check_size(content, source)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for about in workbook.sheets_metadata:
            if about.typ != SheetTypeEnum.WorkSheet:
                continue
            rows = _rows_of(workbook.get_sheet_by_name(about.name, load_merged_cells=False))
            table = _from_header(rows, f"{source}, sheet {about.name!r}", is_header, is_text=False)
            if table and about.visible == SheetVisibleEnum.Visible:
                visible[repr(about.name)] = table
            elif table:
                hidden.append(repr(about.name))
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{source}: not a readable xlsx file: {error}") from error
    if len(visible) > 1:
        raise InputError(f"{source}: the sheets {some_of(visible)} each hold such a table; hide or delete all but one")
    if hidden and not visible:
        raise InputError(
            f"{source}: only the hidden sheet {some_of(hidden)} has the header row; "
            "unhide it, or correct the visible sheet's header"
        )
    return next(iter(visible.values()), None)


def _check_size(content: bytes, source: str) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MAX_UNZIPPED_BYTES:
            raise InputError(f"{source}: it unpacks to more than {_MAX_UNZIPPED_BYTES // 2**20} MB")
        for name in archive.namelist():
            if "worksheets/" in name and (far := _FAR_CELL.search(archive.read(name))):
                raise InputError(f"{source}: cell {far[1].decode()} lies beyond the size limits; clear it")


def _rows_of(sheet: Any) -> Rows:
    for number, cells in enumerate(sheet.to_python(skip_empty_area=False, preserve_errors=True), start=1):
        yield number, [cell if type(cell) is float else str(cell) for cell in cells]


def cell_text(cell: str | float) -> str:
    return cell.strip() if isinstance(cell, str) else str(cell).removesuffix(".0")
