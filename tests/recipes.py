"""Recipes small enough for tests, and the command as a process of its own."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager
from importlib.resources import files

import numpy as np

TINY = """
extends = "quick"
train_images = 1500
defenses = ["none", "dae", "hl", "ae", "squeeze", "adv-ae-1"]

[training]
clf.epochs = 2
dae.epochs = 12
ae.epochs = 12
reduced.epochs = 4
adv_ae = [{ epochs = 6, batch_size = 50, learning_rate = 0.003, attack_steps = 1, forgiveness = 0.3 }]

[dae_examples]
fgs = 200
deepfool = 20
cw = 2

[attacks.pgd]
images = 50
steps = 5

[evidence]
images = 50
every_set_of = ["none", "dae", "ae"]
"""

SMALL = """
extends = "quick"
data = "data.npz"
defenses = ["pca"]
epsilon = 0.3
training.reduced = { epochs = 4, batch_size = 50 }
attacks.pgd = { images = 40, steps = 3 }
evidence = { images = 40, every_set_of = [], gallery = 0 }
"""


def sample(split, count, classes=range(10), shrink=1):
    """The first images of these classes in the bundled sample, with the classes numbered anew."""
    arrays = np.load(files("planner.data") / "samples" / "fashion-mnist.npz")
    chosen = np.flatnonzero(np.isin(arrays[f"y_{split}"], classes))[:count]
    pixels = arrays[f"x_{split}"][chosen].reshape(-1, 28 // shrink, shrink, 28 // shrink, shrink, 1).mean((2, 4))
    return pixels.round().astype(np.uint8), np.searchsorted(classes, arrays[f"y_{split}"][chosen])


def write_data(path, train=400, test=100, **how):
    (x_train, y_train), (x_test, y_test) = sample("train", train, **how), sample("test", test, **how)
    np.savez(path, x_train=x_train, y_train=y_train, x_test=x_test, y_test=y_test)


def write_small_project(folder):
    write_data(folder / "data.npz", shrink=2)
    (folder / "small.toml").write_text(SMALL)
    return folder


def stage_records(folder):
    return [json.loads(path.read_text()) for path in folder.glob("work/stages/*.json")]


def snapshots(folder):
    record = json.loads((folder / "work" / "networks.json").read_text())
    return {stage: folder / "work" / "artifacts" / digest for stage, [digest] in record["stages"].items()}


@contextmanager
def start(*arguments, **options):
    """The process gets kill -9 when the block ends."""
    command = [sys.executable, "-P", "-c", "from planner.cli import main; main()", *map(str, arguments)]
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, process):
    give_up = time.monotonic() + 300
    while not condition():
        assert process.poll() is None, "the process ended early"
        assert time.monotonic() < give_up
        time.sleep(0.02)
