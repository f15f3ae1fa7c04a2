"""Placing components on workers."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..sets import members
from .workload import Workload


@dataclass(frozen=True)
class Slot:
    """Where and when one component is trained, in ticks."""

    component: int
    worker: int
    start: int
    end: int


@dataclass(frozen=True)
class Timetable:
    """Components placed on workers. No placing of them finishes before `lower_bound`."""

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
