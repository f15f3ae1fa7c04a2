"""Which images get which descent. Effort goes where it can change the answer.

Each image is attacked towards several wrong classes. Such a pair's closeness is the share of its margin that the best
descent so far has left: at 0 the image falls. A sweep takes pairs from the closest on, and stops at those that are
further away than its descents have been seen to gain. So a rugged model, on which they gain much, gets more by itself.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from planner.files import Array

from ...effort import BLIND, BLIND_CHECK, FINE, GLANCE, LONG, ROUGH, SHORT, SMOOTHED, Effort

Probe = Callable[[Effort, Array, Array, int], Array]
"""From an effort, images, the ranks of their wrong classes and a seed, to each one's closeness."""

_HEADROOM = 1.5
_MOST_RESTARTS = 6
_HAIRLINE = 0.025
# Gains of closeness that show a rugged surface, and a gradient that misleads.
_RUGGED, _MISLED = 0.1, 0.1


@dataclass
class _Sweep:
    effort: Effort
    seed: int
    reach: float
    """Pairs that are further away are left alone. It grows with the gains."""
    pilot: int
    """So many of the closest pairs are tried in any case."""
    rivals: int
    """At most so many of an image's closest pairs."""
    batch: int
    tried: Array
    gains: list[float] = field(default_factory=list)
    felled: int = 0
    is_over: bool = False

    @property
    def gain(self) -> float:
        """Of the luckier pairs, but for one in fifty."""
        return float(np.quantile(self.gains, 0.98)) if self.gains else 0


class Cascade:
    """For one target set and one radius. `standing` tells which images are still worth attacking."""

    def __init__(self, probe: Probe, standing: Callable[[], Array], ranks: int, *, has_gradient: bool) -> None:
        self._probe, self._standing, self._has_gradient = probe, standing, has_gradient
        self._closeness = np.ones((len(standing()), ranks), np.float32)
        self._glanced = np.zeros(len(self._closeness), bool)
        self._short = self._sweep(SHORT, reach=0.35, pilot=24, rivals=ranks, batch=256)
        self._long = self._sweep(LONG, reach=0.08, pilot=12, rivals=3, batch=32)
        self._check = self._sweep(BLIND_CHECK, reach=0, pilot=8, rivals=1, batch=8)
        self._sweeps = [self._short, self._long, self._check]
        self.is_misled = False

    @property
    def is_rugged(self) -> bool:
        return self._has_gradient and self._long.gain > _RUGGED

    def glance(self, images: slice = slice(None)) -> None:
        chosen = np.zeros_like(self._glanced)
        chosen[images] = True
        chosen &= self._standing() & ~self._glanced
        for rank in range(self._closeness.shape[1]):
            waiting = np.flatnonzero(chosen & self._standing())
            for start in range(0, len(waiting), 256):
                rows = waiting[start : start + 256]
                self._descend(GLANCE, rows, np.full(len(rows), rank), 0)
        self._glanced |= chosen

    def descend(self) -> None:
        self.glance()
        self._run(self._short)
        self._run(self._long, until=lambda: self.is_rugged)

    def persist(self) -> None:
        """Smoothed restarts for a rugged model, and last a search that needs no gradient."""
        self.descend()
        earned, reach = int(self.is_rugged), _RUGGED
        if self.is_rugged:  # A glance says little there, so many wrong classes get a second look.
            self._run(self._added(ROUGH, 0, reach=_HEADROOM * self._long.gain, pilot=32, rivals=6))
            self._run(self._added(ROUGH, 1, reach=3 * _RUGGED, pilot=0, rivals=4), widens=False)
        for number in range(_MOST_RESTARTS):
            if number < earned:
                restart = self._run(self._added(SMOOTHED, number, reach=reach, pilot=16, rivals=2))
                earned, reach = earned + 2 * bool(restart.felled), restart.gain
        for number in range(_MOST_RESTARTS):
            fine = self._run(self._added(FINE, number, reach=_HAIRLINE, pilot=0, rivals=2), widens=False)
            if number and not fine.felled:
                break
        self._run(self._check, widens=False)
        self.is_misled = bool(self._check.felled) or self._check.gain > _MISLED
        if self.is_misled or not self._has_gradient:
            self._run(self._added(BLIND, 0, reach=0.3 if self._has_gradient else np.inf, pilot=16, rivals=2))

    def unmoved(self) -> Array:
        """Images that stand with their whole margin."""
        return self._standing() & self._glanced & (self._closeness.min(1) >= 1)

    def passes_left(self) -> float:
        """An estimate, which takes the images not yet seen to be like the others."""
        unseen, seen = (self._standing() & ~self._glanced).sum(), max(1, int(self._glanced.sum()))
        later = sum(len(self._due(sweep)[0]) * sweep.effort.passes for sweep in self._sweeps if not sweep.is_over)
        return float(unseen * self._closeness.shape[1] * GLANCE.passes + later * (1 + unseen / seen))

    def _sweep(self, effort: Effort, seed: int = 0, *, reach: float, pilot: int, rivals: int, batch: int) -> _Sweep:
        return _Sweep(effort, seed, reach, pilot, rivals, batch, np.zeros(self._closeness.shape, bool))

    def _added(self, effort: Effort, number: int, *, reach: float, pilot: int, rivals: int) -> _Sweep:
        self._sweeps.append(self._sweep(effort, 1 + number, reach=reach, pilot=pilot, rivals=rivals, batch=32))
        return self._sweeps[-1]

    def _due(self, sweep: _Sweep) -> tuple[Array, Array]:
        """Images and ranks, closest first."""
        images = np.flatnonzero(self._standing() & self._glanced)
        images = images[sweep.tried[images].sum(1) < sweep.rivals]
        closest = np.argsort(self._closeness[images], 1, kind="stable")[:, : sweep.rivals]
        rows, ranks = np.repeat(images, closest.shape[1]), closest.ravel()
        rows, ranks = (values[~sweep.tried[rows, ranks]] for values in (rows, ranks))
        closeness = self._closeness[rows, ranks]
        order = np.argsort(closeness, kind="stable")
        order = order[: max((closeness < sweep.reach).sum(), sweep.pilot - len(sweep.gains))]
        return rows[order], ranks[order]

    def _run(self, sweep: _Sweep, *, widens: bool = True, until: Callable[[], bool] = bool) -> _Sweep:
        while not until() and len((due := self._due(sweep))[0]):
            # One pair an image, since its other pairs are needless once it falls.
            first = np.sort(np.unique(due[0], return_index=True)[1])[: sweep.batch]
            rows, ranks = due[0][first], due[1][first]
            before = self._closeness[rows, ranks]
            sweep.gains += (before - self._descend(sweep.effort, rows, ranks, sweep.seed).clip(0)).tolist()
            sweep.tried[rows, ranks] = True
            sweep.felled += int((~self._standing()[rows]).sum())
            sweep.reach = max(sweep.reach, widens * _HEADROOM * sweep.gain)
        sweep.is_over = True
        return sweep

    def _descend(self, effort: Effort, rows: Array, ranks: Array, seed: int) -> Array:
        closeness = self._probe(effort, rows, ranks, seed)
        self._closeness[rows, ranks] = np.fmin(self._closeness[rows, ranks], closeness)
        return closeness
