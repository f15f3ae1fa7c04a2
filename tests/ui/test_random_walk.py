"""A user who changes things in no planned order."""

import itertools
import random
import re

import pytest
from apps import App
from click.testing import CliRunner
from studies import MANIFEST, MATRIX, write_example

from planner import load_study
from planner.cli import main
from planner.search.request import OBJECTIVES
from planner.study.folder import bundled_studies
from planner.ui.server import STUDY_VARIABLE

BOXES = {
    "Exact budget": ("--budget", ["", "1", "100", "117,59", "6m40s", "1.5h", "1d", "1.2.3s"]),
    "Exact radius": ("--epsilon", ["", "0", "0.5", "3", "-1"]),
    "Least clean accuracy": ("--min-clean", ["", "", "60", "86%", "0.85"]),
    "Target score": ("--target", ["", "", "", "8", "36.87", "70"]),
    "Workers": ("--workers", ["", "1", "2", "3", "0"]),
    "Search time limit": ("--time-limit", ["", "", "0", "1m"]),
}
COSTS = ["", "0", "2m", "7,5", "45", "soon"]


class Walk:
    def __init__(self, seed, folder):
        self.draw, self.folder, self.history = random.Random(seed), folder, []
        self.app, self.uploads = App(), 0
        studies = [*bundled_studies(), "folder:mine", "upload", "upload"]
        self.studies = itertools.cycle(self.draw.sample(studies, len(studies)))

    def step(self):
        app, draw = self.app, self.draw
        self.history.append(app.link)
        if (refused := self.refused_box()) and draw.random() < 0.7:
            return app.type(refused, "")
        if app.test.file_uploader and (not self.uploads or draw.random() < 0.2):
            return self.upload()
        kinds = [kind for kind in ("text_input", "select_slider", "multiselect", "button") if app.widgets(kind)]
        return getattr(self, draw.choice([*kinds, *kinds[:1], "study", "radio", "radio", "selectbox", "elsewhere"]))()

    def refused_box(self):
        bad = {"1.2.3s", "-1", "0.85", "soon"}
        boxes = self.app.widgets("text_input").items()
        return next((name for name, box in boxes if box.value in bad or (name, box.value) == ("Workers", "0")), None)

    def any_of(self, kind):
        return self.draw.choice(list(self.app.widgets(kind).items()))

    def text_input(self):
        label = self.draw.choice([name for name in self.app.widgets("text_input") if name in BOXES] * 2 + [None] * 4)
        label = label or self.any_of("text_input")[0]
        self.app.type(label, self.draw.choice(BOXES[label][1] if label in BOXES else COSTS))

    def select_slider(self):
        label, _ = self.any_of("select_slider")
        stops = [10.0, 100.0, 500.0, 3600.0, float("inf")] if label == "Budget" else [0.0, 1.5]
        self.app.set("select_slider", label, self.draw.choice(stops))

    def multiselect(self):
        label, widget = self.any_of("multiselect")
        picked = self.draw.sample(widget.options, min(len(widget.options), self.draw.randint(0, 2)))
        study = load_study(self.location())
        roster = {"Attacks": study.attacks, "Already trained": study.components, "Defenses to fool": study.defenses}
        self.app.set("multiselect", label, [roster[label].id(name) if label in roster else name for name in picked])

    def button(self):
        label, _ = self.any_of("button")
        self.uploads *= label != "Remove these files"
        self.app.click(label)

    def study(self):
        self.app.choose("Study", next(self.studies))

    def radio(self):
        label, _ = self.any_of("radio")
        self.app.choose(label, self.draw.choice(OBJECTIVES if label == "Score" else ["Plan", "Orders", "Evidence"]))

    def selectbox(self):
        label, _ = self.any_of("selectbox")
        if label != "Study":
            study = load_study(self.location())
            roster = study.components if label == "Component to change" else study.attacks
            self.app.choose(label, self.draw.choice(roster.ids))

    def elsewhere(self):
        """Back, an edit of the folder, or a download."""
        match self.draw.randrange(3):
            case 0:
                self.app.go(self.draw.choice(self.history[-5:]))
            case 1:
                write_example(self.folder / "mine", matrix=MATRIX.replace("8.8", f"{self.draw.uniform(2, 60):.2f}"))
                self.app.run()
            case 2:
                menu = self.app.test.menu_button[0]
                self.app.set("menu_button", menu.label, self.draw.choice(menu.options))

    def upload(self):
        self.uploads += 1
        matrix = MATRIX.replace("6.55", str(self.draw.randint(2, 60)))
        write_example(self.folder / "upload", matrix=matrix)
        self.app.upload({"study.toml": MANIFEST.encode(), f"results ({self.uploads}).csv": matrix.encode()})

    def location(self):
        choice = self.app.widgets("selectbox")["Study"].value
        return choice if choice in bundled_studies() else str(self.folder / choice.removeprefix("folder:"))

    def options_on_screen(self):
        """Read from the widgets alone."""
        app = self.app
        options = ["--study", self.location(), "--objective", app.widgets("radio")["Score"].value]
        for label, box in app.widgets("text_input").items():
            if box.value and label in BOXES:
                options.append(f"{BOXES[label][0]}={box.value}")
            elif box.value:
                options.append(f"--cost={label.rpartition(' (')[0]}={box.value}")
        for label, flag in ("Attacks", "--attack"), ("Already trained", "--have"):
            options += [f"{flag}={name}" for name in app.widgets("multiselect")[label].value]
        return options


@pytest.mark.slow
def test_after_each_action_the_headline_is_the_command_lines(tmp_path, monkeypatch):
    monkeypatch.setenv(STUDY_VARIABLE, str(write_example(tmp_path / "mine")))
    walk, statuses, visited = Walk(0, tmp_path), [], set()
    for _ in range(300):
        walk.step()
        app = walk.app
        if "Score" not in app.widgets("radio"):
            assert app.warnings.startswith("Upload study.toml")
            continue
        result = CliRunner().invoke(main, ["plan", *walk.options_on_screen()], catch_exceptions=False)
        statuses.append(result.exit_code)
        visited |= {walk.location(), app.widgets("radio")["View"].value}
        if result.exit_code == 0:
            assert app.headline == " ".join(result.stdout.partition("\n\n")[0].split())
        else:
            assert (app.headline, bool(app.warnings)) == (None, True)
            assert result.exit_code == 2 or result.stderr.strip() in app.warnings
        assert not re.search("--[a-z]|`", app.warnings)
    assert len(statuses) >= 200
    assert statuses.count(0) >= 100
    assert len(visited) == len(bundled_studies()) + 2 + 3
