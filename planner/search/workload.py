"""What there is to train: costs, prerequisites, and the defenses that each set of components gives."""

from collections.abc import Sequence
from functools import reduce
from operator import or_

import networkx as nx

from ..sets import is_subset, mask_of, members


class Workload:
    """Components and defenses are indices, sets of them are masks, and times are ticks."""

    def __init__(self, ticks: Sequence[int], requires: Sequence[int], needs: Sequence[int], have: int = 0) -> None:
        self.ticks, self.needs = list(ticks), list(needs)
        graph = nx.DiGraph({index: members(mask) for index, mask in enumerate(requires)}).reverse()
        self.topological: list[int] = list(nx.lexicographical_topological_sort(graph))
        self._with_ancestors = [0] * len(ticks)
        for index in self.topological:
            self._with_ancestors[index] = 1 << index | self.with_prerequisites(requires[index])
        self.have = self.with_prerequisites(have)
        self.requires = [mask & ~self.have for mask in requires]
        self.untrained = (1 << len(ticks)) - 1 & ~self.have
        self._closures = [self.with_prerequisites(mask) & ~self.have for mask in needs]
        self.earliest_end = [0] * len(ticks)
        """With as many workers as can be used."""
        for index in self.topological:
            ready = max((self.earliest_end[other] for other in members(self.requires[index])), default=0)
            self.earliest_end[index] = ready + self.ticks[index]

    def with_prerequisites(self, components: int) -> int:
        return reduce(or_, (self._with_ancestors[index] for index in members(components)), 0)

    def closure(self, defenses: int) -> int:
        """The components still to train before these defenses exist."""
        return reduce(or_, (self._closures[index] for index in members(defenses)), 0)

    def repertoire(self, trained: int) -> int:
        return mask_of(index for index, closure in enumerate(self._closures) if is_subset(closure, trained))

    def cost(self, components: int) -> int:
        return sum(self.ticks[index] for index in members(components))

    def ready(self, trained: int, among: int) -> list[int]:
        return [index for index in members(among & ~trained) if is_subset(self.requires[index], trained)]

    def completed(self, order: Sequence[int], components: int) -> list[int]:
        """`order`, then the rest of `components`, each time the first declared that can start."""
        order, trained = list(order), mask_of(order)
        while ready := self.ready(trained, components):
            order.append(ready[0])
            trained |= 1 << ready[0]
        return order
