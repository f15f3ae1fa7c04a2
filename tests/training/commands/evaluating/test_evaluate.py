"""`evaluate` on a linear model of two classes, whose accuracy at any radius has a closed form."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from planner import InputError
from planner.training import BelowRequirement, evaluate
from planner.training.backend import keras

pytestmark = pytest.mark.slow
SHAPE = (8, 8, 1)
_DRAW = np.random.default_rng(0)
SLOPE = _DRAW.normal(size=64)
LABELS = (np.arange(200) % 4 == 0).astype(int)
# Far from black and white, so that the pixel box never binds.
PIXELS = np.rint(128 + np.outer(2 * LABELS - 1, 12 * np.sign(SLOPE)) + _DRAW.uniform(-60, 60, (200, 64)))
MARGINS = (2 * LABELS - 1) * ((PIXELS / 255 - 0.5) @ SLOPE)
STATED = "--data", "data.npz", "--inputs", "0..1"


def holds(norm, radius):
    return radius * np.linalg.norm(SLOPE, {"l2": 2, "linf": 1}[norm]) < MARGINS


def model(*front):
    dense = keras.layers.Dense(2)
    made = keras.Sequential([keras.Input(SHAPE), *front, keras.layers.Flatten(), dense])
    dense.set_weights([np.outer(SLOPE, [0, 1]), np.array([0, -SLOPE.sum() / 2])])
    return made


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("data.npz", x_test=PIXELS.reshape(-1, *SHAPE).astype(np.uint8), y_test=LABELS)
    model().save("model.keras")


@pytest.mark.parametrize(("norm", "radii"), [("l2", {"0.2": 0.2, "0.4": 0.4}), ("linf", {"12/255": 12 / 255})])
def test_figures_equal_the_closed_form(cli, norm, radii):
    typed = [word for radius in radii for word in ("--epsilon", radius)]
    found = json.loads(cli("evaluate", "model.keras", *STATED, "--norm", norm, *typed, "--format", "json").stdout)
    assert (found["images"], found["majority"], found["masking"]) == (200, 75, [])
    assert found["clean"] == pytest.approx(100 * holds(norm, 0).mean())
    for threat, radius in zip(found["threats"], radii.values(), strict=True):
        by_class = [100 * holds(norm, radius)[label == LABELS].mean() for label in (0, 1)]
        assert (threat["norm"], threat["epsilon"], threat["certified"]) == (norm, pytest.approx(radius), None)
        assert threat["worst_case"] == pytest.approx(100 * holds(norm, radius).mean())
        assert [entry["worst_case"] for entry in threat["per_class"]] == pytest.approx(by_class, abs=0.01)
        assert threat["balanced"] == pytest.approx(np.mean(by_class), abs=0.01)
        assert threat["interval"][0] < threat["worst_case"] < threat["interval"][1]
    assert sorted(path.name for path in Path().iterdir()) == ["data.npz", "model.keras"]


def test_without_a_radius_it_names_one_for_each_norm(cli):
    text = cli("evaluate", "model.keras", *STATED, "--images", 20).stdout
    assert all(words in text for words in ("at L2 1.0 and", "at L∞ 0.1, on 20 test images", "--epsilon choose others"))


def test_rounding_is_seen_through_and_reported():
    found = evaluate(model(keras.layers.Lambda(lambda x: keras.ops.round(255 * x) / 255)), "data.npz", **_LINF)
    assert found.masking
    assert found.threats[0].worst_case == pytest.approx(100 * holds("linf", 12 / 255).mean())


_LINF = {"inputs": "0..1", "norm": "linf", "epsilon": "12/255"}


def test_a_model_without_any_gradient_is_searched_without_one():
    inputs = keras.Input(SHAPE)
    hidden = keras.Model(inputs, keras.ops.stop_gradient(model()(inputs)) + 0 * keras.ops.mean(inputs))
    found = evaluate(hidden, "data.npz", **_LINF)
    assert found.masking
    assert 0 <= found.threats[0].worst_case - 100 * holds("linf", 12 / 255).mean() <= 1


def test_an_attack_that_is_cut_short_says_so_and_passes_no_gate():
    with pytest.raises(BelowRequirement, match="time limit") as raised:
        evaluate("model.keras", "data.npz", **_LINF, time_limit="0.01s", require=1, output="report.txt")
    assert not raised.value.evaluation.is_finished
    assert "Cut short" in Path("report.txt").read_text()


def test_the_report_is_one_offline_file_and_is_written_before_the_gate(cli):
    command = "evaluate", "model.keras", *STATED, "--epsilon", 0.3, "--classes", "<b>plain,rare", "--output"
    assert "below the required 99%" in cli(*command, "report.html", "--require", 99, status=1).stderr
    page = Path("report.html").read_text()
    assert all(words in page for words in ("Threat model", "Accuracy against radius", "&lt;b&gt;plain", "sha256-"))
    assert all(f"{100 * holds('l2', radius).mean():.2f}" in page for radius in (0.15, 0.3, 0.45))
    assert "<b>plain" not in page
    assert '<script src="' not in page
    assert "--force" in cli(*command, "report.html", status=2).stderr
    cli(*command, "private.html", "--no-examples")
    assert Path("private.html").read_text().count("<img") < page.count("<img")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": None}, "with --data"),
        ({"epsilon": "8/255"}, "--norm linf or --norm l2"),
        ({"norm": "linf", "epsilon": 8}, "write 8/255"),
        ({"images": 0}, "--images"),
        ({"data": "training.npz"}, "training images alone"),
    ],
)
def test_refusals(options, message):
    np.savez("training.npz", x_train=np.load("data.npz")["x_test"], y_train=LABELS)
    with pytest.raises(InputError, match=message):
        evaluate("model.keras", **{"data": "data.npz"} | options)


def test_a_program_that_has_tensorflow_gets_no_or_tools():
    program = (
        "import sys; from planner.training import evaluate;"
        "evaluate('model.keras', 'data.npz', inputs='0..1', images=8, output='report.html');"
        "print('ortools' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "False\n"
