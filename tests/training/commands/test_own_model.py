"""A user's trained model, on non-square colour images in class folders."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from recipes import TINY

from planner import InputError, load_study, plan
from planner.training import load_defenses
from planner.training.backend import keras

pytestmark = pytest.mark.slow

CLASSES = ("blue", "green", "red")


def photos(count, seed):
    labels = np.arange(count) % 3
    noise = np.random.default_rng(seed).integers(150, size=(count, 13, 18, 3))
    return (noise + 60 * np.eye(3)[2 - labels][:, None, None]).astype(np.uint8), labels


def trained():
    keras.utils.set_random_seed(0)
    layers = keras.layers
    stages = [
        layers.Rescaling(1 / 255),
        layers.Conv2D(4, 3),
        layers.BatchNormalization(momentum=0.5),
        layers.Dropout(0.3),
    ]
    model = keras.Sequential([keras.Input((13, 18, 3)), *stages, layers.Flatten(), layers.Dense(3, "softmax")])
    pixels, labels = photos(90, 0)
    model.compile(keras.optimizers.Adam(0.003), "sparse_categorical_crossentropy")
    model.fit(pixels, labels, 16, 6, verbose=0)
    return model


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    for split, (pixels, labels) in {"train": photos(90, 0), "test": photos(24, 1)}.items():
        for number, (image, label) in enumerate(zip(pixels, labels, strict=True)):
            (folder / "photos" / split / CLASSES[label]).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(folder / "photos" / split / CLASSES[label] / f"{number}.png")
    shutil.copy(folder / "photos/train/blue/0.png", folder / "photos/test/blue/seen.png")
    trained().save(folder / "model.keras")
    recipe = TINY.replace('"dae", "hl", ', "").replace("ae.epochs = 12", "ae.epochs = 3")
    (folder / "small.toml").write_text(recipe)
    return folder


def test_through_measure_to_a_plan_and_a_run(cli, project):
    model, study = project / "model.keras", project / "study"
    untouched = model.read_bytes()
    cli(
        "measure",
        "--recipe",
        project / "small.toml",
        "--data",
        project / "photos",
        "--classifier",
        model,
        "--output",
        study,
    )
    assert model.read_bytes() == untouched
    provenance = load_study(study).manifest.provenance
    assert provenance["classifier_input_range"] == "0 to 255"
    assert (provenance["test_images"], provenance["test_images_dropped_as_seen_in_training"]) == (20, 1)

    free = plan(study, 0, epsilon=0)
    assert (free.have, free.steps, free.score) == (["clf"], [], 100)
    assert plan(study, 0, epsilon=3).score < free.score / 4

    with pytest.raises(InputError, match="trust"):
        load_defenses(study)
    pixels, _ = photos(6, 2)
    logits = load_defenses(study, trust=True)["none"](pixels / np.float32(255))
    assert keras.ops.softmax(logits).numpy() == pytest.approx(keras.saving.load_model(model)(pixels).numpy(), abs=1e-5)

    assert load_study(study).recipe["inputs"] == "0..255"
    assert provenance["resizing"] == "bilinear"

    schedule = json.dumps(free.to_dict())
    assert "--trust" in cli("run", "-", "--output", project / "run", input=schedule, status=2).stderr
    cli("run", "-", "--output", project / "run", "--trust", input=schedule)
    assert "on 4 test images" in " ".join(cli("verify", project / "run", "--trust").stdout.split())
    answers = cli("predict", project / "run", project / "photos/test/red", "--trust").stdout.splitlines()[1:]
    assert [line.rsplit(",")[-1] for line in answers] == ["red"] * 8


def test_the_data_must_bring_its_test_split(cli, project):
    arguments = [
        "--data",
        project / "photos/train",
        "--classifier",
        project / "model.keras",
        "--output",
        project / "other",
    ]
    assert "own test split" in cli("measure", *arguments, status=2).stderr
