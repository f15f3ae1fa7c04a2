"""Describing the catalogue to the coordinator, which cannot import it."""

import networkx as nx

from planner.errors import InputError, unknown_name

from ..fingerprint import fingerprint
from ..recipe import ADVERSARY
from ..worker.protocol import ComponentOutline, DefenseOutline, Outline, StageOutline
from .declarations import Defense
from .workshop import Workshop


def outline_of(workshop: Workshop, train_images: int) -> Outline:
    owner = {stage.name: name for name, component in workshop.components.items() for stage in component.stages}
    graph = _stage_graph(workshop)
    defenses = _chosen_defenses(workshop)
    wanted = [stage for defense in defenses for stage in workshop.stages_of(defense)]
    if any(attack.network == "adversary" for attack in workshop.recipe.attacks.values()):
        wanted.append(ADVERSARY)
    needed = {earlier for stage in wanted for earlier in (stage, *nx.ancestors(graph, stage))}
    declared = list(workshop.stages)
    ordered = [name for name in nx.lexicographical_topological_sort(graph, declared.index) if name in needed]
    own_components = [entry.id for entry in workshop.users_own if not isinstance(entry, Defense)]
    # The user's code may read any of these settings.
    own_code = [workshop.setting.code, workshop.recipe.radius, workshop.recipe.networks, workshop.recipe.training]

    stages = {}
    for name in ordered:
        stage = workshop.stages[name]
        code = own_code if owner[name] in own_components else None
        identity = fingerprint(name, stage.identity(), code)
        stages[name] = StageOutline(name, tuple(stage.uses), identity, *stage.size(train_images))

    components = {}
    for name in dict.fromkeys(owner[stage] for stage in ordered):
        members = tuple(stage for stage in ordered if owner[stage] == name)
        requires = dict.fromkeys(owner[used] for stage in members for used in stages[stage].uses)
        declared_as, others = workshop.components[name], tuple(other for other in requires if other != name)
        components[name] = ComponentOutline(declared_as.label or name, members, others, declared_as.about)
    requirements = nx.DiGraph({name: component.requires for name, component in components.items()}).reverse()
    if not nx.is_directed_acyclic_graph(requirements):
        raise InputError(f"{workshop.recipe.code}: its components require each other in a cycle")
    in_turn = nx.lexicographical_topological_sort(requirements, list(components).index)
    components = {name: components[name] for name in in_turn}

    def describe(defense: Defense) -> DefenseOutline:
        parts = workshop.stages_of(defense)
        code = own_code if defense in workshop.users_own else None
        names = [item if isinstance(item, str) else None for item in defense.pipeline]
        needs = tuple(dict.fromkeys(owner[stage] for stage in parts))
        identity = fingerprint(names, defense.settings, code)
        return DefenseOutline(defense.label or defense.id, tuple(parts), needs, identity, defense.about)

    return Outline(stages, components, {defense.id: describe(defense) for defense in defenses})


def _stage_graph(workshop: Workshop) -> nx.DiGraph:
    users = {f"stage {name!r}": stage.uses for name, stage in workshop.stages.items()}
    users |= {f"defense {name!r}": workshop.stages_of(defense) for name, defense in workshop.defenses.items()}
    for user, uses in users.items():
        for name in uses:
            if name not in workshop.stages:
                raise InputError(f"{workshop.recipe.code}: {user}: " + unknown_name("part", name, workshop.stages))
    graph = nx.DiGraph({name: list(stage.uses) for name, stage in workshop.stages.items()}).reverse()
    if not nx.is_directed_acyclic_graph(graph):
        cycle = " -> ".join(name for name, _ in nx.find_cycle(graph))
        raise InputError(f"{workshop.recipe.code}: these stages use each other in a cycle: {cycle}")
    return graph


def _chosen_defenses(workshop: Workshop) -> list[Defense]:
    """Those that the recipe lists (all, if it lists none), and those of the user's own file."""
    recipe = workshop.recipe
    own = [entry.id for entry in workshop.users_own if isinstance(entry, Defense)]
    chosen = [*recipe.defenses, *own] if recipe.defenses else list(workshop.defenses)
    places = [("defenses", recipe.defenses, list(workshop.defenses))]
    places.append(("evidence.every_set_of", recipe.evidence.every_set_of, list(workshop.defenses)))
    for name, attack in recipe.attacks.items():
        if not isinstance(attack.targets, str):
            places += [(f"attacks.{name}.targets", targets, chosen) for targets in attack.targets]
    for place, names, known in places:
        for name in names:
            if name not in known:
                raise InputError(f"recipe {recipe.name}: {place}: " + unknown_name("defense", name, known))
    return [defense for name, defense in workshop.defenses.items() if name in chosen]
