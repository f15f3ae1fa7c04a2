import json

import numpy as np
import pytest

from planner import InputError
from planner.training.artifacts.store import Artifacts
from planner.training.backend import keras, precision
from planner.training.models import networks
from planner.training.models.snapshots import Snapshots

SHAPE = (8, 8, 3)
IMAGES = np.random.default_rng(0).random((3, *SHAPE), np.float32)


def never():
    raise AssertionError("the network was rebuilt from code")


@pytest.mark.parametrize(
    "build",
    [
        lambda: networks.vgg_classifier(SHAPE, 3),
        lambda: networks.convolutional_autoencoder(SHAPE),
        lambda: networks.chain(SHAPE, networks.BitDepth(2), networks.perceptron(SHAPE, 3)),
    ],
)
def test_a_snapshot_opens_in_float32_without_the_code_that_built_it(build):
    model, artifacts = build(), Artifacts()
    with precision("mixed_bfloat16"):
        digest = Snapshots(artifacts, {}).save(build(), model.get_weights(), None)
    assert (Snapshots(artifacts, {}).load(digest, never)(IMAGES).numpy() == model(IMAGES).numpy()).all()


@pytest.mark.parametrize(
    "layer",
    [
        {"module": "keras.layers", "class_name": "Lambda", "config": {}},
        {"module": "keras.layers", "class_name": "TFSMLayer", "config": {}},
        {"module": "keras.utils", "class_name": "function", "config": "get_file"},
        {"module": "os", "class_name": "system", "config": {}, "registered_name": "planner>system"},
    ],
)
def test_a_snapshot_that_would_run_code_is_refused(layer):
    artifacts, config = Artifacts(), {"module": "keras", "class_name": "Sequential", "config": {"layers": [layer]}}
    digest = artifacts.put_arrays({"architecture": np.array(json.dumps(config))})
    with pytest.raises(InputError, match="only plain layers"):
        Snapshots(artifacts, {}).load(digest, never)


@pytest.mark.filterwarnings("ignore:The object being serialized")
def test_only_a_users_own_network_may_rest_on_its_code():
    snapshots, layer = Snapshots(Artifacts(), {}), keras.layers.Lambda(lambda x: 2 * x)
    with pytest.raises(InputError):
        snapshots.save(layer, [], None)
    assert snapshots.save(layer, [], "one file") != snapshots.save(layer, [], "another")
    assert snapshots.load(snapshots.save(layer, [], "one file"), lambda: layer) is layer
