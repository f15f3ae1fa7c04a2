"""Planning by the mean of the classes, and what plans say of each class."""

import csv
import html
import json
from dataclasses import replace

import numpy as np
import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from studies import lopsided, subsets, write_files

from planner import InputError, plan
from planner.files import pack_arrays, unpack_arrays
from planner.output.exports import SUFFIXES, export
from planner.study.evidence import Evidence
from planner.study.folder import parse_study
from planner.study.names import Roster

NAMES = ["a", "b", "c"]
LOSS = "a class loses more than 10 points of clean accuracy compared with the undefended model (none): owl (100.0"


def random_study(draw):
    """Three defenses, each with its own weak classes. Images and examples are few enough for a plain program."""
    labels = np.repeat([0, 1, 3], [70, 35, 15])
    image = draw.integers(len(labels), size=330)
    fooled = draw.random((len(image), 3)) < draw.uniform(0.1, 0.5, (4, 3))[labels[image]]
    evidence = Evidence(len(labels), image, draw.uniform(0, 1.2, len(image)), fooled, dict.fromkeys(range(1, 8), 0))
    manifest = {
        "epsilon": 1,
        "components": {name: {"cost": int(draw.integers(1, 5))} for name in NAMES},
        "defenses": {name: {"needs": name} for name in NAMES},
    }
    return parse_study(
        {
            "study.toml": tomli_w.dumps(manifest).encode(),
            "accuracy.csv": b"attack,targets,a,b,c\nclean,,80,90,100",
            "evidence.npz": replace(evidence, labels=labels).to_bytes(Roster("defense", {n: n for n in NAMES})),
        }
    )


def held_by(study, shares):
    held, evidence = np.ones(study.evidence.images), study.evidence
    for image, norm, fooled in zip(evidence.image, evidence.norm, evidence.fooled, strict=True):
        held[image] = min(held[image], 1 - fooled @ shares) if norm <= 1.00001 else held[image]
    return held


def best_balanced(study, names, floor):
    """The score of a program with a row per example, and whether its gain over its best member is beyond doubt."""
    evidence, labels = study.evidence, study.labels
    near, weights = evidence.norm <= 1.00001, np.array([1 / (3 * (labels == label).sum()) for label in labels])
    rows = np.hstack([evidence.fooled[near], np.eye(len(labels))[evidence.image[near]]])
    rows, limits = np.vstack([rows, np.r_[-study.matrix.clean, 0 * weights]]), np.r_[np.ones(near.sum()), -floor]
    bounds = [(0, int(name in names)) for name in NAMES] + [(0, 1)] * len(labels)
    found = linprog(np.r_[0, 0, 0, -100 * weights], rows, limits, [np.r_[1, 1, 1, 0 * weights]], [1], bounds)
    if not found.success:
        return 0, False
    alone = max((held_by(study, np.eye(3)[NAMES.index(name)]) for name in names), key=weights.dot)
    gains = weights * (held_by(study, found.x[:3]) - alone)
    return -found.fun, len(names) == 1 or gains.mean() > 3 * gains.std() / len(gains) ** 0.5


@given(st.integers(0, 10**6), st.integers(4, 12), st.sampled_from([0, 0, 88]))
def test_the_plan_is_the_best_of_all_affordable_sets(seed, budget, floor):
    study = random_study(np.random.default_rng(seed))
    costs = {name: entry.cost for name, entry in study.manifest.components.items()}
    found = [best_balanced(study, names, floor) for names in subsets(NAMES) if sum(map(costs.get, names)) <= budget]
    schedule = plan(study, budget, objective="balanced", min_clean=floor)
    held = held_by(study, np.array([schedule.mix.get(name, 0) for name in NAMES]))
    assert schedule.score == pytest.approx(100 * np.mean([held[study.labels == label].mean() for label in (0, 1, 3)]))
    assert (schedule.balanced, schedule.worst_case) == pytest.approx((schedule.score, 100 * held.mean()))
    assert schedule.score == pytest.approx(best_balanced(study, list(schedule.mix), floor)[0])
    # A mix whose gain may be noise is passed over.
    assert schedule.score >= max(score for score, is_sure in found if is_sure) - 1e-6


