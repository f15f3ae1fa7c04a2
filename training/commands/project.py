"""What the commands that train start from: a recipe joined with its data, its files and the catalogue."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from planner.errors import require_extra
from planner.files import Arrays, decode, read_bytes

from ..artifacts.digests import key_of
from ..artifacts.folder import Folder
from ..datasets import Dataset, load_dataset
from ..datasets.shards import Shards, put_images
from ..graph import TrainingGraph
from ..inputs import CONVENTIONS, Described
from ..recipe import Recipe
from ..setting import Setting
from ..tasks.definitions import Calibrate, Calibration, DescribeMachine, DescribeModel, Download, ListWork, Machine
from ..tasks.executor import Executor, LocalProcess
from .console import say
from .model_source import stored_model

_CALIBRATION_VALUES, _CALIBRATION_IMAGES = 2000 * 32 * 32 * 3, (64, 2000)


@dataclass(frozen=True)
class Workers:
    """Where tasks run: one local process unless either field is set."""

    count: int | None = None
    scheduler: str | None = None


@dataclass(frozen=True)
class Project:
    """All that is known before any training."""

    folder: Folder
    executor: Executor
    setting: Setting
    data: Dataset
    train: Shards
    graph: TrainingGraph
    machine: Machine
    calibration: Calibration | None = None

    @property
    def recipe(self) -> Recipe:
        return self.setting.recipe

    @property
    def model_digest(self) -> str | None:
        """Of the user's own files, and of how their model is fed."""
        setting = self.setting
        inputs = setting.inputs and setting.inputs.model_dump(exclude={"name"})
        return key_of(setting.code, setting.classifier, inputs, self.recipe.head) if setting.code or inputs else None

    @property
    def precision(self) -> str:
        return self.machine.precision if self.recipe.precision == "auto" else self.recipe.precision


@contextmanager
def open_executor(folder: Folder, workers: Workers) -> Iterator[Executor]:
    executor: Executor
    if workers.scheduler or (workers.count or 1) > 1:
        require_extra("cluster", "distributed")
        from ..tasks.cluster import DaskCluster

        executor = DaskCluster(folder.store, folder.log, workers.count, workers.scheduler)
    else:
        executor = LocalProcess(folder.store, folder.log)
    with closing(executor):
        yield executor


def open_project(recipe: Recipe, folder: Folder, executor: Executor) -> Project:
    """Read the user's files and data, and check that their model fits them."""
    (setting, model), calibration = users_files(recipe, executor), None
    data = read_data(recipe := setting.recipe, executor, model)
    setting = setting.model_copy(update={"shape": data.shape, "class_names": data.class_names})
    # What was found out is written down, so that whatever repeats this recipe finds the same.
    found: dict[str, object] = {"resize": recipe.resizing, "epsilon": recipe.radius_for(data.shape)}
    if recipe.classifier:
        calibration = executor.run(
            Calibrate(setting, put_images(folder.store, data.train[: calibration_images(data.shape)]))
        )
        found["inputs"] = calibration.inputs.name if calibration.inputs.name in CONVENTIONS else None
        say(f"Your model gets {calibration.accuracy:.1f}% of training images right, with {fed_as(calibration)}")
    changes = {"recipe": recipe.model_copy(update=found), "inputs": calibration and calibration.inputs}
    return project_of(setting.model_copy(update=changes), data, folder, executor, calibration)


def users_files(recipe: Recipe, executor: Executor) -> tuple[Setting, Described]:
    """A setting that has the user's Python file and model, and what the model says of its data."""
    code = decode(read_bytes(Path(recipe.code)), recipe.code) if recipe.code else None
    if not recipe.classifier:
        return Setting(recipe=recipe, code=code), Described()
    setting = Setting(recipe=recipe, code=code, classifier=stored_model(recipe.classifier, executor))
    model = executor.run(DescribeModel(setting))
    # A stated method replaces all of the model's own, so that a crop can be turned off.
    own = {} if recipe.resize else {"resize": model.resize, "crop": recipe.crop or model.crop}
    return setting.model_copy(update={"recipe": recipe.model_copy(update=own)}), model


def calibration_images(shape: tuple[int, ...]) -> int:
    return sorted([_CALIBRATION_VALUES // math.prod(shape), *_CALIBRATION_IMAGES])[1]


def project_of(
    setting: Setting, data: Dataset, folder: Folder, executor: Executor, calibration: Calibration | None = None
) -> Project:
    train, graph = put_images(folder.store, data.train), executor.run(ListWork(setting, len(data.train)))
    machine = executor.run(DescribeMachine())
    if machine.has_unused_gpu:
        say('This machine has a GPU that TensorFlow cannot use. To get its libraries, run: pip install ".[gpu]"')
    return Project(folder, executor, setting, data, train, graph, machine, calibration)


def with_recipe(project: Project, **changes: object) -> Project:
    """For changes that leave the data and the user's files as they are."""
    setting = project.setting.model_copy(update={"recipe": project.recipe.model_copy(update=changes)})
    return replace(project, setting=setting, graph=project.executor.run(ListWork(setting, len(project.data.train))))


def read_data(recipe: Recipe, executor: Executor, model: Described) -> Dataset:
    return load_dataset(recipe, downloader(executor), model)


def downloader(executor: Executor) -> Callable[[str], Arrays]:
    return lambda name: executor.store.arrays(executor.run(Download(name)))


def fed_as(calibration: Calibration) -> str:
    return f"inputs {calibration.inputs.name} ({calibration.reason})"
