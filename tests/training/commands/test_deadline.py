"""The deadline, on a clock that only the work itself moves."""

from types import SimpleNamespace

import pytest

from planner import NothingFits
from planner.schedule_file import ScheduleFile
from planner.training.artifacts.folder import Folder
from planner.training.commands.running.deadline import TimedRun
from planner.training.commands.running.run_folder import RunFolder
from planner.training.commands.stage_cache import StageCache
from planner.training.commands.trainer import Trainer
from planner.training.graph import ComponentNode, DefenseNode, StageNode, TrainingGraph
from planner.training.progress import Piece
from planner.training.recipe_file import load_recipe
from planner.training.setting import Setting
from planner.training.tasks.definitions import Estimate
from planner.training.tasks.executor import Executor

UNITS = 1000
USES = {"first": (), "second": ("first",), "quick": ()}
SCORES = {"first": 50, "second": 70, "quick": 60}


class Machine(Executor):
    def __init__(self, store, seconds, estimates):
        super().__init__(store)
        self.seconds, self.estimates, self.now = seconds, seconds | estimates, 0.0

    def _call(self, task, lane):
        stage = task.work.stage
        if isinstance(task, Estimate):
            return self.estimates[stage], {}
        self.now += (seconds := task.count * self.seconds[stage] / UNITS)
        state = self.store.put(f"{stage} {task.done + task.count}".encode())
        timing = {"setup_seconds": 0, "had_hardware_alone": True, "machine": "", "memory_bytes": 0}
        return Piece(state=state, output=None, seconds=seconds, **timing), {}


def run(path, budget, seconds, **estimates):
    """The plan is `first`, then `second`. Returns the mix, the seconds taken now and in all, and the units done."""
    named, sized = {"label": "", "about": ""}, {"units": UNITS, "piece": 100, "is_network": True, "snapshot": None}
    graph = TrainingGraph(
        stages={
            name: StageNode(uses=uses, settings=name, revision=(1,), passes={}, **sized) for name, uses in USES.items()
        },
        components={name: ComponentNode(stages=(name,), requires=uses, **named) for name, uses in USES.items()},
        defenses={name: DefenseNode(parts=(name,), needs=(name,), snapshot_of=None, **named) for name in USES},
        families={},
    )
    options = {name: {"mix": {name: 1}, "score": score, "clean": 90} for name, score in SCORES.items()}
    steps = [
        {"component": name, "start_seconds": at, "end_seconds": at + 1} for at, name in enumerate(["first", "second"])
    ]
    notes = {
        "recipe": "quick",
        "costs": dict(zip(USES, seconds, strict=True)) | estimates,
        "options": list(options.values()),
    }
    schedule = ScheduleFile(format=1, objective="worst-case", against="", steps=steps, run=notes, **options["second"])
    folder, setting = Folder(path), Setting(recipe=load_recipe("quick"))
    folder.create()
    machine = Machine(folder.store, dict(zip(USES, seconds, strict=True)), estimates)
    rest = {"recipe": setting.recipe, "train": "", "data": SimpleNamespace(digest=""), "model_digest": None}
    stages = StageCache(SimpleNamespace(folder=folder, executor=machine, setting=setting, graph=graph, **rest))
    run_folder = RunFolder(stages, schedule, [], None, is_studys_data=True)
    TimedRun(run_folder, Trainer(stages, lambda: machine.now), budget).run()
    done = [stages.progress(stage).done for stage in USES]
    return list(run_folder.publish().mix), machine.now, run_folder.spent, done


def test_a_plan_that_fits_is_followed(tmp_path):
    assert run(tmp_path, 1000, [300, 500, 100]) == (["second"], pytest.approx(800), pytest.approx(800), [1000, 1000, 0])


def test_a_plan_that_would_overrun_yields_to_the_best_that_fits(tmp_path):
    assert run(tmp_path, 1000, [300, 900, 100])[::3] == (["quick"], [0, 0, 1000])


def test_a_slow_first_step_leads_to_a_new_plan(tmp_path):
    mix, seconds, _, done = run(tmp_path, 1000, [600, 1000, 100], first=300, second=500, quick=50)
    assert (mix, done, seconds) == (["quick"], [1000, 0, 1000], pytest.approx(700))


def test_a_wrong_estimate_stops_on_time_and_a_larger_budget_goes_on(tmp_path):
    mix, seconds, spent, done = run(tmp_path, 1000, [300, 5000, 9000], second=500)
    assert (mix, done[0], spent) == (["first"], 1000, seconds)
    assert 990 <= seconds <= 1000
    assert done[1] == round((seconds - 300) / 5)
    mix, more, spent, _ = run(tmp_path, 6000, [300, 5000, 9000])
    assert (mix, spent, seconds + more) == (["second"], pytest.approx(5300), pytest.approx(5300))


def test_a_hopeless_budget_names_one_that_is_enough(tmp_path):
    with pytest.raises(NothingFits, match="--budget 126s"):
        run(tmp_path, 50, [300, 500, 100])
    assert run(tmp_path, 126, [300, 500, 100])[0] == ["quick"]
