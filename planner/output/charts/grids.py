"""The matrix and the gallery, as HTML. Unlike a plot, it wraps or scrolls in a narrow window and never shrinks."""

import base64
import io
from collections.abc import Sequence
from html import escape

import numpy as np
from PIL import Image

from ...files import Array
from .evidence_data import MatrixView, Tile

_MOST_LEVEL_HEADS = 7
_LOW, _HIGH = np.array([250, 243, 220]), np.array([96, 165, 222])
MATRIX_KEY = (
    "Accuracy in percent. A column is the defense that answers, underlined if the plan deploys it. "
    "A box marks those that the attack aimed at."
)
GALLERY_KEY = (
    "Each original with its true class, the smallest change found that fools the defense (amplified), and the result."
)


def matrix_html(view: MatrixView) -> str:
    heads = "".join(
        f'<th class="{"deployed" if is_deployed else ""}"><span>{escape(label)}</span></th>'
        for label, is_deployed in zip(view.columns, view.deployed, strict=True)
    )
    shades = np.rint(_LOW + view.values[..., None] / 100 * (_HIGH - _LOW)).astype(int).tolist()
    rows = (
        f"<tr><th>{escape(name)}</th>{''.join(map(_cell, values, aimed, colours, strict=True))}</tr>"
        for name, values, aimed, colours in zip(view.rows, view.values, view.aimed, shades, strict=True)
    )
    table = f"<table><thead><tr><td></td>{heads}</tr></thead><tbody>{''.join(rows)}</tbody></table>"
    width = " wide" if len(view.columns) > _MOST_LEVEL_HEADS else ""
    caption = escape(f"{view.title}. {MATRIX_KEY} {view.remark}".strip())
    return f'<p class="note">{caption}</p><div class="matrix{width}" tabindex="0">{table}</div>'


def _cell(value: float, is_aimed: bool, colour: Sequence[int]) -> str:
    kind = ' class="aimed"' if is_aimed else ""
    return f'<td{kind} style="color:#111;background:#{bytes(colour).hex()}">{value:.1f}</td>'


def gallery_html(label: str, tiles: Sequence[Tile]) -> str:
    def drawn(tile: Tile) -> str:
        pairs = zip(tile.images, tile.captions, strict=True)
        images = "".join(f'<img src="{_png(pixels)}" alt="{escape(caption)}">' for pixels, caption in pairs)
        captions = "".join(f"<span>{escape(caption)}</span>" for caption in tile.captions)
        return f'<div class="tile">{images}{captions}</div>'

    return f'<p><b>Fooling {escape(label)}</b></p><div class="gallery">{"".join(map(drawn, tiles))}</div>'


def _png(pixels: Array) -> str:
    content = io.BytesIO()
    Image.fromarray(np.broadcast_to(pixels, (*pixels.shape[:2], 3)).astype(np.uint8)).save(content, "PNG")
    return "data:image/png;base64," + base64.b64encode(content.getvalue()).decode()
