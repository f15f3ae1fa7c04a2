"""The what-if: one value from which the widgets, the address, the views and the downloads all derive."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from planner.durations import exact_seconds
from planner.norm import Norm, radius_text
from planner.search.question import beyond_reach
from planner.search.request import Request
from planner.study.model import Study
from planner.study.names import Roster

VIEWS = ("Plan", "Orders", "Evidence")
FIRST_REQUEST = Request(budget=400.0)


@dataclass(frozen=True)
class Pin:
    """A question whose answer stays on the page."""

    study: str
    edition: str
    """Tells the files that were pinned from later edits of them."""
    request: Request


@dataclass(frozen=True)
class Selections:
    """What the views show. None leaves the choice to the view."""

    orders: tuple[str, ...] | None = None
    fooled: tuple[str, ...] | None = None
    matrix: tuple[str, ...] | None = None
    robustness: tuple[str, ...] | None = None
    component: tuple[str, ...] | None = None


@dataclass(frozen=True)
class WhatIf:
    """It may name things that its study lacks. They are kept for a study that has them."""

    study: str
    request: Request = FIRST_REQUEST
    view: str = VIEWS[0]
    pin: Pin | None = None
    selections: Selections = Selections()
    norm: Norm | None = None
    """Of the request's radius, which means nothing in another. None is the study's own."""

    def asking(self, **fields: object) -> WhatIf:
        """With these fields of the request as they are typed."""
        return replace(self, request=self.request.with_typed(**fields))

    def request_for(self, study: Study) -> Request:
        return applied(self.request, study, self.norm)

    def at_radius(self, typed: object, norm: Norm) -> WhatIf:
        return replace(self.asking(epsilon=typed), norm=None if typed is None else norm)

    def selecting(self, name: str, chosen: Iterable[str]) -> WhatIf:
        return replace(self, selections=replace(self.selections, **{name: tuple(chosen)}))


def applied(request: Request, study: Study, norm: Norm | None = None) -> Request:
    """The part of a request that this study can take, with ids for names. `norm` is that of its radius."""
    components = study.components
    return replace(
        request,
        attacks=_known(request.attacks, study.attacks),
        have=_known(request.have, components),
        costs={components.id(name): cost for name, cost in request.costs.items() if name in components},
        epsilon=None if _radius_set_aside(request, study, norm) else request.epsilon,
    )


def set_aside(request: Request, study: Study, norm: Norm | None) -> list[str]:
    """The rest of it, in words."""
    parts = [f"the attack {name}" for name in lacking(request.attacks, study.attacks)]
    parts += [f"{name} as already trained" for name in lacking(request.have, study.components)]
    parts += [f"{exact_seconds(request.costs[name])} s for {name}" for name in lacking(request.costs, study.components)]
    return [*parts, *filter(None, [_radius_set_aside(request, study, norm)])]


def _radius_set_aside(request: Request, study: Study, norm: Norm | None) -> str:
    if request.epsilon is None:
        return ""
    radius = f"the radius {radius_text(norm or study.norm, request.epsilon)}"
    if not study.evidence:
        return f"{radius}, which needs per-image evidence"
    if norm not in (None, study.norm):
        return f"{radius}, which is in another norm"
    return "" if study.reaches(request.epsilon) else f"{radius}, which is {beyond_reach(study)}"


def lacking(names: Iterable[str], roster: Roster) -> list[str]:
    return [name for name in names if name not in roster]


def _known(names: Iterable[str], roster: Roster) -> tuple[str, ...]:
    return tuple(roster.ids_in(roster.mask(name for name in names if name in roster)))
