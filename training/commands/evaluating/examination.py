"""Attacking mixes at given radii: every target set's cascade, on one clock, and the examples that they add up to."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations

import numpy as np

from planner.errors import PlannerError
from planner.files import Array
from planner.norm import Norm
from planner.scoring.certified import proved_per_image
from planner.scoring.game import TIE
from planner.scoring.images import ImageGame
from planner.study.evidence import Evidence, breach_text, is_proved

from ...datasets.arrays import Images
from ...datasets.shards import put_images
from ...effort import SHORT, Effort
from ...setting import Networks
from ...tasks.definitions import Certify, Probe, Probed, Survey
from ...tasks.executor import Executor, OutOfTime
from .cascade import Cascade

TargetSet = tuple[str, ...]
Mix = Mapping[str, float]

_BATCH_VALUES = 256 * 28 * 28
_FIRST_LOOK_VALUES = 64 * 28 * 28
_SHOWN_AMONG = 64
_WALK_PASSES = 120


@dataclass(eq=False)
class Ball:
    """One norm and radius, and how its search stands."""

    norm: Norm
    radius: float
    within: Ball | None = None
    """A larger ball whose search is over. What held there needs no attack here."""
    cascades: dict[TargetSet, Cascade] = field(default_factory=dict)
    shown: dict[int, tuple[Array, float, int]] = field(default_factory=dict)
    """For some images, an example that fools the first mix, its length, and the class that it gives."""
    is_finished: bool = False


class Examination:
    """`mixes` are scored, and the first is the subject. Other defenses among `networks` only lend their examples."""

    def __init__(self, executor: Executor, networks: Networks, images: Images, mixes: Sequence[Mix]) -> None:
        self.executor, self.networks, self.images, self.mixes = executor, networks, images, mixes
        self.defenses = list(networks.defenses)
        self._shards = put_images(executor.store, images)
        self.survey = executor.run(Survey(networks, self._shards))
        self.seen = 0
        """So many images, from the first on, have had a first attack."""
        self.passes: dict[Effort | None, float] = {}
        self._deadline, self._on_progress = math.inf, lambda: None
        self._found: dict[Norm, list[tuple[Array, Array, Array]]] = {}
        self._shortest: dict[tuple[Norm, TargetSet], Array] = {}
        self._certified: dict[Norm, dict[str, Array]] = {}
        self._walked: dict[tuple[Ball, TargetSet], Array] = {}
        sets = (s for mix in mixes for size in range(len(mix)) for s in combinations(mix, size + 1))
        self._sets = sorted(dict.fromkeys(sets), key=len)

    def ball(self, norm: Norm, radius: float, within: Ball | None = None) -> Ball:
        ball = Ball(norm, radius, within)
        for targets in self._sets:
            self._shortest.setdefault((norm, targets), np.where(self._fools(self.survey.misread, targets), 0, np.inf))
            self._walked[ball, targets] = np.full(len(self.images), not self._needs_walk(targets))
            ball.cascades[targets] = Cascade(
                partial(self._probe, ball, targets),
                partial(self._standing, ball, targets),
                self.survey.rivals.shape[-1],
                has_gradient=all(self.survey.gradients[name].is_useful for name in targets),
            )
        return ball

    def attack(self, balls: Sequence[Ball], deadline: float, on_progress: Callable[[], None]) -> None:
        """Cheap steps come first for every ball, so that a search that is cut short has found the most."""
        self._on_progress = on_progress
        for part in self._growing_parts():
            # A figure needs some images, however short the time.
            self._deadline = deadline if self.seen else math.inf
            for ball in balls:
                for targets, cascade in ball.cascades.items():
                    self._walk(ball, targets, part)
                    cascade.glance(part)
            self.seen = max(self.seen, min(part.stop, len(self.images)))
            on_progress()
        self._deadline = deadline
        for step in Cascade.descend, Cascade.persist:
            for ball in balls:
                if step is Cascade.persist:
                    self._borrow(ball)
                for targets, cascade in ball.cascades.items():
                    self._walk(ball, targets, slice(None))
                    step(cascade)
                ball.is_finished = step is Cascade.persist

    def passes_left(self, balls: Sequence[Ball]) -> float:
        return sum(
            len(targets) * (cascade.passes_left() + _WALK_PASSES * len(self._unwalked(ball, targets)))
            for ball in balls
            for targets, cascade in ball.cascades.items()
            if not ball.is_finished
        )

    def held(self, norm: Norm, radius: float, mix: Mix) -> tuple[Array, Array]:
        """Per image seen: the chance of a right answer, and whether no member can be fooled."""
        clean = np.arange(len(self.images)), np.zeros(len(self.images), np.float32), self.survey.misread
        image, lengths, fooled = map(np.concatenate, zip(clean, *self._found.get(norm, ()), strict=True))
        game = ImageGame(Evidence(len(self.images), image, lengths, fooled, {}), np.zeros(len(self.defenses)), radius)
        shares = {self.defenses.index(name): share for name, share in mix.items()}
        return game.per_image(shares)[: self.seen], game.falls[list(shares), : self.seen].sum(0) == 0

    def certified(self, norm: Norm) -> dict[str, Array]:
        """For each defense that has a certificate, the radius within which each image is proved."""
        if norm not in self._certified:
            self._certified[norm] = self.executor.run(Certify(self.networks, self._shards, norm))
        return self._certified[norm]

    def proved(self, norm: Norm, radius: float, mix: Mix) -> Array | None:
        """Per image seen, the least chance of a right answer. None if no member has a certificate."""
        chances = proved_per_image(self.certified(norm), mix, radius)
        return None if chances is None else chances[: self.seen]

    def _trusted(self, norm: Norm) -> dict[str, Array]:
        """The proofs that spare images the attack. Those of a user's own file are put to the test instead."""
        return {} if self.networks.setting.code else self.certified(norm)

    def _growing_parts(self) -> Iterator[slice]:
        start, size = 0, max(8, _FIRST_LOOK_VALUES // self.images.pixels[0].size)
        while start < len(self.images):
            yield slice(start, start + size)
            start, size = start + size, 2 * size

    def _fools(self, fooled: Array, targets: TargetSet) -> Array:
        return np.asarray(fooled[:, list(map(self.defenses.index, targets))].all(1))

    def _has_fallen(self, ball: Ball, targets: TargetSet) -> Array:
        return self._shortest[ball.norm, targets] <= ball.radius * (1 + 1e-5)

    def _standing(self, ball: Ball, targets: TargetSet) -> Array:
        """Images that hold against this set and are not proved to, though each of its parts has fallen."""
        standing = ~self._has_fallen(ball, targets) & (ball.radius > 0)
        for name, radii in self._trusted(ball.norm).items():
            if name in targets:
                standing &= ~is_proved(radii, ball.radius)
        for part in filter(None, combinations(targets, len(targets) - 1)):
            standing &= self._has_fallen(ball, part)
        return standing & self._has_fallen(ball.within, targets) if ball.within else standing

    def _needs_walk(self, targets: TargetSet) -> bool:
        return len(targets) > 1 or self.survey.gradients[targets[0]].rounds_pixels

    def _unwalked(self, ball: Ball, targets: TargetSet) -> Array:
        return np.flatnonzero(self._standing(ball, targets) & ~self._walked[ball, targets])

    def _walk(self, ball: Ball, targets: TargetSet, part: slice) -> None:
        rows = np.intersect1d(self._unwalked(ball, targets), np.arange(len(self.images))[part])
        self._probe(ball, targets, None, rows, np.zeros_like(rows), 0)
        self._walked[ball, targets][rows] = True

    def _borrow(self, ball: Ball) -> None:
        """A defense that only hides its gradient falls to the examples of one that does not."""
        mix = self.mixes[0]
        proved = proved_per_image(self._trusted(ball.norm), mix, ball.radius)
        rows = np.flatnonzero(self.held(ball.norm, ball.radius, mix)[0] > (0 if proved is None else proved + TIE))
        for name in self.defenses:
            if name not in self.mixes[0] and ball.radius:
                self._probe(ball, (name,), SHORT, rows, np.zeros_like(rows), 0)

    def _probe(
        self, ball: Ball, targets: TargetSet, effort: Effort | None, rows: Array, ranks: Array, seed: int
    ) -> Array:
        closeness, columns = np.ones(len(rows), np.float32), list(map(self.defenses.index, targets))
        size = max(4, _BATCH_VALUES // self.images.pixels[0].size // (1 if effort else 4))
        for part in (slice(start, start + size) for start in range(0, len(rows), size)):
            rivals = self.survey.rivals[rows[part], :, ranks[part]][:, columns]
            how = ball.norm, ball.radius, effort, seed, self._deadline, _SHOWN_AMONG
            probed = self.executor.run(Probe(self.networks, self._shards, targets, rows[part], rivals, *how))
            self._note(ball, rows[part], probed)
            closeness[part] = probed.closeness
            cost = len(rows[part]) * len(targets) * (effort.passes if effort else _WALK_PASSES)
            self.passes[effort] = self.passes.get(effort, 0) + cost
            self._on_progress()
            if time.time() > self._deadline:
                raise OutOfTime
        return closeness

    def _note(self, ball: Ball, rows: Array, probed: Probed) -> None:
        for name, radii in self.certified(ball.norm).items():
            broken = probed.fooled[:, self.defenses.index(name)] & is_proved(radii[rows], probed.norms)
            if broken.any():
                raise PlannerError(breach_text(name, int(rows[broken][0])))
        harmful = probed.fooled.any(1)
        self._found.setdefault(ball.norm, []).append((rows[harmful], probed.norms[harmful], probed.fooled[harmful]))
        for targets in self._sets:
            fooling = self._fools(probed.fooled, targets)
            np.minimum.at(self._shortest[ball.norm, targets], rows[fooling], probed.norms[fooling])
        subject = tuple(self.mixes[0])
        is_shown = self._fools(probed.fooled, subject) & (probed.norms <= ball.radius * (1 + 1e-5))
        for index, example in probed.examples.items():
            if is_shown[index] and not self._fools(self.survey.misread[rows[[index]]], subject).any():
                answer = probed.answers[index, self.defenses.index(subject[0])]
                ball.shown.setdefault(int(rows[index]), (example, float(probed.norms[index]), int(answer)))
