"""A report as a list of blocks, and its renderings. Blocks hold plain text; each rendering escapes it."""

import csv
import html
import io
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from ..study.matrix import as_text_cell

WIDTH = 80
Cell = str | float | None


class Digits(str):
    """A number that is already spelt out. It is aligned as numbers are."""


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    """Floats are shown to two decimals, and None as an empty cell."""

    def shown(self) -> list[list[str]]:
        return [[_shown(cell) for cell in row] for row in self.rows]

    def is_numeric(self, column: int) -> bool:
        return not any(type(row[column]) is str for row in self.rows)


@dataclass(frozen=True)
class Facts:
    entries: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Drawing:
    lines: Sequence[str]


Block = str | Table | Facts | Heading | Drawing


def interval_cell(interval: tuple[float, float] | None) -> Digits:
    return Digits("{:.1f}-{:.1f}".format(*interval) if interval else "")


def _shown(cell: Cell) -> str:
    return "" if cell is None else f"{cell:.2f}" if isinstance(cell, float) else str(cell)


def as_text(blocks: Sequence[Block]) -> str:
    parts = []
    for block in blocks:
        match block:
            case Table():
                parts.append(_text_table(block) + "\n")
            case Facts(entries):
                indent = 2 + max(len(title) for title, _ in entries)
                parts.append("".join(_fill(text, title.ljust(indent)) + "\n" for title, text in entries))
            case Heading(text):
                parts.append(_fill(text))
            case Drawing(lines):
                parts.append("\n".join(lines) + "\n")
            case _:
                parts.append("".join(_fill(line) + "\n" for line in block.splitlines()))
    return "\n".join(parts)


def _fill(text: str, title: str = "") -> str:
    return textwrap.fill(text, WIDTH, initial_indent=title, subsequent_indent=" " * len(title), break_on_hyphens=False)


def _text_table(table: Table) -> str:
    """Headers wrap first, then the widest text, until the table fits."""
    rows, columns = table.shown(), range(len(table.headers))
    shortest = [max(map(len, header.split()), default=1) for header in table.headers]
    widths = [max([shortest[column], *(len(row[column]) for row in rows)]) for column in columns]
    room = WIDTH - 2 * (len(widths) - 1)
    texts = [column for column in columns if not table.is_numeric(column)]
    while sum(widths) > room and texts and widths[widest := max(texts, key=widths.__getitem__)] > 12:
        widths[widest] -= 1
    for height in range(1, 6):
        needed = [_width_for(header, height, width) for header, width in zip(table.headers, widths, strict=True)]
        if sum(needed) <= room:
            widths = needed
            break

    is_text = [column in texts for column in columns]
    rule = ["-" * width for width in widths]
    return "\n".join(line for row in (table.headers, rule, *rows) for line in _text_row(row, widths, is_text))


def _text_row(cells: Sequence[str], widths: Sequence[int], is_text: Sequence[bool]) -> Iterator[str]:
    wrapped = [
        [cell] if len(cell) <= width else textwrap.wrap(cell, width, break_on_hyphens=False)
        for cell, width in zip(cells, widths, strict=True)
    ]
    for line in zip_longest(*wrapped, fillvalue=""):
        padded = [c.ljust(w) if left else c.rjust(w) for c, w, left in zip(line, widths, is_text, strict=True)]
        yield "  ".join(padded).rstrip()


def _width_for(header: str, height: int, least: int) -> int:
    widths = range(least, len(header))
    return next((w for w in widths if len(textwrap.wrap(header, w)) <= height), max(least, len(header)))


def escape_markdown(text: str) -> str:
    text = re.sub(r"([\\`*_\[\]<>|~$&#!@]|:(?=\S)|(?<=www)\.)", r"\\\1", text)
    return re.sub(r"^(\d*)([-+]|(?<=\d)[.)](?=\s))", r"\1\\\2", text)


def as_markdown(blocks: Sequence[Block]) -> str:
    parts = []
    for block in blocks:
        match block:
            case Table(headers):
                rule = ["---:" if block.is_numeric(column) else "---" for column in range(len(headers))]
                head = list(map(escape_markdown, headers))
                body = ([escape_markdown(c) if isinstance(c, str) else _shown(c) for c in row] for row in block.rows)
                parts.append("\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *body)))
            case Facts(entries):
                parts.append("\n".join(f"- **{escape_markdown(t)}:** {escape_markdown(text)}" for t, text in entries))
            case Heading(text):
                parts.append(f"## {escape_markdown(text)}")
            case Drawing(lines):
                parts.append("\n".join(f"    {line}" for line in lines))
            case _:
                parts.append(" ".join(map(escape_markdown, block.splitlines())))
    return "\n\n".join(parts) + "\n"


def as_html(blocks: Sequence[Block]) -> str:
    parts = []
    for block in blocks:
        match block:
            case Table(headers):
                kinds = ["number" if block.is_numeric(column) else "text" for column in range(len(headers))]
                rows = [
                    "".join(f'<{tag} class="{k}">{html.escape(c)}</{tag}>' for c, k in zip(row, kinds, strict=True))
                    for tag, row in [("th", headers), *(("td", row) for row in block.shown())]
                ]
                parts.append(f'<div class="sheet"><table><tr>{"</tr><tr>".join(rows)}</tr></table></div>')
            case Facts(entries):
                items = (f"<dt>{html.escape(title)}</dt><dd>{html.escape(text)}</dd>" for title, text in entries)
                parts.append(f'<dl class="facts">{"".join(items)}</dl>')
            case Heading(text):
                parts.append(f"<h3>{html.escape(text)}</h3>")
            case Drawing(lines):
                parts.append("<pre>" + html.escape("\n".join(lines)) + "</pre>")
            case _:
                parts.append(f"<p>{html.escape(block)}</p>")
    return "\n".join(parts)


STYLE = """
.sheet { overflow-x: auto; margin-bottom: .5rem }
.sheet table { border-collapse: collapse; width: 100%; font-size: .9rem; font-variant-numeric: tabular-nums }
.sheet th, .sheet td { padding: .35rem .5rem; border-bottom: 1px solid #8884; text-align: left; vertical-align: top }
.sheet .number { text-align: right }
.sheet .number + .text { padding-left: .7rem }
.note { font-size: .875rem; opacity: .85 }
pre { white-space: pre-wrap; overflow-wrap: anywhere }
.facts { display: grid; grid-template-columns: fit-content(35%) minmax(0, 1fr); gap: .3rem 1rem }
dl.facts { margin: 0; padding: 0 }
.facts dt { font-weight: 600 }
.facts dd { margin: 0; overflow-wrap: anywhere }
@media (max-width: 1000px) { .sheet table { font-size: .8rem } .sheet th, .sheet td { padding: .3rem .2rem } }
"""
"""For the markup of `as_html`, in light and dark themes alike."""


def as_csv(table: Table) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in (table.headers, *table.rows):
        writer.writerow(as_text_cell(cell) if isinstance(cell, str) else cell for cell in row)
    return text.getvalue()
