"""What the views say."""

import re

import pytest
from apps import App
from studies import MANIFEST, MATRIX, big_files, write_example

from planner import plan
from planner.study.folder import bundled_studies
from planner.ui.server import STUDY_VARIABLE


def test_the_recommendation_stands_first():
    assert App().text.startswith("Train clf, then AE: that takes 117.59 s and holds 36.87%")


def test_a_budget_that_fits_nothing_gets_a_sentence_and_each_section_a_reason():
    app = App(budget="10")
    assert "The smallest budget that does is 42.13 s" in app.warnings
    assert "Without a plan there are no steps" in app.text
    evidence = app.choose("View", "Evidence").text
    assert all(reason in evidence for reason in ("there is no plan", "no per-image evidence", "no gallery"))


def test_the_radius_slides():
    app = App(study="fashion-mnist").set("select_slider", "Attack radius", 0.5)
    score = plan("fashion-mnist", 400, epsilon=0.5).score
    assert f"{score:.2f}% accuracy in the worst case against joint attacks at L2 0.5" in app.headline


def test_the_evidence_view_says_why_the_scores_differ():
    assert "leaves 36.87%" in App(view="evidence").text


def test_an_average_keeps_its_own_attack_and_radius():
    app = App(study="fashion-mnist", objective="average").click("Pin to compare").type("Exact radius", "3")
    assert app.text.count("76.90% on average against PGD at L2 1.0") == 2
    assert "the radius is L2 3.0, but averages ignore it" in app.text


def test_a_pin_is_compared_with_what_differs_marked():
    app = App().click("Pin to compare").set("select_slider", "Budget", 100.0)
    assert "Study paper-fashion-mnist paper-fashion-mnist Budget 400s 100s differs" in app.text
    assert "Time 117.59 s 75.46 s differs" in app.text
    assert "Study paper-fashion-mnist mnist differs" in app.choose("Study", "mnist").text
    assert "117.59 s" in App(**app.link).text
    assert "Pinned" not in app.click("Unpin").text


def test_messages_name_controls_and_not_options():
    apps = [
        App(study="paper-mnist"),
        App(min_clean="0.85"),
        App(study="upload").upload({"study.toml": MANIFEST.encode()}),
        App(study="fashion-mnist", target="99", time_limit="0"),
    ]
    assert "Enter them under Costs" in apps[0].warnings
    assert "Least clean accuracy: 0.85 looks like a fraction" in apps[1].warnings
    for app in apps:
        assert app.warnings
        assert not re.search("--|`", app.warnings + app.text)


def test_an_uploads_error_names_the_users_file():
    app = App(study="upload").upload({"s.toml": MANIFEST.encode(), "mine.csv": MATRIX.replace("8.8", "x").encode()})
    assert app.warnings.startswith("mine.csv, row 4, column hl")


@pytest.mark.slow
@pytest.mark.parametrize("study", bundled_studies())
@pytest.mark.parametrize("view", ["plan", "orders", "evidence"])
def test_every_view_of_every_study(study, view):
    app = App(study=study, view=view)
    assert app.test.get("plotly_chart") or "no cost" in app.warnings


@pytest.mark.slow
def test_a_big_folder_gets_its_best_few_orders_and_a_choice_of_costs(tmp_path, monkeypatch):
    for name, content in big_files(30, 40, 1000).items():
        (tmp_path / name).write_bytes(content)
    monkeypatch.setenv(STUDY_VARIABLE, str(tmp_path))
    app = App(view="orders").choose("Component to change", "c7")
    assert "5 of its best plans" in app.text
    [box] = [label for label in app.widgets("text_input") if re.match(r"c\d", label)]
    assert app.type(box, "2m").link["cost"] == "c7=120s"


def test_a_link_cannot_name_a_folder(tmp_path):
    app = App(study=str(write_example(tmp_path)))
    assert (app.headline, "unknown study" in app.warnings) == (None, True)
