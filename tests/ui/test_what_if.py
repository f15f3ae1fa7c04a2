"""No what-if is lost, and the widgets, the address and the plan always agree."""

import io
import zipfile

import pytest
from apps import App
from hypothesis import given
from hypothesis import strategies as st
from studies import MANIFEST, MATRIX, lopsided, write_example

from planner import plan
from planner.norm import NORMS
from planner.search.request import OBJECTIVES, Request
from planner.ui.downloads import zipped_study
from planner.ui.link import from_query, to_query
from planner.ui.server import STUDY_VARIABLE
from planner.ui.what_if import VIEWS, Pin, Selections, WhatIf

FILES = {"study.toml": MANIFEST.encode(), "results.csv": MATRIX.encode()}

names = st.text("ab &=+%,é", min_size=1, max_size=4)
several = st.lists(names, max_size=2, unique=True).map(tuple)
seconds = st.integers(0, 10**12).map(lambda ticks: ticks / 10**6)
percents = st.none() | st.floats(0, 100)
requests = st.builds(
    Request,
    budget=st.none() | seconds,
    objective=st.sampled_from(OBJECTIVES),
    attacks=several,
    have=several,
    costs=st.dictionaries(names, seconds, max_size=2),
    min_clean=percents,
    target=percents,
    workers=st.integers(1, 1000),
    epsilon=st.none() | st.floats(0, 100) | st.integers(0, 255).map(lambda levels: levels / 255),
    time_limit=st.none() | seconds,
)
pins = st.none() | st.builds(Pin, names, names, requests)
selections = st.builds(Selections, orders=st.none() | several, fooled=st.none() | several)


@given(st.builds(WhatIf, names, requests, st.sampled_from(VIEWS), pins, selections, st.sampled_from([None, *NORMS])))
def test_an_address_holds_the_whole_what_if(what_if):
    assert from_query(to_query(what_if), "other") == (what_if, [])


@pytest.mark.parametrize(("typed", "seconds"), [("6m40s", 400), ("1.5h", 5400), ("117,59", 117.59), ("3600", 3600)])
def test_the_box_reads_as_the_command_line_does_and_the_slider_follows(typed, seconds):
    app = App(budget="1").type("Exact budget", typed)
    assert app.widgets("select_slider")["Budget"].value == seconds
    assert app.widgets("text_input")["Exact budget"].value == typed
    assert app.command.endswith(f"--budget {seconds}s")


def test_text_that_cannot_be_read_stays_and_hides_the_old_plan():
    app = App().type("Least clean accuracy", "0.85").choose("View", "Orders")
    assert (app.headline, app.widgets("text_input")["Least clean accuracy"].value) == (None, "0.85")
    assert "write 85" in app.warnings
    assert "36.87%" in app.type("Least clean accuracy", "85").headline


def test_a_cleared_cost_is_the_studys_again():
    app = App().type("DAE (300 s)", "2m")
    assert "237.59 s" in app.headline
    assert "117.59 s" in app.type("DAE (300 s)", "").headline


def test_a_link_restores_the_what_if_and_the_command_matches():
    app = App(budget="300", attack="cw", cost="dae=100", have="clf", min_clean="87").type("Workers", "2")
    assert app.command == (
        "planner plan --study paper-fashion-mnist --budget 300s --attack cw --have clf --cost dae=100s "
        "--min-clean 87% --workers 2"
    )
    assert App(**app.link).text == app.text


@pytest.mark.parametrize(
    ("link", "words"),
    [
        ({"study": "folder"}, "a folder that this app was not started with"),
        ({"study": "fashion-mnst"}, "did you mean 'fashion-mnist'"),
    ],
)
def test_a_link_to_another_study_gets_a_message_and_keeps_its_request(link, words):
    app = App(**link, budget="100")
    assert (app.headline, words in app.warnings) == (None, True)
    assert app.choose("Study", "paper-fashion-mnist").headline.startswith("Train AE:")


def test_the_wrong_parts_of_a_link_are_named_and_the_rest_counts():
    app = App(budget="100", workers="many", veiw="orders")
    assert "Workers: give a whole number" in app.warnings
    assert "did you mean 'view'" in app.warnings
    assert app.headline.startswith("Train AE:")


