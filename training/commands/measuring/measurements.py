"""Everything that training and attacking have measured so far."""

from dataclasses import dataclass, field

from planner.files import Array

from ..stage_cache import StageCache
from .joint_trials import JointTrials
from .trials import TargetSet, Trials, Verdict


@dataclass
class Measurements:
    stages: StageCache
    trials: Trials
    clean: Verdict
    """On every test image."""
    rows: dict[tuple[str, TargetSet], Verdict] = field(default_factory=dict)
    joint: JointTrials | None = None
    certified: dict[str, Array] = field(default_factory=dict)
    """By defense, the certified radius of each image that planning sees."""

    @property
    def images(self) -> int:
        """How many test images planning sees. The rest are kept for `planner verify`."""
        return len(self.trials.images)
