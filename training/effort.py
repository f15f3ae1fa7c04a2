"""The descents within a radius that commands can ask for. Lengths are in radii."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Effort:
    steps: int
    first_step: float
    last_step: float
    momentum: float = 0
    jitter: float = 0
    """Early gradients are taken about this far from the point, which smooths the surface."""
    from_noise: bool = False
    queries: int = 0
    """If any, each gradient is estimated from this many answers, and the model's own is never used."""

    @property
    def passes(self) -> float:
        """Forward and backward, for one image."""
        return self.steps * (self.queries or 2) + 1


GLANCE = Effort(steps=2, first_step=2, last_step=1)
SHORT = Effort(steps=10, first_step=1.5, last_step=0.15, momentum=0.4)
LONG = Effort(steps=60, first_step=1, last_step=0.03, momentum=0.6, from_noise=True)
FINE = Effort(steps=100, first_step=1, last_step=0.005, momentum=0.7, from_noise=True)
ROUGH = Effort(steps=20, first_step=2, last_step=0.2, momentum=0.6, jitter=2, from_noise=True)
SMOOTHED = Effort(steps=160, first_step=2, last_step=0.05, momentum=0.8, jitter=2, from_noise=True)
BLIND_CHECK = Effort(steps=20, first_step=1, last_step=0.3, momentum=0.9, queries=16)
BLIND = Effort(steps=160, first_step=1, last_step=0.05, momentum=0.9, queries=32)

USUAL_PASSES = {"fgs": 3, "pgd": 40, "deepfool": 40, "cw": 3000, "joint": 80, "transfer": 20, "tighten": 250}
"""Forward and backward, for one image. They serve estimates of time alone."""
