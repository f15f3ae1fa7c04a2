"""The frame of every HTML report: one file that opens offline."""

import html
from collections.abc import Iterable

from plotly.graph_objects import Figure

from .charts.style import CHART_STYLE
from .document import STYLE

_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline';
  img-src data: blob:">
<title>{title}</title>
<style>
:root {{ color-scheme: light dark }}
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }}
h1 {{ font-size: 1.5rem; line-height: 1.3 }}
{style}
</style>
</head>
<body>
<p>Defense Planner: {title}</p>
<h1>{answer}</h1>
{body}
</body>
</html>
"""


def html_page(title: str, answer: str, parts: Iterable[str]) -> str:
    """`title` and `answer` are plain text, and `parts` are markup."""
    texts = {"title": html.escape(title), "answer": html.escape(answer)}
    return _PAGE.format(**texts, style=STYLE + CHART_STYLE, body="\n".join(parts))


def chart_html(chart: Figure, number: int) -> str:
    """A page's chart number 0 carries the library that draws them all."""
    options = {"displayModeBar": False, "responsive": True}
    return chart.to_html(options, include_plotlyjs=number == 0, full_html=False, div_id=f"chart-{number}")
