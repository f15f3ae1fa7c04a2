"""Attacks on shards of test images, each run once and then judged on every defense."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

import numpy as np

from planner.files import Array, Arrays

from ..coordinator import Coordinator
from ..datasets.arrays import Images
from ..fingerprint import fingerprint
from ..progress import progress_bar
from ..recipe import ADVERSARY
from ..worker.protocol import Attacked

TargetSet = tuple[str, ...]
# A later release may attack harder, so it does not reuse the examples of this one.
_RELEASE = version("defense-planner")
_SHARD_VALUES = 250 * 28 * 28


@dataclass(frozen=True, eq=False)
class Trial:
    """One attack on one target set. Without a method it stands for the clean images."""

    method: str | None = None
    targets: TargetSet = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    predicted_labels: bool = False
    on_adversary: bool = False
    starts: tuple["Trial", ...] = ()
    """Trials whose examples this one begins from."""


@dataclass(frozen=True)
class Verdict:
    """Per image: the norm of its example, and the defenses that the example fools."""

    norms: Array
    fooled: Array
    passes: Array
    """Forward and backward passes, over all the images."""


class Trials:
    def __init__(self, coordinator: Coordinator, images: Images, defenses: Sequence[str]) -> None:
        self.coordinator, self.images, self.defenses = coordinator, images, list(defenses)
        self.shard_size = min(250, max(16, _SHARD_VALUES // math.prod(coordinator.data.shape)))
        self._keys: dict[tuple[Trial, tuple[int, int]], str] = {}

    def run(self, title: str, trials: Sequence[Trial], count: int) -> list[Verdict]:
        """Verdicts on the first `count` images. The trials' `starts` must have been run already."""
        count = min(count, len(self.images))
        shards = [(start, min(start + self.shard_size, count)) for start in range(0, count, self.shard_size)]
        work = [(trial, shard) for trial in trials for shard in shards]
        results = [self.coordinator.store.get(self._verdict_key(*item)) for item in work]
        pending = [index for index, result in enumerate(results) if result is None]
        if pending:
            with progress_bar(title, len(work), len(work) - len(pending)) as bar:

                def settle(index: int) -> None:
                    results[index] = self._judge(*work[index])
                    bar.update()

                self.coordinator.pool.each(settle, pending)
        settled = [result for result in results if result is not None]
        return [_join(settled[start : start + len(shards)]) for start in range(0, len(work), len(shards))]

    def first_examples(self, trial: Trial, count: int) -> Array:
        """The examples of the first shard, of a trial that ran on `count` images."""
        return self._examples(trial, (0, min(count, len(self.images), self.shard_size)))["examples"]

    def _judge(self, trial: Trial, shard: tuple[int, int]) -> Arrays:
        made, images = self._examples(trial, shard), self.images[slice(*shard)]
        verdict = self.coordinator.ask(
            "judge",
            self.coordinator.stages_of(self.defenses),
            defenses=self.defenses,
            images=images.scaled(),
            examples=made["examples"],
            labels=images.labels,
            radius=trial.options.get("epsilon"),
        ) | {"passes": made["passes"]}
        self.coordinator.store.put(self._verdict_key(trial, shard), verdict)
        return verdict

    def _examples(self, trial: Trial, shard: tuple[int, int]) -> Arrays:
        images, store = self.images[slice(*shard)], self.coordinator.store
        if trial.method is None:
            return {"examples": images.scaled(), "passes": np.zeros(2, int)}
        if (stored := store.get(self._key(trial, shard))) is not None:
            return stored
        starts = [self._examples(start, shard)["examples"] for start in trial.starts]
        attacked: Attacked = self.coordinator.ask(
            "attack",
            [*self.coordinator.stages_of(trial.targets), *[ADVERSARY] * trial.on_adversary],
            method=trial.method,
            options={**trial.options, **({"starts": starts} if starts else {})},
            targets=trial.targets,
            images=images.scaled(),
            labels=images.labels,
            predicted_labels=trial.predicted_labels,
            on_adversary=trial.on_adversary,
        )
        made = {"examples": attacked.examples, "passes": attacked.passes}
        store.put(self._key(trial, shard), made)
        return made

    def _verdict_key(self, trial: Trial, shard: tuple[int, int]) -> str:
        return fingerprint(self._key(trial, shard), [self.coordinator.defense_keys[name] for name in self.defenses])

    def _key(self, trial: Trial, shard: tuple[int, int]) -> str:
        if (trial, shard) not in self._keys:
            images = self.images[slice(*shard)]
            aimed_at = [self.coordinator.defense_keys[name] for name in trial.targets]
            adversary = self.coordinator.keys[ADVERSARY] if trial.on_adversary else None
            own = fingerprint(trial.method, aimed_at, dict(trial.options), trial.predicted_labels, adversary)
            starts = [self._key(start, shard) for start in trial.starts]
            self._keys[trial, shard] = fingerprint(_RELEASE, own, images.pixels, images.labels, starts)
        return self._keys[trial, shard]


def _join(shards: Iterable[Arrays]) -> Verdict:
    norms, fooled, passes = zip(*((s["norms"], s["fooled"], s["passes"]) for s in shards), strict=True)
    return Verdict(np.concatenate(norms), np.concatenate(fooled), np.sum(passes, axis=0))
