"""`study.toml`: what can be trained, what each defense needs, and where the figures came from."""

from typing import Annotated, Any, Literal, Self

import networkx as nx
from pydantic import BeforeValidator, Field, model_validator

from ..schema import Duration, Format, Name, Names, NormName, Radius, Section
from .names import Roster, folded

MAX_COMPONENTS, MAX_DEFENSES = 200, 500

_LONGEST_LINE = 200
Line = Annotated[str, Field(max_length=_LONGEST_LINE, pattern=r"^[^\x00-\x1f\x7f]*$")]


def as_line(text: str) -> str:
    """Any text, such as a folder's name, made fit to be a `Line`."""
    return "".join(letter if letter.isprintable() else " " for letter in text[:_LONGEST_LINE])


class ComponentEntry(Section):
    """Something that is trained."""

    label: Name | None = None
    about: Line | None = None
    cost: Duration | None = None
    requires: Names = ()


class DefenseEntry(Section):
    """A pipeline from image to class, which exists once the components that it needs are trained."""

    label: Name | None = None
    about: Line | None = None
    needs: Names
    family: Name | None = None
    """Charts group the defenses of one family. Without it, labels that differ only in a last number are one."""
    snapshot: bool = False
    """Whether it lies on its family's learning curve, which may be extended as a forecast."""


class AttackNote(Section):
    """What the matrix cannot say of one attack."""

    label: Name | None = None
    radius: Annotated[Radius, Field(gt=0)] | Literal["none"] | None = None
    """The limit on its perturbations; "none" if it had no limit."""
    images: Annotated[int, Field(ge=1)] | None = None
    clean: dict[str, Annotated[float, Field(ge=0, le=100)]] = Field(default_factory=dict)
    """Clean accuracies on this attack's own images, if it used fewer than the clean row did."""


def _distinct(table: Any) -> Any:
    seen: dict[str, str] = {}
    for name in table if isinstance(table, dict) else ():
        if seen.setdefault(folded(name), name) != name:
            raise ValueError(f"{seen[folded(name)]!r} and {name!r} differ only in letter case or spacing")
    return table


Distinct = BeforeValidator(_distinct)


class Manifest(Section):
    """The whole of `study.toml`."""

    format: Format = 1
    name: Line = "Study"
    against: Name | None = None
    measured_on: Name | None = None
    have: Names = ()
    shortlist: tuple[Annotated[int, Field(ge=0)], ...] = ()
    norm: NormName = "l2"
    epsilon: Annotated[Radius, Field(gt=0)] | None = None
    trials: bool = False
    """Whether each defense was attacked at `epsilon` alone, and its examples were tried on no other."""
    classes: tuple[Annotated[Line, BeforeValidator(str)], ...] = ()
    """Their names, in the order of the evidence's labels."""
    baseline: Name | None = None
    """The undefended model, with which a plan's clean accuracy is compared."""
    recipe: Name | None = None
    measured: Name | None = None
    components: Annotated[dict[Name, ComponentEntry], Field(min_length=1, max_length=MAX_COMPONENTS), Distinct]
    defenses: Annotated[dict[Name, DefenseEntry], Field(min_length=1, max_length=MAX_DEFENSES), Distinct]
    attacks: Annotated[dict[Name, AttackNote], Distinct] = Field(default_factory=dict)
    provenance: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _names_resolve_without_cycles(self) -> Self:
        components, graph = self.component_roster(), nx.DiGraph()
        for name, component in self.components.items():
            for required in component.requires:
                graph.add_edge(name, components.id(required, f"components.{name}.requires"))
        if not nx.is_directed_acyclic_graph(graph):
            cycle = [name for name, _ in nx.find_cycle(graph)]
            raise ValueError("components require each other in a cycle: " + " -> ".join([*cycle, cycle[0]]))
        for name, defense in self.defenses.items():
            components.mask(defense.needs, f"defenses.{name}.needs")
            if "+" in name:
                raise ValueError(f"defenses.{name}: an id cannot hold '+', which joins targets; use a label")
        components.mask(self.have, "have")
        if self.baseline:
            self.defense_roster().index(self.baseline, "baseline")
        for name, note in self.attacks.items():
            if note.clean:
                self.defense_roster().mask(note.clean, f"attacks.{name}.clean")
        return self

    @model_validator(mode="after")
    def _radius_fits_the_pixels(self) -> Self:
        if self.norm == "linf" and self.epsilon and self.epsilon > 1:
            raise ValueError(f'epsilon: pixels run from 0 to 1; for levels, write "{self.epsilon:g}/255"')
        return self

    def component_roster(self) -> Roster:
        return Roster("component", {name: entry.label or name for name, entry in self.components.items()})

    def defense_roster(self) -> Roster:
        return Roster("defense", {name: entry.label or name for name, entry in self.defenses.items()})
