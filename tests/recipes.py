"""Recipes small enough for tests, and the command as a process of its own."""

import subprocess
import sys
import time
from contextlib import contextmanager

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
