import time

import pytest
from recipes import write_data

from planner.training.artifacts.folder import Folder
from planner.training.commands.hardening.budget import Budget
from planner.training.commands.hardening.ladder import Ladder
from planner.training.commands.hardening.scoring import Scorer
from planner.training.commands.hardening.strategy import Move
from planner.training.commands.project import Workers, open_executor, open_project
from planner.training.commands.stage_cache import StageCache
from planner.training.commands.trainer import Trainer
from planner.training.recipe_file import load_recipe


@pytest.mark.slow
def test_a_cooldown_that_falls_behind_keeps_its_steps_and_can_be_repeated(tmp_path):
    write_data(tmp_path / "data.npz", shrink=2)
    recipe = load_recipe("quick", data=str(tmp_path / "data.npz"), epsilon=0.4)
    (folder := Folder(tmp_path / "out")).create(force=False)
    ladder = None

    def stalling_clock():
        has_begun = ladder and ladder.rungs and ladder.stages.progress("dense-1").done > 5
        return time.monotonic() + 1000 * bool(has_begun)

    with folder.entered(alone=True), open_executor(folder, Workers()) as executor:
        project = open_project(recipe, folder, executor)
        ladder = Ladder("dense", [], Scorer(project, project.data.test), Budget(100, stalling_clock), lambda: None)
        ladder.climb(Move("dense", 0.5, 10, stretch=1, is_last=False), lane=0, slack=0)
        [rung], snapshot = ladder.rungs, ladder.stages.result("dense-1")
        assert snapshot and 5 < rung.cooling < rung.cooldown / 2

        ladder.stages.forget("dense-1")
        Trainer(again := StageCache(ladder.stages.project)).train("dense-1")
        first, second = (folder.store.arrays(digest) for [digest] in (snapshot, again.result("dense-1")))
        weights = [name for name in first if name.startswith("weight")]
        assert weights and all(first[name] == pytest.approx(second[name], abs=1e-4) for name in weights)
