"""How long a move of the budget slider takes to rerun the page: python -m benchmarks.app"""

import os
import tempfile
from importlib.resources import files
from pathlib import Path

from streamlit.testing.v1 import AppTest

from planner.ui.server import STUDY_VARIABLE
from tests.studies import big_files

from .harness import median_seconds, report


def slider_move(study: str, budgets: range) -> float:
    os.environ[STUDY_VARIABLE] = study
    app, moves = (
        AppTest.from_file(str(files("planner.ui") / "streamlit_app.py"), default_timeout=60).run(),
        iter(budgets),
    )
    seconds = median_seconds(lambda: app.slider(key="budget_slider").set_value(next(moves)).run(), len(budgets))
    assert not app.exception
    return 1000 * seconds


if __name__ == "__main__":
    report("slider move, the paper's study, ms", slider_move("paper-fashion-mnist", range(50, 500, 30)), most=200)
    report("slider move, fashion-mnist, ms", slider_move("fashion-mnist", range(50, 500, 30)))
    with tempfile.TemporaryDirectory() as folder:
        for name, content in big_files(30, 40, 1000, seed=100).items():
            Path(folder, name).write_bytes(content)
        report("slider move, 30 components, ms", slider_move(folder, range(300, 3000, 200)), most=1000)
