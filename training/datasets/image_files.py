"""From image files to pixels."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from planner.errors import InputError
from planner.files import Array

from ..recipe import Resize

IMAGE_SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".png", ".ppm", ".pgm", ".tif", ".tiff", ".webp")
_FILTERS = {
    "nearest": Image.Resampling.NEAREST,
    "antialiased": Image.Resampling.BILINEAR,
    "bicubic": Image.Resampling.BICUBIC,
}


@dataclass(frozen=True)
class Resizing:
    shape: tuple[int, ...]
    method: Resize
    crop: float | None = None


def image_files(folder: Path) -> list[Path]:
    """In sorted order. By names, since paths are slow to make and to compare."""
    found = []
    for root, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not is_hidden(name)]
        here = Path(root)
        names = [name for name in names if name.casefold().endswith(IMAGE_SUFFIXES) and not is_hidden(name)]
        found += [((*here.parts, name), here / name) for name in names]
    return [path for _, path in sorted(found)]


def is_hidden(name: str) -> bool:
    return name.startswith((".", "__"))


def read_images(paths: Sequence[str | Path], resizing: Resizing) -> Array:
    shape = resizing.shape
    pixels = np.empty((len(paths), *shape), np.uint8)
    for index, path in enumerate(paths):
        with _opened(path) as image:
            converted, mode = _in_eight_bits(image), "L" if shape[2] == 1 else "RGB"
            converted = converted if converted.mode == mode else converted.convert(mode)
            pixels[index] = _fitted(converted, resizing).reshape(shape)
    return pixels


def usual_shape(paths: Sequence[Path]) -> tuple[int, ...]:
    sizes: Counter[tuple[int, int]] = Counter()
    channels = 1
    for path in paths[:: max(1, len(paths) // 200)]:
        with _opened(path) as image:
            sizes[image.height, image.width] += 1
            channels = channels if Image.getmodebase(_in_eight_bits(image).mode) == "L" else 3
    return (*sizes.most_common(1)[0][0], channels)


@contextmanager
def _opened(path: Path | str) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            ImageOps.exif_transpose(image, in_place=True)
            yield image
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: not a readable image: {error}") from error


def _in_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversions clip deep images, and drop transparency even where it is the whole picture."""
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format in ("PPM", "PNG")):
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.mode in ("I", "F"):
        values = np.asarray(image)
        if image.mode == "I" or not 0 <= values.min() <= values.max() <= 1:
            raise ValueError(
                f"its 32-bit pixels run from {values.min():g} to {values.max():g}, and nothing says which value is "
                "white; save it with 8 or 16 bits, or as floats from 0 to 1"
            )
        return Image.fromarray(np.rint(255 * values).astype(np.uint8))
    if image.has_transparency_data:
        rgba = np.asarray(image.convert("RGBA"))
        if np.ptp(rgba[..., 3]) and not np.ptp(rgba[..., :3], axis=(0, 1)).any():
            return Image.fromarray(rgba[..., 3])
    return image


def _fitted(image: Image.Image, resizing: Resizing) -> Array:
    """A crop comes after resizing, with the rounding of torchvision and Hugging Face."""
    rows, columns = resizing.shape[:2]
    if resizing.crop is None:
        return _resized(image, resizing.shape, resizing.method)
    scale = max(int(rows / resizing.crop + 1e-6) / image.height, int(columns / resizing.crop + 1e-6) / image.width)
    height, width = (int(scale * side + 1e-6) for side in (image.height, image.width))
    top, left = (height - rows) // 2, (width - columns) // 2
    return _resized(image, (height, width), resizing.method).reshape(height, width, -1)[
        top : top + rows, left : left + columns
    ]


def _resized(image: Image.Image, shape: tuple[int, ...], resize: Resize) -> Array:
    if image.size == (shape[1], shape[0]):
        return np.frombuffer(image.tobytes(), np.uint8)
    if resize != "bilinear":
        return np.asarray(image.resize((shape[1], shape[0]), _FILTERS[resize]))
    # Pillow antialiases whenever it resizes, but not when it transforms. In floats, since it would truncate.
    bands = (
        band.convert("F").transform(
            (shape[1], shape[0]), Image.Transform.EXTENT, (0, 0, *image.size), Image.Resampling.BILINEAR
        )
        for band in image.split()
    )
    return np.rint(np.stack([np.asarray(band) for band in bands], -1))
