"""Performing tasks. A worker writes no file of the run: the artifacts that it makes go back with its answer."""

import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from planner.errors import PlannerError
from planner.files import Array, Arrays

from ..artifacts.digests import Digest
from ..artifacts.store import Artifacts
from ..attacks import METHODS, probes
from ..attacks.joint import MissedImagesWarning
from ..attacks.judge import judge
from ..attacks.targets import examined, is_wrong, targets_of
from ..backend import keras
from ..graph import TrainingGraph
from ..inputs import Described
from ..models.calibration import calibrate, has_useful_gradient, require_useful_gradient
from ..models.model_file import described, last_cause, packed_function
from ..models.timing import forward_seconds
from ..models.user_model import UserModel
from ..progress import Piece
from ..serving.deployment import Deployment
from ..serving.loader import Loader
from ..setting import Networks, Setting
from ..stages.declarations import Runner
from . import definitions as tasks
from .definitions import StageWork, Task
from .hardware import Stopwatch
from .machine import describe_machine, download

# A user's keras.json must not change what our networks are.
keras.config.set_image_data_format("channels_last")
keras.config.set_floatx("float32")

_ARTIFACTS = Artifacts()
_PERFORMERS: dict[type, Callable[[Any], Any]] = {}
_loaders: list[Loader] = []
_opened: dict[object, Any] = {}
_runners: list[tuple[StageWork, Runner]] = []


def perform[Result](
    task: Task[Result], work: Path | None, sent: dict[Digest, bytes]
) -> tuple[Result, dict[Digest, bytes]]:
    """The result, and the artifacts made for it. Inputs are in the directory `work`, or else `sent`."""
    _ARTIFACTS.work, _ARTIFACTS.held = work, dict(sent)
    try:
        with warnings.catch_warnings(action="ignore", category=MissedImagesWarning):  # The command counts them.
            result = _PERFORMERS[type(task)](task)
    except PlannerError:
        raise
    except Exception as error:
        # TensorFlow's own exceptions could be unpickled only by importing it.
        doing = f"training {task.work.stage}" if hasattr(task, "work") else f"the task {type(task).__name__}"
        raise PlannerError(f"{doing} failed: {type(error).__name__}: {last_cause(str(error))}") from error
    return result, {digest: content for digest, content in _ARTIFACTS.held.items() if digest not in sent}


def _performs[Result](kind: type[Task[Result]]) -> Callable[[Callable[[Any], Result]], None]:
    """Registers a function, whose result mypy holds to the task's type."""
    return lambda function: _PERFORMERS.__setitem__(kind, function)


def _loader(setting: Setting) -> Loader:
    """The last one is kept, with the networks that it has loaded."""
    if not _loaders or _loaders[0].setting != setting:
        _loaders[:] = [Loader(setting, _ARTIFACTS, *_loaders)]
    return _loaders[0]


def _models(networks: Networks, names: Iterable[str]) -> list[Any]:
    return [_loader(networks.setting).defense(networks, name) for name in names]


@_performs(tasks.DescribeMachine)
def _describe_machine(_: tasks.DescribeMachine) -> tasks.Machine:
    return describe_machine()


@_performs(tasks.Download)
def _download(task: tasks.Download) -> Digest:
    return _ARTIFACTS.put_arrays(download(task.name))


@_performs(tasks.DescribeModel)
def _describe_model(task: tasks.DescribeModel) -> Described:
    return described(_users_file(task.setting), str(task.setting.recipe.classifier))


def _users_file(setting: Setting) -> Any:
    """For those who only look at it. The last is kept, since a large one takes seconds to open."""
    if (key := (setting.classifier, setting.code)) not in _opened:
        _opened.clear()
        _opened[key] = _loader(setting).users_file()
    return _opened[key]


@_performs(tasks.PackFunction)
def _pack_function(task: tasks.PackFunction) -> Digest:
    return _ARTIFACTS.put(packed_function(task.source))


@_performs(tasks.Calibrate)
def _calibrate(task: tasks.Calibrate) -> tasks.Calibration:
    sample = task.sample.read(_ARTIFACTS)
    model = _users_file(task.setting)
    inputs, reason, accuracy, seconds = calibrate(model, task.setting, sample, task.split)
    setting = task.setting.model_copy(update={"inputs": inputs})
    # A study's distances need a gradient. `evaluate` and `harden`, which holds images out, can search without one.
    if task.split == "training" and not setting.recipe.hold_out:
        require_useful_gradient(UserModel(model, setting), str(setting.recipe.classifier), sample)
    _opened.clear()
    return tasks.Calibration(inputs=inputs, reason=reason, accuracy=100 * accuracy, seconds=seconds)


