"""The manual's examples, run in order as they are printed. The bundled recipes are swapped for small ones."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
import tomli_w
from classifiers import classifier, layers, wrapped
from distributed import LocalCluster
from foreign_models import saved, torch
from PIL import Image
from recipes import sample

from planner import load_study
from planner.training import recipe_file
from planner.training.backend import keras

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]
SMALL = {
    "data": "sample",
    "train_images": 300,
    "defenses": ["pca"],
    "training": {name: {"epochs": 1} for name in ("clf", "ae", "reduced")} | {"adv_mlp": [{"epochs": 1}]},
    "attacks": {"pgd": {"method": "pgd", "images": 8, "steps": 2}},
    "evidence": {"images": 8, "gallery": 0},
}
COLOUR_NETWORK = """
import torch

def YourNetwork():
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Conv2d(3, 4, 4, 4), torch.nn.Flatten(), torch.nn.Linear(196, 10))
"""
# It runs each job at once, in the order of submission.
SBATCH = '#!/bin/sh\nwhile [ "${1#--}" != "$1" ]; do shift; done\nsh "$@" >&2 && echo 1\n'


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture
def shell(cli, tmp_path, monkeypatch):
    """Runs a block of commands, in a folder that has the files which the manual speaks of."""
    monkeypatch.chdir(tmp_path)
    Path("bin").mkdir()
    Path("bin/sbatch").write_text(SBATCH)
    Path("bin/sbatch").chmod(0o755)
    Path("bin/small.toml").write_text(tomli_w.dumps(SMALL))
    small = dict.fromkeys(["quick", "standard"], tmp_path / "bin/small.toml")
    monkeypatch.setattr(recipe_file, "bundled_recipes", lambda: small)
    monkeypatch.setenv("PATH", os.pathsep.join([str(tmp_path / "bin"), str(Path(sys.executable).parent), os.defpath]))
    monkeypatch.setenv("KERAS_HOME", str(tmp_path / "keras"))
    monkeypatch.setattr(keras.datasets.mnist, "load_data", lambda: (sample("train", 300), sample("test", 50)))
    for split, count in ("train", 200), ("test", 40):
        for number, (pixels, label) in enumerate(zip(*sample(split, count), strict=True)):
            Path(f"photos/{split}/{label}").mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels[..., 0]).save(f"photos/{split}/{label}/{number}.png")
    shutil.copytree("photos/test/1", "more-photos")
    shutil.copy(next(Path("more-photos").iterdir()), "photo.png")
    np.save("batch.npy", sample("test", 3)[0])
    wrapped(lambda x: classifier()(layers.Rescaling(1 / 255)(x))).save("model.keras")

    def run(block):
        for line in block.replace(" && ", "\n").splitlines():
            program, *arguments = shlex.split(line, comments=True)
            if program == "sh":
                subprocess.run([program, *arguments], check=True)
            elif program.endswith("planner") and arguments[0] != "ui":  # The app has tests of its own.
                # So little training misses any floor that is worth printing.
                cli(*arguments, status=1 if "--require" in arguments else 0)

    return run


def shortened(block):
    return re.sub(r"(harden .*--budget) \d+[sm]", r"\1 15s", block).replace("224", "28")


def test_the_guide_and_the_page_on_models(shell):
    Path("model.py").write_text(COLOUR_NETWORK + blocks("docs/own-model.md", "python")[0])
    module = runpy.run_path("model.py")["YourNetwork"]().eval()
    torch.save(module.state_dict(), "weights.pt")
    saved(module, Path("model.pt2"), (64, 3, 28, 28))
    for block in blocks("docs/guide.md", "sh"):
        shell(shortened(block))
    assert Path("defended.onnx").exists()
    shell(shortened(*blocks("docs/own-model.md", "sh")).replace("15s", "15s --output again"))
    assert load_study("study-photos").recipe["inputs"] == "0..255"


def test_planning_and_serving(shell):
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    for block in blocks("docs/planning.md", "sh"):
        if "HOST" not in block:
            shell(block.replace("verify run", "verify run --images 20"))
            continue
        with LocalCluster(n_workers=1, host="127.0.0.1", protocol="tcp", processes=False, **quiet) as cluster:
            shell(block.replace("tcp://HOST:8786", cluster.scheduler_address))
    answers = []
    shutil.copytree("run", "hardened")
    shell(blocks("docs/serving.md", "sh")[0].replace("defended.onnx", "saved-model"))
    for block in *blocks("docs/planning.md", "python"), *blocks("docs/serving.md", "python"):
        names = {"images": sample("test", 20)[0] / np.float32(255)}
        exec(block, names)
        answers += [np.asarray(names["labels"]).tolist()] if "labels" in names else []
    assert len(answers) == 2
    assert answers[0] == answers[1]
    assert all(Path(folder, "run.json").exists() for folder in ("run-2", "run-3"))
    assert load_study("study-2").files["accuracy.csv"] and load_study("study-3").files["accuracy.csv"]


def test_the_other_pages(shell):
    Path("mine.py").write_text(blocks("docs/extending.md", "python")[0])
    Path("mine.toml").write_text(blocks("docs/extending.md", "toml")[0])
    for page in "README.md", "docs/evaluate.md", "docs/harden.md", "docs/certified.md", "docs/extending.md":
        for block in blocks(page, "sh"):
            shell(shortened(block).replace("--require 60", "--require 99"))
    exec(*blocks("docs/evaluate.md", "python"), {})
    assert all(Path(folder, "report.html").exists() for folder in (".", "first-try", "hardened", "tuned"))
    assert load_study("study").defenses.ids == ["pca", "blurred"]
    [recipe] = blocks("docs/recipes.md", "toml")
    Path("changed.toml").write_text(recipe)
    shell("planner measure --recipe changed.toml --output changed")
    assert load_study("changed").defenses.ids == tomllib.loads(recipe)["defenses"]
