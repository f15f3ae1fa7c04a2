"""The joint attack against DDN: python -m benchmarks.joint MEASURE_FOLDER [singles|sets|memory]"""

import resource
import sys
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from planner.files import Array
from planner.training.attacks import joint
from planner.training.backend import keras
from planner.training.commands.measuring.joint_trials import STEPS
from planner.training.models.networks import chain, layers

from . import peers
from .harness import report, timed
from .subjects import DATA, DEFENSES, Result, compare, judged, measured, test_images

PAPER = ("none", "dae", "cascade", "hl", "ae")


def other_architecture(*, normalised: bool) -> Any:
    keras.utils.set_random_seed(1)
    stages = []
    for filters in 16, 32:
        stages.append(layers.Conv2D(filters, 3))
        if normalised:
            stages.append(layers.BatchNormalization(momentum=0.9))
        stages += [layers.ReLU(), layers.MaxPool2D()]
    model = chain(DATA.shape, *stages, layers.Flatten(), layers.Dense(64, "relu"), layers.Dense(10))
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    model.fit(DATA.train.scaled(), DATA.train.labels, 128, 2, verbose=0)
    return model


def singles() -> None:
    others = {"max pooling": other_architecture(normalised=False), "batch norm": other_architecture(normalised=True)}
    for name, model in ({name: DEFENSES[name] for name in ("none", "ae")} | others).items():
        results = (measured(attack, [model], 512) for attack in (partial(joint, [model]), peers.ddn(model)))
        compare(f"joint on {name}, 512 images", *results, least=10)


def sets() -> None:
    """Each set starts from its subsets' examples, as in `planner measure`."""
    images, labels = test_images(128)
    examples: dict[tuple[str, ...], Array] = {}
    ours, theirs = [], []
    for targets in (targets for size in range(1, 6) for targets in combinations(PAPER, size)):
        models = [DEFENSES[name] for name in targets]
        starts = [examples[subset] for subset in combinations(targets, len(targets) - 1) if subset]
        joint(models, images[:2], labels[:2], starts=[start[:2] for start in starts])
        seconds, examples[targets] = timed(partial(joint, models, images, labels, steps=STEPS, starts=starts))
        ours.append(judged(models, images, labels, examples[targets], seconds))
        theirs.append(measured(peers.ddn_on_summed_hinges(models), models, len(images)))
    totals = (Result(sum(r.seconds for r in side), np.concatenate([r.norms for r in side])) for side in (ours, theirs))
    compare("joint on all 31 sets, 128 images", *totals, least=10, norm_ratio=1)
    ratios = [np.median(a.norms) / np.median(b.norms) for a, b in zip(ours, theirs, strict=True)]
    report("  the highest ratio of medians on a set of several", max(ratios[5:]), most=1)


def memory() -> None:
    peaks = []
    for count in 1000, 10_000:
        joint([DEFENSES["hl"], DEFENSES["ae"]], *test_images(count))
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20)
    note = f"{peaks[1]:.2f} GB, of which images and examples take {2 * test_images(10_000)[0].nbytes / 2**30:.2f}"
    report("peak memory, 10,000 images / 1,000 images", peaks[1] / peaks[0], note=note)


if __name__ == "__main__":
    for part in memory, singles, sets:
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            part()
