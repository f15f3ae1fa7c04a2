"""Can another attack beat our worst case? python -m benchmarks.audit MEASURE_FOLDER [IMAGES [DEFENSE ...]]

Peers attack only the images that we count as held, and are credited with all the others. The gap
is therefore what they add to our attack, which is stricter than comparing the two.
"""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from art.attacks.evasion import AutoProjectedGradientDescent
from art.estimators.classification import TensorFlowV2Classifier

from planner import load_study, plan
from planner.files import Array
from planner.search.problem import Problem
from planner.search.request import Request
from planner.training.backend import keras, tf

from . import peers
from .arc import arc, expected_accuracy
from .harness import report
from .subjects import DATA, DEFENSES, FOLDER, lengths, test_images

COUNT = int(sys.argv[2]) if sys.argv[2:] else 200
STUDY = load_study(FOLDER)
# Foolbox's CW is 20 times as slow as the others, so it gets the images that we fool within this many radii.
CW_REACH = 1.4


def auto_pgd(models: list[Any], shares: list[float], images: Array, labels: Array, radius: float) -> Array:
    """On the expected cross-entropy, which is linear in the mean log-probability."""

    def mean_log_probability(batch: Any) -> Any:
        return sum(share * tf.nn.log_softmax(model(batch)) for model, share in zip(models, shares, strict=True))

    class ExpectedLoss(keras.losses.Loss):
        def call(self, one_hot: Any, log_probabilities: Any) -> Any:
            return -tf.reduce_sum(one_hot * log_probabilities, -1)

    graph = peers.compiled(mean_log_probability)
    classifier = TensorFlowV2Classifier(
        lambda batch, training=False: graph(tf.cast(batch, tf.float32)),
        len(DATA.class_names),
        DATA.shape,
        ExpectedLoss(),
        clip_values=(0, 1),
    )
    settings = {"max_iter": 100, "nb_random_init": 1, "batch_size": peers.BATCH, "verbose": False}
    return AutoProjectedGradientDescent(classifier, 2, radius, radius / 2, **settings).generate(images, labels)


def audit(title: str, mix: Mapping[str, float], radius: float) -> None:
    models, shares = [peers.compiled(DEFENSES[name]) for name in mix], list(mix.values())
    by_index = {STUDY.defenses.index(name): share for name, share in mix.items()}
    ours = Problem(STUDY, Request(epsilon=radius)).attacker.per_image(by_index)[:COUNT]
    near = STUDY.evidence.smallest_norms(by_index)[:COUNT] < CW_REACH * radius
    attacks = {
        "DDN": (peers.ddn(models[0]) if len(mix) == 1 else peers.ddn_on_summed_hinges(models), ours > 0),
        "CW": (peers.carlini_wagner(models[int(np.argmax(shares))]), (ours > 0) & near),
        "Auto-PGD": (lambda x, y: auto_pgd(models, shares, x, y, radius), ours > 0),
        "ARC": (peers.in_batches(lambda x, y: arc(models, shares, x, y, radius)), ours > 0),
    }
    gaps = dict.fromkeys(attacks, 0.0)
    for name, (attack, chosen) in attacks.items():
        images, labels = (values[chosen] for values in test_images(COUNT))
        if len(images):
            examples = attack(images, labels).astype(np.float32)
            held = np.where(
                lengths(examples - images) <= radius * 1.0001, expected_accuracy(models, shares, examples, labels), 1
            )
            gaps[name] = 100 * np.maximum(ours[chosen] - held, 0).sum() / COUNT
    note = f"ours {100 * ours.mean():.1f}%; " + ", ".join(f"{name} {gap:.2f}" for name, gap in gaps.items())
    report(f"{title} at L2 {radius}: points below ours", max(gaps.values()), most=1, note=note)


if __name__ == "__main__":
    for defense in sys.argv[3:] or STUDY.defenses.ids:
        audit(defense, {defense: 1.0}, STUDY.manifest.epsilon)
    recommended = plan(STUDY).mix
    if len(recommended) > 1:
        audit("the recommended mix", recommended, STUDY.manifest.epsilon)
    if not sys.argv[3:]:
        audit("an even mix of none, hl and ae", dict.fromkeys(["none", "hl", "ae"], 1 / 3), STUDY.manifest.epsilon / 2)
