"""Putting the planner's blocks and charts on the page. Names never pass through Markdown unescaped."""

from collections.abc import Sequence

import streamlit as st
from plotly.graph_objects import Figure

from planner.output.document import Block, as_html, escape_markdown


def show(blocks: Sequence[Block]) -> None:
    if blocks:
        st.html(as_html(blocks))


def note(text: str) -> None:
    if text:
        st.caption(escape_markdown(text))


def section(title: str | None, chart: Figure | None = None) -> None:
    if title:
        st.subheader(title, anchor=False)
    if chart is not None:
        st.plotly_chart(chart, height=chart.layout.height, config={"displayModeBar": False})
