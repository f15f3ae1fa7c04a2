"""What a worker keeps between jobs: input arrays, and the networks built from them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from planner.errors import PlannerError
from planner.files import Arrays

from ..catalogue import Workshop
from . import tasks
from .protocol import Job, Missing

_SPARE_BYTES = 256 * 2**20


class Session:
    def __init__(self) -> None:
        self._arrays: dict[str, Arrays] = {}
        self._bench: tasks.Bench | None = None
        self._job = Job("")

    def perform(self, job: Job, sent: Mapping[str, Arrays]) -> Any:
        self._arrays |= {job.keys[name]: arrays for name, arrays in sent.items()}
        if missing := tuple(name for name in job.inputs if job.keys[name] not in self._arrays):
            return Missing(missing)
        try:
            task = getattr(tasks, job.task)
            return task(self._bench_for(job), **job.arguments) if job.setting else task(**job.arguments)
        except PlannerError:
            raise
        except Exception as error:
            # TensorFlow's own exceptions could be unpickled only by importing it.
            raise PlannerError(f"{job.task} failed: {type(error).__name__}: {str(error)[-600:]}") from error

    def _bench_for(self, job: Job) -> tasks.Bench:
        assert job.setting is not None
        if self._bench is None or (job.setting, job.keys) != (self._job.setting, self._job.keys):
            # A cluster's workers may differ, and bfloat16 crawls where the hardware lacks it.
            precision = tasks.describe_machine()["precision"] if job.setting.precision == "auto" else "float32"
            self._bench = tasks.Bench(Workshop(replace(job.setting, precision=precision), self._fetch))
        self._job = job
        needed = {job.keys[name] for name in job.inputs}
        spare = 0
        for key in reversed([key for key in self._arrays if key not in needed]):
            spare += sum(array.nbytes for array in self._arrays[key].values())
            if spare > _SPARE_BYTES:
                del self._arrays[key]
        return self._bench

    def _fetch(self, name: str) -> Arrays | None:
        return self._arrays[self._job.keys[name]] if name in self._job.inputs else None


SESSION = Session()
