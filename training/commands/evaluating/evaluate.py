"""`planner evaluate`: what a model file or a deployment holds, on test images alone."""

import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from planner.errors import InputError, some_of
from planner.schema import validate

from ...artifacts.digests import digests_in
from ...artifacts.folder import NETWORKS_FILE, RUN_FILE, Folder
from ...artifacts.store import Artifacts
from ...datasets.arrays import Images
from ...datasets.shards import put_images
from ...datasets.splits import Dataset, Sample, load_test_images
from ...recipe import Recipe
from ...recipe_file import with_options
from ...serving.records import Trained
from ...setting import Networks
from ...tasks.definitions import Calibrate, ListWork
from ...tasks.executor import Executor
from ..project import Workers, calibration_images, downloader, open_executor, read_data, users_files
from .assess import UNDEFENDED, Wishes, assess
from .evaluation import Evaluation, Subject
from .threats import Asked
from .verify import deployed_subject, planned_threat, unused_images

_DATA_ADVICE = (
    "say which test images to attack, with --data: a folder with one subfolder of images for each class, "
    "an .npz file with x_test and y_test, IDX files, or fashion-mnist, mnist or cifar-10"
)


def evaluate(
    model: Path,
    options: Mapping[str, str | None],
    norm: str | None,
    epsilons: Sequence[str | float],
    wishes: Wishes,
    *,
    trust: bool,
) -> Evaluation:
    """`options` are `data`, and what describes a model file, as typed. Nothing is written outside a scratch folder."""
    is_run = (model / RUN_FILE).exists()
    if (model / NETWORKS_FILE).exists() and not is_run:
        raise InputError(
            f"{model} holds a study, which deploys nothing; name a model file or a folder of `planner run`"
        )
    if options.get("data") is None:
        raise InputError(_DATA_ADVICE + (". `planner verify` uses the run's own unused images" if is_run else ""))
    trained = Trained(model, artifacts := Artifacts(model / "work"), trust=trust) if is_run else None
    asked = Asked.typed(norm, epsilons, planned_threat(trained)[0] if trained else None)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Folder(Path(scratch))
        folder.create()
        with open_executor(folder, Workers()) as executor:
            if trained:
                return _of_run(model, trained, artifacts, options, asked, wishes, executor)
            networks, images, subject = networks_of_file(model, options, wishes.count, executor)
            threats = asked.threats(networks.setting.shape)
            return assess(executor, networks, images, subject, threats, wishes, chose_radii=not asked.radii)


def networks_of_file(
    model: Path, options: Mapping[str, str | None], count: int, executor: Executor
) -> tuple[Networks, Images, Subject]:
    """A model as the one defense, once it is known how to feed it, and `count` test images."""
    table = with_options({"defenses": [UNDEFENDED], "evidence": {"images": 1}}, {**options, "classifier": str(model)})
    recipe = validate(Recipe, table, "")
    setting, described = users_files(recipe, executor)
    recipe = setting.recipe
    # Telling the preprocessing takes more images than a short attack may ask for.
    telling = min(1000, calibration_images(described.shape or recipe.image_size or ()))
    test = load_test_images(recipe, downloader(executor), described, max(count, telling))
    setting = setting.model_copy(update={"shape": test.shape, "class_names": test.class_names})
    sample = put_images(executor.store, test.images[: min(telling, calibration_images(test.shape))])
    calibration = executor.run(Calibrate(setting, sample, split="test"))
    setting = setting.model_copy(update={"inputs": calibration.inputs})
    graph = executor.run(ListWork(setting, 1))
    networks = graph.networks(setting, {name: (n.snapshot,) for name, n in graph.stages.items() if n.snapshot})
    networks = networks.model_copy(update={"defenses": {UNDEFENDED: networks.defenses[UNDEFENDED]}})
    subject = Subject(
        name=model.name,
        mix=None,
        digest=str(setting.classifier),
        data=recipe.data_name,
        which_images=_which(test),
        inputs=calibration.inputs.name,
        inputs_reason=calibration.reason,
        resizing=recipe.resizing_text if test.is_from_files else None,
    )
    return networks, test.images[:count], subject


def _of_run(
    path: Path,
    trained: Trained,
    artifacts: Artifacts,
    options: Mapping[str, str | None],
    asked: Asked,
    wishes: Wishes,
    executor: Executor,
) -> Evaluation:
    if given := [name for name, value in options.items() if value is not None and name not in ("data", "classes")]:
        raise InputError(f"--{given[0]} describes a model file, but {path} is a run, which has its own")
    setting = trained.setting
    if setting.classifier:
        executor.store.put(artifacts.read(setting.classifier))
    networks = trained.networks(lambda setting: executor.run(ListWork(setting, 1)))
    subject, kept = deployed_subject(path, trained, networks), (*trained.deployed().mix, UNDEFENDED)
    networks = networks.model_copy(update={"defenses": {n: p for n, p in networks.defenses.items() if n in kept}})
    for digest in digests_in(networks.model_dump_json()):
        executor.store.put(artifacts.read(digest))
    recipe = validate(Recipe, with_options(setting.recipe.as_table(), options), "")
    original = _training_data(trained, recipe, executor)
    if original and original[0].data == recipe.data:
        images = unused_images(original[1].test, trained.deployed(), recipe)
    else:
        test = load_test_images(recipe, downloader(executor), setting.described(), 2 * wishes.count)
        if test.shape != setting.shape or len(test.class_names) != len(setting.class_names):
            raise InputError(
                f"{recipe.data}: it has {len(test.class_names)} classes of images shaped {test.shape}, but {path} "
                f"answers {len(setting.class_names)} for images shaped {setting.shape}"
            )
        if test.class_names != setting.class_names and options.get("classes") is None:
            raise InputError(
                f"{recipe.data}: its classes are not those of {path}: {some_of(setting.class_names)}. "
                "List yours in that order with --classes"
            )
        seen = set(original[1].train.digests()) if original else set()
        images = test.images[np.array([digest not in seen for digest in test.images.digests()])]
        if not len(images):
            raise InputError(f"{recipe.data}: the run was trained on all of these images; give others")
        if trained.deployed().planning_images is not None:
            images = unused_images(images, trained.deployed(), recipe)
        which = " that neither training nor planning used" if original else _which(test)
        subject = replace(subject, which_images=which, plan=None, images_known_unused=bool(original))
    subject, threats = replace(subject, data=recipe.data_name), asked.threats(setting.shape, planned_threat(trained))
    return assess(executor, networks, images[: wishes.count], subject, threats, wishes, chose_radii=not asked.radii)


def _training_data(trained: Trained, given: Recipe, executor: Executor) -> tuple[Recipe, Dataset] | None:
    """Where the run's training images are, since attacking those would flatter it."""
    own = trained.setting.recipe
    for data in dict.fromkeys([given.data, own.data]):
        with suppress(InputError):
            recipe = own.model_copy(update={"data": data})
            dataset = read_data(recipe, executor, trained.setting.described())
            if dataset.digest == trained.deployed().data or (trained.old_keys and data == own.data):
                return recipe, dataset
    return None


def _which(test: Sample) -> str:
    return "" if test.is_split else " (the data has no test split; any image that training saw flatters the figure)"
