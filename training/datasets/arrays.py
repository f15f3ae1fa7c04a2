"""Data stored as arrays: .npz archives and IDX files."""

import gzip
import math
import re
import struct
import zlib
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path

import numpy as np

from planner.errors import InputError, some_of
from planner.files import Array, Arrays, unpack_arrays

MAX_DATA_BYTES = 4 * 2**30
MAX_SIDE, MIN_SIDE = 512, 8
MAX_CLASSES = 1000


@dataclass(frozen=True)
class Images:
    """uint8 pixels shaped (image, row, column, channel), with a class number for each image."""

    pixels: Array
    labels: Array

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: slice | Array) -> Images:
        return Images(self.pixels[chosen], self.labels[chosen])

    def scaled(self) -> Array:
        return self.pixels.astype(np.float32) / 255

    def digests(self) -> list[str]:
        """One for each image, which tells it from others wherever it stands."""
        return image_digests(self.pixels)


def image_digests(pixels: Array) -> list[str]:
    return [blake2b(image.tobytes(), digest_size=8).hexdigest() for image in pixels]


@dataclass(frozen=True)
class RawData:
    train: Images | None
    """Or all images, if the data is not split."""
    test: Images | None
    class_names: tuple[str, ...] = ()
    is_split: bool = True


def shuffled_order(count: int) -> Array:
    # Not the recipe's seed: studies with different seeds should share their test images.
    return np.random.RandomState(0).permutation(count)


def from_arrays(arrays: Arrays, source: str) -> RawData:
    named = {name.casefold(): values for name, values in arrays.items()}

    def split(*spellings: tuple[str, str]) -> Images | None:
        for images, labels in spellings:
            if images in named and labels not in named:
                raise InputError(f"{source}: it has {images} but no {labels}")
            if images in named:
                pixels = as_pixels(named[images], f"{source}: {images}")
                return Images(pixels, as_labels(named[labels], len(pixels), f"{source}: {labels}"))
        return None

    named_train = split(("x_train", "y_train"), ("train_images", "train_labels"))
    train = named_train or split(("x", "y"), ("images", "labels"))
    test = split(("x_test", "y_test"), ("test_images", "test_labels"))
    if train is None and test is None:
        raise InputError(f"{source}: expected x_train and y_train, or x_test and y_test, not {some_of(arrays)}")
    if train and test and test.pixels.shape[1:] != train.pixels.shape[1:]:
        shapes = f"{train.pixels.shape[1:]} and {test.pixels.shape[1:]}"
        raise InputError(f"{source}: the training and test images differ in shape: {shapes}")
    return RawData(train, test, is_split=bool(named_train or test))


def read_npz(path: Path) -> RawData:
    return from_arrays(unpack_arrays(path, str(path), MAX_DATA_BYTES), str(path))


def as_pixels(values: Array, place: str) -> Array:
    if values.ndim == 3:
        values = values[..., None]
    if values.ndim == 4 and values.shape[1] in (1, 3) and values.shape[3] >= MIN_SIDE:
        values = values.transpose(0, 2, 3, 1)
    if values.ndim != 4 or values.shape[3] not in (1, 3) or not len(values) or values.dtype.kind not in "uifb":
        raise InputError(f"{place}: expected numbers shaped (images, height, width[, 1 or 3]), not {values.shape}")
    check_side(values.shape[1:], place)
    if values.dtype == np.uint8:
        return np.ascontiguousarray(values)
    low, high = values.min(), values.max()
    if not 0 <= low <= high <= 255 or (1 < high < 16 and values.dtype.kind == "f"):
        raise InputError(f"{place}: pixels run from {low:g} to {high:g}; give 0 to 1 or 0 to 255, not normalised")
    return np.ascontiguousarray(np.rint(values * 255.0 if high <= 1 else values), np.uint8)


def check_side(shape: tuple[int, ...], place: str) -> None:
    if not MIN_SIDE <= min(shape[:2]) <= max(shape[:2]) <= MAX_SIDE:
        raise InputError(
            f"{place}: images are {shape[0]} by {shape[1]} pixels; each side must be {MIN_SIDE} to {MAX_SIDE} "
            "(for image files, pass --image-size 224, say)"
        )


def as_labels(values: Array, count: int, place: str, classes: int = MAX_CLASSES) -> Array:
    if values.dtype.kind not in "uifb":
        raise InputError(f"{place}: labels must be class numbers from 0, not text")
    if values.ndim == 2 and values.shape[1] > 1 and not np.allclose(values.sum(1), 1, atol=0.01):
        raise InputError(f"{place}: labels shaped {values.shape} must be one-hot, with one class for each image")
    if values.ndim == 2:
        values = values[:, 0] if values.shape[1] == 1 else values.argmax(1)
    if values.shape != (count,):
        raise InputError(f"{place}: labels shaped {values.shape} for {count} images")
    if not ((values >= 0) & (values < classes) & (values % 1 == 0)).all():
        raise InputError(f"{place}: labels must be whole numbers from 0 to {classes - 1}")
    return values.astype(np.int32)


def idx_files(folder: Path) -> dict[str, Path]:
    """MNIST-style files in a folder, by the array that each holds."""
    found = {}
    for path in sorted(folder.iterdir()):
        match = re.search(r"(train|t10k|test)[-_.](images|labels)[-_.]idx", path.name.casefold())
        if match and path.is_file():
            found[f"{'train' if match[1] == 'train' else 'test'}_{match[2]}"] = path
    return found


def read_idx(folder: Path) -> RawData:
    return from_arrays({name: _read_idx_file(path) for name, path in idx_files(folder).items()}, str(folder))


def _read_idx_file(path: Path) -> Array:
    try:
        with gzip.open(path) if path.suffix.casefold() == ".gz" else path.open("rb") as file:
            zero, kind, dimensions = struct.unpack(">HBB", file.read(4))
            if (zero, kind) != (0, 8):
                raise ValueError("it does not start as an IDX file of unsigned bytes does")
            shape = struct.unpack(f">{dimensions}I", file.read(4 * dimensions))
            if math.prod(shape) > MAX_DATA_BYTES:
                raise ValueError(f"it is larger than the limit of {MAX_DATA_BYTES // 2**30} GB")
            content = file.read(math.prod(shape))
            if len(content) < math.prod(shape):
                raise ValueError("it is cut short")
    except (OSError, EOFError, ValueError, struct.error, zlib.error) as error:
        raise InputError(f"{path}: cannot be read: {error}") from error
    return np.frombuffer(content, np.uint8).reshape(shape)
