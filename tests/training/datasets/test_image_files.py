import io

import numpy as np
import pytest
from PIL import Image

from planner import InputError
from planner.training.backend import keras, tf
from planner.training.datasets.image_files import Resizing, read_images, usual_shape

GREY = np.random.default_rng(0).integers(256, size=(9, 12), dtype=np.uint8)
FORMS = {
    "float.tif": GREY / np.float32(255),
    "deep.pgm": GREY.astype(np.uint16) * 257,
    "deep.png": GREY.astype(np.uint16) * 257,
    "deep.tif": GREY.astype(np.uint16) * 257,
    "ink.png": np.dstack([0 * GREY] * 3 + [GREY]),
    "grey-ink.png": np.dstack([0 * GREY, GREY]),
}


@pytest.mark.parametrize("name", FORMS)
def test_one_picture_in_several_forms(tmp_path, name):
    Image.fromarray(FORMS[name]).save(tmp_path / name)
    assert usual_shape([tmp_path / name]) == (9, 12, 1)
    assert (read_images([tmp_path / name], Resizing((9, 12, 1), "bilinear"))[0, ..., 0] == GREY).all()


@pytest.mark.parametrize("values", [GREY * np.float32(3), GREY.astype(np.int32) * 1000])
def test_pixels_of_unknown_range_are_refused(tmp_path, values):
    Image.fromarray(values).save(tmp_path / "odd.tif")
    with pytest.raises(InputError, match=r"odd\.tif: .* which value is white"):
        read_images([tmp_path / "odd.tif"], Resizing((9, 12, 1), "bilinear"))


def test_any_damage_is_read_or_named(tmp_path):
    whole, refused = io.BytesIO(), 0
    Image.fromarray(GREY).save(whole, "png")
    for place in range(0, whole.tell(), 2):
        content = bytearray(whole.getvalue())
        content[place + 1 : place + 2] = b"\x01"
        (tmp_path / "hurt.png").write_bytes(content)
        try:
            read_images([tmp_path / "hurt.png"], Resizing((9, 12, 1), "bilinear"))
        except InputError as error:
            refused += "hurt.png: not a readable image" in str(error)
    assert refused > 10


@pytest.mark.parametrize("size", [(16, 20), (90, 70)])
def test_photos_are_resized_as_kerass_loaders_do(tmp_path, size):
    photo, path = np.random.default_rng(0).integers(256, size=(53, 67, 3), dtype=np.uint8), tmp_path / "photo.png"
    Image.fromarray(photo).save(path)
    assert read_images([path], Resizing((*size, 3), "bilinear"))[0] == pytest.approx(
        tf.image.resize(photo, size).numpy(), abs=0.51
    )
    assert (
        read_images([path], Resizing((*size, 3), "nearest"))[0] == keras.utils.load_img(path, target_size=size)
    ).all()
