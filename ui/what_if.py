"""The what-if of one browser tab: kept in its session, mirrored in its URL, and cleared with the study."""

from typing import Any

import streamlit as st

from planner.errors import InputError
from planner.search.question import ask
from planner.search.request import Request
from planner.study.model import Study

VIEWS = ("Plan", "Orders", "Evidence")
_DEFAULT_BUDGET = 400.0
_KEPT = ("study", "uploads", "uploaded", "view")


def restore(choice: str, study: Study) -> list[str]:
    """Fill the session for a study that is new to it. Returns what was wrong with the link, if anything."""
    state = st.session_state
    if state.get("opened") is study:
        return []
    is_first = "opened" not in state
    edition = state.get("edition", 0) + 1
    for key in [key for key in state if key not in _KEPT]:
        del state[key]
    state.opened, state.edition = study, edition
    request, problems = Request(_DEFAULT_BUDGET), []
    if is_first and st.query_params.get("study", choice) == choice:
        state.view = next((view for view in VIEWS if view.casefold() == st.query_params.get("view")), VIEWS[0])
        try:
            request = ask(study, _linked_request()).request
        except InputError as error:
            problems.append(str(error))
    fields = vars(request) | {"attacks": list(request.attacks), "have": list(request.have)}
    if len(request.attacks) == len(study.attacks):
        fields["attacks"] = []
    fields["epsilon"] = ask(study, request).radius
    state.linked_costs = fields.pop("costs")
    state.update(fields)
    return problems


def forget() -> None:
    """Streamlit drops the state of controls that a run does not draw, so the next study must refill it."""
    st.session_state.opened = None


def _linked_request() -> Request:
    link = st.query_params
    workers = link.get("workers", "1")
    typed: dict[str, Any] = {
        "budget": link.get("budget", _DEFAULT_BUDGET) or None,
        "objective": link.get("objective", "worst-case"),
        "attacks": link.get_all("attack"),
        "have": link.get_all("have"),
        "costs": dict(entry.rpartition("=")[::2] for entry in link.get_all("cost")),
        "workers": int(workers) if workers.isdecimal() and len(workers) < 9 else workers,
    }
    typed |= {name: link.get(name) for name in ("min_clean", "target", "epsilon", "time_limit")}
    return Request().with_typed(**typed)


def write_to_url(choice: str, study: Study, request: Request, view: str) -> None:
    def number(value: float | None, unit: str = "") -> list[str]:
        return [] if value is None else [f"{value:.15g}{unit}"]

    link = {
        "study": [choice],
        "view": [view.casefold()] * (view != VIEWS[0]),
        "budget": number(request.budget) or [""],
        "objective": [request.objective] * (request.objective != "worst-case"),
        "attack": list(request.attacks),
        "have": list(request.have),
        "cost": [f"{name}={seconds:.15g}" for name, seconds in request.costs.items()],
        "workers": number(request.workers) * (request.workers > 1),
        "epsilon": number(request.epsilon) * (request.epsilon != study.manifest.epsilon),
        "min_clean": _percent(request.min_clean),
        "target": _percent(request.target),
        "time_limit": number(request.time_limit),
    }
    link = {name: values for name, values in link.items() if values}
    if link != {name: st.query_params.get_all(name) for name in st.query_params}:
        st.query_params.from_dict(link)


def _percent(value: object) -> list[str]:
    return [] if value is None else [str(value)]
