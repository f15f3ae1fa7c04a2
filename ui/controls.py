"""The sidebar: every option of `planner plan`. Boxes read text through the command line's own parsers."""

import math
from dataclasses import replace
from functools import partial

import streamlit as st

from planner.durations import exact_seconds
from planner.norm import radius_number, radius_stops, radius_text
from planner.search.question import check_radius
from planner.search.request import OPTIONS
from planner.study.model import Study
from planner.study.names import Roster

from . import widgets
from .display import note
from .session import Edit, tab
from .what_if import WhatIf, applied, lacking

_OBJECTIVES = {
    "worst-case": "Worst case: the attacker aims freely",
    "average": "Average: the paper's score",
    "retries": "Retries: the attacker may resubmit",
    "balanced": "Balanced: each class counts alike",
    "certified": "Certified: proved against every attack",
}
_DAY = 86_400.0
_ROUND_NUMBERS = [round(step * 10.0**power, 1) for power in range(5) for step in (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8)]
_BUDGETS = [0.0, *_ROUND_NUMBERS, 3600.0, _DAY, math.inf]
_MOST_COST_BOXES = 24
_COST = "cost of "


def request_controls(what_if: WhatIf, study: Study) -> None:
    request = what_if.request
    _forget_refusals_without_a_box(study)
    budget = math.inf if request.budget is None else request.budget
    widgets.slider("budget", "Budget", _BUDGETS, budget, _budget_text, _with_budget)
    _box("budget", "No limit", title="Exact budget")
    if study.has_every_radius and (usual := study.manifest.epsilon):
        _radius(what_if, study, usual)
    title = OPTIONS["objective"].title
    widgets.one_of(st.radio, "objective", title, _OBJECTIVES, request.objective, _setter("objective"))
    _names("attacks", study, study.attacks, "All")
    _names("have", study, study.components, "Nothing")
    _box("min_clean", "No floor")
    _box("target", "No target")
    _box("workers", "1")
    _box("time_limit", "Automatic")
    _costs(what_if, study)


def _forget_refusals_without_a_box(study: Study) -> None:
    for name in list(tab().refused):
        is_gone = name.startswith(_COST) and name.removeprefix(_COST) not in study.components.ids
        if is_gone or (name == "epsilon" and not study.has_every_radius):
            del tab().refused[name]


def _budget_text(seconds: float) -> str:
    return "No limit" if seconds == math.inf else f"{exact_seconds(seconds)} s"


def _with_budget(what_if: WhatIf, seconds: float) -> WhatIf:
    return what_if.asking(budget=None if seconds == math.inf else seconds)


def _radius(what_if: WhatIf, study: Study, usual: float) -> None:
    def edit(what_if: WhatIf, typed: object) -> WhatIf:
        edited = what_if.at_radius(typed, study.norm)
        check_radius(study, edited.request.epsilon)
        return edited

    option, request, spell = OPTIONS["epsilon"], what_if.request_for(study), partial(radius_text, study.norm)
    radius = usual if request.epsilon is None else request.epsilon
    widgets.slider("epsilon", option.title, radius_stops(study.norm, usual), radius, spell, edit)
    [text], placeholder = request.spelt().get("epsilon", [""]), f"The study's {radius_number(study.norm, usual)}"
    widgets.text_box("epsilon", "Exact radius", text, edit, placeholder=placeholder, help=option.help)


def _setter(name: str) -> Edit:
    return lambda what_if, typed: what_if.asking(**{name: typed})


def _box(name: str, placeholder: str, title: str = "") -> None:
    option, [text] = OPTIONS[name], tab().what_if.request.spelt().get(name, [""])
    widgets.text_box(name, title or option.title, text, _setter(name), placeholder=placeholder, help=option.help)


def _names(name: str, study: Study, roster: Roster, placeholder: str) -> None:
    def chosen(what_if: WhatIf, names: list[str]) -> WhatIf:
        return what_if.asking(**{name: [*names, *lacking(getattr(what_if.request, name), roster)]})

    labels, values = dict(zip(roster.ids, roster.labels, strict=True)), applied(tab().what_if.request, study)
    widgets.several_of(name, OPTIONS[name].title, labels, getattr(values, name), chosen, placeholder=placeholder)


def _costs(what_if: WhatIf, study: Study) -> None:
    st.subheader(OPTIONS["costs"].title, anchor=False)
    note("Type a time to replace the study's. An empty box restores it.")
    components, changed = study.components, applied(what_if.request, study).costs
    shown = components.ids
    if len(shown) > _MOST_COST_BOXES:
        labels = dict(zip(components.ids, components.labels, strict=True))
        picked = next(iter(what_if.selections.component or ()), "")
        widgets.one_of(st.selectbox, "component", "Component to change", labels, picked, _with_cost_box)
        entries = study.manifest.components
        shown = [
            n for n in shown if n == picked or n in changed or entries[n].cost is None or _COST + n in tab().refused
        ]
    for name in shown:
        _cost_box(study, name, changed.get(name))


def _with_cost_box(what_if: WhatIf, name: str | None) -> WhatIf:
    return what_if.selecting("component", filter(None, [name]))


def _cost_box(study: Study, name: str, seconds: float | None) -> None:
    components, own = study.components, study.manifest.components[name].cost

    def edit(what_if: WhatIf, typed: str | None) -> WhatIf:
        costs = what_if.request.costs.items()
        others = {other: cost for other, cost in costs if other not in components or components.id(other) != name}
        if typed is None:
            return replace(what_if, request=replace(what_if.request, costs=others))
        return what_if.asking(costs={**others, name: typed})

    title = f"{components.label(name)} ({'no cost given' if own is None else f'{exact_seconds(own)} s'})"
    widgets.text_box(_COST + name, title, "" if seconds is None else f"{exact_seconds(seconds)}s", edit)
