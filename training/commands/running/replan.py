"""Replanning a schedule with this machine's pace and the recipe's real prerequisites."""

import math
from collections.abc import Collection, Mapping, Sequence

from planner.clock import Clock
from planner.durations import to_seconds, to_ticks
from planner.errors import InputError, some_of
from planner.schedule_file import ScheduleFile, ScoredMix
from planner.scoring.game import TIE, Outcome, meets
from planner.scoring.scores import Scores
from planner.search.choice import Search
from planner.search.timetable import Slot, Timetable, in_order
from planner.search.workload import Workload
from planner.study.names import Roster

from ...graph import TrainingGraph

_SEARCH_SECONDS = 0.5


class _ScoredMixes:
    """A game whose mixes the study has already solved."""

    uses_whole_repertoire = False

    def __init__(self, outcomes: Sequence[Outcome]) -> None:
        self.outcomes = sorted(outcomes, key=lambda outcome: -outcome.score)
        self.sets = list(dict.fromkeys(outcome.support for outcome in outcomes))

    def bound(self, defenses: int) -> float:
        return max(outcome.score for outcome in self.outcomes if outcome.support == defenses)

    def solve(self, defenses: int, min_clean: float) -> Outcome | None:
        return next((o for o in self.outcomes if o.support == defenses and meets(o.clean, min_clean)), None)


class Replanner:
    """It keeps to the schedule while that fits, and otherwise falls back on a lesser plan."""

    def __init__(self, schedule: ScheduleFile, graph: TrainingGraph) -> None:
        self.schedule, self.graph = schedule, graph
        self.components = Roster("component", {name: entry.label for name, entry in graph.components.items()})
        self.defenses = Roster("defense", {name: entry.label for name, entry in graph.defenses.items()})
        unknown = [name for name in schedule.order if name not in graph.components]
        if unknown := unknown + [name for name in schedule.mix if name not in graph.defenses]:
            raise InputError(f"the schedule's recipe does not say how to train {some_of(unknown)}, added by hand")
        self.planned_needs = [need for name in schedule.mix for need in graph.defenses[name].needs]
        lesser = [option for option in schedule.run.options if option.score <= schedule.score + TIE]
        self.options: list[ScoredMix] = [
            schedule,
            *(option for option in lesser if set(option.mix) <= set(graph.defenses)),
        ]
        outcomes = [
            Outcome(
                option.score, {self.defenses.index(name): share for name, share in option.mix.items()}, option.clean
            )
            for option in self.options
        ]
        self.scores = Scores(_ScoredMixes(outcomes))

    def to_deploy(self, ready: Collection[str]) -> ScoredMix | None:
        """The planned mix, or until then the best at hand. The floor on clean accuracy yields only to having none."""
        usable = [option for option in self.options if set(option.mix) <= set(ready)]
        floor = self.schedule.min_clean or 0
        return max(usable, key=lambda o: (o is self.schedule, meets(o.clean, floor), o.score), default=None)

    def steps(self, left: Mapping[str, float], seconds: float, workers: int) -> list[str]:
        """What to train next, in order of starting. `left` has the seconds that each untrained component needs."""
        workload = self._workload(left, trained=set(self.components.ids) - set(left))
        budget = to_ticks(seconds) if seconds < math.inf else math.inf
        slots: list[Slot] = in_order(
            workload, self._in_turn(workload, [*self.schedule.order, *self.planned_needs]), workers
        )
        if Timetable(slots).finish > budget:
            choice = self._search(workload, workers).best(budget)
            slots = choice.slots if choice else []
        return [self.components.ids[slot.component] for slot in sorted(slots, key=lambda slot: slot.start)]

    def cheapest(self, left: Mapping[str, float], workers: int) -> tuple[float, list[str]]:
        """The least time that gives any plan, and what that trains."""
        point = next(self._search(self._workload(left, set(self.components.ids) - set(left)), workers).frontier())
        return to_seconds(point.ticks), self.components.ids_in(point.components)

    def _search(self, workload: Workload, workers: int) -> Search:
        floor = self.schedule.min_clean or 0
        return Search(workload, self.scores, workers=workers, min_clean=floor, clock=Clock(_SEARCH_SECONDS))

    def _workload(self, left: Mapping[str, float], trained: Collection[str] = ()) -> Workload:
        return Workload(
            [to_ticks(left.get(name, 0)) for name in self.components.ids],
            [self.components.mask(component.requires) for component in self.graph.components.values()],
            [self.components.mask(defense.needs) for defense in self.graph.defenses.values()],
            self.components.mask(trained),
        )

    def _in_turn(self, workload: Workload, names: Sequence[str]) -> list[int]:
        order: list[int] = []
        for name in names:
            order = workload.completed(
                order, workload.with_prerequisites(self.components.mask([name])) & ~workload.have
            )
        return order
