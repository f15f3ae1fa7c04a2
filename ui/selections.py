"""The views' own choices. They are part of the what-if, so they outlast a change of budget, view or study."""

from collections.abc import Mapping, Sequence

import streamlit as st

from planner.errors import some_of

from . import widgets
from .display import note
from .what_if import WhatIf


def select_several(
    what_if: WhatIf, name: str, title: str, labels: Mapping[str, str], usual: Sequence[str], most: int
) -> list[str]:
    chosen = _available(what_if, name, labels, usual)[:most]
    widgets.several_of(name, title, labels, chosen, lambda old, new: old.selecting(name, new), max_selections=most)
    return chosen


def select_one(what_if: WhatIf, name: str, title: str, labels: Mapping[str, str]) -> str:
    chosen = next(iter(_available(what_if, name, labels, ()) or labels))
    widgets.one_of(st.selectbox, name, title, labels, chosen, lambda old, new: old.selecting(name, [new or chosen]))
    return chosen


def _available(what_if: WhatIf, name: str, labels: Mapping[str, str], usual: Sequence[str]) -> list[str]:
    """Says which of the chosen ones are not on offer here."""
    chosen = getattr(what_if.selections, name)
    gone = [choice for choice in chosen or () if choice not in labels]
    with st.container():
        if gone:
            note(f"You chose {some_of(gone)}, which is not on offer here.")
    if chosen is None or (gone and len(gone) == len(chosen)):
        return list(usual)
    return [choice for choice in chosen if choice in labels]
