"""The defenses and images of the measure folder that is named on the command line."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from planner.files import Array
from planner.training import load_defenses
from planner.training.artifacts.store import Artifacts
from planner.training.attacks.targets import flat, targets_of
from planner.training.datasets import load_dataset
from planner.training.serving.records import Trained
from planner.training.tasks.machine import download

from .harness import report, timed

FOLDER = Path(sys.argv[1])
DEFENSES = load_defenses(FOLDER)
DATA = load_dataset(Trained(FOLDER, Artifacts(), trust=False).setting.recipe, download)

Attack = Callable[[Array, Array], Array]


def lengths(shifts: Array) -> Array:
    return np.linalg.norm(flat(shifts), axis=1)


def test_images(count: int) -> tuple[Array, Array]:
    return DATA.test[:count].scaled(), DATA.test.labels[:count]


@dataclass(frozen=True)
class Result:
    seconds: float
    norms: Array
    """Infinite where the attack failed. Images that were wrong from the start are left out."""

    @property
    def success(self) -> float:
        return 100 * float(np.isfinite(self.norms).mean())


def judged(models: list[Any], images: Array, labels: Array, examples: Array, seconds: float) -> Result:
    targets = targets_of(models, images.shape[1:])
    norms = np.where(targets.fooled(examples, labels).all(1), lengths(examples - images), np.inf)
    return Result(seconds, norms[~targets.fooled(images, labels).all(1)])


def measured(attack: Attack, models: list[Any], count: int) -> Result:
    """After a warm-up on two images, so that neither side pays for tracing."""
    images, labels = test_images(count)
    attack(images[:2], labels[:2])
    seconds, examples = timed(lambda: attack(images, labels))
    return judged(models, images, labels, examples, seconds)


def compare(title: str, ours: Result, peer: Result, *, least: float, norm_ratio: float = 1.02) -> None:
    report(f"{title}: times as fast", peer.seconds / ours.seconds, least=least, note=f"ours {ours.seconds:.2f} s")
    if np.isfinite(median := float(np.median(ours.norms))):  # PGD has a fixed radius, and fails on most images.
        report("  median L2 / the peer's", median / np.median(peer.norms), most=norm_ratio, note=f"ours {median:.3f}")
    report("  success minus the peer's, points", ours.success - peer.success, least=0, note=f"ours {ours.success:.1f}%")
