"""`planner predict` and `planner export`. TensorFlow runs in a worker, which keeps its noise off the terminal."""

import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from planner.errors import InputError, some_of
from planner.files import Array, unpack_arrays

from ..artifacts.store import Artifacts, Store
from ..datasets.image_files import Resizing, image_files, read_images
from ..serving.records import Trained
from ..setting import Setting
from ..tasks.definitions import Export, Predict, PredictRadii
from ..tasks.executor import Executor, LocalProcess

_VALUES_PER_JOB = 2**22


def predict(folder: Path, inputs: Sequence[Path], *, trust: bool, with_radii: bool = False) -> list[dict[str, Any]]:
    """Each image's name and class. `inputs` are image files, folders of them, or .npy or .npz arrays."""
    setting = _deployed(folder, trust)
    answers: list[dict[str, Any]] = []
    with _worker() as worker:
        for names, images in _batches(inputs, setting):
            worker.run(Predict(folder, trust, np.zeros((0, *setting.shape))))  # A fault here is not the images'.
            try:
                labels = worker.run(Predict(folder, trust, images))
            except InputError as error:
                raise InputError(f"{names[0]}: {error}") from error
            rows = [{"image": name, "class": setting.class_names[n]} for name, n in zip(names, labels, strict=True)]
            if with_radii:
                for row, radius in zip(rows, worker.run(PredictRadii(folder, trust, images)).tolist(), strict=True):
                    row[f"certified_{setting.recipe.norm}"] = math.floor(1e6 * radius) / 1e6
            answers += rows
    return answers


def export(folder: Path, target: Path, *, trust: bool) -> str:
    """Returns how to use it."""
    _deployed(folder, trust)
    with _worker() as worker:
        return worker.run(Export(folder, trust, target))


def _deployed(folder: Path, trust: bool) -> Setting:
    trained = Trained(folder, Artifacts(folder / "work"), trust=trust)
    trained.deployed()
    return trained.setting


@contextmanager
def _worker() -> Iterator[Executor]:
    """It leaves the run's folder as it is, which may be read-only."""
    with tempfile.TemporaryDirectory() as name, closing(LocalProcess(Store(Path(name)), Path(name, "log"))) as worker:
        yield worker


def _batches(inputs: Sequence[Path], setting: Setting) -> Iterator[tuple[list[str], Array]]:
    shape = setting.shape
    size = max(1, _VALUES_PER_JOB // int(np.prod(shape)))
    for path in inputs:
        if path.suffix.casefold() in (".npy", ".npz"):
            images = _read_array(path)
            images = images[None] if images.shape in (shape, shape[:2]) else images
            names = [f"{path}[{number}]" for number in range(len(images))]
            yield from ((names[at : at + size], images[at : at + size]) for at in range(0, len(names), size))
            continue
        if not (files := image_files(path) if path.is_dir() else [path]):
            raise InputError(f"{path}: no images in this folder")
        for at in range(0, len(files), size):
            yield (
                list(map(str, files[at : at + size])),
                read_images(files[at : at + size], Resizing(shape, setting.recipe.resizing, setting.recipe.crop)),
            )


def _read_array(path: Path) -> Array:
    if path.suffix.casefold() == ".npy":
        try:
            return np.atleast_1d(np.load(path, allow_pickle=False))
        except (OSError, ValueError, EOFError) as error:
            raise InputError(f"{path}: not a readable .npy file: {error}") from error
    arrays = unpack_arrays(path, str(path))
    for name in ("x_test", "test_images", "images", "x", *(arrays if len(arrays) == 1 else ())):
        if name in arrays:
            return np.atleast_1d(arrays[name])
    raise InputError(f"{path}: expected one array, or one named x_test, images or x; not {some_of(arrays)}")
