"""What reports say is true, and they leave out no assumption."""

import csv
import html
import json
import re
import shlex

import numpy as np
import pytest
from studies import MANIFEST, big_files, example

from planner import InputError, NothingFits, load_study, plan
from planner.output.average_gap import average_gap
from planner.output.exports import SUFFIXES, export
from planner.search import planning
from planner.search.request import OBJECTIVES
from planner.study.folder import bundled_studies, parse_study
from planner.study.names import Roster

OPTIONS = "--budget 400s --have clf --cost dae=20s --min-clean 88%"


def words(text):
    return " ".join(html.unescape(text).replace("\\", "").split())


@pytest.mark.parametrize("file_format", SUFFIXES)
def test_every_export_has_its_assumptions_and_its_command(cli, file_format):
    text = words(cli("plan", *OPTIONS.split(), "--format", file_format).stdout)
    assert f"planner plan --study paper-fashion-mnist {OPTIONS}" in text
    stated = ["clf already trained", "DAE takes 20 s, where the study says 300 s", "at least 88% on clean images"]
    if file_format == "json":
        stated = ['"have": [ "clf" ]', '"changed_costs": { "dae": 20.0 }', '"min_clean": 88.0']
    assert all(part in text for part in stated)


@pytest.mark.parametrize(
    "arguments", [f"orders {OPTIONS}", "frontier --have clf --workers 2", "robustness --attack CW"]
)
def test_the_other_reports_commands_repeat_them(cli, arguments):
    text = cli(*arguments.split()).stdout
    assert "Assumes: " in text
    assert cli(*shlex.split(text.splitlines()[-1])[1:]).stdout == text


def test_the_measured_figure_is_that_of_the_deployed_mix(paper):
    schedule, study = plan(paper, 400), load_study("fashion-mnist")
    evidence, lost = study.evidence, {}
    for image, norm, fooled in zip(evidence.image, evidence.norm, evidence.fooled, strict=True):
        wrong = sum(share for name, share in schedule.mix.items() if fooled[study.defenses.index(name)])
        lost[image] = max(lost.get(image, 0), wrong if norm <= 1.00001 else 0)
    held = 100 - 100 * sum(lost.values()) / evidence.images
    assert re.search(rf"this mix holds {held:.2f}% against [^;]*; AE alone holds", words(export(schedule, "text")))
    assert held < schedule.exposure.measured.best_worst_case - 1


@pytest.mark.parametrize("options", [{"target": 70}, {"budget": 50}, {"budget": 50, "target": 20}])
def test_a_refusal_names_the_floor_that_caused_it(paper, options):
    with pytest.raises(NothingFits, match="with at least 88% on clean images") as refusal:
        plan(paper, min_clean=88, costs={"clf": 60}, **options)
    assert "at any budget" not in str(refusal.value)


def test_the_highest_floor_on_offer_can_be_asked_for():
    study = example(matrix="attack,targets,none,hl\nclean,,91.666,87\ncw,none,6,86\ncw,hl,90,8")
    with pytest.raises(NothingFits, match=r"most on offer is 91\.66%"):
        plan(study, min_clean=95)
    assert plan(study, min_clean=91.66).mix == {"none": 1}


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("name", bundled_studies())
def test_every_bundled_study_has_a_sensible_plan_under_every_objective(name, objective):
    """It is at least as good as the best that single defenses or exact rows plainly offer."""
    study = load_study(name)
    costs = {component: 60 for component, entry in study.manifest.components.items() if entry.cost is None}
    if objective == "balanced" and not study.evidence:
        with pytest.raises(InputError, match="class of each test image, and this study has no per-image evidence"):
            plan(study, objective=objective, costs=costs)
        return
    if objective == "certified" and not (study.evidence and study.evidence.certified):
        with pytest.raises(InputError, match="no defense of this study has a certificate"):
            plan(study, objective=objective, costs=costs)
        return
    schedule = plan(study, objective=objective, costs=costs)
    assert schedule.status == "optimal"
    if objective == "certified":
        proved = [np.mean(radii > 1.00001 * study.manifest.epsilon) for radii in study.evidence.certified.values()]
        assert schedule.score == pytest.approx(100 * max(proved))
    elif study.evidence and objective == "average":
        assert schedule.score == plan(study, objective=objective, attacks="pgd").score > 30
    elif study.evidence:
        alone = [study.evidence.smallest_norms([index]) for index in range(len(study.defenses))]
        weights = 1 / np.bincount(study.labels)[study.labels] if objective == "balanced" else None
        held = [np.average(norms > 1.00001 * study.manifest.epsilon, weights=weights) for norms in alone]
        assert schedule.score >= 100 * max(held) - 1e-6
    elif objective == "average":
        assert schedule.score == min(schedule.steps[-1].average.values())
    else:
        assert schedule.score >= study.matrix.values.min(0).max() - 1e-6


