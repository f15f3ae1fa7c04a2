"""`evaluate` and `verify` as the CLI and Python both call them, with the options as typed."""

import math
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from planner.durations import parse_duration
from planner.errors import InputError, PlannerError
from planner.files import refuse_existing, write_new
from planner.output.exports import format_of
from planner.quantities import parse_percent
from planner.search.request import Request
from planner.study.evidence import MAX_IMAGES

from .assess import Wishes
from .evaluate import evaluate as evaluate_path
from .evaluation import GATES, Evaluation
from .report import FORMATS, rendered
from .verify import verify as verify_path

PathLike = str | os.PathLike[str]
Radii = str | float | Sequence[str | float] | None


class BelowRequirement(PlannerError):
    """An evaluation does not show the accuracy that was required."""

    def __init__(self, message: str, evaluation: Evaluation) -> None:
        super().__init__(message)
        self.evaluation = evaluation


def evaluate(
    model: Any,
    data: PathLike | None = None,
    *,
    norm: str | None = None,
    epsilon: Radii = None,
    inputs: str | None = None,
    mean: str | float | Sequence[float] | None = None,
    std: str | float | Sequence[float] | None = None,
    head: str | None = None,
    resize: str | None = None,
    crop: str | float | None = None,
    image_size: str | int | Sequence[int] | None = None,
    classes: str | Sequence[str] | None = None,
    code: PathLike | None = None,
    trust: bool = False,
    **delivery: Any,
) -> Evaluation:
    """What `model` holds on the test images of `data`. It is a model file, a run's folder or a Keras model.

    The other keywords are `images`, `time_limit`, `require`, `objective`, `output`, `format`, `examples` and `force`.
    """
    described = {"inputs": inputs, "mean": mean, "std": std, "head": head, "resize": resize, "classes": classes}
    described |= {"crop": crop, "image_size": image_size}
    options = {name: as_typed(value) for name, value in (described | {"data": data, "code": code}).items()}
    with tempfile.TemporaryDirectory() as scratch:
        if not isinstance(model, str | os.PathLike):
            if not hasattr(model, "save_weights"):
                raise InputError(
                    f"model: give a file, a run's folder or a Keras model, not a {type(model).__name__}. "
                    "For PyTorch, save it with torch.export, or name a function that returns it: model.py:load"
                )
            model.save(model := Path(scratch, "model.keras"))
        path, radii = Path(model), _listed(epsilon)
        return _delivered(lambda wishes: evaluate_path(path, options, norm, radii, wishes, trust=trust), **delivery)


def verify(
    folder: PathLike,
    data: PathLike | None = None,
    *,
    norm: str | None = None,
    epsilon: Radii = None,
    trust: bool = False,
    **delivery: Any,
) -> Evaluation:
    """What a run's mix holds on the test images that planning never used. The keywords are those of `evaluate`."""
    path, radii = Path(folder), _listed(epsilon)
    return _delivered(lambda wishes: verify_path(path, as_typed(data), norm, radii, wishes, trust=trust), **delivery)


def _delivered(
    work: Callable[[Wishes], Evaluation],
    *,
    images: int = 1000,
    time_limit: str | float | None = None,
    require: str | float | None = None,
    objective: str | None = None,
    output: PathLike | None = None,
    format: str | None = None,
    examples: bool = True,
    force: bool = False,
) -> Evaluation:
    """Every option is checked before the work, and the report is written before the requirement is."""
    deadline = math.inf if time_limit is None else time.time() + parse_duration(time_limit)
    floor, file = parse_percent("--require", require) or 0, None if output is None else Path(output)
    file_format = format_of(file, FORMATS, format)
    if objective is not None and (objective := Request().with_typed(objective=objective).objective) not in GATES:
        raise InputError(f"--objective: --require checks one of {', '.join(GATES)}, and not {objective}")
    if not isinstance(images, int) or not 1 <= images <= MAX_IMAGES:
        raise InputError(f"--images: give a whole number from 1 to {MAX_IMAGES:,}, not {images!r}")
    if file:
        refuse_existing(file, force=force)
    found = work(Wishes(images, deadline, wants_curve=file_format == "html"))
    if file:
        write_new(file, rendered(found, file_format, with_examples=examples), force=force)
    if shortfall := found.shortfall(floor, objective):
        raise BelowRequirement(shortfall, found)
    return found


def as_typed(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def _listed(radii: Radii) -> Sequence[str | float]:
    return () if radii is None else [radii] if isinstance(radii, str | float | int) else radii
