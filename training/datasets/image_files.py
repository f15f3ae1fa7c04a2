"""From image files to pixels."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from PIL import Image, ImageOps

from planner.errors import InputError
from planner.files import Array

from ..recipe import Resize

IMAGE_SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".png", ".ppm", ".pgm", ".tif", ".tiff", ".webp")
_FILES_PER_JOB, _FILES_FOR_PROCESSES = 500, 3000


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


def read_images(paths: Sequence[Path], shape: tuple[int, ...], resize: Resize) -> Array:
    """In processes, since Python itself takes most of the time on small images."""
    pixels, starts = np.empty((len(paths), *shape), np.uint8), range(0, len(paths), _FILES_PER_JOB)
    jobs = (delayed(_decoded)(list(map(str, paths[start : start + _FILES_PER_JOB])), shape, resize) for start in starts)
    processes = Parallel(-1 if len(paths) > _FILES_FOR_PROCESSES else 1, return_as="generator")
    for start, part in zip(starts, processes(jobs), strict=True):
        pixels[start : start + len(part)] = part
    return pixels


def _decoded(paths: Sequence[str], shape: tuple[int, ...], resize: Resize) -> Array:
    pixels = np.empty((len(paths), *shape), np.uint8)
    for index, path in enumerate(paths):
        with _opened(path) as image:
            converted, mode = _in_eight_bits(image), "L" if shape[2] == 1 else "RGB"
            converted = converted if converted.mode == mode else converted.convert(mode)
            pixels[index] = _resized(converted, shape, resize).reshape(shape)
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


def _resized(image: Image.Image, shape: tuple[int, ...], resize: Resize) -> Array:
    if image.size == (shape[1], shape[0]):
        return np.frombuffer(image.tobytes(), np.uint8)
    if resize != "bilinear":
        method = Image.Resampling.NEAREST if resize == "nearest" else Image.Resampling.BILINEAR
        return np.asarray(image.resize((shape[1], shape[0]), method))
    # Pillow antialiases whenever it resizes, but not when it transforms. In floats, since it would truncate.
    bands = (
        band.convert("F").transform(
            (shape[1], shape[0]), Image.Transform.EXTENT, (0, 0, *image.size), Image.Resampling.BILINEAR
        )
        for band in image.split()
    )
    return np.rint(np.stack([np.asarray(band) for band in bands], -1))
