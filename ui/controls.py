"""The sidebar: every option of `planner plan`."""

import math
from typing import Any

import pandas as pd
import streamlit as st

from planner.durations import MAX_SECONDS
from planner.errors import PlannerError
from planner.search.request import MAX_WORKERS, OBJECTIVES, Request
from planner.study.model import Study

_OBJECTIVES = {
    "worst-case": "Worst case: the attacker aims freely",
    "average": "Average: the paper's score",
    "retries": "Retries: the attacker may resubmit",
}


def request_controls(study: Study) -> Request:
    state = st.session_state
    _budget(study)
    if study.evidence and study.manifest.epsilon:
        top = state.setdefault("top_radius", max(3 * study.manifest.epsilon, state.epsilon))
        step = 10 ** math.floor(math.log10(top / 100))
        st.slider("Attack radius (L2)", 0.0, float(top), step=float(step), format="%g", key="epsilon")
    st.radio("Score", OBJECTIVES, key="objective", format_func=_OBJECTIVES.__getitem__)
    st.multiselect("Attacks", study.attacks.ids, key="attacks", format_func=study.attacks.label, placeholder="All")
    st.multiselect(
        "Already trained", study.components.ids, key="have", format_func=study.components.label, placeholder="Nothing"
    )
    st.number_input("Workers", 1, MAX_WORKERS, key="workers")
    optional: dict[str, Any] = {"value": None, "placeholder": "None", "step": 1.0, "format": "%g"}
    st.number_input("Least clean accuracy (%)", 0.0, 100.0, key="min_clean", **optional)
    st.number_input("Target score (%)", 0.0, 100.0, key="target", help="The cheapest plan that reaches it.", **optional)
    st.number_input("Search time limit (s)", 0.0, float(MAX_SECONDS), key="time_limit", **optional)
    return Request().with_typed(
        budget=state.budget,
        objective=state.objective,
        attacks=tuple(state.attacks),
        have=tuple(state.have),
        costs=_costs(study),
        min_clean=_as_percent(state.min_clean),
        target=_as_percent(state.target),
        workers=state.workers,
        epsilon=None if state.epsilon == study.manifest.epsilon else state.epsilon,
        time_limit=state.time_limit,
    )


def _as_percent(value: float | None) -> Any:
    """Below 1, only the sign tells a percentage from a fraction."""
    return None if value is None else f"{value:.15g}" + "%" * (0 < value < 1)


def _budget(study: Study) -> None:
    """A slider, and a box for exact entry. The box holds the value, and may go past the slider's end."""
    state = st.session_state
    everything = sum(component.cost or 0 for component in study.manifest.components.values())
    unit = 10.0 ** math.floor(math.log10(max(everything, 10)))
    top = math.ceil(max(1.05 * everything, 10) / unit) * unit if everything else 1000.0
    state.budget_slider = top if state.budget is None else min(state.budget, top)
    st.slider(
        "Budget (s)",
        0.0,
        top,
        step=unit / 100,
        format="%g",
        key="budget_slider",
        on_change=lambda: state.update(budget=state.budget_slider),
    )
    st.number_input(
        "Exact budget (s)", 0.0, float(MAX_SECONDS), None, 10.0, "%.10g", key="budget", placeholder="No limit"
    )


def _costs(study: Study) -> dict[str, float]:
    """Those that differ from the study's."""
    own = {name: component.cost for name, component in study.manifest.components.items()}
    shown = pd.Series(list((own | st.session_state.linked_costs).values()), dtype=float)
    edited = st.data_editor(
        pd.DataFrame({"Component": study.components.labels, "Cost (s)": shown}),
        hide_index=True,
        disabled=["Component"],
        column_config={"Cost (s)": st.column_config.NumberColumn(min_value=0, max_value=MAX_SECONDS, format="%.10g")},
        # An editor keeps its edits when its data changes, unless its key changes too.
        key=f"costs-{st.session_state.edition}",
    )
    st.caption("Double-click a cost to change it.")
    costs = zip(own, edited["Cost (s)"].tolist(), strict=True)
    return {name: cost for name, cost in costs if pd.notna(cost) and cost != own[name]}


def in_app_terms(error: PlannerError) -> str:
    message = error.plainly
    return message[0].upper() + message[1:] + "."