@_performs(tasks.ListWork)
def _list_work(task: tasks.ListWork) -> TrainingGraph:
    return _loader(task.setting).training_graph(task.train_images)


@_performs(tasks.TimeParts)
def _time_parts(task: tasks.TimeParts) -> dict[str, float]:
    workshop = replace(_loader(task.setting).workshop({}), allows_stand_ins=True)
    models = {part: workshop.part(part) for part in task.parts}
    return {part: forward_seconds(model, workshop.shape) for part, model in models.items()}


def _precision(setting: Setting) -> str:
    # A cluster's workers may differ, and bfloat16 crawls where the hardware lacks it.
    return describe_machine().precision if setting.recipe.precision == "auto" else "float32"


def _start(work: StageWork, *, stand_ins: bool = False) -> Runner:
    loader = _loader(work.setting)
    workshop = replace(loader.workshop(work.results), data=work.data, precision=_precision(work.setting))
    return loader.registry.stages[work.stage].start(replace(workshop, allows_stand_ins=stand_ins))


def _size(work: StageWork) -> tuple[int, int]:
    return _loader(work.setting).registry.stages[work.stage].size(len(_ARTIFACTS.array(work.data.labels)))


@_performs(tasks.Advance)
def _advance(task: tasks.Advance) -> Piece:
    work, started = task.work, time.perf_counter()
    if not _runners or _runners[0][0] != work:  # The last is kept, so that its graph is traced once.
        _runners[:] = [(work, _start(work))]
    setup_seconds = time.perf_counter() - started
    state = _ARTIFACTS.arrays(task.state) if task.state else {}
    stopwatch = Stopwatch()
    made = _runners[0][1].advance(task.done, task.count, state)
    seconds, alone = stopwatch.stop()
    return Piece(
        state=_saved_state(task, made) if isinstance(made, dict) else None,
        output=None if isinstance(made, dict) else _ARTIFACTS.put_array(made),
        setup_seconds=setup_seconds,
        seconds=seconds,
        had_hardware_alone=alone,
        machine=f"{describe_machine().hardware}, {_precision(work.setting)}",
        memory_bytes=psutil.Process().memory_info().rss,
    )


def _saved_state(task: tasks.Advance, state: Arrays) -> Digest:
    work = task.work
    if not all(np.isfinite(values).all() for values in state.values()):
        raise PlannerError(f"training {work.stage} diverged: its weights are not finite. Lower its learning_rate")
    if task.done + task.count < _size(work)[0] or work.stage not in _loader(work.setting).registry.builders:
        return _ARTIFACTS.put_arrays(state)
    return _loader(work.setting).snapshot(work.stage, work.results, state)


@_performs(tasks.Estimate)
def _estimate(task: tasks.Estimate) -> float:
    (units, piece), started = _size(task.work), time.perf_counter()
    runner = _start(task.work, stand_ins=True)
    runner.advance(0, 1, {})
    first = seconds = time.perf_counter() - started
    done, count = 1, 1
    while done < units and (done == 1 or (seconds < task.seconds / 3 and count < piece)):
        count, started = min(4 * count, piece, units - done), time.perf_counter()
        runner.advance(done, count, {})
        done, seconds = done + count, time.perf_counter() - started
    return first + (units - 1) * seconds / count


@_performs(tasks.AddArchitecture)
def _add_architecture(task: tasks.AddArchitecture) -> Digest:
    return _loader(task.work.setting).snapshot(task.work.stage, task.work.results, _ARTIFACTS.arrays(task.state))


@_performs(tasks.RunAttack)
def _run_attack(task: tasks.RunAttack) -> tasks.Attacked:
    models = _models(task.networks, task.targets)
    shard = task.images.read(_ARTIFACTS)
    images, together = shard.scaled(), targets_of(models, shard.pixels.shape[1:])
    labels = together.predict(images).mean(1).argmax(1) if task.predicted_labels else shard.labels
    counters = {together, *(targets_of([model], images.shape[1:]) for model in models)}
    before = sum(counter.passes for counter in counters)
    starts = {"starts": [np.array(_ARTIFACTS.array(digest)) for digest in task.starts]} if task.starts else {}
    examples = METHODS[task.method](models, images, labels, **task.options, **starts)
    forward, backward = np.asarray(sum(counter.passes for counter in counters) - before).tolist()
    return tasks.Attacked(examples=_ARTIFACTS.put_array(examples), passes=(forward, backward))


