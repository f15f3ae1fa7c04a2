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
_SETTING_UP_SECONDS = 1.0


class FixedTrials:
    """Each is trained whole or not at all, and then scored as a snapshot is."""

    NAMES = ("squeeze", "pca", "ae", "none", "dae", "hl", "cascade")

    def __init__(self, scorer: Scorer, budget: Budget, names: Sequence[str]) -> None:
        self.scorer, self.budget, self.stages = scorer, budget, StageCache(scorer.project)
        self.names = names
        self.reasons: dict[str, str] = {}
        self.was_tried = False

    def scores(self) -> dict[str, Score]:
        networks = self.stages.networks()
        return {name: score for name in (UNDEFENDED, *self.names) if (score := self.scorer.known(networks, name))}

    def score_users_model(self) -> None:
        try:
            with self.budget.spent_on("scoring your model"):
                self.scorer.score(self.stages.networks(), UNDEFENDED, max(5, _USERS_SHARE * self.budget.seconds))
        except OutOfTime:
            self.reasons[UNDEFENDED] = "attacking it on the held-out images takes too long"

    def try_those_that_fit(self, image_seconds: float, overhead: float, left: float) -> None:
        """`image_seconds` is an adversarial step's time per image, and `overhead` that of scoring a defense."""
        graph, clock, activity = self.stages.graph, self.budget.clock, "trials of the paper's defenses"
        self.was_tried = True
        deadline = clock() + min(left / 4, _SHARE * self.budget.seconds - self.budget.uses().get(activity, 0))
        for name in (name for name in self.names if name not in self.scores() and name not in self.reasons):
            wanted = graph.with_prerequisites(graph.defenses[name].needs)
            stages = [s for part in wanted for s in graph.components[part].stages if not self.stages.is_finished(s)]
            epochs = sum(node.units / node.piece for node in map(graph.stages.__getitem__, stages) if node.is_network)
            # A plain step of a small network is several times as quick.
            least = epochs * len(self.scorer.project.data.train) * image_seconds / 5
            least += overhead + _SETTING_UP_SECONDS * len(stages)
            self.reasons[name] = "its whole training does not fit the time of a trial"
            if clock() + least < deadline:
                with self.budget.spent_on(activity), suppress(OutOfTime):
                    for component in wanted:
                        Trainer(self.stages, clock, on_piece=lambda *_: None).train(component, deadline - overhead)
                    self.scorer.score(self.stages.networks(), name, deadline + overhead - clock())
                    del self.reasons[name]
