"""What the user's model takes too long for. One step of a large one could use up much of a budget."""

from ...graph import FamilyNode
from ..project import Project

# Forward passes that take as long as an image does in a step of fine-tuning, in the briefest attack on a model
# that is not robust, and in a whole one on a model that is.
_TRAINING_PASSES, _GLANCING_PASSES, _SCORING_PASSES = 6, 10, 40
_LEAST_STEPS = 50
# Shares of the budget.
_ATTACKING, _SCORING, _TEACHING = 0.1, 0.25, 0.1


class UsersModel:
    def __init__(self, project: Project, scored_images: int, budget: float) -> None:
        self._seconds = project.calibration.seconds if project.calibration else 0
        self._scoring, self._budget = self._seconds * scored_images, budget

    @property
    def can_be_attacked(self) -> bool:
        return _GLANCING_PASSES * self._scoring <= max(5, _ATTACKING * self._budget)

    def obstacle(self, family: FamilyNode) -> str | None:
        step = _TRAINING_PASSES * family.batch_size * self._seconds
        needed = (
            max(_LEAST_STEPS * step, _SCORING_PASSES * self._scoring / _SCORING) if family.trains_users_model else 0
        )
        needed = max(needed, family.taught_images * self._seconds / _TEACHING)
        if needed <= self._budget:
            return None
        return f"your model takes {self._seconds:.2g} s an image, so this needs a budget of about {needed:,.0f} s"
