"""Every output names its study's norm, and radii may be fractions."""

import html
import json
import os
import shlex
import subprocess
import sys

import numpy as np
import pytest
from studies import lopsided, write_files

from planner import InputError, plan
from planner.norm import radius_stops, radius_text
from planner.output.charts import evidence_data
from planner.output.exports import SUFFIXES
from planner.quantities import parse_radius
from planner.schedule_file import read_schedule
from planner.study.folder import parse_study
from planner.study.gallery import Gallery


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("study"), lopsided())


@pytest.mark.parametrize(
    "arguments", [*(f"plan --format {kind}" for kind in SUFFIXES), "orders", "frontier", "robustness"]
)
def test_every_output_names_the_norm_and_the_fraction(cli, folder, arguments):
    printed = cli(*arguments.split(), "--study", folder, "--epsilon", "4/255").stdout
    if "json" in arguments:
        printed = str(json.loads(printed))
    # The drawing library's own code comes before the first chart.
    text = " ".join(html.unescape(printed.partition("<script")[0] + printed.rpartition("</script>")[2]).split())
    assert "L∞ 4/255" in text
    assert "--epsilon 4/255" in text
    assert "L2" not in text


@pytest.mark.parametrize("command", ["plan", "orders", "frontier", "robustness"])
def test_json_has_the_norm_and_its_command_repeats_it(cli, folder, command):
    record = json.loads(cli(command, "--study", folder, "--epsilon", "4/255", "--format=json").stdout)
    assert (record["norm"], record["epsilon"]) == ("linf", 4 / 255)
    assert json.loads(cli(*shlex.split(record["command"])[1:], "--format=json").stdout) == record
    assert json.loads(cli(command, "--format=json").stdout)["norm"] == "l2"


def test_a_schedule_keeps_its_norm_and_an_old_one_is_l2(folder, tmp_path):
    record, file = plan(folder).to_dict(), tmp_path / "schedule.json"
    file.write_text(json.dumps(record))
    assert read_schedule(str(file)).norm == "linf"
    del record["norm"]
    file.write_text(json.dumps(record))
    assert read_schedule(str(file)).norm == "l2"


@pytest.mark.parametrize(("radius", "score"), [("2/255", 100), ("3/255", 90), (6 / 255, 81), ("24 / 255", 81)])
def test_an_example_at_exactly_the_fraction_counts(folder, radius, score):
    assert plan(folder, epsilon=radius).score == pytest.approx(score)


@pytest.mark.parametrize(
    ("radius", "words"),
    [("25/255", "L∞ 25/255 is beyond L∞ 24/255"), ("8", "write 8/255"), ("8/0", "'8/0' is not a number")],
)
def test_a_radius_that_the_evidence_cannot_answer_is_refused(cli, folder, radius, words):
    assert words in cli("plan", "--study", folder, "--epsilon", radius, status=2).stderr


@pytest.mark.parametrize(
    ("heading", "words"),
    [
        ('norm = "l1"\nepsilon = 1\n', "study.toml: norm: unknown norm 'l1'"),
        ('norm = "linf"\nepsilon = 8\n', 'study.toml: epsilon: .* write "8/255"'),
        ('epsilon = "a/255"\n', "study.toml: epsilon: 'a/255' is not a number"),
        ("epsilon = 8/255\n", "study.toml: .*line 1.*quotes"),
    ],
)
def test_a_wrong_norm_or_radius_in_a_manifest_is_named(heading, words):
    with pytest.raises(InputError, match=words):
        parse_study(lopsided(heading))


@pytest.mark.parametrize(
    ("norm", "usual"), [("l2", 0.5), ("l2", 1 / 3), *(("linf", n / 255) for n in (0.5, 1, 2, 8, 16, 25.5, 76.5, 77))]
)
def test_the_sliders_stops_span_three_radii_and_read_back(norm, usual):
    stops = radius_stops(norm, usual)
    texts = [radius_text(norm, stop) for stop in stops]
    assert (stops[0], usual in stops, 30 <= len(set(texts)) == len(stops) <= 66) == (0, True, True)
    assert 2.9 * usual < stops[-1] <= 3.00001 * usual
    assert [parse_radius("", text.split()[1]) for text in texts] == pytest.approx(stops, rel=1e-5)


def test_the_chart_and_the_gallery_count_in_levels(folder):
    question = plan(folder, epsilon="24/255").question
    scale = evidence_data.radius_scale(question)
    assert (scale.end, scale.ticks[8 / 255], scale.radius_label) == (pytest.approx(24 / 255), "8/255", "L∞ 24/255")
    assert "L∞" in scale.title
    pixels = np.zeros((1, 1, 8, 8, 1), np.uint8)
    gallery = Gallery(["none"], ["cat"], pixels[0], pixels, np.array([[0.0123]]))
    assert evidence_data.gallery_tiles(question.study, gallery, "none")[0].captions[1] == "L∞ 3.1/255"


@pytest.mark.parametrize(("file_format", "expected"), [("text", "Linf 8/255"), ("markdown", "L∞ 8/255")])
def test_a_console_without_the_infinity_sign(folder, file_format, expected):
    command = [sys.executable, "-P", "-c", "from planner.cli import main; main()", "plan", f"--study={folder}"]
    console = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert expected in subprocess.check_output([*command, f"--format={file_format}"], env=console).decode()


def test_a_multiple_of_a_short_decimal_stays_a_decimal():
    assert [radius_text("linf", 3 * radius) for radius in (0.1, 8 / 255)] == ["L∞ 0.3", "L∞ 24/255"]
