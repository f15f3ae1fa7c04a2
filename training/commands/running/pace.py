"""How long components take on this machine."""

import statistics
from collections.abc import Mapping

from ..trainer import Trainer


class Pace:
    """Estimates from timing a few batches, corrected by the steps that have ended."""

    def __init__(self, trainer: Trainer, study_costs: Mapping[str, float | None]) -> None:
        self.trainer, self.study_costs = trainer, study_costs
        self._stage_seconds: dict[str, float] = {}
        self._ratios: dict[str, float] = {}
        self._expected = self._taken = 0.0
        self.probed: set[str] = set()

    def probe(self, component: str) -> None:
        """Time a few batches of each of its unfinished stages."""
        stages = self.trainer.graph.components[component].stages
        for stage in stages:
            if not self.trainer.cache.is_finished(stage):
                self._stage_seconds[stage] = self.trainer.estimate(stage)
        self.probed.add(component)
        if (cost := self.study_costs.get(component)) and all(stage in self._stage_seconds for stage in stages):
            self._ratios[component] = sum(self._stage_seconds[stage] for stage in stages) / cost

    def learn(self, expected: float, taken: float) -> None:
        """A whole step says more about the machine than a probe does."""
        self._expected += expected / self._correction
        self._taken += taken

    def seconds_left(self, component: str) -> float:
        """An unprobed component is priced by its cost in the study, at the others' pace."""
        graph = self.trainer.graph
        stages = graph.components[component].stages
        shares = {
            s: 1 - self.trainer.cache.progress(s).done / units for s in stages if (units := graph.stages[s].units)
        }
        if component in self.probed:
            return self._correction * sum(self._stage_seconds.get(s, 0) * share for s, share in shares.items())
        ratio = statistics.median(self._ratios.values()) if self._ratios else 1
        whole = self._correction * ratio * (self.study_costs.get(component) or 0)
        return whole * sum(shares.values()) / len(stages)

    @property
    def _correction(self) -> float:
        # Ten seconds of prior agreement keep one short step from swinging every estimate.
        return (10 + self._taken) / (10 + self._expected)
