"""The script that Streamlit reruns on every interaction."""

import importlib

importlib.import_module("planner.ui.page").show_page()
