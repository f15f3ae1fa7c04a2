"""How long a measure will take: a rough list beforehand, and one time left for all of it."""

import threading
import time
from collections.abc import Iterator
from itertools import combinations

from planner.output.document import Block, Cell, Table

from ...effort import USUAL_PASSES
from ...tasks.definitions import TimeParts
from ..console import JobBar
from ..stage_cache import StageCache
from .trials import TargetSet, listed_targets

# Beyond its passes: tracing a stage or an attack, a step of the optimizer, and an attack's own arithmetic a value.
_TRACING_SECONDS, _STEP_SECONDS, _VALUE_SECONDS = 1.0, 0.002, 3e-9
_BFLOAT16_TIME = 0.6
# The walk leaves far more to tighten in L∞, and a set begins from its subsets' tight examples.
_TIGHTENING_IN_LINF, _TIGHTENING_A_SET = 4, 0.15


class Outlook:
    """From one timed forward pass of each network, since tracing them all would take a good part of a short measure."""

    def __init__(self, stages: StageCache) -> None:
        self.stages, self.graph, project = stages, stages.graph, stages.project
        parts = {part for node in self.graph.stages.values() for part in node.passes}
        parts |= {part for defense in self.graph.defenses.values() for part in defense.parts if "#" not in part}
        self._forward = project.executor.run(TimeParts(project.setting, tuple(sorted(parts))))
        self.training = {
            component.label: sum(self._stage_seconds(stage) * self._share_left(stage) for stage in component.stages)
            for component in self.graph.components.values()
        }
        self.attacking = sum(_TRACING_SECONDS / 2 + self._trial_seconds(*trial) for trial in self._trials())
        self.total = sum(self.training.values()) + self.attacking
        self._done, self._started, self._lock = 0.0, time.time(), threading.Lock()
        self.bar = JobBar()

    def blocks(self) -> list[Block]:
        rows: list[list[Cell]] = [
            [f"Train {name}", max(1, round(s)) if s else "done"] for name, s in self.training.items()
        ]
        rows.append([f"Attack {len(self.graph.defenses)} defenses, and their sets", round(self.attacking)])
        whole = f"{self.total / 60:.0f} minutes" if self.total > 150 else f"{self.total:.0f} s"
        caveat = "It may be off by a factor of two, and attacks that were made before are not repeated."
        return [Table(["Work", "Seconds"], rows), f"About {whole} in all, on one worker. {caveat}"]

    def trained(self, title: str, stage: str, units: int) -> None:
        self._advance(title, self._stage_seconds(stage) * units / self.graph.stages[stage].units)

    def attacked(self, title: str, method: str | None, targets: TargetSet, images: int) -> None:
        self._advance(title, self._trial_seconds(method, targets, images))

    def _advance(self, title: str, seconds: float) -> None:
        with self._lock:
            self._done += seconds
            if self.bar.is_due():
                # The estimate counts for half a minute of experience.
                spent = time.time() - self._started
                left = max(self.total - self._done, 0.03 * self.total) * (30 + spent) / (30 + self._done)
                self.bar.show(spent / (spent + left), title)

    def _share_left(self, stage: str) -> float:
        units = self.graph.stages[stage].units
        return 1 - self.stages.progress(stage).done / units if units else 0

    def _stage_seconds(self, stage: str) -> float:
        node = self.graph.stages[stage]
        seconds = sum(count * self._forward[part] for part, count in node.passes.items())
        if node.is_network:
            seconds *= 1 if self.stages.project.precision == "float32" else _BFLOAT16_TIME
            seconds += _STEP_SECONDS * node.units
        return _TRACING_SECONDS + seconds

    def _trial_seconds(self, method: str | None, targets: TargetSet, images: int) -> float:
        def forward(names: TargetSet) -> float:
            return sum(self._forward.get(part, 0) for name in names for part in self.graph.defenses[name].parts)

        arithmetic = _VALUE_SECONDS * self.stages.project.data.test.pixels[0].size
        attacking = USUAL_PASSES[method] * (forward(targets) + arithmetic) if method else 0
        if method == "tighten":
            attacking *= _TIGHTENING_IN_LINF if self.stages.project.recipe.norm == "linf" else 1
            attacking *= _TIGHTENING_A_SET if len(targets) > 1 else 1
        return images * (attacking + forward(tuple(self.graph.defenses)))

    def _trials(self) -> Iterator[tuple[str | None, TargetSet, int]]:
        """Those that are known beforehand. Which mixes are worth attacking shows only later."""
        project, defenses = self.stages.project, list(self.graph.defenses)
        recipe, test = project.recipe, len(project.data.test)
        yield None, (), test
        for attack in recipe.attacks.values():
            images = min(attack.images, recipe.planning_images(test))
            yield from ((attack.method, targets, images) for targets in listed_targets(attack, defenses))
        if images := min(recipe.evidence.images, recipe.planning_images(test)):
            yield from ((method, (name,), images) for name in defenses for method in ("joint", "transfer", "tighten"))
            mixed = [name for name in defenses if name in recipe.evidence.every_set_of]
            for size in range(2, len(mixed) + 1):
                sets = combinations(mixed, size)
                yield from ((method, targets, images) for targets in sets for method in ("joint", "tighten"))