def test_attacks_that_the_average_leaves_out_are_named():
    text = words(export(plan("mnist", 400, objective="average"), "text"))
    assert "averages leave out PGD (predicted labels), DeepFool (predicted labels)" in text


def test_an_average_never_goes_under_the_worst_cases_name():
    schedule = plan("fashion-mnist", 30, objective="average", epsilon=3)
    [first, *rows], record = csv.DictReader(export(schedule, "csv").splitlines()), json.loads(export(schedule, "json"))
    for figures in first, *rows, record:
        assert (figures["against"], figures["worst_case_against"]) == ("PGD at L2 1.0", "joint attacks at L2 3.0")


@pytest.mark.parametrize(("radius", "blamed"), [(None, False), (0.1, True), (3, True)])
def test_the_gap_to_the_average_is_blamed_on_the_radius_only_where_radii_differ(radius, blamed):
    others = {name: 10**6 for name in load_study("fashion-mnist").components.ids if not name.startswith("dense")}
    reasons = average_gap(plan("fashion-mnist", 400, epsilon=radius, costs=others))
    assert ("radii differ" in reasons) == blamed
    assert "seldom or never" not in reasons


@pytest.mark.parametrize("budget", [50, 100, 400])
@pytest.mark.parametrize("name", ["paper-fashion-mnist", "fashion-mnist"])
def test_a_search_is_proved_or_cut_short_whatever_came_before(name, budget):
    first = words(export(plan(name, budget, time_limit=0), "text"))
    assert ("that this study measured" in first) != ("cut short" in first)
    plan(name, budget)
    assert words(export(plan(name, budget, time_limit=0), "text")) == first


def test_a_search_without_a_limit_ends_too_with_a_true_bound(monkeypatch):
    files = big_files(30, 40, 1000)
    best = plan(parse_study(files), 2000)
    monkeypatch.setattr(planning, "SEARCH_SECONDS", 0)
    hurried = plan(parse_study(files), 2000)
    assert hurried.score < best.score <= hurried.proof.bound


def test_a_trunks_pieces_are_named_as_one():
    others = {name: 10**6 for name in load_study("fashion-mnist-linf").components.ids if name.startswith("interval")}
    text = words(export(plan("fashion-mnist-linf", 100, costs=others), "text"))
    assert text.startswith("Train Small conv trunk 1 to 5, then Small conv 5: that takes")
    roster = Roster("component", {"a": "Net 1", "b": "Net 2", "c": "Net 4", "d": "Other 5", "e": "clf"})
    assert roster.in_runs("abcde") == ["Net 1 to 2", "Net 4", "Other 5", "clf"]
    assert roster.in_runs("ba") == ["Net 2", "Net 1"]


def test_a_defense_called_none_does_not_read_as_nothing():
    text = words(export(plan(example(MANIFEST), 50), "text"))
    assert 'clf 42.13 defense "none"' in text
    assert 'Deploy defense "none" alone' in text
