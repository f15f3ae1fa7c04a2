"""The order that loses least if training is cut short: the largest area under score over time."""

from collections.abc import Callable
from functools import cache

import networkx as nx

from ..clock import Clock
from ..scoring.scores import Scores
from ..sets import is_subset, mask_of
from .workload import Workload

MAX_EXACT_COMPONENTS = 12
_AREA_TIE = 1e-9


def order_graph(workload: Workload, components: int) -> nx.DiGraph:
    """Figure 2's trees, merged: a node is a set of trained components, and an edge trains one more."""
    graph, queue = nx.DiGraph(), [0]
    graph.add_node(0)
    for trained in queue:
        for index in workload.ready(trained, components):
            if (after := trained | 1 << index) not in graph:
                queue.append(after)
            graph.add_edge(trained, after, component=index)
    return graph


def best_order(workload: Workload, scores: Scores, components: int, clock: Clock) -> tuple[list[int], float, bool]:
    """The order, its area, and whether it is exactly the best."""
    among = scores.within(workload.repertoire(components))

    @cache
    def score_of_repertoire(repertoire: int) -> float:
        outcome = scores.best(repertoire, clock, among=among)
        return outcome.score if outcome else 0.0

    def score(trained: int) -> float:
        return score_of_repertoire(workload.repertoire(trained))

    order = _best_path(workload, components, score, clock) if components.bit_count() <= MAX_EXACT_COMPONENTS else None
    is_exact = order is not None and not clock.is_up()
    if order is None:
        order = _greedy(workload, components, {workload.closure(mask) for mask in among}, score, clock)
    area = sum(score(mask_of(order[:step])) * workload.ticks[index] for step, index in enumerate(order))
    return order, area, is_exact


def is_larger(area: float, other: float) -> bool:
    return area > other + _AREA_TIE * max(area, other)


def _best_path(workload: Workload, components: int, score: Callable[[int], float], clock: Clock) -> list[int] | None:
    graph = order_graph(workload, components)
    ahead: dict[int, tuple[float, list[int]]] = {components: (0.0, [])}
    for trained in reversed(list(nx.topological_sort(graph))[:-1]):
        if clock.is_up():
            return None
        held = score(trained)
        for _, after, index in graph.out_edges(trained, data="component"):
            area = held * workload.ticks[index] + ahead[after][0]
            if trained not in ahead or is_larger(area, ahead[trained][0]):
                ahead[trained] = area, [index, *ahead[after][1]]
    return ahead[0][1]


def _greedy(
    workload: Workload, components: int, goals: set[int], score: Callable[[int], float], clock: Clock
) -> list[int]:
    """Each time, head for the goal that gains most per second."""
    order: list[int] = []
    while not clock.is_up():
        trained = mask_of(order)
        rates = {
            goal: (score(trained | goal) - score(trained)) / (1 + workload.cost(goal & ~trained))
            for goal in sorted(goals)
            if not is_subset(goal, trained) and not clock.is_up()
        }
        if not rates:
            break
        order = workload.completed(order, max(rates, key=rates.__getitem__))
    return workload.completed(order, components)
