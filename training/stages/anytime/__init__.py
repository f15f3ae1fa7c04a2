"""Training for any length of time: a trunk at a constant rate, and short cooldowns from it, which give snapshots."""

from .adversarial import Adversarial
from .family import Family
from .intervals import IntervalBounds
from .lipschitz import Lipschitz

__all__ = ["Adversarial", "Family", "IntervalBounds", "Lipschitz"]
