"""One evaluation from start to end: the attack with its progress bar, and the figures that it leaves."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from planner.norm import Norm, radius_text
from planner.scoring.classes import Breakdown, by_class

from ...artifacts.digests import key_of
from ...datasets.arrays import Images
from ...setting import Networks
from ...tasks.executor import Executor, OutOfTime
from ..console import JobBar
from .evaluation import Evaluation, Example, Robustness, Subject
from .examination import Ball, Examination, Mix

UNDEFENDED = "none"
# In radii. Each smaller one attacks only the images that fell at the one before.
_CURVE = (2, 1.5, 1, 0.75, 0.5, 0.25)
_EXAMPLES = 6


@dataclass(frozen=True)
class Wishes:
    """How far to go."""

    count: int = 1000
    deadline: float = math.inf
    """By `time.time`."""
    wants_curve: bool = False
    curve_deadline: float = math.inf


def assess(
    executor: Executor,
    networks: Networks,
    images: Images,
    subject: Subject,
    threats: Sequence[tuple[Norm, float]],
    wishes: Wishes,
    *,
    chose_radii: bool,
    shows_progress: bool = True,
) -> Evaluation:
    mix = subject.mix or {UNDEFENDED: 1.0}
    undefended = {UNDEFENDED: 1.0} if UNDEFENDED in networks.defenses and list(mix) != [UNDEFENDED] else None
    examination = Examination(executor, networks, images, [mix, *filter(None, [undefended])])
    balls = [examination.ball(*threat) for threat in threats]
    curves = {ball: _curve_around(examination, ball, balls) if wishes.wants_curve else [] for ball in balls}
    started = time.perf_counter()
    _attack(examination, balls, [ball for curve in curves.values() for ball in curve], wishes, shows_progress)
    seconds, seen = time.perf_counter() - started, images[: examination.seen]
    names = networks.setting.class_names

    def breakdown(norm: Norm, radius: float, of: Mix) -> Breakdown:
        return by_class(examination.held(norm, radius, of)[0], seen.labels, names)

    def point(norm: Norm, radius: float) -> tuple[float, float | None]:
        baseline = breakdown(norm, radius, undefended).overall.percent if undefended else None
        return breakdown(norm, radius, mix).overall.percent, baseline

    def robustness(ball: Ball) -> Robustness:
        cascades = [cascade for targets, cascade in ball.cascades.items() if set(targets) <= set(mix)]
        drawn = [other for other in (*balls, *curves[ball]) if other.norm == ball.norm and other.is_finished]
        shown = [(row, *ball.shown[row]) for row in sorted(ball.shown)[:_EXAMPLES]]
        proved = examination.proved(ball.norm, ball.radius, mix)
        radii = sorted({0.0, ball.radius, *(other.radius for other in drawn)})
        floors = {radius: examination.proved(ball.norm, radius, mix) for radius in radii}
        return Robustness(
            norm=ball.norm,
            epsilon=ball.radius,
            held=breakdown(ball.norm, ball.radius, mix),
            proved=None if proved is None else by_class(proved, seen.labels, names),
            retries=100 * float(examination.held(ball.norm, ball.radius, mix)[1].mean()),
            undefended=breakdown(ball.norm, ball.radius, undefended) if undefended else None,
            is_finished=ball.is_finished,
            is_rugged=any(cascade.is_rugged for cascade in cascades),
            is_misled=any(cascade.is_misled for cascade in cascades),
            missed_images=int(np.any([cascade.unmoved() for cascade in cascades], 0).sum()),
            examples=[
                Example(images.pixels[row] / 255, perturbed, length, names[images.labels[row]], names[answer])
                for row, perturbed, length, answer in shown
            ],
            curve={r: point(ball.norm, r) for r in radii},
            proved_curve={radius: 100 * float(floor.mean()) for radius, floor in floors.items() if floor is not None},
        )

    found = list(map(robustness, balls))
    return Evaluation(
        subject=subject,
        unattacked=breakdown(balls[0].norm, 0, mix),
        undefended_unattacked=breakdown(balls[0].norm, 0, undefended) if undefended else None,
        threats=found,
        images_asked=len(images),
        images_digest=key_of(sorted(zip(seen.digests(), seen.labels.tolist(), strict=True))),
        chose_radii=chose_radii,
        uncertified=[name for name in mix if name not in examination.certified(balls[0].norm)],
        masking=_signs_of_masking(examination, mix, found),
        passes=examination.passes,
        seconds=seconds,
    )


def _curve_around(examination: Examination, ball: Ball, balls: Sequence[Ball]) -> list[Ball]:
    """One curve for each norm, around its largest radius."""
    if not ball.radius or any(other.norm == ball.norm and other.radius > ball.radius for other in balls):
        return []
    curve: list[Ball] = []
    for factor in _CURVE:
        within = curve[-1] if factor < 1 else None
        curve.append(ball if factor == 1 else examination.ball(ball.norm, factor * ball.radius, within))
    return [other for other in curve if other is not ball]


def _attack(
    examination: Examination, balls: Sequence[Ball], curve: Sequence[Ball], wishes: Wishes, is_shown: bool
) -> None:
    def figures() -> str:
        held = (examination.held(ball.norm, ball.radius, examination.mixes[0])[0].mean() for ball in balls)
        return ", ".join(f"{radius_text(b.norm, b.radius)}: {share:.1%}" for b, share in zip(balls, held, strict=True))

    with JobBar(wishes.deadline, is_shown) as bar, suppress(OutOfTime):

        def show() -> None:
            if examination.seen and bar.is_due():
                done = sum(examination.passes.values())
                bar.show(done / (done + examination.passes_left([*balls, *curve]) + 1), f"at most {figures()}")

        examination.attack(balls, wishes.deadline, show)
        for ball in curve:
            examination.attack([ball], min(wishes.deadline, wishes.curve_deadline), show)
        bar.show(1, figures())


def _signs_of_masking(examination: Examination, mix: Mix, found: Sequence[Robustness]) -> list[str]:
    gradients = [examination.survey.gradients[name] for name in mix]
    signs = {
        "a step without a useful gradient, such as rounding, which the attack passed straight through": any(
            gradient.is_bridged for gradient in gradients
        ),
        "a gradient that tells nothing of the answers, so that every image was also searched without it": not all(
            gradient.is_useful for gradient in gradients
        ),
        "images on which a search without gradients did better than those with them": any(t.is_misled for t in found),
    }
    return [sign for sign, is_seen in signs.items() if is_seen]
