"""The paper's attacks against Foolbox and CleverHans: python -m benchmarks.attacks MEASURE_FOLDER"""

from functools import partial

import numpy as np
from cleverhans.tf2.attacks.projected_gradient_descent import projected_gradient_descent

from planner.files import Array
from planner.training.attacks import carlini_wagner, deepfool, pgd
from planner.training.backend import tf

from . import peers
from .subjects import DEFENSES, compare, measured

for name, count in ("none", 256), ("ae", 1024):
    models = [DEFENSES[name]]

    def plain_pgd(images: Array, labels: Array, model: object = peers.compiled(models[0])) -> Array:
        settings = {"clip_min": 0.0, "clip_max": 1.0, "y": labels.astype(np.int64), "rand_init": False}
        return projected_gradient_descent(model, tf.constant(images), 0.25, 0.01, 60, 2, **settings).numpy()

    for title, ours, peer, images, least in [
        ("DeepFool", deepfool, peers.deepfool(models[0]), count, 5),
        ("CW", carlini_wagner, peers.carlini_wagner(models[0]), count // 4, 4),
        ("PGD", pgd, peers.in_batches(plain_pgd), count, 1 / 1.1),
    ]:
        results = (measured(attack, models, images) for attack in (partial(ours, models), peer))
        compare(f"{title} on {name}, {images} images", *results, least=least)