@_performs(tasks.Judge)
def _judge(task: tasks.Judge) -> tasks.Judged:
    setting, shard = task.networks.setting, task.images.read(_ARTIFACTS)
    models = _models(task.networks, task.networks.defenses)
    examples = _ARTIFACTS.array(task.examples) if task.examples else shard.scaled()
    verdicts = judge(models, shard.scaled(), shard.labels, examples, setting.recipe.norm, task.radius)
    return tasks.Judged(verdicts=_ARTIFACTS.put_arrays(verdicts))


@_performs(tasks.Certify)
def _certify(task: tasks.Certify) -> dict[str, Array]:
    networks, images, found = task.networks, task.images.read(_ARTIFACTS), {}
    loader = _loader(networks.setting)
    for name in filter(loader.has_certificate, networks.defenses):
        alone, radii = targets_of(_models(networks, [name]), images.pixels.shape[1:]), []
        for part in (images[rows] for rows in alone.batches(len(images))):
            misread = is_wrong(alone.predict(part.scaled()), part.labels)[:, 0]
            radii.append(np.where(misread, 0, loader.certified_radii(networks, name, part.scaled(), task.norm)))
        found[name] = np.concatenate(radii)
    return found


@_performs(tasks.Survey)
def _survey(task: tasks.Survey) -> tasks.Surveyed:
    images, models = task.images.read(_ARTIFACTS), _models(task.networks, task.networks.defenses)
    gradients = {}
    for name, model in zip(task.networks.defenses, models, strict=True):
        view = examined(model, images.pixels.shape[1:])
        is_useful = has_useful_gradient(view.model, images)
        gradients[name] = tasks.GradientCheck(view.model is not model, is_useful, view.levels is not None)
    parts = (images[part] for part in targets_of(models, images.pixels.shape[1:]).batches(len(images)))
    misread, rivals = zip(*(probes.survey(models, part.scaled(), part.labels) for part in parts), strict=True)
    return tasks.Surveyed(np.concatenate(misread), np.concatenate(rivals), gradients)


@_performs(tasks.Probe)
def _probe(task: tasks.Probe) -> tasks.Probed:
    chosen, models = task.images.read(_ARTIFACTS, task.rows), _models(task.networks, task.targets)
    images = chosen.scaled()
    if task.effort:
        how = task.norm, task.radius, task.effort, task.seed, task.deadline
        examples, closeness = probes.descend_within(models, images, chosen.labels, task.rivals, *how)
    else:
        examples, closeness = (
            probes.walk_towards(models, images, chosen.labels, task.norm, task.radius),
            np.zeros(len(images)),
        )
    # A point that fails against its targets may still fool another defense.
    worth = (closeness <= 0) | (len(task.networks.defenses) > 1)
    everyone, limit = _models(task.networks, task.networks.defenses), task.radius if task.effort else None
    verdicts = judge(everyone, images[worth], chosen.labels[worth], examples[worth], task.norm, limit)
    spread = {key: np.zeros((len(images), *values.shape[1:]), values.dtype) for key, values in verdicts.items()}
    for key, values in verdicts.items():
        spread[key][worth] = values
    shown = np.flatnonzero((task.rows < task.shown) & spread["fooled"].any(1))
    return tasks.Probed(closeness, **spread, examples={index: examples[index] for index in shown.tolist()})


@lru_cache(maxsize=1)
def _deployment(folder: Path, trust: bool) -> Deployment:
    return Deployment(folder, trust=trust)


@_performs(tasks.Predict)
def _predict(task: tasks.Predict) -> Array:
    return _deployment(task.folder, task.trust).predict(task.images)


@_performs(tasks.PredictRadii)
def _predict_radii(task: tasks.PredictRadii) -> Array:
    return _deployment(task.folder, task.trust).certified_radii(task.images)


@_performs(tasks.Export)
def _export(task: tasks.Export) -> str:
    return _deployment(task.folder, task.trust).export(task.target)
