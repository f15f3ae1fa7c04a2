"""Trials of the defenses whose training has a fixed length, such as the paper's."""

from collections.abc import Sequence
from contextlib import suppress

from ...tasks.executor import OutOfTime
from ..evaluating.assess import UNDEFENDED
from ..stage_cache import StageCache
from ..trainer import Trainer
from .budget import Budget
from .scoring import Score, Scorer

# Shares of the budget, for all of these trials and for scoring the user's model.
_SHARE, _USERS_SHARE = 0.04, 0.1
_SETTING_UP_SECONDS, _WORTH_TIMING_SECONDS = 1.0, 2.0


class FixedTrials:
    """Each is trained whole or not at all, and then scored as a snapshot is."""

    NAMES = ("squeeze", "pca", "ae", "none", "dae", "hl", "cascade")
    WITHOUT_THE_MODEL = ("pca",)

    def __init__(self, scorer: Scorer, budget: Budget, names: Sequence[str]) -> None:
        self.scorer, self.budget, self.stages = scorer, budget, StageCache(scorer.project)
        self.names = names
        self.reasons: dict[str, str] = {}
        self.was_tried = False
        self._trainer = Trainer(self.stages, budget.clock, on_piece=lambda *_: None)
        self._timed: dict[str, float] = {}

    def scores(self) -> dict[str, Score]:
        networks = self.stages.networks()
        return {name: score for name in (UNDEFENDED, *self.names) if (score := self.scorer.known(networks, name))}

    def score_users_model(self, *, has_time: bool) -> None:
        if has_time:
            with self.budget.spent_on("scoring your model"), suppress(OutOfTime):
                self.scorer.score(self.stages.networks(), UNDEFENDED, max(5, _USERS_SHARE * self.budget.seconds))
        if UNDEFENDED not in self.scores():
            self.reasons[UNDEFENDED] = "attacking it takes too long for this budget; `planner evaluate` does that"

    def try_those_that_fit(self, image_seconds: float, overhead: float, left: float) -> None:
        """`image_seconds` is an adversarial step's time per image, and `overhead` that of scoring a defense."""
        graph, clock, activity = self.stages.graph, self.budget.clock, "trials of the paper's defenses"
        self.was_tried = True
        deadline = clock() + min(left / 4, _SHARE * self.budget.seconds - self.budget.uses().get(activity, 0))
        for name in (name for name in self.names if name not in self.scores() and name not in self.reasons):
            wanted = graph.with_prerequisites(graph.defenses[name].needs)
            stages = [s for part in wanted for s in graph.components[part].stages if not self.stages.is_finished(s)]
            self.reasons[name] = "its whole training does not fit the time of a trial"
            with self.budget.spent_on(activity), suppress(OutOfTime):
                if self._fits(stages, image_seconds, deadline - overhead):
                    for component in wanted:
                        self._trainer.train(component, deadline - overhead)
                    self.scorer.score(self.stages.networks(), name, deadline + overhead - clock())
                    del self.reasons[name]

    def _fits(self, stages: Sequence[str], image_seconds: float, deadline: float) -> bool:
        """By a low guess first. Long stages are then timed, since a trial that runs out of time gives nothing."""
        nodes, images = self.stages.graph.stages, len(self.scorer.project.data.train)
        # A plain step of a small network is several times as quick.
        seconds = {
            stage: self._timed.get(stage, nodes[stage].units / nodes[stage].piece * images * image_seconds / 5)
            for stage in stages
            if nodes[stage].is_network
        }

        def is_in_time() -> bool:
            return self.budget.clock() + sum(seconds.values()) + _SETTING_UP_SECONDS * len(stages) < deadline

        for stage in seconds:
            if is_in_time() and stage not in self._timed and seconds[stage] > _WORTH_TIMING_SECONDS:
                seconds[stage] = self._timed[stage] = self._trainer.estimate(stage)
        return is_in_time()
