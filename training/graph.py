"""What a recipe trains, and what needs what. Commands get this from a worker, as they cannot import the catalogue."""

from collections.abc import Iterable

from .artifacts.digests import Digest
from .setting import Networks, Results, Setting, Value, stage_of


class StageNode(Value, frozen=True):
    uses: tuple[str, ...]
    settings: str
    """The key of all that the recipe says about it."""
    revision: tuple[int, ...]
    units: int
    piece: int
    """Units between checkpoints."""
    passes: dict[str, float]
    is_network: bool
    snapshot: Digest | None
    """Of a stage that needs no training."""


class ComponentNode(Value, frozen=True):
    label: str
    about: str
    stages: tuple[str, ...]
    requires: tuple[str, ...]


class DefenseNode(Value, frozen=True):
    label: str
    about: str
    parts: tuple[str, ...]
    needs: tuple[str, ...]
    snapshot_of: str | None


class FamilyNode(Value, frozen=True):
    label: str
    batch_size: int
    outgrows: str | None
    overtakes_after: int
    suits_the_images: bool
    trains_users_model: bool
    taught_images: int
    """So many go through the user's model before its first step."""
    is_certified: bool


class TrainingGraph(Value, frozen=True):
    """The part of the catalogue that a recipe uses, with prerequisites before what needs them."""

    stages: dict[str, StageNode]
    components: dict[str, ComponentNode]
    defenses: dict[str, DefenseNode]
    families: dict[str, FamilyNode]
    """All that train for any length of time, whether or not the recipe gives them any."""

    def networks(self, setting: Setting, results: Results) -> Networks:
        """The defenses that these results complete."""
        stages = {name: result for name, result in results.items() if self.stages[name].is_network}
        ready = {name: d.parts for name, d in self.defenses.items() if stages.keys() >= set(map(stage_of, d.parts))}
        return Networks(setting=setting, stages=stages, defenses=ready)

    def offered(self) -> list[str]:
        """The components that some defense needs. The adversary's network is trained, but is no part of any plan."""
        return self.with_prerequisites(name for defense in self.defenses.values() for name in defense.needs)

    def with_prerequisites(self, components: Iterable[str]) -> list[str]:
        needed = set(components)
        for name, component in reversed(self.components.items()):
            if name in needed:
                needed.update(component.requires)
        return [name for name in self.components if name in needed]
