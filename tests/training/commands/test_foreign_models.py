"""PyTorch and ONNX models through the commands, and exports in a process without this package."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from classifiers import classifier, layers, wrapped
from foreign_models import ported, saved
from recipes import sample, write_data

from planner.training import Deployment, evaluate

pytestmark = pytest.mark.slow
RECIPE = """
extends = "quick"
data = "data.npz"
inputs = "-1..1"
epsilon = 0.3
train_images = 600
attacks.pgd = false
evidence = { images = 10, every_set_of = [], gallery = 0 }
dae_examples = { fgs = 50, deepfool = 0, cw = 0 }
training.dae.epochs = 2
"""
LOADERS = """
import sys
sys.modules["planner"] = None
import numpy as np

def answers(name, images):
    if name.endswith(".keras"):
        import keras
        return np.array(keras.saving.load_model(name)(images))
    if name.endswith(".onnx"):
        import onnxruntime
        session = onnxruntime.InferenceSession(name)
        return np.concatenate([session.run(None, {session.get_inputs()[0].name: one[None]})[0] for one in images])
    import safetensors.torch, torch, network
    safetensors.torch.load_model(model := network.Network(), name)
    return model(torch.tensor(images)).detach().numpy()

np.savez("answers.npz", *(answers(name, np.load("fed.npy")) for name in sys.argv[1:]))
"""
PIXELS = sample("test", 1000, shrink=2)[0]


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_data("data.npz", train=1000, test=250, shrink=2)
    return tmp_path


def run_of(cli, model, lines, *defenses):
    """A run for each defense, named after it."""
    Path("r.toml").write_text(f'classifier = "{model}"\ndefenses = {list(defenses)}\n{RECIPE}{lines}')
    cli("measure", "--recipe", "r.toml", "--output", "study")
    schedule = json.loads(cli("plan", "--study", "study", "--format", "json").stdout)
    for name in defenses:
        cli("run", "-", "--output", name, "--trust", input=json.dumps(schedule | {"mix": {name: 1}}))


def exported_answers(cli, fed, *names):
    """Each is `RUN.SUFFIX`, and must agree with its run."""
    np.save("fed.npy", fed)
    for name in names:
        cli("export", Path(name).stem, "--output", name, "--trust")
    subprocess.run([sys.executable, "-c", LOADERS, *names], check=True, capture_output=True)
    found = list(np.load("answers.npz").values())
    for name, answers in zip(names, found, strict=True):
        assert (answers.argmax(1) == Deployment(Path(name).stem, trust=True).predict(PIXELS)).all(), name
    return found


def test_one_network_gives_the_same_figures_in_every_form(here):
    module = ported(here)
    classifier().save("m.keras")
    names = "m.keras", "network.py:load", saved(module, here / "m.onnx"), saved(module, here / "m.pt2", (32, 1, 14, 14))
    found = [evaluate(name, "data.npz", norm="linf", epsilon=0.04, inputs="0..1") for name in names]
    assert 20 < found[0].threats[0].worst_case < found[0].clean - 10
    for other in found[1:]:
        assert other.clean == found[0].clean
        assert other.threats[0].worst_case == pytest.approx(found[0].threats[0].worst_case, abs=0.4)


def test_a_pytorch_model_is_fine_tuned_defended_and_exported_as_a_drop_in(cli, here):
    before = ported(here, 2, -1).dense.bias.tolist()
    run_of(
        cli,
        "network.py:load",
        "anytime = { fine-tuned = [30], student = [30] }",
        "fine-tuned-1",
        "student-1",
        "dae",
        "squeeze",
    )
    fed = np.float32(PIXELS / 127.5 - 1).transpose(0, 3, 1, 2).copy()
    exported_answers(cli, fed, "fine-tuned-1.safetensors", "dae.onnx", "student-1.onnx", "student-1.keras")
    from safetensors.numpy import load_file

    assert load_file("fine-tuned-1.safetensors")["dense.bias"].tolist() != before
    for run, name, cause in [
        ("dae", "m.keras", "not a Keras one"),
        ("dae", "m", "SavedModel cannot hold"),
        ("student-1", "m.safetensors", "deploys another defense"),
    ]:
        assert cause in cli("export", run, "--output", name, "--trust", status=2).stderr
        assert not Path(name).exists()
    assert "--trust" in cli("export", "dae", "--output", "m.onnx", status=2).stderr


def test_exports_give_probabilities_where_the_keras_model_did(cli, here):
    wrapped(lambda x: layers.Softmax()(classifier(10, 2, -1)(x))).save("m.keras")
    run_of(cli, "m.keras", "anytime.lipschitz-conv = [5]", "squeeze", "lipschitz-conv-1")
    names = "squeeze.keras", "squeeze.onnx", "lipschitz-conv-1.keras"
    for answers in exported_answers(cli, np.float32(PIXELS / 127.5 - 1), *names):
        assert answers.sum(1) == pytest.approx(1, abs=1e-5)
