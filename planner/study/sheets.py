"""The rows of a CSV or xlsx file, however a spreadsheet saved it."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from itertools import islice

from ..errors import InputError
from ..files import decode

Rows = Iterator[tuple[int, list[str]]]
"""Cells, with the row number that an editor shows."""

_HEADER_WITHIN = 50
_MAX_UNZIPPED_BYTES = 256 * 2**20
# The reader allocates every cell up to the last one used.
_FAR_CELL = re.compile(rb'<c r="([A-Z]{3}\d+|[A-Z]+\d{6,})"[^>]*(?<!/)>')


def rows_from_header(content: bytes, source: str, is_header: Callable[[list[str]], bool]) -> Rows | None:
    """The header and all rows below it, or None if no row near the top is a header."""
    readings = _sheets(content, source) if content.startswith(b"PK\x03\x04") else _separations(content, source)
    for rows in readings:
        for number, cells in islice(rows, _HEADER_WITHIN):
            if is_header(cells):
                return _resume(number, cells, rows)
    return None


def _resume(number: int, header: list[str], rest: Rows) -> Rows:
    yield number, header
    yield from rest


def _separations(content: bytes, source: str) -> Iterator[Rows]:
    text = decode(content, source)

    def rows(separator: str) -> Rows:
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
        try:
            for cells in reader:
                yield reader.line_num, cells
        except csv.Error as error:
            raise InputError(f"{source}, row {reader.line_num}: {error}") from error

    return map(rows, ",;\t|")


def _sheets(content: bytes, source: str) -> Iterator[Rows]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_UNZIPPED_BYTES:
                raise InputError(f"{source}: it unpacks to more than {_MAX_UNZIPPED_BYTES // 2**20} MB")
            for name in archive.namelist():
                if "worksheets/" in name and (far := _FAR_CELL.search(archive.read(name))):
                    raise InputError(f"{source}: cell {far[1].decode()} lies beyond the size limits; clear it")
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for name in workbook.sheet_names:
            cells = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            yield enumerate(([_as_text(cell) for cell in row] for row in cells), start=1)
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{source}: not a readable xlsx file: {error}") from error


def _as_text(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