def test_the_balanced_plan_spares_the_rare_class():
    study = parse_study(lopsided())
    overall, balanced = plan(study), plan(study, objective="balanced")
    assert (overall.mix, overall.score, overall.balanced) == ({"hl": 1}, pytest.approx(81), pytest.approx(45))
    assert (balanced.mix, balanced.worst_case) == ({"none": 1}, pytest.approx(38))
    assert balanced.score == pytest.approx(50 * (30 / 90 + 8 / 10))
    assert (overall.class_losses, balanced.class_losses) == ({"owl": 100}, {})


def test_each_step_shows_the_overall_figure_of_its_own_balanced_mix(cli, tmp_path):
    arguments = "--study", write_files(tmp_path, lopsided()), "--objective=balanced", "--format=json"
    last = json.loads(cli("orders", *arguments).stdout)["orders"][0]["steps"][-1]
    assert (last["repertoire"], last["mix"], last["worst_case"]) == (["none", "hl"], {"none": 1}, pytest.approx(38))
    [point] = json.loads(cli("frontier", *arguments).stdout)["frontier"]
    assert point["interval"] == json.loads(cli("plan", *arguments).stdout)["balanced_interval"]


def test_the_schedule_has_each_class():
    record = plan(parse_study(lopsided())).to_dict()
    assert (record["balanced"], record["certified"], record["majority"]) == (pytest.approx(45), None, 90)
    assert record["class_losses"] == {"owl": 100}
    owl = {"class": "owl", "images": 10, "worst_case": 0, "certified": None, "clean": 0, "baseline_clean": 100}
    assert record["per_class"][1] == owl | {"interval": pytest.approx([0, 27.753], abs=1e-3)}
    [*_, row] = csv.DictReader(export(plan(parse_study(lopsided())), "csv").splitlines())
    assert [float(row[key]) for key in ("balanced", "class_cat", "class_owl", "majority")] == [45, 90, 0, 90]


@pytest.mark.parametrize(
    "arguments", [*(f"plan --format {kind}" for kind in SUFFIXES if kind != "json"), "orders", "frontier"]
)
def test_every_output_says_that_a_class_is_lost(cli, tmp_path, arguments):
    printed = cli(*arguments.split(), "--study", write_files(tmp_path, lopsided())).stdout
    assert LOSS in " ".join(html.unescape(printed).split())


def test_a_mix_that_was_never_attacked_has_clean_figures_only():
    schedule = plan(parse_study(lopsided()), objective="average", have=["clf", "dae-clf"])
    record = schedule.to_dict()
    assert (record["balanced"], record["per_class"][1]["worst_case"]) == (None, None)
    assert schedule.class_losses == {"owl": 50}


def with_labels(labels):
    files = lopsided()
    arrays = unpack_arrays(files["evidence.npz"], "") | {"labels": labels}
    return parse_study(files | {"evidence.npz": pack_arrays({k: v for k, v in arrays.items() if v is not None})})


def test_evidence_without_labels_plans_as_before_and_refuses_to_balance():
    record = plan(with_labels(None)).to_dict()
    assert (record["score"], record["balanced"], record["per_class"]) == (pytest.approx(81), None, None)
    with pytest.raises(InputError, match="class of each test image, and this study's evidence has none"):
        plan(with_labels(None), objective="balanced")


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        (np.zeros(99, int), "evidence.npz: labels: give a whole number for each of the 100 images"),
        (np.zeros(100), "evidence.npz: labels: give a whole number"),
        (np.full(100, -1), "evidence.npz: labels: classes are numbered from 0"),
        (np.full(100, 2), "study.toml: classes: it names 2, but the labels in evidence.npz run 0 to 2"),
    ],
)
def test_wrong_labels_are_named(labels, words):
    with pytest.raises(InputError, match=words):
        with_labels(labels)
