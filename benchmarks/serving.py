"""A deployment against its bare models: python -m benchmarks.serving RUN_FOLDER"""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from planner.training import Deployment, load_defenses
from planner.training.artifacts.store import Artifacts
from planner.training.backend import tf
from planner.training.serving.records import Trained

from .harness import median_seconds, report

FOLDER = Path(sys.argv[1])


def bare(model: Any, images: np.ndarray, batch: int) -> list[np.ndarray]:
    return [model(images[start : start + batch]).numpy() for start in range(0, len(images), batch)]


if __name__ == "__main__":
    deployment, defenses = Deployment(FOLDER), load_defenses(FOLDER)
    mix = Trained(FOLDER, Artifacts(), trust=False).deployed().mix
    spec = tf.TensorSpec((None, *deployment.image_shape))
    models = {name: tf.function(defenses[name]).get_concrete_function(spec) for name in mix}
    for count, repeats in (256, 101), (10_000, 9):
        images = np.random.default_rng(0).random((count, *deployment.image_shape), np.float32)
        # Each bare model answers its share of the images, at the batch size that suits it best.
        peer = sum(
            min(
                median_seconds(partial(bare, models[name], images[: round(share * count)], b), repeats)
                for b in (128, 512, 2048)
            )
            for name, share in mix.items()
        )
        ours = median_seconds(partial(deployment.predict, images), repeats)
        report(
            f"{'+'.join(mix)}, {count} images: throughput / bare",
            peer / ours,
            least=0.8,
            note=f"{count / ours:,.0f} a second",
        )
