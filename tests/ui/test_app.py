import html
import io
import re
import zipfile
from importlib.resources import files

import pytest
from streamlit.testing.v1 import AppTest
from studies import MANIFEST, MATRIX, big_files, write_example

from planner import InputError, plan
from planner.study.folder import bundled_studies
from planner.ui.plan_view import zipped_study
from planner.ui.server import STUDY_VARIABLE
from planner.ui.study_picker import uploaded_study


def opened(**link):
    app = AppTest.from_file(str(files("planner.ui") / "streamlit_app.py"), default_timeout=60)
    app.query_params.update(link)
    return app.run()


def text_of(app):
    assert not app.exception
    markup = " ".join(element.proto.body for element in app.main.get("html"))
    return html.unescape(re.sub("<[^>]*>", " ", markup))


def test_the_recommendation_stands_first():
    assert text_of(opened()).strip().startswith("Train clf, then AE: that takes 117.59 s and holds 36.87%")


def test_the_slider_and_the_box_move_together_and_into_the_url():
    app = opened()
    app.slider(key="budget_slider").set_value(100).run()
    assert "Train AE:" in text_of(app)
    assert (app.number_input(key="budget").value, app.query_params["budget"]) in [(100, ["100"]), (100, "100")]
    app.number_input(key="budget").set_value(117.59).run()
    assert "Train clf, then AE:" in text_of(app)
    assert app.slider(key="budget_slider").value == 117.59
    assert "Train clf, then AE:" in text_of(opened())


def test_a_link_restores_the_what_if_and_the_command_matches():
    app = opened(budget="300", attack="cw", cost="dae=100", have="clf", min_clean="87", workers="2")
    assert app.code[0].value == (
        "planner plan --study paper-fashion-mnist --budget 300s --attack cw --have clf --cost dae=100s "
        "--min-clean 87% --workers 2"
    )
    assert text_of(opened(**app.query_params)) == text_of(app)


def test_a_bad_link_gets_a_sentence_and_cannot_name_a_folder(tmp_path):
    assert "is not a finite duration" in opened(budget="soon").warning[0].value
    assert opened(study=str(write_example(tmp_path))).selectbox(key="study").value == "paper-fashion-mnist"


def test_a_budget_that_fits_nothing_gets_a_sentence():
    app = opened(budget="10")
    assert "The smallest budget that does is 42.13 s" in app.warning[0].value
    assert not app.exception


def test_changing_the_study_clears_the_edits():
    app = opened(cost="dae=1", have="clf")
    app.button[0].click().run()
    app.selectbox(key="study").set_value("paper-mnist").run()
    assert "Enter them under Costs" in app.warning[0].value
    app.selectbox(key="study").set_value("paper-fashion-mnist").run()
    assert app.code[0].value == "planner plan --study paper-fashion-mnist --budget 400s"
    assert "Pinned" not in text_of(app)


def test_coming_back_from_the_upload_page():
    app = opened()
    for study in "upload", "paper-fashion-mnist":
        app.selectbox(key="study").set_value(study).run()
    assert "Train clf, then AE" in text_of(app)


def test_a_pinned_scenario_stays_beside_the_current_one():
    app = opened()
    app.button[0].click().run()
    app.slider(key="budget_slider").set_value(100).run()
    assert re.search(r"Time\s+117.59 s\s+75.46 s", text_of(app))


def test_the_radius_slides():
    app = opened(study="fashion-mnist")
    app.slider(key="epsilon").set_value(0.5).run()
    score = plan("fashion-mnist", 400, epsilon=0.5).score
    assert f"{score:.2f}% accuracy in the worst case against joint attacks at L2 0.5" in text_of(app)


def test_the_evidence_view_says_why_the_scores_differ():
    assert "leaves 36.87%" in text_of(opened(view="evidence"))


@pytest.mark.parametrize("study", bundled_studies())
@pytest.mark.parametrize("view", ["plan", "orders", "evidence"])
def test_every_view_of_every_study(study, view):
    app = opened(study=study, view=view)
    assert not app.exception
    assert app.get("plotly_chart") or "no cost" in app.warning[0].value


def test_a_big_folder_gets_its_best_few_orders(tmp_path, monkeypatch):
    for name, content in big_files(30, 40, 1000).items():
        (tmp_path / name).write_bytes(content)
    monkeypatch.setenv(STUDY_VARIABLE, str(tmp_path))
    assert "5 of its best plans" in text_of(opened(view="orders"))


def test_the_edited_study_downloads_and_uploads(paper):
    content = zipped_study(plan(paper, costs={"dae": 5}).question)
    assert sorted(zipfile.ZipFile(io.BytesIO(content)).namelist()) == ["accuracy.csv", "study.toml"]
    assert uploaded_study({"study (1).zip": content}).manifest.components["dae"].cost == 5


def test_uploads_are_known_by_their_suffix():
    uploads = {"My Study.TOML": MANIFEST.encode(), "results (2).csv": MATRIX.encode()}
    assert uploaded_study(uploads).name == "Example"
    with pytest.raises(InputError, match=r"already the study's accuracy\.csv"):
        uploaded_study(uploads | {"other.csv": b""})
