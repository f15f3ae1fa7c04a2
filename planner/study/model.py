"""A validated study."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from .evidence import Evidence
from .manifest import AttackNote, Manifest
from .matrix import Matrix
from .names import Roster, folded


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    manifest: Manifest
    matrix: Matrix
    evidence: Evidence | None = None
    recipe: str | dict[str, Any] | None = None
    """A bundled recipe's name, or a whole recipe. It is only carried along here, never run."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    folder: Path | None = None
    bundled_as: str | None = None

    def __repr__(self) -> str:
        return f"<Study {self.name!r}: {len(self.components)} components, {len(self.defenses)} defenses>"

    @property
    def name(self) -> str:
        return self.manifest.name

    @cached_property
    def components(self) -> Roster:
        return self.manifest.component_roster()

    @cached_property
    def defenses(self) -> Roster:
        return self.manifest.defense_roster()

    @cached_property
    def attacks(self) -> Roster:
        return Roster("attack", {name: self.attack_note(name).label or name for name in self.matrix.attacks})

    def qualified(self, attacks: str) -> str:
        """A phrase that names attacks, and the images too if the study says that they are unusual."""
        return f"{attacks}, on {self.manifest.measured_on}" if self.manifest.measured_on else attacks

    def attack_note(self, attack: str) -> AttackNote:
        return next((note for name, note in self.manifest.attacks.items() if folded(name) == attack), AttackNote())
