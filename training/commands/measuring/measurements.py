"""Everything that training and attacking have measured so far."""

from dataclasses import dataclass, field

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

    @property
    def images(self) -> int:
        """How many test images planning sees. The rest are kept for `planner verify`."""
        return len(self.trials.images)
