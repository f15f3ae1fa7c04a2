import gzip
import re
import struct

import numpy as np
import pytest

from planner import InputError
from planner.training.artifacts.store import Artifacts
from planner.training.datasets import load_dataset, shards
from planner.training.datasets.arrays import Images
from planner.training.recipe_file import load_recipe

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


def test_the_digest_of_the_data_ignores_order_and_nothing_else(tmp_path):
    digests = []
    for pixels, labels in (PIXELS, LABELS), (PIXELS[::-1], LABELS[::-1]), (PIXELS, LABELS[::-1]), (PIXELS ^ 1, LABELS):
        np.savez(tmp_path / "data.npz", x_train=pixels, y_train=labels, x_test=~PIXELS, y_test=LABELS)
        digests.append(dataset(tmp_path / "data.npz").digest)
    assert digests[0] == digests[1]
    assert len(set(digests)) == 3


def test_shards_read_as_one_array(monkeypatch):
    monkeypatch.setattr(shards, "SHARD_BYTES", 7 * PIXELS[0].size)
    artifacts, rows = Artifacts(), np.array([29, 0, 7, 6, 7])
    stored = shards.put_images(artifacts, Images(PIXELS, LABELS))
    assert len(stored.pixels) == 5
    assert (shards.Rows(artifacts, stored.pixels)[rows] == PIXELS[rows]).all()
    assert (stored.read(artifacts).pixels == PIXELS).all()
