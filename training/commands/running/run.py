"""`planner run`: the whole schedule within its budget, or one step of it."""

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from planner.errors import InputError, unknown_name
from planner.output.document import Block, Facts, Table
from planner.paths import DATA_NAMES, located
from planner.schedule_file import ScheduleFile
from planner.schema import validate
from planner.study.folder import MANIFEST

from ...artifacts.digests import key_of
from ...artifacts.folder import HARDEN_FILE, NETWORKS_FILE, RUN_FILE, WRITTEN_FILE, Folder, locked
from ...artifacts.store import Artifacts
from ...recipe import Recipe
from ...recipe_file import bundled_recipes, load_recipe, with_absolute_paths, with_options
from ...serving import format_1
from ...serving.records import RunRecord, Trained
from ..console import say
from ..project import Workers, open_executor, open_project
from ..stage_cache import StageCache
from ..trainer import Trainer
from .deadline import TimedRun
from .run_folder import RunFolder, schedule_key


@dataclass(frozen=True)
class RunOptions:
    workers: Workers
    bases: Sequence[Path] = (Path(),)
    """The folders that the schedule's paths may be relative to, likeliest first."""
    changes: Mapping[str, str | None] = field(default_factory=dict)
    """To the recipe, as typed."""
    budget: float | None = None
    step: str | None = None
    reuse: Sequence[Path] = ()
    reuses_study: bool = True
    trust: bool = False
    force: bool = False


def run(schedule: ScheduleFile, output: Path, options: RunOptions) -> tuple[list[Block], bool]:
    """A report, and whether the run did what was asked: its one step, or a deployed mix."""
    folder, base = Folder(output), _base(schedule, options.bases)
    planned = _recipe_of(schedule, base)
    recipe = validate(Recipe, with_options(planned.as_table(), options.changes), "the schedule's recipe")
    planned.require_trust(options.trust)
    for source in options.reuse:
        if not (source / "work").is_dir():
            raise InputError(f"--reuse {source}: not a folder of `planner measure` or `planner run`")
    study = located(schedule.run.folder, base) if schedule.run.folder else None
    sources = [*options.reuse, *(_trained_beside(study) if study and options.reuses_study else [])]
    recipe = _claim(folder, schedule, recipe, force=options.force)
    with folder.entered(alone=not options.step), open_executor(folder, options.workers) as executor:
        stages = StageCache(open_project(recipe, folder, executor))
        stages.migrate()
        if difference := _difference(schedule, planned, stages, study):
            say(f"{difference}, so its figures are not shown for this run")
        run_folder, trainer = (
            RunFolder(stages, schedule, sources, study, is_studys_data=not difference),
            Trainer(stages),
        )
        if options.step:
            _train_step(run_folder, trainer, run_folder.replanner.components.id(options.step, "--step"))
            return _report(run_folder, run_folder.publish(), None), True
        budget = schedule.budget_seconds if options.budget is None else options.budget
        TimedRun(run_folder, trainer, math.inf if budget is None else budget).run()
        record = run_folder.publish()
        return _report(run_folder, record, budget), bool(record.mix)


def _trained_beside(study: Path) -> list[Path]:
    return [study.parent if (study.parent / HARDEN_FILE).exists() else study]


def _base(schedule: ScheduleFile, bases: Sequence[Path]) -> Path:
    """A schedule that was printed and redirected, or downloaded, does not lie where its paths start."""
    table = {} if isinstance(schedule.run.recipe, str) else schedule.run.recipe
    paths = [str(path) for path in (schedule.run.folder, *map(table.get, ("data", "classifier", "code"))) if path]
    return max(bases, key=lambda base: sum(located(path, base).exists() for path in paths))


def _recipe_of(schedule: ScheduleFile, base: Path) -> Recipe:
    carried = schedule.run.recipe
    if not isinstance(carried, str):
        recipe = validate(Recipe, with_absolute_paths(carried, base), "the schedule's recipe")
    elif carried in bundled_recipes():
        recipe = load_recipe(str(bundled_recipes()[carried]))
    else:
        raise InputError("the schedule's recipe: " + unknown_name("bundled recipe", carried, bundled_recipes()))
    # The default radius follows the data's name, which a copy may not have.
    return recipe.model_copy(update={"epsilon": recipe.radius})


