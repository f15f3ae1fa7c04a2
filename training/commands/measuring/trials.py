"""Attacks on shards of test images, each run once and then judged on every defense."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, product
from typing import Any

import numpy as np
from pydantic import BaseModel

from planner.files import Array

from ...datasets.arrays import Images
from ...datasets.shards import Shards, put_images
from ...recipe import ADVERSARY, Attack
from ...setting import Networks
from ...tasks.definitions import Attacked, Certify, Judge, Judged, RunAttack, Task
from ...tasks.executor import Executor

TargetSet = tuple[str, ...]
OnVerdict = Callable[[str, str | None, TargetSet, int], None]
"""It gets a title, and the method, targets and number of images that were just judged."""
RESULTS = "attacks"
_SHARD_VALUES = 250 * 28 * 28


@dataclass(frozen=True, eq=False)
class Trial:
    """One attack on one target set. Without a method it stands for the clean images."""

    method: str | None = None
    targets: TargetSet = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    predicted_labels: bool = False
    on_adversary: bool = False
    starts: tuple[Trial, ...] = ()
    """Trials whose examples this one begins from."""


@dataclass(frozen=True)
class Verdict:
    """Per image: the norm of its example, the defenses that the example fools, and their answers."""

    norms: Array
    fooled: Array
    answers: Array
    passes: Array
    """Forward and backward passes, over all the images."""

    def accuracies(self, images: int | None = None) -> Array:
        return (100 * (~self.fooled[:images]).mean(0)).round(4)


class Trials:
    def __init__(self, executor: Executor, networks: Networks, images: Images, on_verdict: OnVerdict) -> None:
        self._on_verdict = on_verdict
        self.executor, self.store, self.networks, self.images = executor, executor.store, networks, images
        self.defenses = list(networks.defenses)
        self.shard_size = min(250, max(16, _SHARD_VALUES // math.prod(networks.setting.shape)))
        self._attacked: dict[tuple[Trial, Shards], Attacked] = {}

    def run(self, title: str, trials: Sequence[Trial], count: int) -> list[Verdict]:
        """Verdicts on the first `count` images. The trials' `starts` must have been run already."""
        shards = self._shards(count)

        def settle(item: tuple[Trial, Shards]) -> Verdict:
            verdict = self._verdict(*item)
            self._on_verdict(title, item[0].method, item[0].targets, len(verdict.norms))
            return verdict

        verdicts = self.executor.each(settle, product(trials, shards))
        return [_joined(verdicts[start : start + len(shards)]) for start in range(0, len(verdicts), len(shards))]

    def certified(self) -> dict[str, Array]:
        """For each defense that has a certificate, the radius within which each image is proved."""
        norm = self.networks.setting.recipe.norm
        found = self.executor.each(
            lambda shard: self.executor.run(Certify(self.networks, shard, norm)), self._shards(len(self.images))
        )
        return {name: np.concatenate([radii[name] for radii in found]) for name in found[0]}

    def first_examples(self, trial: Trial, count: int) -> Array:
        """The examples of the first shard, of a trial that ran on `count` images."""
        return self.store.array(self._attacked[trial, self._shards(count)[0]].examples)

    def _shards(self, count: int) -> list[Shards]:
        images, size = self.images[:count], self.shard_size
        return [put_images(self.store, images[start : start + size]) for start in range(0, len(images), size)]

    def _verdict(self, trial: Trial, shard: Shards) -> Verdict:
        examples, passes = None, (0, 0)
        if trial.method:
            starts = tuple(self._attacked[start, shard].examples for start in trial.starts)
            networks = self._on_adversary() if trial.on_adversary else self.networks
            attack = RunAttack(
                networks, trial.targets, shard, trial.method, trial.options, starts, trial.predicted_labels
            )
            made = self._attacked[trial, shard] = self._cached(attack, attack.key(), Attacked)
            examples, passes = made.examples, made.passes
        judge = Judge(self.networks, shard, examples, trial.options.get("epsilon"))
        verdicts = self.store.arrays(self._cached(judge, judge.key(), Judged).verdicts)
        return Verdict(verdicts["norms"], verdicts["fooled"], verdicts["answers"], np.array(passes))

    def _cached[Record: BaseModel](self, task: Task[Record], key: str, schema: type[Record]) -> Record:
        result = self.store.result(RESULTS, key, schema)
        if result is None:
            result = self.executor.run(task)
            self.store.save_result(RESULTS, key, result)
        return result

    def _on_adversary(self) -> Networks:
        swapped = {
            n: tuple(ADVERSARY if p == "clf" else p for p in parts) for n, parts in self.networks.defenses.items()
        }
        return self.networks.model_copy(update={"defenses": swapped})


def listed_targets(attack: Attack, defenses: list[str]) -> list[TargetSet]:
    if isinstance(attack.targets, str):
        largest = len(defenses) if attack.targets == "all" else 1
        return [targets for size in range(1, largest + 1) for targets in combinations(defenses, size)]
    return [tuple(name for name in defenses if name in targets) for targets in attack.targets if targets]


def _joined(shards: Sequence[Verdict]) -> Verdict:
    norms, fooled, answers, passes = zip(*((s.norms, s.fooled, s.answers, s.passes) for s in shards), strict=True)
    return Verdict(np.concatenate(norms), np.concatenate(fooled), np.concatenate(answers), np.sum(passes, axis=0))
