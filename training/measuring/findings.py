"""Everything that attacking has found so far."""

from dataclasses import dataclass, field

from planner.files import Array

from .joint_trials import JointTrials
from .trials import TargetSet, Trials, Verdict


@dataclass
class Findings:
    trials: Trials
    clean: Verdict
    """On every test image."""
    rows: dict[tuple[str, TargetSet], Verdict] = field(default_factory=dict)
    joint: JointTrials | None = None

    @property
    def images(self) -> int:
        """How many test images planning sees. The rest are kept for `planner verify`."""
        return len(self.trials.images)


def accuracies(verdict: Verdict, images: int | None = None) -> Array:
    return (100 * (~verdict.fooled[:images]).mean(0)).round(4)
