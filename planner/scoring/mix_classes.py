"""How a mix fares class by class, in a study whose evidence has labels."""

from dataclasses import dataclass
from typing import Any

from ..sets import mask_of
from ..study.model import Study
from .certified import proved_per_image
from .classes import Breakdown, by_class, class_losses, class_records
from .game import Mix
from .images import ImageGame
from .scores import attacker_of


@dataclass(frozen=True)
class ClassResults:
    """One mix under attack and on clean images, beside the undefended model if the study names one."""

    attacked: Breakdown | None
    """None if parts of the mix were never attacked."""
    clean: Breakdown
    baseline: Breakdown | None
    proved: Breakdown | None
    """None if no defense of the mix has a certificate."""

    @property
    def losses(self) -> dict[str, float]:
        return class_losses(self.clean, self.baseline) if self.baseline else {}

    def records(self) -> list[dict[str, Any]]:
        return class_records(self.attacked, self.clean, self.baseline, self.proved)


def class_results(study: Study, mix: Mix, attacks: tuple[str, ...], radius: float | None) -> ClassResults | None:
    """None without labels, or if the evidence does not know all of the mix's defenses."""
    evidence, labels, baseline = study.evidence, study.labels, study.manifest.baseline
    if evidence is None or labels is None or radius is None or not all(1 << own in evidence.missed for own in mix):
        return None

    attacker, unattacked = (attacker_of(study, attacks, at) for at in (radius, 0.0))
    assert isinstance(attacker, ImageGame) and isinstance(unattacked, ImageGame)

    def breakdown(game: ImageGame, shares: Mix) -> Breakdown:
        return by_class(game.per_image(shares), labels, study.manifest.classes)

    undefended = None
    if baseline and study.defenses.mask([baseline]) in evidence.missed:
        undefended = breakdown(unattacked, {study.defenses.index(baseline): 1})
    attacked = breakdown(attacker, mix) if mask_of(mix) in attacker.sets else None
    floors = proved_per_image(evidence.certified, mix, radius)
    proved = None if floors is None else by_class(floors, labels, study.manifest.classes)
    return ClassResults(attacked, breakdown(unattacked, mix), undefended, proved)
