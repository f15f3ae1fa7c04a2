import json
import subprocess
import sys

import numpy as np
import pytest

from planner import InputError
from planner.training import Deployment, load_defenses
from planner.training.backend import keras

pytestmark = pytest.mark.slow
QUERIES = 4000
# Five standard deviations of a share of 4,000 draws.
SLACK = 0.035


@pytest.fixture(scope="module")
def telltale(deployed):
    """Copies of an image that None and AE read differently, and None's answer."""
    images = np.random.default_rng(0).random((200, 28, 28, 1), np.float32) ** 4
    none, ae = (np.argmax(load_defenses(deployed)[name](images), 1) for name in ("none", "ae"))
    chosen = np.flatnonzero(none != ae)[0]
    return np.repeat(images[chosen : chosen + 1], QUERIES, 0), none[chosen]


def test_draws_follow_the_mix_and_ignore_seeds(deployed, telltale):
    (images, nones_answer), deployment, answers = telltale, Deployment(deployed), []
    for _ in range(2):
        keras.utils.set_random_seed(0)
        answers.append(deployment.predict(images))
        assert np.mean(answers[-1] == nones_answer) == pytest.approx(0.25, abs=SLACK)
    assert (answers[0] != answers[1]).any()
    assert deployment.predict(images[:0]).shape == (0,)
    with pytest.raises(InputError, match="0 to 1"):
        deployment.predict(255 * images[:9])


def test_the_saved_model_runs_without_the_package(cli, deployed, telltale, tmp_path):
    images, nones_answer = telltale
    np.save(tmp_path / "images.npy", images)
    cli("export", deployed, "--output", tmp_path / "model")
    cli("export", deployed, "--output", tmp_path / "model", status=2)
    assert "SavedModel folder" in cli("export", deployed, "--output", tmp_path / "m.keras", status=2).stderr.replace(
        "\n", " "
    )
    assert not (tmp_path / "m.keras").exists()
    code = """
import sys
sys.modules["planner"] = None
import numpy as np, tensorflow as tf
tf.random.set_seed(0)
model, images = tf.saved_model.load("model"), np.load("images.npy")
assert model.serve(images[:1]).shape == (1,)
assert model.serve(images[:0]).shape == (0,)
for wrong in 255 * images, images - 0.5, images * np.nan:
    try:
        model.serve(wrong)
        sys.exit("served pixels out of range")
    except tf.errors.InvalidArgumentError as error:
        assert "floats from 0 to 1" in str(error)
print(model.serve(images).numpy().tolist())
"""
    first, second = (json.loads(subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)) for _ in range(2))
    assert first != second
    assert [np.mean(np.array(answers) == nones_answer) for answers in (first, second)] == pytest.approx(
        [0.25] * 2, abs=SLACK
    )


def test_predict_gives_classes_and_nothing_else(cli, deployed, telltale, tmp_path):
    np.save(tmp_path / "images.npy", telltale[0][:3])
    answers = json.loads(cli("predict", deployed, tmp_path / "images.npy", "--format", "json").stdout)["predictions"]
    assert [list(answer) for answer in answers] == [["image", "class"]] * 3
    assert "nothing is deployed" in cli("predict", tmp_path, tmp_path / "images.npy", status=2).stderr
