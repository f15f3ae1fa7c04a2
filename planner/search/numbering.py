"""Figure 2's numbers: permutations in order of declaration, without the trees whose root cannot start."""

import math
from collections.abc import Sequence

from .workload import Workload

MAX_NUMBERED_COMPONENTS = 8


def order_number(workload: Workload, start: Sequence[int]) -> int | None:
    """The number of the first feasible order that begins with `start`."""
    if workload.have or not start or len(workload.ticks) > MAX_NUMBERED_COMPONENTS:
        return None
    root, *rest = workload.completed(start, workload.untrained)
    number = workload.ready(0, workload.untrained).index(root) * math.factorial(len(rest))
    for position, index in enumerate(rest):
        later = rest[position + 1 :]
        number += sum(other < index for other in later) * math.factorial(len(later))
    return number
