"""Finding the timetable that finishes soonest."""

from ..clock import Clock
from ..sets import members
from .timetable import Timetable, in_order
from .workload import Workload


class Timetabler:
    """Timetables for sets of components: a quick one, and the solver's where that may not be the shortest."""

    def __init__(self, workload: Workload, workers: int, clock: Clock) -> None:
        self.workload, self.workers, self.clock = workload, workers, clock
        self._shortest: dict[int, Timetable] = {}

    def quick(self, components: int) -> Timetable:
        """Longest chain of dependants first. This often meets the lower bound, which spares the solver."""
        workload = self.workload
        chain = dict.fromkeys((index for index in workload.topological if components >> index & 1), 0)
        for index in reversed(chain):
            chain[index] += workload.ticks[index]
            for required in members(workload.requires[index]):
                chain[required] = max(chain[required], chain[index])
        slots = in_order(workload, sorted(chain, key=lambda index: -chain[index]), self.workers)
        longest = max((workload.earliest_end[index] for index in chain), default=0)
        return Timetable(slots, max(longest, -(-workload.cost(components) // self.workers)))

    def shortest(self, components: int) -> Timetable:
        if components not in self._shortest:
            timetable = self.quick(components)
            if not timetable.is_proved and not self.clock.is_up():
                from .makespan import shorten  # CP-SAT brings in pandas, which one worker never needs.

                order, bound = shorten(self.workload, timetable, self.workers, self.clock)
                timetable = Timetable(in_order(self.workload, order, self.workers) or timetable.slots, bound)
            self._shortest[components] = timetable
        return self._shortest[components]

    def fitting(self, components: int, budget: float) -> Timetable:
        """A timetable within the budget if one can be found, and otherwise the shortest known."""
        quick = self.quick(components)
        return quick if quick.finish <= budget else self.shortest(components)
