"""What running needs of an exported schedule."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from planner.errors import InputError, unknown_name
from planner.files import MAX_FILE_BYTES, decode, read_bytes
from planner.schema import Duration, Format, validate
from planner.search.handover import NO_RECIPE

from ..recipe import Recipe, bundled_recipes, load_recipe

Percent = Annotated[float, Field(ge=0, le=100.001)]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Option(_Part):
    """A mix that the study scored."""

    mix: dict[str, Annotated[float, Field(gt=0, le=1)]]
    score: Percent
    clean: Percent

    @model_validator(mode="after")
    def _shares_add_up(self) -> Self:
        if abs(sum(self.mix.values()) - 1) > 0.005:
            raise ValueError("the shares of the mix must add up to 1")
        return self


class PlannedStep(_Part):
    component: str
    start_seconds: Duration
    end_seconds: Duration


class Handover(_Part):
    recipe: str | dict[str, Any]
    folder: str | None = None
    costs: dict[str, Duration | None]
    options: list[Option]


class ScheduleFile(Option):
    format: Format
    objective: str
    against: str
    budget_seconds: Duration | None = None
    epsilon: Annotated[float, Field(ge=0)] | None = None
    min_clean: Percent | None = None
    steps: list[PlannedStep]
    run: Handover

    def planned_seconds(self, component: str) -> float | None:
        return next((step.end_seconds - step.start_seconds for step in self.steps if step.component == component), None)

    @property
    def order(self) -> list[str]:
        return [step.component for step in sorted(self.steps, key=lambda step: step.start_seconds)]


def read_schedule(source: str) -> ScheduleFile:
    """`source` is a file's name, or `-` for standard input."""
    content = sys.stdin.buffer.read(MAX_FILE_BYTES) if source == "-" else read_bytes(Path(source))
    try:
        record = json.loads(decode(content, source))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(
            f"{source}: not JSON ({error}); make one with `planner plan --output schedule.json`"
        ) from error
    if isinstance(record, dict) and "steps" in record and record.get("run") is None:
        raise InputError(f"{source}: {NO_RECIPE}")
    return validate(ScheduleFile, record, source)


def recipe_of(schedule: ScheduleFile, data: str | None, *, trust: bool) -> Recipe:
    carried = schedule.run.recipe
    if not isinstance(carried, str):
        recipe = validate(Recipe, carried, "the schedule's recipe")
    elif carried in bundled_recipes():
        recipe = load_recipe(str(bundled_recipes()[carried]))
    else:
        raise InputError("the schedule's recipe: " + unknown_name("bundled recipe", carried, bundled_recipes()))
    recipe.require_trust(trust)
    return recipe.on_data(data)
