"""Widgets that show a part of the what-if, and change it.

A browser keeps a widget's value and labels for as long as its key stays the same, and may send an old value back
after we have set a new one. So a widget is never set: once it disagrees with the what-if, it gets a new key.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import streamlit as st

from planner.errors import InputError
from planner.output.document import escape_markdown

from .session import Binding, Edit, tab
from .what_if import WhatIf


def _key(
    name: str, value: object, edit: Edit, labels: object = None, agrees: Callable[[Any], bool] | None = None
) -> str:
    """`value` is what a new widget would show. One that `agrees`, or else equals it, may stay."""
    old = tab().bindings.get(name)
    agrees = agrees or (lambda taken: taken == value)
    if old and old.key in st.session_state and old.labels == labels and agrees(old.taken):
        old.edit = edit
        return old.key
    version = old.version + 1 if old else 0
    tab().bindings[name] = Binding(f"{name}#{version}", value, edit, version, labels)
    return f"{name}#{version}"


def on_use(key: str, action: Edit) -> str:
    """For a widget that has a value only when it was just used. Returns the key."""
    tab().actions[key] = action
    return key


def text_box(name: str, title: str, text: str, edit: Edit, **look: Any) -> None:
    """`edit` gets None for an empty box. Text that it refuses stays in the box until it is corrected."""
    state = tab()

    def agrees(typed: str) -> bool:
        if name in state.refused:
            return typed == state.refused[name][0]
        try:
            return typed == text or edit(state.what_if, typed.strip() or None) == state.what_if
        except InputError:
            return False

    def attempt(what_if: WhatIf, typed: str) -> WhatIf:
        state.refused.pop(name, None)
        try:
            return edit(what_if, typed.strip() or None)
        except InputError as error:
            state.refused[name] = typed, error.plainly
            return what_if

    shown = state.refused[name][0] if name in state.refused else text
    key = _key(name, shown, attempt, agrees=agrees)
    st.text_input(escape_markdown(title), shown, key=key, autocomplete="off", **look)


def slider(
    name: str, title: str, stops: Iterable[float], value: float, spell: Callable[[float], str], edit: Edit
) -> None:
    """It has a stop at `value`, so it never reads as anything else. It goes with the box called `name`."""

    def moved(what_if: WhatIf, stop: float) -> WhatIf:
        tab().refused.pop(name, None)
        return edit(what_if, stop)

    # The ends stand for the labels, which change with a study's radius and norm.
    options = sorted({*stops, value})
    key = _key(f"{name} slider", value, moved, (spell(options[0]), spell(options[-1])))
    st.select_slider(title, options, value, spell, key=key)


def one_of(
    widget: Callable[..., Any], name: str, title: str, labels: Mapping[str, str], value: str, edit: Edit, **look: Any
) -> None:
    """`widget` is a select box or radio buttons. With a value that is not among the labels, nothing is selected."""
    wanted = value if value in labels else None
    key = _key(name, wanted, edit, dict(labels))
    widget(title, list(labels), list(labels).index(value) if wanted else None, labels.__getitem__, key=key, **look)


def several_of(
    name: str, title: str, labels: Mapping[str, str], values: Sequence[str], edit: Edit, **look: Any
) -> None:
    key = _key(name, list(values), edit, dict(labels), lambda chosen: set(chosen) == set(values))
    st.multiselect(title, list(labels), values, labels.__getitem__, key=key, **look)


def button(title: str, edit: Callable[[WhatIf], WhatIf]) -> None:
    st.button(title, key=on_use(title, lambda what_if, _: edit(what_if)))
