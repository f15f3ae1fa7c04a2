"""Accuracy by class, on cases that can be checked by eye."""

import numpy as np
import pytest
from scipy.stats import binomtest

from planner.output.class_report import class_blocks, loss_text
from planner.scoring.classes import balancing_weights, by_class, class_losses

LABELS = np.array([0] * 90 + [2] * 10)
NAMES = ["cat", "dog", "owl"]


def right(cats, owls):
    return by_class(np.r_[np.arange(90) < cats, np.arange(10) < owls], LABELS, NAMES)


def test_always_answering_the_commonest_class_looks_good_only_overall():
    found = right(90, 0)
    assert (found.overall.percent, found.majority, found.balanced.percent) == (90, 90, 50)
    assert {name: own.percent for name, own in found.classes.items()} == {"cat": 100, "owl": 0}
    assert (found.commonest, found.absent) == ("cat", ("dog",))


def test_a_class_has_the_interval_of_its_own_images():
    wilson = binomtest(3, 10).proportion_ci(0.95, "wilson")
    assert right(45, 3).classes["owl"].interval == pytest.approx([100 * end for end in wilson])


def test_the_weights_give_the_mean_of_the_classes():
    held = np.random.default_rng(0).random(100)
    expected = 50 * (held[:90].mean() + held[90:].mean())
    assert by_class(held, LABELS).balanced.percent == pytest.approx(expected)
    assert 100 * (balancing_weights(LABELS) * held).mean() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("sizes", "truths"), [([100] * 10, [0.7] * 10), ([500, 12], [0.99, 0.5]), ([1] * 60, [0.5] * 60)], ids=len
)
def test_the_balanced_interval_covers_the_truth(sizes, truths):
    draw, labels = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    trials = (draw.random(len(labels)) < np.array(truths)[labels] for _ in range(1000))
    ends = np.array([by_class(held, labels).balanced.interval for held in trials])
    assert 0.93 < ((ends[:, 0] <= 100 * np.mean(truths)) & (100 * np.mean(truths) <= ends[:, 1])).mean() < 0.995


def test_classes_with_one_name_or_none_stay_apart():
    assert list(by_class(np.ones(3), np.arange(3), ["crane", "crane"]).classes) == ["crane (0)", "crane (1)", "2"]


def test_only_a_loss_of_more_than_ten_points_is_named():
    assert class_losses(right(81, 7), right(90, 8)) == {}
    losses = class_losses(right(80, 5), right(90, 8))
    assert loss_text(losses, "None") == (
        "2 classes lose more than 10 points of clean accuracy compared with None: owl (30.0 points), cat (11.1 points)"
    )


def test_the_table_has_each_class_then_the_totals():
    table, note = class_blocks({"Attacked (%)": right(45, 1)}, right(81, 5), right(90, 10))
    assert [row[:5] for row in table.rows] == [
        ["cat", 90, 100, 90, 50],
        ["owl", 10, 100, 50, 10],
        ["Overall", 100, 100, 86, 46],
        ["Balanced", 100, 100, 70, 30],
    ]
    assert "(cat) would hold 90.00% overall and 50.00% balanced. No image is of dog" in note


def test_of_many_classes_the_weakest_are_shown():
    found = by_class(np.linspace(1, 0, 30), np.arange(30))
    table, note = class_blocks({"Attacked (%)": found}, found)
    assert [row[0] for row in table.rows[:-2]] == list(map(str, range(29, 9, -1)))
    assert "weakest 20 of 30 classes" in note
