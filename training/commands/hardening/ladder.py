"""One family's snapshots, each trained for a time and then scored."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from ...recipe import Rung, snapshot_name, trunk_name
from ...tasks.executor import OutOfTime
from ..project import with_recipe
from ..stage_cache import StageCache
from ..trainer import Trainer
from .budget import Budget
from .scoring import Score, Scorer
from .strategy import Move, Point, Standing

_UNTIL_THE_DEADLINE = 10**6


class Ladder:
    """`rungs` are those begun. All but the last are trained, unless files were lost."""

    def __init__(
        self, name: str, rungs: Sequence[Rung], scorer: Scorer, budget: Budget, on_change: Callable[[], None]
    ) -> None:
        self.name, self.scorer, self.budget, self._on_change = name, scorer, budget, on_change
        self.node = scorer.project.graph.families[name]
        self.rungs, self.stages = list(rungs), self._stages_of(rungs)
        intact = next(
            (n for n in range(len(rungs)) if not self.stages.is_finished(trunk_name(name, n + 1))), len(rungs)
        )
        if intact < len(rungs):
            self._set(self.rungs[: intact + 1])
            self._cut_trunk()

    def scores(self) -> dict[str, Score]:
        networks, names = self.stages.networks(), (snapshot_name(self.name, n + 1) for n in range(len(self.rungs)))
        return {name: score for name in names if (score := self.scorer.known(networks, name))}

    def standing(self, objective: str) -> Standing:
        scores, points, trunk, cooling = self.scores(), [], 0.0, 0.0
        for number, rung in enumerate(self.rungs, start=1):
            trunk += self.stages.progress(trunk_name(self.name, number)).working_seconds
            cooldown = self.stages.progress(name := snapshot_name(self.name, number)).working_seconds
            cooling += cooldown
            if name in scores:
                score, clean = self.scorer.percent(scores[name], objective), self.scorer.clean(scores[name])
                epochs = (rung.steps + rung.cooling) * self.node.batch_size / len(self.scorer.project.data.train)
                points.append(Point(trunk + cooldown, score, clean, epochs, rung.stretch))
        scoring = [score.seconds for score in scores.values()]
        overhead = 0.3 + 1.1 * scoring[-1] if scoring else None
        spent, pace = trunk + cooling + sum(scoring), self._pace()
        standing = Standing(self.name, self.node.label, points, trunk, spent, pace, outgrows=self.node.outgrows)
        return replace(standing, overtakes_after=self.node.overtakes_after, overhead=overhead or standing.overhead)

    def climb(self, move: Move, lane: int, slack: float) -> None:
        """Add a snapshot. It may take `slack` seconds longer than the move allows."""
        clock, pace = self.budget.clock, self._pace()
        end = clock() + move.trunk_seconds + move.cooldown_seconds
        done = self.rungs[-1].steps if self.rungs else 0
        steps = max(1, round(move.trunk_seconds / pace)) if pace else _UNTIL_THE_DEADLINE
        with self.budget.spent_on(f"training {self.node.label}"):
            self._set([*self.rungs, Rung(steps=done + steps, cooldown=1, stretch=move.stretch)])
            trunk = trunk_name(self.name, len(self.rungs))
            if not pace:  # Tracing is no part of a trial.
                self._trainer().warm_up(trunk, lane)
                end = clock() + move.trunk_seconds + move.cooldown_seconds
            with suppress(OutOfTime):
                self._trainer().train(trunk, end - 0.9 * move.cooldown_seconds + 2 * (pace or 0), lane)
            if not self._cut_trunk():
                return
            seconds = end - clock() if move.is_last else move.cooldown_seconds
            self._cool(seconds, clock() + seconds + slack, lane)

    def resume(self, seconds: float) -> bool:
        """Finish a cooldown that was interrupted, if it fits. Returns whether the last snapshot lacks its score."""
        if not self.rungs or (name := snapshot_name(self.name, len(self.rungs))) in self.scores():
            return False
        progress = self.stages.progress(name)
        if progress.done and progress.working_seconds * (self.rungs[-1].cooling / progress.done - 1) <= max(0, seconds):
            with self.budget.spent_on(f"training {self.node.label}"):
                self._trainer().train(name)
        return self.stages.is_finished(name)

    def score_last(self, seconds: float) -> Score | None:
        networks, name = self.stages.networks(), snapshot_name(self.name, len(self.rungs))
        with self.budget.spent_on("scoring snapshots"), suppress(OutOfTime):
            return self.scorer.score(networks, name, seconds) if name in networks.defenses else None
        return None

    def _cool(self, seconds: float, deadline: float, lane: int) -> None:
        """A cooldown that falls behind ends where it has got to. The weights' average makes up for most of the rest."""
        name = snapshot_name(self.name, len(self.rungs))
        self._change_last(cooldown=max(1, int(seconds / (self._pace() or 1))))
        try:
            self._trainer().train(name, deadline, lane)
        except OutOfTime:
            progress = self.stages.progress(name)
            self.stages.forget(name)
            self._change_last(stop=progress.done + 1)
            self.stages.save(name, progress)
            self._trainer().train(name, lane=lane)

    def _cut_trunk(self) -> bool:
        """End the last rung where its trunk has got to. Returns whether anything is left of it."""
        name, earlier = trunk_name(self.name, len(self.rungs)), self.rungs[:-1]
        progress = self.stages.progress(name)
        if self.stages.is_finished(name):
            return True
        self.stages.forget(name)
        steps = progress.done + (earlier[-1].steps if earlier else 0)
        self._set([*earlier, self.rungs[-1].model_copy(update={"steps": steps})] if progress.done else earlier)
        if progress.done:
            self.stages.save(name, progress)
        return bool(progress.done)

    def _pace(self) -> float | None:
        """Seconds a step, in the last piece of trunk that is long enough to tell."""
        last = [self.stages.progress(trunk_name(self.name, n + 1)) for n in range(len(self.rungs))][-2:]
        last = last[-1:] if last and last[-1].working_seconds > 3 else last
        steps = sum(progress.done for progress in last)
        return sum(progress.working_seconds for progress in last) / steps if steps else None

    def _change_last(self, **changes: int) -> None:
        self._set([*self.rungs[:-1], self.rungs[-1].model_copy(update=changes)])

    def _set(self, rungs: Sequence[Rung]) -> None:
        self.rungs, self.stages = list(rungs), self._stages_of(rungs)
        self._on_change()

    def _stages_of(self, rungs: Sequence[Rung]) -> StageCache:
        names = tuple(snapshot_name(self.name, n + 1) for n in range(len(rungs))) or self.scorer.project.recipe.defenses
        return StageCache(with_recipe(self.scorer.project, anytime={self.name: tuple(rungs)}, defenses=names))

    def _trainer(self) -> Trainer:
        return Trainer(self.stages, self.budget.clock, on_piece=lambda *_: None)
