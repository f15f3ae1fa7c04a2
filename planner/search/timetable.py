"""Placing components on workers."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..clock import Clock
from ..sets import members
from .workload import Workload


@dataclass(frozen=True)
class Slot:
    component: int
    worker: int
    start: int
    end: int


@dataclass(frozen=True)
class Timetable:
    slots: list[Slot]
    """In order of finishing."""
    lower_bound: int = 0

    @property
    def finish(self) -> int:
        return self.slots[-1].end if self.slots else 0

    @property
    def is_proved(self) -> bool:
        return self.finish <= self.lower_bound


def in_order(workload: Workload, order: Sequence[int], workers: int) -> list[Slot]:
    """Start each component in turn as early as its prerequisites and the workers allow."""
    free_at = [0] * max(1, min(workers, len(order)))
    slots: dict[int, Slot] = {}
    for index in order:
        before = [slots[required] for required in members(workload.requires[index])]
        last = max(before, key=lambda slot: slot.end, default=Slot(index, 0, 0, 0))
        if workload.ticks[index] == 0 and workers > 1:  # It takes no worker's time.
            slots[index] = Slot(index, last.worker, last.end, last.end)
            continue
        start = max(last.end, min(free_at))
        worker = max((w for w, free in enumerate(free_at) if free <= start), key=free_at.__getitem__)
        free_at[worker] = start + workload.ticks[index]
        slots[index] = Slot(index, worker, start, free_at[worker])
    return sorted(slots.values(), key=lambda slot: slot.end)


class Timetabler:
    def __init__(self, workload: Workload, workers: int, clock: Clock) -> None:
        self.workload, self.workers, self.clock = workload, workers, clock
        self.earliest_end = [0] * len(workload.ticks)
        for index in workload.topological:
            ready = max((self.earliest_end[other] for other in members(workload.requires[index])), default=0)
            self.earliest_end[index] = ready + workload.ticks[index]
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
        longest = max((self.earliest_end[index] for index in chain), default=0)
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
