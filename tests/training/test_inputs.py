"""Recipes and data sets."""

import gzip
import re
import struct

import numpy as np
import pytest

from planner import InputError, PlannerError
from planner.training.backend import keras
from planner.training.datasets import load_dataset
from planner.training.recipe import bundled_recipes, load_recipe
from planner.training.store import Progress
from planner.training.worker.tasks import download

PIXELS = np.random.default_rng(0).integers(256, size=(30, 8, 10), dtype=np.uint8)
LABELS = np.arange(30, dtype=np.uint8) % 3


def dataset(path):
    return load_dataset(load_recipe("quick", data=str(path)), download=None)


def as_set(images):
    return {(pixels.tobytes(), label) for pixels, label in zip(images.pixels, images.labels, strict=True)}


def test_idx_files_and_arrays_agree(tmp_path):
    for split, part in {"train": slice(20), "t10k": slice(20, 30)}.items():
        for kind, values in {"images-idx3": PIXELS[part], "labels-idx1": LABELS[part]}.items():
            header = struct.pack(f">HBB{values.ndim}I", 0, 8, values.ndim, *values.shape)
            (tmp_path / f"{split}-{kind}-ubyte.gz").write_bytes(gzip.compress(header + values.tobytes()))
    arrays = {
        "X_train": PIXELS[:20] / 255,
        "y_train": np.eye(3)[LABELS[:20]],
        "x_test": PIXELS[20:],
        "y_test": LABELS[20:],
    }
    np.savez(tmp_path / "data.npz", **arrays)
    for data in dataset(tmp_path), dataset(tmp_path / "data.npz"):
        assert as_set(data.train) == {
            (pixels.tobytes(), label) for pixels, label in zip(PIXELS[:20], LABELS, strict=False)
        }
        assert (len(data.test), data.shape) == (10, (8, 10, 1))


def test_a_held_out_split_shares_no_image_with_training(tmp_path):
    np.savez(tmp_path / "data.npz", x=np.concatenate([PIXELS, PIXELS[:15]]), y=np.concatenate([LABELS, LABELS[:15]]))
    data = dataset(tmp_path / "data.npz")
    assert data.dropped_from_test
    assert not as_set(data.train) & as_set(data.test)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": PIXELS / 64 - 2, "y": LABELS}, "not normalised"),
        ({"x": PIXELS, "y": LABELS[:5]}, "for 30 images"),
        ({"x": PIXELS}, "has x but no y"),
        ({"x": np.array([{}]), "y": LABELS}, "not a readable .npz"),
    ],
)
def test_bad_arrays(tmp_path, arrays, message):
    np.savez(tmp_path / "data.npz", **arrays)
    with pytest.raises(InputError, match=re.escape(message)):
        dataset(tmp_path / "data.npz")


def test_being_offline_gets_a_clear_message(monkeypatch, tmp_path):
    def offline():
        raise OSError("Name or service not known")

    monkeypatch.setenv("KERAS_HOME", str(tmp_path))
    monkeypatch.setattr(keras.datasets.mnist, "load_data", offline)
    with pytest.raises(PlannerError, match=r"offline\? Give a local copy with --data"):
        download("mnist")


@pytest.mark.parametrize("name", bundled_recipes())
def test_bundled_recipes_have_their_data_sets_radius(name):
    recipe = load_recipe(name)
    assert recipe.radius == {"mnist": 1.5, "cifar-10": 0.5}.get(recipe.data, 1.0)


def test_a_data_sets_name_picks_its_own_recipe():
    assert load_recipe("paper", data="CIFAR-10").networks.classifier == "vgg"
    assert [load_recipe("quick", data=path).radius for path in ("a/MNIST.npz", "cifar10-png", "cifar100")] == [
        1.5,
        0.5,
        1,
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("training.clf.epoch = 3", "training.clf: unknown key 'epoch'; did you mean 'epochs'?"),
        ("training.clf.epochs = 0", "training.clf.epochs: input should be greater"),
        ("attacks.pgd.overshoot = 1", "pgd has no option 'overshoot'"),
        ("attacks.pgd = false\nevidence.images = 0", "nothing would be attacked"),
    ],
)
def test_bad_recipes(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(f'extends = "quick"\n{text}')
    with pytest.raises(InputError, match=r"mine\.toml: .*" + re.escape(message)):
        load_recipe(str(tmp_path / "mine.toml"))


def test_disturbed_work_is_priced_at_the_quiet_pace():
    assert Progress(done=30, setup_seconds=1, quiet_units=10, quiet_seconds=2, disturbed_seconds=50).seconds == 7
