"""One epoch of the classifier, ours against Keras's plain `fit`: python -m benchmarks.fitting MEASURE_FOLDER"""

from dataclasses import replace

import numpy as np

from planner.training.artifacts.store import Artifacts
from planner.training.backend import keras
from planner.training.datasets.shards import put_images
from planner.training.models.networks import small_classifier
from planner.training.models.snapshots import stored_weights
from planner.training.recipe import Fitting, Training
from planner.training.recipe_file import load_recipe
from planner.training.serving.loader import Loader
from planner.training.setting import Setting
from planner.training.tasks.machine import describe_machine

from .harness import report, timed
from .subjects import DATA, test_images

EPOCHS = 1


def accuracy(weights: list[np.ndarray]) -> float:
    model, (images, labels) = small_classifier(DATA.shape, 10), test_images(10_000)
    model.set_weights(weights)
    return 100 * float((model.predict(images, 200, verbose=0).argmax(1) == labels).mean())


def ours(precision: str) -> list[np.ndarray]:
    recipe = load_recipe("paper").model_copy(update={"training": Training(clf=Fitting(epochs=EPOCHS))})
    loader = Loader(Setting(recipe=recipe, shape=DATA.shape, class_names=DATA.class_names), Artifacts())
    workshop = replace(loader.workshop({}), data=put_images(loader.artifacts, DATA.train), precision=precision)
    stage = loader.registry.stages["clf"]
    return stored_weights(stage.start(workshop).advance(0, stage.size(len(DATA.train))[0], {}))


def plain() -> list[np.ndarray]:
    model = small_classifier(DATA.shape, 10)
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    model.fit(DATA.train.scaled(), DATA.train.labels, 200, EPOCHS, verbose=0)
    return model.get_weights()


if __name__ == "__main__":
    peer_seconds, peer_weights = timed(plain)
    for precision in dict.fromkeys([describe_machine().precision, "float32"]):
        seconds, weights = timed(lambda precision=precision: ours(precision))
        note = f"{accuracy(weights):.1f}% against {accuracy(peer_weights):.1f}%"
        least = 1 if precision == "float32" else 3
        report(f"training in {precision}: times as fast as fit", peer_seconds / seconds, least=least, note=note)
