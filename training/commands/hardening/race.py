"""Training against the budget: trials first, then more for whatever promises most, and a deployment after each."""

import threading
from collections.abc import Callable, Mapping, Sequence

from planner.search.request import Request

from ...recipe import Rung
from ..console import say
from ..evaluating.assess import UNDEFENDED
from ..measuring.study_folder import StudyFolder
from .budget import Budget
from .fixed_trials import FixedTrials
from .ladder import Ladder
from .publishing import Deployed, publish
from .scoring import Score, Scorer
from .strategy import Move, Standing, decide
from .users_model import UsersModel

VERIFIED_IMAGES = 1000
REPORT_SECONDS = 1.5
# Shares of the budget: the most for verifying, the report's curve against radius, and how late a step may end.
_MOST_VERIFYING, _CURVE, _SLACK = 0.15, 0.015, 0.015


class Race:
    def __init__(
        self,
        scorer: Scorer,
        only: Sequence[str],
        rungs: Mapping[str, Sequence[Rung]],
        budget: Budget,
        request: Request,
        study: StudyFolder,
        on_change: Callable[[], None],
    ) -> None:
        self.scorer, self.budget, self.request, self._study = scorer, budget, request, study
        self.executor, self._wants_proof = scorer.project.executor, request.objective == "certified"
        self._users_model = UsersModel(scorer.project, len(scorer.images), budget.seconds)
        names = FixedTrials.NAMES if self._users_model.can_be_attacked else FixedTrials.WITHOUT_THE_MODEL
        self.fixed = FixedTrials(scorer, budget, () if only or self._wants_proof else names)
        # A certified network holds less under attack than one that is trained against attacks.
        known = scorer.project.graph.families
        usual = [
            name for name, node in known.items() if node.is_certified == self._wants_proof and node.suits_the_images
        ]
        self._too_slow = {
            known[name].label: obstacle
            for name in usual
            if not only and not rungs.get(name) and (obstacle := self._users_model.obstacle(known[name]))
        }
        families = [name for name in known if name in (only or usual) and known[name].label not in self._too_slow]
        self.ladders = {name: Ladder(name, rungs.get(name, ()), scorer, budget, on_change) for name in families}
        self.deployed: Deployed | None = None
        self._scores: dict[str, Score] = {}
        self._reasons: dict[str, str] = {}
        self._publishing = threading.Lock()

    def run(self) -> None:
        if self.scorer.project.recipe.classifier:
            self.fixed.score_users_model(has_time=self._users_model.can_be_attacked)
        self._publish(self.fixed, *self.ladders.values())
        restart = self.budget.start_up_seconds
        for ladder in self.ladders.values():
            if ladder.resume(self._left() + restart):
                self._score(ladder)
        lanes = self.executor.lanes()
        while True:
            standings = self.standings()
            decision = decide(standings, self._left(), self.budget.seconds, self.request.min_clean or 0, lanes)
            # What first set a family aside says more than that the budget ran out later.
            self._reasons = {name: self._reasons.get(name, reason) for name, reason in decision.reasons.items()}
            paces = [
                (standing.step_seconds / self.ladders[standing.name].node.batch_size, standing.overhead)
                for standing in standings
                if standing.points and standing.step_seconds
            ]
            if paces and not self.fixed.was_tried:
                self.fixed.try_those_that_fit(*min(paces), self._left())
                self._publish(self.fixed)
            elif not decision.moves:
                return
            else:
                self.executor.each(lambda move: self._make(*move), list(enumerate(decision.moves)), lanes)

    def standings(self) -> list[Standing]:
        return [ladder.standing(self.request.objective) for ladder in self.ladders.values()]

    def seconds_to_verify(self, images: int) -> float:
        """The deployment, and the undefended model beside it."""
        names = {self.deployed.name, UNDEFENDED} & self._scores.keys() if self.deployed else set()
        return sum(self._scores[name].seconds for name in names) * images / len(self.scorer.images)

    def outcomes(self) -> dict[str, str]:
        """By each option's label, how it fared."""
        labels = {name: node.label for name, node in self.fixed.stages.graph.defenses.items()}
        told = self._too_slow | {self.ladders[name].node.label: reason for name, reason in self._reasons.items()}
        for name, score in self.fixed.scores().items():
            figure = self.scorer.percent(score, self.request.objective)
            told[labels[name]] = (
                "it has no certificate" if self._wants_proof else f"it holds {figure:.1f}% of the held-out images"
            )
        return told | {labels[name]: reason for name, reason in self.fixed.reasons.items()}

    @property
    def has_scored_users_model(self) -> bool:
        return UNDEFENDED in self.fixed.scores()

    def _left(self) -> float:
        """For training and scoring."""
        images = min(VERIFIED_IMAGES, len(self.scorer.project.data.test))
        verifying = min(self.seconds_to_verify(images), _MOST_VERIFYING * self.budget.seconds)
        return self.budget.left() - verifying - REPORT_SECONDS - _CURVE * self.budget.seconds

    def _make(self, lane: int, move: Move) -> None:
        ladder = self.ladders[move.family]
        ladder.climb(move, lane, _SLACK * self.budget.seconds)
        self._score(ladder)

    def _score(self, ladder: Ladder) -> None:
        if score := ladder.score_last(self.budget.left()):
            point = ladder.standing(self.request.objective).points[-1]
            say(
                f"{ladder.node.label} {len(ladder.rungs)}, after {point.seconds:.0f} s: {point.score:.1f}% of held-out "
                f"images {'are proved' if self._wants_proof else 'hold'}, {point.clean:.1f}% clean "
                f"(scored in {score.seconds:.1f} s)"
            )
            self._publish(ladder)

    def _publish(self, *sources: FixedTrials | Ladder) -> None:
        with self._publishing:
            scores = self._scores | {name: score for source in sources for name, score in source.scores().items()}
            has_plan = not self._wants_proof or any(self.scorer.certified(s) is not None for s in scores.values())
            if scores != self._scores and has_plan:
                rungs = {name: tuple(ladder.rungs) for name, ladder in self.ladders.items() if ladder.rungs}
                self.deployed, self._scores = publish(self.scorer, scores, rungs, self.request, self._study), scores
