"""Planning by what is proved."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from studies import lopsided, write_files

from planner import InputError, NothingFits, plan
from planner.output.charts.evidence_data import accuracy_against_radius
from planner.output.exports import export
from planner.output.plan_report import classes_of
from planner.study.folder import parse_study


def files(radii=None):
    """`hl` falls on 9 cats at 6/255 and misreads the 10 owls. It is proved on 50 cats to 10/255, and on 31 to 4/255."""
    made = lopsided()
    study = parse_study(made)
    radii = np.repeat([4, 10, 4, 0], [9, 50, 31, 10]) / 255 if radii is None else radii
    evidence = replace(study.evidence, certified={1: radii}, missed={1: 0, 2: 0, 3: 0})
    return made | {"evidence.npz": evidence.to_bytes(study.defenses)}


@pytest.fixture(scope="module")
def study():
    return parse_study(files())


@pytest.mark.parametrize(("radius", "proved", "attacked"), [("8/255", 50, 81), ("3/255", 90, 90), ("11/255", 0, 81)])
def test_a_plan_gives_a_bracket_at_any_radius(study, radius, proved, attacked):
    schedule = plan(study, objective="certified", epsilon=radius)
    assert (schedule.mix, schedule.score, schedule.worst_case) == ({"hl": 1}, proved, pytest.approx(attacked))
    assert schedule.to_dict()["certified"] == schedule.steps[-1].certified == proved
    for kind in "text", "markdown", "html":
        words = " ".join(export(schedule, kind).replace("\\", "").split())
        assert f"at least {proved}.00% (proved), at most {attacked}.00% (attacked)" in words


def test_a_mixs_floor_is_the_share_of_its_proved_members(study):
    schedule = plan(study, objective="certified", min_clean=92)
    assert schedule.mix == pytest.approx({"none": 0.2, "hl": 0.8})
    assert schedule.score == schedule.certified == pytest.approx(40)
    assert 'defense "none" has no certificate' in " ".join(export(schedule, "text").split())


def test_the_csv_has_the_interval_of_each_figure(study):
    *_, row = csv.DictReader(export(plan(study, objective="certified"), "csv").splitlines())
    ends = [float(row[f"{name}_{end}"]) for name in ("certified", "interval") for end in ("low", "high")]
    assert ends == pytest.approx([40.4, 59.6, 72.2, 87.5], abs=0.05)  # Wilson's, for 50 and 81 of 100.


@pytest.mark.parametrize(("min_clean", "share"), [(None, 1), (92, 0.8)])
def test_each_class_has_its_own_floor(study, min_clean, share):
    schedule, cats = plan(study, objective="certified", min_clean=min_clean), share * 100 * 50 / 90
    assert [entry["certified"] for entry in schedule.to_dict()["per_class"]] == pytest.approx([cats, 0])
    *_, row = csv.DictReader(export(schedule, "csv").splitlines())
    assert [float(row[f"certified_class_{name}"]) for name in ("cat", "owl")] == pytest.approx([cats, 0], abs=0.01)
    table, _ = classes_of(schedule)
    floors = [cells[table.headers.index("Certified (%)")] for cells in table.rows]
    assert floors == pytest.approx([cats, 0, share * 50, cats / 2])


def test_a_refusal_says_that_only_attacked_mixes_count():
    with pytest.raises(NothingFits, match=r"97\.60%, among the certified defenses and those of their mixes"):
        plan("mnist", objective="certified", min_clean=98.5)


def test_a_defense_without_a_certificate_says_so_and_is_no_certified_plan(study):
    assert plan(study, 50).certified is None
    assert 'nothing: defense "none" has no certificate' in " ".join(export(plan(study, 50), "text").split())
    with pytest.raises(NothingFits, match=r"315\.46"):
        plan(study, 50, objective="certified")
    with pytest.raises(InputError, match="no defense of this study has a certificate"):
        plan(parse_study(lopsided()), objective="certified")


def test_the_frontier_and_the_chart_have_both_figures(cli, study, tmp_path):
    arguments = "frontier", "--study", write_files(tmp_path, files()), "--objective", "certified", "--format", "json"
    [point] = json.loads(cli(*arguments).stdout)["frontier"]
    assert (point["score"], point["certified"], point["worst_case"]) == pytest.approx((50, 50, 81))
    schedule = plan(study, 50)
    [band] = (line for line in accuracy_against_radius(schedule.question, schedule) if line.floor)
    assert sorted(set(band.floor)) == [0, 50, 90]
    assert (np.array(band.floor) <= np.array(band.y) + 1e-9).all()


@pytest.mark.parametrize(
    ("radii", "cause"),
    [
        (np.repeat([7 / 255, 0], [1, 99]), "certificate of hl is false: an example fools it on image 0"),
        (np.repeat([0, 1e-6], [99, 1]), "on image 99"),
        (np.zeros(99), "a row of 100 radii"),
        (np.full(100, np.nan), "must be finite"),
    ],
)
def test_a_study_whose_proofs_cannot_hold_is_refused(radii, cause):
    with pytest.raises(InputError, match=cause):
        parse_study(files(radii))
