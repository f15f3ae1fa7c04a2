"""A validated study."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from ..files import Array
from ..norm import REACH, Norm
from .digests import Digests
from .evidence import Evidence
from .manifest import AttackNote, Manifest
from .matrix import Matrix
from .names import Roster, folded


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """What can be trained at what cost, and the accuracies that were measured. It never changes once read."""

    manifest: Manifest
    matrix: Matrix
    evidence: Evidence | None = None
    recipe: str | dict[str, Any] | None = None
    """A bundled recipe's name, or a whole recipe. It is only carried along here, never run."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    folder: Path | None = None
    bundled_as: str | None = None
    digests: Digests | None = None

    def __repr__(self) -> str:
        return f"<Study {self.name!r}: {len(self.components)} components, {len(self.defenses)} defenses>"

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def norm(self) -> Norm:
        return self.manifest.norm

    @property
    def largest_radius(self) -> float:
        """That its evidence can be trusted at."""
        return REACH * (self.manifest.epsilon or 0)

    def reaches(self, radius: float) -> bool:
        """With room for the rounding of a printed radius."""
        if self.manifest.trials:
            return math.isclose(radius, self.manifest.epsilon or 0, rel_tol=1e-5)
        return self.evidence is not None and radius <= self.largest_radius * (1 + 1e-5)

    @property
    def has_every_radius(self) -> bool:
        """Whether its evidence holds distances, and not just verdicts at one radius."""
        return self.evidence is not None and not self.manifest.trials

    @property
    def labels(self) -> Array | None:
        """The class of each image of the evidence."""
        return self.evidence.labels if self.evidence else None

    @cached_property
    def components(self) -> Roster:
        return self.manifest.component_roster()

    @cached_property
    def defenses(self) -> Roster:
        return self.manifest.defense_roster()

    @cached_property
    def attacks(self) -> Roster:
        spellings = self.matrix.spellings
        labels = {name: self.attack_note(name).label or spellings.get(name, name) for name in self.matrix.attacks}
        return Roster("attack", labels)

    @cached_property
    def families(self) -> dict[str, str]:
        """By defense."""
        return {
            name: entry.family or re.sub(r"(?<=\S)[ _-]\d+$", "", self.defenses.label(name))
            for name, entry in self.manifest.defenses.items()
        }

    def qualified(self, attacks: str) -> str:
        """A phrase that names attacks, and the images too if the study says that they are unusual."""
        return f"{attacks}, on {self.manifest.measured_on}" if self.manifest.measured_on else attacks

    def attack_note(self, attack: str) -> AttackNote:
        return self._attack_notes.get(attack) or AttackNote()

    def clean_beside(self, attack: str) -> Array:
        """Each defense's clean accuracy on the images that this attack used."""
        clean = self.matrix.clean.copy()
        for name, accuracy in self.attack_note(attack).clean.items():
            clean[self.defenses.index(name)] = accuracy
        return clean

    @cached_property
    def _attack_notes(self) -> dict[str, AttackNote]:
        return {folded(name): note for name, note in self.manifest.attacks.items()}
