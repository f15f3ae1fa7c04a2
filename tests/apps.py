"""Driving the app without a browser, by the labels that a user sees."""

import html
import re
from importlib.resources import files

from streamlit.testing.v1 import AppTest


class App:
    def __init__(self, **link):
        self.test = AppTest.from_file(str(files("planner.ui") / "streamlit_app.py"), default_timeout=60)
        self.go(link)

    def run(self):
        self.test.run()
        assert not self.test.exception, self.test.exception[0].stack_trace
        return self

    def go(self, link):
        """As Back does: another address, in the same session."""
        self.test.query_params = dict(link)
        return self.run()

    @property
    def link(self):
        return dict(self.test.query_params)

    def widgets(self, kind):
        return {widget.label.replace("\\", ""): widget for widget in getattr(self.test, kind)}

    def set(self, kind, label, value):
        self.widgets(kind)[label].set_value(value)
        return self.run()

    def type(self, label, text):
        return self.set("text_input", label, text)

    def choose(self, label, value):
        return self.set("radio" if label in self.widgets("radio") else "selectbox", label, value)

    def click(self, label):
        return self.set("button", label, True)

    def upload(self, contents):
        uploads = [(name, content, "application/octet-stream") for name, content in contents.items()]
        return self.set("file_uploader", "Study files", uploads)

    @property
    def markup(self):
        return [element.proto.body for element in self.test.main.get("html")]

    @property
    def text(self):
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", " ".join(self.markup))).split())

    @property
    def headline(self):
        found = (re.fullmatch('<h2 class="answer">(.*)</h2>', body) for body in self.markup)
        return next((html.unescape(match[1]) for match in found if match), None)

    @property
    def warnings(self):
        return " ".join(warning.value.replace("\\", "") for warning in self.test.warning)

    @property
    def command(self):
        return self.test.code[0].value