def test_what_a_study_cannot_take_is_named_and_kept():
    app = App(study="fashion-mnist", budget="90", epsilon="0.5", have="pca", cost=["dense-1=1", "ae=2"])
    command = app.command
    app.choose("Study", "paper-fashion-mnist").set("multiselect", "Already trained", ["clf"])
    assert app.command.endswith("--budget 90s --have clf --cost ae=2s")
    assert "pca as already trained; 1 s for dense-1; the radius L2 0.5" in app.text
    assert app.set("multiselect", "Already trained", []).choose("Study", "fashion-mnist").command == command
    assert "Not applied" not in app.choose("Study", "paper-fashion-mnist").click("Forget them").text


def test_uploads_outlast_a_look_at_another_study_and_a_correction_keeps_the_what_if():
    app = App(study="fashion-mnist", epsilon="2").choose("Study", "upload").upload(FILES)
    app.type("Exact budget", "100").type("Exact budget", "350").click("Pin to compare")
    assert "8.80%" in app.choose("Study", "mnist").choose("Study", "upload").headline
    app.upload({"results (2).csv": MATRIX.replace("8.8", "9.9").encode()})
    assert "9.90%" in app.headline
    assert app.command.endswith("--budget 350s")
    assert "Your upload, before the last change of files Your upload differs" in app.text
    assert "Holds 8.80% in the worst case against cw 9.90%" in app.text


def test_an_edited_folder_keeps_the_what_if_and_the_next_input(tmp_path, monkeypatch):
    monkeypatch.setenv(STUDY_VARIABLE, str(write_example(tmp_path)))
    app = App().type("clf (42.13 s)", "40").type("Least clean accuracy", "80")
    (tmp_path / ".~lock.accuracy.csv#").write_text("")
    (tmp_path / "accuracy.csv").write_text(MATRIX.replace("8.8", "9.99"))
    assert "9.99%" in app.type("Exact budget", "350").headline
    assert app.command.endswith("--budget 350s --cost clf=40s --min-clean 80%")


def test_selections_outlast_the_budget_and_the_view():
    app = App(study="fashion-mnist", view="evidence").set("multiselect", "Defenses to fool", ["hl", "pca"])
    app.choose("View", "Orders").set("multiselect", "Orders", ["Option 3"]).type("Exact budget", "30")
    assert app.widgets("multiselect")["Orders"].value == ["Option 3"]
    assert app.choose("View", "Evidence").widgets("multiselect")["Defenses to fool"].value == ["hl", "pca"]


def test_the_edited_study_downloads_and_uploads(paper):
    content = zipped_study(plan(paper, costs={"dae": 5}).question)
    assert sorted(zipfile.ZipFile(io.BytesIO(content)).namelist()) == ["accuracy.csv", "study.toml"]
    assert "DAE (5 s)" in App(study="upload").upload({"study (1).zip": content}).widgets("text_input")


def test_a_fraction_is_a_radius_in_the_box_the_slider_and_the_address():
    app = App(study="upload").upload(lopsided()).type("Exact radius", "4/255")
    assert "90.00% accuracy in the worst case against joint attacks at L∞ 4/255" in app.headline
    assert (app.link["epsilon"], app.command.split()[-1]) == ("4/255", "4/255")
    stops = app.widgets("select_slider")["Attack radius"].options
    assert (stops[:3], stops[-1], len(stops)) == (["L∞ 0.0", "L∞ 0.5/255", "L∞ 1/255"], "L∞ 24/255", 49)
    assert "81.00%" in app.set("select_slider", "Attack radius", 6 / 255).headline
    assert app.widgets("text_input")["Exact radius"].value == "6/255"


def test_a_radius_never_passes_into_another_norm_and_a_pin_says_that_they_differ():
    app = App(study="fashion-mnist", epsilon="0.02").click("Pin to compare")
    app.choose("Study", "upload").upload(lopsided())
    assert "L∞ 8/255" in app.headline
    assert "the radius L2 0.02, which is in another norm" in app.text
    assert "Norm L2 L∞ differs" in app.text
    assert "The norms differ" in app.text
    assert "L2 0.02" in app.choose("Study", "mnist").headline


def test_a_radius_beyond_the_attacks_is_refused_when_typed_and_set_aside_when_carried_over():
    app = App(study="fashion-mnist").type("Exact radius", "3.1")
    assert (app.headline, "L2 3.1 is beyond L2 3.0" in app.warnings) == (None, True)
    app.type("Exact radius", "2").choose("Study", "cifar-10")
    assert "L2 0.5" in app.headline
    assert "the radius L2 2.0, which is beyond L2 1.5" in app.text
    assert app.widgets("text_input")["Exact radius"].value == ""
