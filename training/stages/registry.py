"""The entries of a catalogue by name, and the graph of what a recipe trains."""

from collections.abc import Callable, Iterable
from typing import Any

import networkx as nx

from planner.errors import InputError, unknown_name

from ..artifacts.digests import Digest, key_of
from ..graph import ComponentNode, DefenseNode, FamilyNode, StageNode, TrainingGraph
from ..recipe import ADVERSARY
from ..setting import Setting, stage_of
from .anytime import Family
from .anytime.teaching import taught_images
from .declarations import Component, Defense, Stage
from .pretrained import Pretrained

Entry = Component | Defense | Family


class Registry:
    """The built-in entries and the user's own, for one recipe."""

    def __init__(self, setting: Setting, built_in: Iterable[Entry], users_own: list[Entry]) -> None:
        self.setting, self.recipe, built_in = setting, setting.recipe, list(built_in)
        self.families: dict[str, Family] = _by_name((e.id, e) for e in (*built_in, *users_own) if isinstance(e, Family))
        for name in self.recipe.anytime.keys() - self.families.keys():
            raise InputError(f"recipe {self.recipe.name}: anytime: " + unknown_name("family", name, self.families))
        own = self._expanded(users_own)
        entries = [*self._expanded(built_in), *own]
        self.components = _by_name((e.id, e) for e in entries if isinstance(e, Component))
        self.defenses = _by_name((e.id, e) for e in entries if isinstance(e, Defense))
        self.stages: dict[str, Stage] = _by_name((stage.name, stage) for e in entries for stage in _stages_of(e))
        self.builders = {name: stage.build for name, stage in self.stages.items() if stage.build}
        self._own_stages = {stage.name for entry in own for stage in _stages_of(entry)}
        self._own_defenses = [entry.id for entry in users_own if isinstance(entry, Defense)]

    def _expanded(self, entries: Iterable[Entry]) -> list[Component | Defense]:
        return [
            part
            for e in entries
            for part in (e.entries(self.recipe, self.setting.shape) if isinstance(e, Family) else [e])
        ]

    def code_of(self, stage: str) -> list[object] | None:
        """For a stage of the user's own file: that file, and the settings that it may read."""
        recipe = self.recipe
        settings = [recipe.radius, recipe.networks, recipe.training, *recipe.families.items()]
        return [self.setting.code, *settings] if stage in self._own_stages else None

    def training_graph(self, train_images: int, snapshot_of: Callable[[str], Digest]) -> TrainingGraph:
        """`snapshot_of` saves the network of a stage that needs no training."""
        graph, chosen = self._stage_graph(), {defense.id: _parts(defense) for defense in self._chosen_defenses()}
        wanted = [stage_of(part) for parts in chosen.values() for part in parts]
        if any(attack.network == "adversary" for attack in self.recipe.attacks.values()):
            wanted.append(ADVERSARY)
        needed = {earlier for stage in wanted for earlier in (stage, *nx.ancestors(graph, stage))}
        stages = {}
        for name in filter(needed.__contains__, nx.lexicographical_topological_sort(graph, list(self.stages).index)):
            stage = self.stages[name]
            units, piece = stage.size(train_images)
            stages[name] = StageNode(
                uses=tuple(stage.uses),
                settings=key_of(name, stage.identity(), self.code_of(name)),
                revision=stage.revisions(),
                units=units,
                piece=piece,
                passes=stage.passes(train_images),
                is_network=name in self.builders,
                snapshot=snapshot_of(name) if isinstance(stage, Pretrained) else None,
            )
        owner = {stage.name: name for name, component in self.components.items() for stage in component.stages}

        def describe(defense: Defense) -> DefenseNode:
            parts = chosen[defense.id]
            needs = tuple(dict.fromkeys(owner[stage] for stage in map(stage_of, parts) if stage in owner))
            label = defense.label or defense.id
            return DefenseNode(
                label=label, about=defense.about, parts=parts, needs=needs, snapshot_of=defense.snapshot_of
            )

        defenses = {name: describe(self.defenses[name]) for name in chosen}
        families = {
            name: FamilyNode(
                label=family.label or name,
                batch_size=family.batch_size_for(self.setting.shape, train_images),
                outgrows=family.outgrows,
                overtakes_after=family.overtakes_after,
                suits_the_images=not family.needs_colour or self.setting.shape[-1] > 1,
                trains_users_model="clf" in family.start_from,
                taught_images=taught_images(self.setting.shape, train_images) if family.teacher else 0,
                is_certified=family.method.certificate is not None,
            )
            for name, family in self.families.items()
        }
        components = self._components(stages, owner)
        return TrainingGraph(stages=stages, components=components, defenses=defenses, families=families)

    def _components(self, stages: dict[str, StageNode], owner: dict[str, str]) -> dict[str, ComponentNode]:
        components = {}
        for name in dict.fromkeys(owner[stage] for stage in stages if stage in owner):
            members, entry = tuple(stage for stage in stages if owner.get(stage) == name), self.components[name]
            used = dict.fromkeys(owner[used] for stage in members for used in stages[stage].uses)
            requires = tuple(other for other in used if other != name)
            components[name] = ComponentNode(
                label=entry.label or name, about=entry.about, stages=members, requires=requires
            )
        graph = nx.DiGraph({name: component.requires for name, component in components.items()}).reverse()
        if not nx.is_directed_acyclic_graph(graph):
            raise InputError(f"{self.recipe.code}: its components require each other in a cycle")
        return {name: components[name] for name in nx.lexicographical_topological_sort(graph, list(components).index)}

    def _stage_graph(self) -> nx.DiGraph:
        users = {f"stage {name!r}": stage.uses for name, stage in self.stages.items()}
        users |= {f"defense {name!r}": list(map(stage_of, _parts(defense))) for name, defense in self.defenses.items()}
        for user, uses in users.items():
            for name in uses:
                if name not in self.stages:
                    raise InputError(f"{self.recipe.code}: {user}: " + unknown_name("part", name, self.stages))
        graph = nx.DiGraph({name: list(stage.uses) for name, stage in self.stages.items()}).reverse()
        if not nx.is_directed_acyclic_graph(graph):
            cycle = " -> ".join(name for name, _ in nx.find_cycle(graph))
            raise InputError(f"{self.recipe.code}: these stages use each other in a cycle: {cycle}")
        return graph

    def _chosen_defenses(self) -> list[Defense]:
        """Those that the recipe lists (all, if it lists none), and those of the user's own file."""
        recipe, known = self.recipe, list(self.defenses)
        chosen = [*recipe.defenses, *self._own_defenses] if recipe.defenses else known
        places = [("defenses", recipe.defenses, known), ("evidence.every_set_of", recipe.evidence.every_set_of, known)]
        for name, attack in recipe.attacks.items():
            if not isinstance(attack.targets, str):
                places += [(f"attacks.{name}.targets", targets, chosen) for targets in attack.targets]
        for place, names, allowed in places:
            for name in names:
                if name not in allowed:
                    raise InputError(f"recipe {recipe.name}: {place}: " + unknown_name("defense", name, allowed))
        return [defense for name, defense in self.defenses.items() if name in chosen]


def _parts(defense: Defense) -> tuple[str, ...]:
    return tuple(item if isinstance(item, str) else f"{defense.id}#{n}" for n, item in enumerate(defense.pipeline))


def _stages_of(entry: Component | Defense) -> list[Stage]:
    """A defense's fixed layers are stages too, so that they get snapshots like its other parts."""
    if isinstance(entry, Component):
        return list(entry.stages)

    def fixed(name: str, make: Callable[[], Any]) -> Pretrained:
        return Pretrained(name, lambda _: make())

    return [fixed(name, item) for name, item in zip(_parts(entry), entry.pipeline, strict=True) if callable(item)]


def _by_name(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    named = {}
    for name, entry in pairs:
        if name in named:
            raise InputError(f"the name {name!r} is declared twice; give your own {type(entry).__name__} another")
        named[name] = entry
    return named
