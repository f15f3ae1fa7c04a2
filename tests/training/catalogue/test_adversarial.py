from dataclasses import replace

import numpy as np
import pytest
from classifiers import SHAPE, classifier, images, wrapped
from linear_models import linear, near_grey

from planner.training import attacks
from planner.training.artifacts.store import Artifacts
from planner.training.backend import keras, tf
from planner.training.catalogue import adversarial
from planner.training.datasets.shards import put_images
from planner.training.models.snapshots import stored_weights
from planner.training.recipe import AdversarialFitting
from planner.training.recipe_file import load_recipe
from planner.training.serving.loader import Loader
from planner.training.setting import Setting
from planner.training.threat import Threat, norm_named


@pytest.mark.parametrize("steps", [1, 3])
def test_the_perturbation_is_the_worst_for_a_linear_model(steps):
    model, (pixels, labels) = linear(1, classes=2), near_grey()
    threat, slope = Threat(norm_named("l2"), 0.2), np.diff(model.weights)[:, 0]
    examples = adversarial.perturb(model, tf.constant(pixels), labels.astype(np.int32), threat, steps).numpy()
    assert (examples - pixels).reshape(12, -1) == pytest.approx(
        np.tile(0.2 * slope / np.linalg.norm(slope), (12, 1)), abs=1e-5
    )


def test_a_users_model_that_rounds_is_still_perturbed():
    batch, threat = images("train", 50), Threat(norm_named("l2"), 0.5)
    losses = [
        adversarial._adversarial_loss(
            AdversarialFitting(epochs=1),
            threat,
            True,
            model,
            tf.constant(batch.scaled()),
            None,
            batch.labels.astype(np.int32),
        )
        for model in (classifier(), wrapped(lambda x: classifier()(keras.ops.round(255 * x) / 255)))
    ]
    assert float(losses[1]) == pytest.approx(float(losses[0]), rel=0.05)


@pytest.mark.slow
def test_it_holds_more_than_the_same_training_without_a_perturbation(monkeypatch):
    train, test, artifacts = images("train", 3000), images("test", 300), Artifacts()
    setting = Setting(recipe=load_recipe("quick", epsilon="0.7"), shape=SHAPE, class_names=tuple("0123456789"))
    loader, held = Loader(setting, artifacts), []
    workshop = replace(loader.workshop({}), data=put_images(artifacts, replace(train, labels=np.int32(train.labels))))
    stage = loader.registry.stages["adv-mlp-1"]
    stage = replace(stage, fitting=stage.fitting.model_copy(update={"epochs": 12}))
    for _ in range(2):
        model = stage.build(workshop)
        model.set_weights(stored_weights(stage.start(workshop).advance(0, stage.size(3000)[0], {})))
        examples = attacks.pgd([model], test.scaled(), test.labels, epsilon=0.7, step_size=0.1, steps=20)
        held.append(100 * np.mean(np.argmax(model(examples), 1) == test.labels))
        monkeypatch.setattr(adversarial, "perturb", lambda model, images, *_: images)
    assert held[0] > held[1] + 10
