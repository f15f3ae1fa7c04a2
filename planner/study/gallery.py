"""A few originals beside their adversarial versions. It is a file apart, since images may be private."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..files import Array, pack_arrays, unpack_arrays
from .folder import GALLERY


@dataclass(frozen=True, eq=False)
class Gallery:
    defenses: list[str]
    classes: list[str]
    """Each image's true class."""
    originals: Array
    """uint8, shaped (image, row, column, channel)."""
    examples: Array
    """As `originals`, for each defense."""
    norms: Array
    """Shaped (defense, image); infinite where no example was found."""
    answers: Array | None = None
    """Shaped as `norms`: the name of the class that each defense gives its example."""

    def to_bytes(self) -> bytes:
        arrays = {name: np.asarray(values) for name, values in vars(self).items() if values is not None}
        return pack_arrays(arrays, compress=True)


def load_gallery(folder: Path | None) -> Gallery | None:
    if folder is None or not (path := folder / GALLERY).is_file():
        return None
    arrays = unpack_arrays(path, str(path), 256 * 2**20)
    try:
        defenses, classes = ([str(name) for name in arrays[key]] for key in ("defenses", "classes"))
        originals, examples, norms = arrays["originals"], arrays["examples"], arrays["norms"].astype(float)
        expected = (len(defenses), len(classes), *originals.shape[1:3])
        if examples.shape not in ((*expected, 1), (*expected, 3)) or examples.shape[1:] != originals.shape:
            raise ValueError("its images have the wrong shapes")
        if not examples.size or examples.dtype != np.uint8 or originals.dtype != np.uint8:
            raise ValueError("it needs at least one image, of the type uint8")
        answers = arrays["answers"].reshape(expected[:2]) if "answers" in arrays else None
        return Gallery(defenses, classes, originals, examples, norms.reshape(expected[:2]), answers)
    except (KeyError, ValueError, TypeError) as error:
        raise InputError(f"{path}: not a gallery: {error}") from error
