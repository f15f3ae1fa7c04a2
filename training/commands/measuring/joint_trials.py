"""Joint attacks on sets of defenses, and the per-image evidence that all attacks add up to."""

from collections.abc import Collection, Iterable, Mapping
from itertools import combinations

import numpy as np

from planner.norm import REACH, Norm
from planner.sets import mask_of
from planner.study.evidence import Evidence, without_redundant

from .trials import TargetSet, Trial, Trials, Verdict

STEPS = 10
"""Longer walks than the attack's default, since plans rest on these figures."""
# Examples that are longer than so many times the reach of a study will not be shortened into it.
_SLACK = 1.2


class JointTrials:
    def __init__(self, trials: Trials, norm: Norm, radius: float, images: int) -> None:
        self.trials, self.norm, self.radius, self.images = trials, norm, radius, min(images, len(trials.images))
        self.final: dict[TargetSet, Trial] = {}
        """Each attacked set's trial with the shortest examples."""
        self.verdicts: dict[Trial, Verdict] = {}

    def attack_each_alone(self, lenders: Collection[str]) -> None:
        """Then each with the lenders' examples, which catches a defense that merely masks its gradients."""
        own: dict[TargetSet, Trial] = {(name,): self._joint((name,)) for name in self.trials.defenses}
        self._run("joint: each defense", own)
        donors = {
            targets: (trial, *(own[name,] for name in lenders if (name,) != targets)) for targets, trial in own.items()
        }
        self._run(
            "transfer",
            {targets: Trial("transfer", targets, {"norm": self.norm}, starts=donors[targets]) for targets in own},
        )
        self._tighten("tighten", own)

    def attack_every_subset(self, defenses: Iterable[str]) -> None:
        chosen = [name for name in self.trials.defenses if name in set(defenses)]
        for size in range(2, len(chosen) + 1):
            self.attack(f"joint: sets of {size}", combinations(chosen, size))

    def attack(self, title: str, sets: Iterable[TargetSet]) -> None:
        """Each set begins from the examples of its subsets, which must have been attacked already."""
        new = {targets: self._joint(targets) for targets in sets if targets not in self.final}
        self._run(title, new)
        self._tighten(f"{title}, tighten", new)

    def evidence(self, others: Iterable[Verdict]) -> Evidence:
        verdicts = [*others, *self.verdicts.values()]
        image = np.concatenate([np.arange(min(self.images, len(verdict.norms))) for verdict in verdicts])
        norm = np.concatenate([verdict.norms[: self.images] for verdict in verdicts]).astype(np.float32)
        fooled = np.concatenate([verdict.fooled[: self.images] for verdict in verdicts])
        missed: dict[int, int] = {}
        evidence = Evidence(self.images, *without_redundant(image, norm, fooled), missed)
        for targets in self.final:
            inside = [self.trials.defenses.index(name) for name in targets]
            missed[mask_of(inside)] = int(np.isinf(evidence.smallest_norms(inside)).sum())
        return evidence

    def _joint(self, targets: TargetSet) -> Trial:
        starts = tuple(self.final[subset] for subset in combinations(targets, len(targets) - 1) if subset)
        return Trial("joint", targets, {"steps": STEPS, "norm": self.norm}, starts=starts)

    def _tighten(self, title: str, sets: Iterable[TargetSet]) -> None:
        """At every radius that a plan may ask for, and not just the study's own."""
        options, trials = {"longest": _SLACK * REACH * self.radius, "norm": self.norm}, {}
        for targets in sets:
            subsets = (self.final[subset] for subset in combinations(targets, len(targets) - 1) if subset)
            trials[targets] = Trial("tighten", targets, options, starts=(self.final[targets], *subsets))
        self._run(title, trials)

    def _run(self, title: str, trials: Mapping[TargetSet, Trial]) -> None:
        self.verdicts |= zip(trials.values(), self.trials.run(title, list(trials.values()), self.images), strict=True)
        self.final |= trials
