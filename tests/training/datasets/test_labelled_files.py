import os
import re

import numpy as np
import pytest
from PIL import Image

from planner import InputError
from planner.training.artifacts.store import Artifacts
from planner.training.datasets import decoded, load_dataset, shards
from planner.training.inputs import Described
from planner.training.recipe_file import load_recipe

PIXELS = np.random.default_rng(0).integers(256, size=(40, 9, 8, 3), dtype=np.uint8)
ROWS = [(f"{'train' if n < 28 else 'test'}", ("tabby_cat", "Owl")[n % 2], f"p{n:02}.png") for n in range(40)]
TABLE = "file,label,split\n" + "".join(f"{split}/{name}/{file},{name},{split}\n" for split, name, file in ROWS)


@pytest.fixture
def photos(tmp_path):
    for pixels, row in zip(PIXELS, ROWS, strict=True):
        (path := tmp_path.joinpath(*row)).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path)
    return tmp_path


def dataset(path, *outputs, **options):
    return load_dataset(load_recipe("quick", data=str(path), **options), None, Described(class_names=outputs))


def named(data):
    return [
        {(s.pixels[n].tobytes(), data.class_names[s.labels[n]]) for n in range(len(s))} for s in (data.train, data.test)
    ]


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        "My photos\n\n"
        + TABLE.replace(",", "; ").replace("file; label", "File Name; Class").replace("/", "\\")
        + ";;\n",
        "Set\tID\tCategory\n" + "".join(f"{s.upper()}\t{f.removesuffix('.png')}\t{n}\n" for s, n, f in ROWS[::-1]),
    ],
)
def test_a_table_of_labels_gives_what_class_folders_give(photos, table):
    (photos / "labels.csv").write_text(table, "utf-8-sig")
    assert named(dataset(photos / "labels.csv")) == named(dataset(photos))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("p99.png,Owl,train", "row 42: p99.png: no such image"),
        ("p00.png,Owl,train", "row 42: row 2 gives p00.png another label"),
        ("p00.png,,train", "row 42: the label is missing"),
        ("p00.png,Owl,tset", "did you mean 'test'"),
    ],
)
def test_a_bad_row_is_named(photos, line, cause):
    (photos / "labels.csv").write_text(TABLE + line)
    with pytest.raises(InputError, match=re.escape(cause)):
        dataset(photos / "labels.csv")


def test_accents_match_however_they_are_stored(photos):
    photos.joinpath(*ROWS[0]).rename(photos / "cafe\N{COMBINING ACUTE ACCENT}.png")
    (photos / "labels.csv").write_text(TABLE.replace("/".join(ROWS[0]), "café.png"), "utf-8")
    assert (PIXELS[0].tobytes(), "tabby_cat") in named(dataset(photos / "labels.csv"))[0]


def test_folders_may_cover_some_of_a_models_outputs(photos):
    data = dataset(photos, "dog", "tabby, tabby cat", "fish", "owl")
    assert (len(data.class_names), set(data.train.labels)) == (4, {1, 3})
    assert (PIXELS[0].tobytes(), "tabby, tabby cat") in named(data)[0]
    (photos / "names.txt").write_text("owl\nfish\n\ntabby cat\n")
    assert set(dataset(photos, classes=str(photos / "names.txt")).train.labels) == {0, 2}
    with pytest.raises(InputError, match="does not answer it: unknown class 'Owl'; did you mean 'fowl'"):
        dataset(photos, "tabby cat", "fowl", "dog")
    with pytest.raises(InputError, match="'Owl' is ambiguous"):
        dataset(photos, "tabby cat", "owl, bird", "owl, nebula")


def test_files_are_decoded_once_until_they_change(photos, monkeypatch):
    first, read, calls = dataset(photos), decoded.read_images, []
    monkeypatch.setattr(decoded, "read_images", lambda paths, how: calls.append(len(paths)) or read(paths, how))
    assert (named(dataset(photos)), calls) == (named(first), [])
    path = photos.joinpath(*ROWS[-1])
    before = path.stat()
    Image.fromarray(~PIXELS[-1]).save(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert ((~PIXELS[-1]).tobytes(), "Owl") in named(dataset(photos))[1] and calls == [12]
    assert dataset(photos, image_size="12x10").shape == (12, 10, 3)


def test_data_that_stays_on_disk_is_the_same_data(photos, monkeypatch):
    in_memory = dataset(photos)
    monkeypatch.setattr(shards, "IN_MEMORY_BYTES", 5 * PIXELS[0].size)
    monkeypatch.setattr(decoded, "SHARD_BYTES", 6 * PIXELS[0].size)
    stored, artifacts = dataset(photos), Artifacts()
    assert isinstance(stored.train, shards.StoredImages) and stored.digest == in_memory.digest
    again = shards.put_images(artifacts, stored.train).read(artifacts)
    assert (again.pixels == in_memory.train.pixels).all() and (again.labels == in_memory.train.labels).all()
    assert sum(map(len, artifacts.held.values())) < 3 * PIXELS[0].size
