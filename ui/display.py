"""Putting the planner's blocks and charts on the page. Names never pass through Markdown unescaped."""

import html
from collections.abc import Sequence

import streamlit as st
from plotly.graph_objects import Figure

from planner.output.document import Block, as_html, escape_markdown


def show(blocks: Sequence[Block]) -> None:
    if blocks:
        st.html(as_html(blocks))


def note(text: str) -> None:
    """Streamlit's own captions are too faint to read."""
    if text:
        st.html(f'<p class="note">{html.escape(text)}</p>')


def warn(message: str) -> None:
    """The message may start with a file's name, so its first letter stays as it is if the first word has a point."""
    first, _, _ = message.partition(" ")
    sentence = message if {".", "/"} & set(first) else message[0].upper() + message[1:]
    st.warning(escape_markdown(sentence if sentence.endswith((".", "?")) else f"{sentence}."))


def section(title: str) -> None:
    st.subheader(title, anchor=False)


def draw(chart: Figure) -> None:
    st.plotly_chart(chart, height=chart.layout.height, config={"displayModeBar": False})
