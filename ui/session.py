"""One browser tab's what-if, kept in step with its address."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from planner.search.schedule import Schedule
from planner.study.model import Study
from planner.study.uploads import Upload

from .link import from_query, to_query
from .what_if import Pin, WhatIf

Edit = Callable[[WhatIf, Any], WhatIf]
"""The what-if, after a widget has taken this value."""


@dataclass
class Binding:
    """A widget that was on the page, and the value that the what-if has already taken from it."""

    key: str
    taken: object
    edit: Edit
    version: int = 0
    labels: object = None


@dataclass
class Tab:
    """All that the app remembers of a tab. Beside the what-if, it holds what an address cannot."""

    what_if: WhatIf
    is_ahead: bool = False
    """Whether a widget has changed the what-if since the address was written."""
    link_problems: list[str] = field(default_factory=list)
    refused: dict[str, tuple[str, str]] = field(default_factory=dict)
    """By box, text that could not be read, and why."""
    uploads: dict[str, Upload] = field(default_factory=dict)
    uploaded: Study | None = None
    upload_problem: str = ""
    upload_count: int = 0
    pinned: dict[Pin, Schedule] = field(default_factory=dict)
    bindings: dict[str, Binding] = field(default_factory=dict)
    actions: dict[str, Edit] = field(default_factory=dict)
    """By key, what buttons and the like do."""


def tab() -> Tab:
    return st.session_state["tab"]


def synchronise(default_study: str) -> WhatIf:
    """After a widget's change the address follows the what-if. Otherwise, as after Back, it leads.

    A quick second action still carries the address from before the first, so the address cannot always lead.
    """
    state: Tab = st.session_state.setdefault("tab", Tab(WhatIf(default_study)))
    _take_input(state)
    query = {key: st.query_params.get_all(key) for key in st.query_params}
    if state.is_ahead:
        if query != to_query(state.what_if):
            st.query_params.from_dict(to_query(state.what_if))
        state.is_ahead, state.link_problems = False, []
    else:
        linked, state.link_problems = from_query(query, default_study)
        if linked != state.what_if:
            state.what_if, state.refused = linked, {}
    return state.what_if


def _take_input(state: Tab) -> None:
    """Widgets are read here and not in callbacks, since a quick second action can cut a callback off for good."""
    for binding in state.bindings.values():
        if (value := st.session_state.get(binding.key, binding.taken)) != binding.taken:
            state.what_if, state.is_ahead, binding.taken = binding.edit(state.what_if, value), True, value
    for key, action in state.actions.items():
        if value := st.session_state.get(key):
            state.what_if, state.is_ahead = action(state.what_if, value), True
