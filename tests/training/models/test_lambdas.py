import base64
import marshal

import pytest

from planner.errors import InputError
from planner.training.backend import keras
from planner.training.models.model_file import open_model

# The bytecode of `lambda x: 2 * x`, from Python 3.11.
OLDER = bytes.fromhex("970064017c007a0500005300")


def saved(path, function):
    keras.Sequential([keras.Input([3]), keras.layers.Lambda(function, (3,))]).save(path)
    return path.read_bytes()


@pytest.mark.parametrize("name", ["model.keras", "model.h5"])
def test_bytecode_of_another_python_is_refused_by_name(name, tmp_path, monkeypatch):
    factor = 2
    assert open_model(saved(tmp_path / name, lambda x: factor * x), name, {})(keras.ops.ones((1, 3)))[0, 0] == 2

    def dump_as_older(function):
        whole, own = marshal.dumps(function.__code__), function.__code__.co_code
        return base64.b64encode(whole.replace(own, OLDER.ljust(len(own), b"\0"))).decode(), None, None

    monkeypatch.setattr(keras.src.utils.python_utils, "func_dump", dump_as_older)
    with pytest.raises(InputError, match=f"{name}: a Lambda layer in it was saved by another Python"):
        open_model(saved(tmp_path / name, lambda x: 2 * x), name, {})
