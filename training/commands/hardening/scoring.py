"""What a defense holds on the held-out training images, by the attack of `evaluate`."""

import time

from planner.files import Array
from planner.scoring.classes import by_class
from planner.study.evidence import is_proved

from ... import revisions
from ...artifacts.digests import Digest, key_of
from ...datasets.arrays import Images
from ...setting import Networks, Value
from ..evaluating.examination import Examination
from ..project import Project

_KIND = "scores"


class Score(Value, frozen=True):
    verdicts: Digest
    seconds: float


class Scorer:
    def __init__(self, project: Project, images: Images) -> None:
        self.project, self.images, self._store = project, images, project.folder.store
        self._how = images.digests(), project.recipe.norm, project.recipe.radius, revisions.EVALUATING

    def known(self, networks: Networks, name: str) -> Score | None:
        if name not in networks.defenses:
            return None
        return self._store.result(_KIND, key_of(networks.contents(name), self._how), Score)

    def score(self, networks: Networks, name: str, seconds: float) -> Score:
        """Raises `OutOfTime` after `seconds`, since an attack that is cut short would flatter."""
        if score := self.known(networks, name):
            return score
        started, recipe, mix = time.time(), self.project.recipe, {name: 1.0}
        alone = networks.model_copy(update={"defenses": {name: networks.defenses[name]}})
        examination = Examination(self.project.executor, alone, self.images, [mix])
        examination.attack([examination.ball(recipe.norm, recipe.radius)], started + seconds, lambda: None)
        clean, held = (examination.held(recipe.norm, radius, mix)[0] > 0 for radius in (0, recipe.radius))
        proofs = {"certified": known[name]} if (known := examination.certified(recipe.norm)) else {}
        score = Score(
            verdicts=self._store.put_arrays({"clean": clean, "held": held, **proofs}), seconds=time.time() - started
        )
        self._store.save_result(_KIND, key_of(networks.contents(name), self._how), score)
        return score

    def verdicts(self, score: Score) -> tuple[Array, Array]:
        """Per image: whether it is read rightly as it stands, and under attack."""
        arrays = self._store.arrays(score.verdicts)
        return arrays["clean"], arrays["held"]

    def certified(self, score: Score) -> Array | None:
        return self._store.arrays(score.verdicts).get("certified")

    def percent(self, score: Score, objective: str) -> float:
        if objective == "certified":
            radii = self.certified(score)
            return 0 if radii is None else 100 * float(is_proved(radii, self.project.recipe.radius).mean())
        held = by_class(self.verdicts(score)[1].astype(float), self.images.labels)
        return (held.balanced if objective == "balanced" else held.overall).percent

    def clean(self, score: Score) -> float:
        return 100 * float(self.verdicts(score)[0].mean())
