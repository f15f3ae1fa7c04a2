"""`planner run`: the whole schedule within its budget, or one step of it."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from planner.output.document import Block, Facts, Table

from ..coordinator import Coordinator, Workers, open_pool
from ..fingerprint import fingerprint
from ..recipe import Recipe
from ..store import Store
from ..trainer import train
from .race import Race
from .run_folder import RunFolder, claim
from .schedule_file import ScheduleFile


@dataclass(frozen=True)
class RunOptions:
    workers: Workers
    budget: float | None = None
    step: str | None = None
    reuse: Sequence[Path] = ()
    force: bool = False


def run(schedule: ScheduleFile, recipe: Recipe, output: Path, options: RunOptions) -> tuple[list[Block], bool]:
    """A report, and whether the run did what was asked: its one step, or a deployed mix."""
    store = Store(output)
    store.create(force=options.force)
    with store.shared() if options.step else store.exclusive(), open_pool(store, options.workers) as pool:
        claim(store, schedule, force=options.force)
        folder = RunFolder(Coordinator(recipe, store, pool), schedule, options.reuse)
        if options.step:
            _train_step(folder, folder.replanner.components.id(options.step, "--step"))
            return _report(folder, folder.publish(), None), True
        budget = schedule.budget_seconds if options.budget is None else options.budget
        Race(folder, math.inf if budget is None else budget).run()
        record = folder.publish()
        return _report(folder, record, budget), bool(record["mix"])


def _train_step(folder: RunFolder, component: str) -> None:
    """Its prerequisites too, and what the plan took as trained.

    If another process is training one, its lock makes this one wait.
    """
    assumed = [name for name in folder.replanner.planned_needs if name not in folder.schedule.order]
    for name in folder.replanner.with_prerequisites([*assumed, component]):
        with folder.store.lock(fingerprint(name)):
            if not folder.coordinator.is_trained(name) and not folder.reuse(name):
                started = time.monotonic()
                train(folder.coordinator, name)
                folder.publish(name, time.monotonic() - started)


def _report(folder: RunFolder, record: dict[str, Any], budget: float | None) -> list[Block]:
    components, defenses = folder.replanner.components, folder.replanner.defenses
    rows = [[components.label(s["component"]), s["planned_seconds"], s["actual_seconds"]] for s in record["steps"]]
    facts = [("Time", f"{folder.spent:.1f} s of {budget:.10g} s")] if budget is not None else []
    facts.append(("Repertoire", defenses.join(record["networks"]["defenses"]) or "no defense is ready yet"))
    if record["mix"]:
        plan = record["plan"]
        facts.append(("Deployed", ", ".join(f"{defenses.label(n)} {share:.1%}" for n, share in record["mix"].items())))
        claimed = f"{plan['score']:.2f}% ({plan['objective']}) against {plan['against']}"
        facts.append(("Study says", f"{claimed}; `planner verify` measures these networks"))
        if plan["clean"] < (plan["min_clean"] or 0):
            facts.append(("Warning", f"its {plan['clean']:.2f}% on clean images is below your floor"))
    if not record["is_planned_mix"] and budget is not None:
        facts.append(("Cut short", "the planned mix did not fit; the same command with a larger --budget goes on"))
    return [*([Table(["Step", "Planned (s)", "Actual (s)"], rows)] if rows else []), Facts(facts)]
