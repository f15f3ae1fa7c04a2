"""The page: controls on the side, the answer on top, and one view below it."""

import html
from dataclasses import replace

import streamlit as st

from planner.errors import PlannerError
from planner.output.assumptions import assumptions
from planner.output.charts.style import CHART_STYLE
from planner.output.document import STYLE
from planner.output.sentences import glossary, recommendation
from planner.study.model import Study

from . import downloads, widgets
from .answers import Answer, answer_to
from .controls import request_controls
from .display import note, warn
from .evidence_view import show_evidence
from .orders_view import show_orders
from .pin import pin_button, show_pin
from .plan_view import show_plan
from .session import synchronise, tab
from .study_picker import launch_choice, open_study, study_controls, watching
from .what_if import VIEWS, WhatIf, set_aside

_STYLE = """
.block-container { padding: 4rem 2rem 4rem; max-width: 72rem }
@media (max-width: 1000px) { .block-container { padding-inline: 1rem } }
.block-container h3 { font-size: 1.2rem }
.stHtml > :last-child { margin-bottom: 0 }
.stHtml dl.facts { padding: 0 !important }
h2.answer { font-size: 1.45rem; line-height: 1.3; font-weight: 600; margin: 0; padding: 0; overflow-wrap: anywhere }
"""
_VIEWS = dict(zip(VIEWS, (show_plan, show_orders, show_evidence), strict=True))


def show_page() -> None:
    st.set_page_config("Defense Planner", layout="wide", initial_sidebar_state=270)
    st.html(f"<style>{STYLE}{CHART_STYLE}{_STYLE}</style>")
    what_if = synchronise(launch_choice())
    with watching(what_if.study):
        _show_body(what_if)


def _show_body(what_if: WhatIf) -> None:
    # The bar comes first, so that no change of plan moves a button from under the pointer.
    with st.container(horizontal=True, vertical_alignment="center"):
        _view_switch(what_if)
        pin_button()
        download = downloads.download_menu()
    top, view = st.container(), st.container()
    with top:
        for problem in tab().link_problems:
            warn(f"Part of the link was ignored. {problem[0].upper()}{problem[1:]}")
        answer = _answer(what_if)
    with view:
        _show_view(what_if, answer)
    if download:
        with top:
            downloads.deliver(download, answer)


def _show_view(what_if: WhatIf, answer: Answer | None) -> None:
    if answer is None:
        show_pin(what_if, None)
        return
    try:
        _VIEWS[what_if.view](what_if, answer)
    except PlannerError as error:
        warn(error.plainly)


def _view_switch(what_if: WhatIf) -> None:
    def switched(what_if: WhatIf, view: str) -> WhatIf:
        return replace(what_if, view=view)

    labels = {view: view for view in VIEWS}
    widgets.one_of(
        st.radio, "view", "View", labels, what_if.view, switched, horizontal=True, label_visibility="collapsed"
    )


def _answer(what_if: WhatIf) -> Answer | None:
    """Draws the controls and the headline. None if the study or a box cannot be read."""
    with st.sidebar:
        st.title("Defense Planner")
        study_controls(what_if.study)
    try:
        study = open_study(what_if.study)
        with st.sidebar:
            request_controls(what_if, study)
        for _, cause in tab().refused.values():
            warn(cause)
        answer = None if tab().refused else answer_to(study, what_if.request_for(study))
    except PlannerError as error:
        warn(error.plainly)
        return None
    if answer and answer.schedule:
        st.html(f'<h2 class="answer">{html.escape(recommendation(answer.schedule))}</h2>')
        note(f"{glossary(answer.schedule)} {assumptions(answer.question)}".strip())
    elif answer:
        warn(answer.refusal)
    _name_what_is_set_aside(what_if, study)
    return answer


def _name_what_is_set_aside(what_if: WhatIf, study: Study) -> None:
    if parts := set_aside(what_if.request, study, what_if.norm):
        with st.container(horizontal=True, vertical_alignment="center", border=True):
            note(f"Not applied, since this study lacks them: {'; '.join(parts)}. They are kept for one that has them.")
            widgets.button("Forget them", lambda old: replace(old, request=old.request_for(study)))