def _claim(folder: Folder, schedule: ScheduleFile, recipe: Recipe, *, force: bool) -> Recipe:
    """Returns the recipe, with what an earlier command of this run found out about its images and its model."""
    record = folder.read_or_start(RUN_FILE)
    if not record and any((folder.path / name).exists() for name in (MANIFEST, NETWORKS_FILE, WRITTEN_FILE)):
        raise InputError(f"{folder.path} holds a study; run into another folder, which reuses what the study trained")
    is_same = record.get("schedule") == schedule_key(schedule)
    if record and not is_same and not force:
        raise InputError(
            f"{folder.path} holds the run of another schedule; choose a new folder, or pass --force to "
            "replace its deployment (trained components are reused)"
        )
    folder.create(force=force)
    with suppress(InputError):
        earlier = Trained(folder.path, Artifacts(folder.work), trust=True).setting.recipe
        is_stated = recipe.inputs or recipe.mean or recipe.std or earlier.classifier != recipe.classifier
        found = {"resize": recipe.resize or earlier.resize, "inputs": recipe.inputs if is_stated else earlier.inputs}
        return recipe.model_copy(update=found) if is_same else recipe
    return recipe


def _difference(schedule: ScheduleFile, planned: Recipe, stages: StageCache, study: Path | None) -> str | None:
    """Why the study's figures may be those of other networks."""
    project, digests = stages.project, schedule.run.digests
    if digests is None:
        is_same = project.recipe.data == planned.data and planned.data in DATA_NAMES
        # Format 1 filed weights under the data, so weights that fit tell as much as digests do.
        is_same = is_same or bool(study and format_1.is_in(study) and format_1.holds_any(study, stages.old_keys))
        return None if is_same else "The study does not record its training images"
    if digests.data != project.data.digest:
        return "The study was measured on other training images"
    if digests.model != project.model_digest:
        return "The study was measured with another model, other inputs to it, or another Python file"
    return None


def _train_step(folder: RunFolder, trainer: Trainer, component: str) -> None:
    """Its prerequisites too, and what the plan took as trained.

    If another process is training one, its lock makes this one wait.
    """
    assumed = [name for name in folder.replanner.planned_needs if name not in folder.schedule.order]
    for name in trainer.graph.with_prerequisites([*assumed, component]):
        with locked(folder.stages.project.folder.lock(key_of(name))):
            if not folder.reuse(name):
                started = time.monotonic()
                trainer.train(name)
                folder.publish(name, time.monotonic() - started)


def _report(folder: RunFolder, record: RunRecord, budget: float | None) -> list[Block]:
    components, defenses, plan = folder.replanner.components, folder.replanner.defenses, record.plan
    rows = [[components.label(step.component), step.planned_seconds, step.actual_seconds] for step in record.steps]
    facts = [("Time", f"{folder.spent:.1f} s of {budget:.10g} s")] if budget is not None else []
    facts.append(("Repertoire", defenses.join(folder.stages.networks().defenses) or "no defense is ready yet"))
    if record.mix:
        facts.append(("Deployed", ", ".join(f"{defenses.label(n)} {share:.1%}" for n, share in record.mix.items())))
        if plan.score is None or plan.clean is None:
            facts.append(("Accuracy", "unknown on this data; `planner verify` measures it"))
        else:
            claimed = f"{plan.score:.2f}% ({plan.objective}) against {plan.against}"
            facts.append(("Study says", f"{claimed}; `planner verify` measures these networks"))
            if plan.clean < (plan.min_clean or 0):
                facts.append(("Warning", f"its {plan.clean:.2f}% on clean images is below your floor"))
    if not record.is_planned_mix and budget is not None:
        facts.append(("Cut short", "the planned mix did not fit; the same command with a larger --budget goes on"))
    return [*([Table(["Step", "Planned (s)", "Actual (s)"], rows)] if rows else []), Facts(facts)]
