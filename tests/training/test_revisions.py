"""Results are cached under the revision of their code, so an output may not change while its revision stays.

After raising a revision, record the new outputs: python tests/training/test_revisions.py
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from planner.training import revisions
from planner.training.artifacts.digests import key_of
from planner.training.artifacts.store import Artifacts
from planner.training.attacks import METHODS
from planner.training.attacks.judge import judge
from planner.training.attacks.targets import targets_of
from planner.training.backend import keras
from planner.training.datasets.arrays import Images
from planner.training.datasets.shards import put_images
from planner.training.models import networks
from planner.training.recipe import Recipe
from planner.training.serving.loader import Loader
from planner.training.setting import Setting

RECORDED = Path(__file__).parents[1] / "fixtures" / "revisions.json"
SHAPE = (10, 10, 3)
_DRAW = np.random.RandomState(0)
DATA = Images(_DRAW.randint(256, size=(120, *SHAPE)).astype(np.uint8), np.arange(120, dtype=np.int32) % 4)


def summary(values):
    """A length and two projections, which rounding on another processor hardly moves."""
    values = np.concatenate([np.ravel(array) for array in values]).astype(float)
    size = np.linalg.norm(values)
    return [size, *(size + np.random.RandomState(0).standard_normal((2, len(values))) @ values / 4)]


def stage_outputs(kind, **architectures):
    """Each stage by itself, on stand-ins, so that a change shows in the stage that has it."""
    fitting = {"epochs": 1, "batch_size": 60, "decay": "cosine", "weight_decay": 0.1, "augment": bool(architectures)}
    training = dict.fromkeys(["clf", "dae", "ae", "reduced"], fitting)
    training |= {name: [fitting | {"forgiveness": 0.5}] for name in ("adv_clf", "adv_ae", "adv_mlp")}
    recipe = Recipe(training=training, networks=architectures, evidence={"images": 1}, epsilon=0.5)
    artifacts = Artifacts()
    loader = Loader(Setting(recipe=recipe, shape=SHAPE, class_names=tuple("abcd")), artifacts)
    workshop = replace(loader.workshop({}), data=put_images(artifacts, DATA), allows_stand_ins=True)
    for name, node in loader.training_graph(len(DATA)).stages.items():
        if node.is_network and node.units and (not architectures or name in ("clf", "ae", "ae-clf")):
            keras.utils.set_random_seed(0)
            stage = loader.registry.stages[name]
            runner = stage.start(workshop)
            state, start = runner.advance(0, node.units, {}), getattr(runner, "initial", {})
            # Principal axes have no sign, and a step of training is far smaller than the weights.
            learnt = [values - start[key] if start else np.abs(values) for key, values in state.items()]
            model = stage.build(workshop)
            layout = [
                [type(layer).__name__, getattr(layer, "activation", len).__name__] for layer in networks.leaves(model)
            ]
            layout = key_of(layout, [weight.shape for weight in state.values()])
            yield f"{kind} {name}", {"revision": list(node.revision), "layout": layout, "output": summary(learnt)}


def attack_outputs():
    keras.utils.set_random_seed(0)
    layers, images = networks.layers, DATA[:8].scaled()
    model = networks.chain(SHAPE, layers.Flatten(), layers.Dense(32, "tanh"), layers.Dense(4))
    labels = np.argmax(model(images), 1)
    start = METHODS["deepfool"]([model], images, labels, overshoot=0.15)
    options = {"transfer": {"starts": [start, start[::-1]]}, "tighten": {"starts": [start], "longest": 10}}
    for name, attack in METHODS.items():
        shifts = attack([model], images, labels, **options.get(name, {})) - images
        passes = targets_of([model], SHAPE).passes
        yield (
            name,
            {"revision": [revisions.ATTACKS[name]], "layout": "", "output": [*summary(shifts), *passes.tolist()]},
        )
        passes[:] = 0
    verdicts = judge([model], images, labels, start, "l2", None)
    yield "judge", {"revision": [revisions.JUDGING], "layout": "", "output": summary(verdicts.values())}


def outputs():
    convolutional = {"classifier": "vgg", "autoencoder": "convolutional", "reduced": "upsample"}
    return dict([*stage_outputs("small"), *stage_outputs("convolutional", **convolutional), *attack_outputs()])


def is_same(now, before):
    return now["layout"] == before["layout"] and now["output"] == pytest.approx(before["output"], rel=0.02)


@pytest.mark.slow
def test_no_output_changes_while_its_revision_stays():
    recorded, found = json.loads(RECORDED.read_text()), outputs()
    for name in found.keys() & recorded.keys():
        assert found[name]["revision"] == recorded[name]["revision"], f"{name}: record its new revision"
        assert is_same(found[name], recorded[name]), f"{name} changed: raise its revision, and record it"
    assert found.keys() == recorded.keys(), "record the new entries"


if __name__ == "__main__":
    before, now = json.loads(RECORDED.read_text()) if RECORDED.exists() else {}, outputs()
    for name in now.keys() & before.keys():
        if now[name]["revision"] == before[name]["revision"]:
            assert is_same(now[name], before[name]), f"{name} changed: raise its revision first"
            now[name] = before[name]
    RECORDED.write_text("{\n" + ",\n".join(f"{json.dumps(name)}: {json.dumps(now[name])}" for name in now) + "\n}\n")
