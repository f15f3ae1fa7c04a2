"""The paper's own figures."""

import json

import pytest

from planner import NothingFits, plan

TABLE_IX = {
    1: [
        ("clf", 42.13, "none", 6.55),
        ("dae", 342.13, "dae", 46.95),
        ("ae", 417.59, "cascade ae", 77.97),
        ("dae-clf", 433.05, "hl", 79.85),
    ],
    4: [
        ("clf", 42.13, "none", 6.55),
        ("ae", 117.59, "ae", 80.8),
        ("dae", 417.59, "dae cascade", 77.97),
        ("dae-clf", 433.05, "hl", 79.85),
    ],
    8: [
        ("dae", 300, "", None),
        ("dae-clf", 315.46, "hl", 8.8),
        ("clf", 357.59, "none dae", 75.04),
        ("ae", 433.05, "cascade ae", 79.85),
    ],
    9: [
        ("dae", 300, "", None),
        ("dae-clf", 315.46, "hl", 8.8),
        ("ae", 390.92, "ae", 31.52),
        ("clf", 433.05, "none dae cascade", 79.85),
    ],
    12: [
        ("ae", 75.46, "ae", 8.79),
        ("clf", 117.59, "none", 80.8),
        ("dae", 417.59, "dae cascade", 77.97),
        ("dae-clf", 433.05, "hl", 79.85),
    ],
}


@pytest.fixture(scope="module")
def orders(cli):
    return json.loads(cli("orders", "--format", "json").stdout)["orders"]


@pytest.mark.parametrize("number", TABLE_IX)
def test_table_ix(orders, number):
    for step, (component, seconds, added, average) in zip(orders[number]["steps"], TABLE_IX[number], strict=True):
        assert (step["component"], step["end_seconds"], step["added"]) == (component, seconds, added.split())
        assert step["average"]["cw"] == (average and pytest.approx(average, abs=0.0051))


def test_figure_2(orders):
    assert [order["number"] for order in orders] == list(range(18))
    assert [order["number"] for order in orders if not order["feasible"]] == [2, 3, 5, 13, 16, 17]
    assert [order["number"] for order in orders if order["shortlisted"]] == list(TABLE_IX)


def test_training_the_dae_before_the_classifier_is_dominated(orders):
    assert "Order 0" in orders[6]["dominated_by"]
    assert "Order 1" in orders[7]["dominated_by"]
    assert orders[4]["dominated_by"] == []


@pytest.mark.parametrize(
    ("options", "steps", "order", "seconds", "score"),
    [
        ({}, ["clf", "ae"], 4, 117.59, 36.87),
        ({"attacks": "cw", "objective": "average"}, ["clf", "ae"], 4, 117.59, 80.80),
        ({"attacks": ["CW"]}, ["clf", "dae", "dae-clf"], 0, 357.59, 54.72),
        ({"have": "clf"}, ["ae", "dae"], None, 375.46, 37.09),
        ({"workers": 2}, ["ae", "clf", "dae"], None, 300, 37.09),
        ({"target": 35}, ["clf", "ae"], 4, 117.59, 36.87),
        ({"objective": "retries"}, ["clf", "dae"], 0, 342.13, 11.09),
        ({"costs": {"DAE": "2m"}}, ["clf", "ae", "dae"], 4, 237.59, 37.09),
    ],
)
def test_plans_at_400_seconds(paper, options, steps, order, seconds, score):
    schedule = plan(paper, 400, **options)
    assert [step.component for step in schedule.steps] == steps
    assert (schedule.order, schedule.total_seconds, schedule.status) == (order, seconds, "optimal")
    assert schedule.score == pytest.approx(score, abs=0.005)


def test_the_default_plan_in_detail(paper):
    schedule = plan(paper, "6m40s")
    assert schedule.mix == pytest.approx({"none": 0.352, "ae": 0.648}, abs=0.0005)
    assert schedule.steps[-1].average["cw"] == pytest.approx(80.80)
    assert schedule.next.seconds == 417.59


def test_a_budget_equal_to_the_cost_fits(paper):
    assert plan(paper, "117.59s").total_seconds == 117.59
    assert plan(paper, "117.58s").total_seconds == 75.46


def test_the_clean_floor_binds_the_mix(paper):
    schedule = plan(paper, 400, min_clean=90)
    assert schedule.clean == pytest.approx(90)
    assert (schedule.steps[-1].mix, schedule.steps[-1].worst_case) == (schedule.mix, schedule.score)
    assert schedule.mix["none"] == pytest.approx((90 - 87.78) / (91.06 - 87.78))


def test_having_a_component_includes_its_prerequisites(paper):
    schedule = plan(paper, 0, have="dae-clf")
    assert (schedule.have, schedule.repertoire, schedule.steps) == (["dae", "dae-clf"], ["hl"], [])


@pytest.mark.parametrize(
    ("options", "smallest", "words"),
    [
        ({"budget": 10}, 42.13, "42.13 s"),
        ({"budget": 100, "target": 35}, 117.59, "117.59 s"),
        ({"target": 99}, None, "37.09%"),
        ({"min_clean": 95}, None, "91.06%"),
    ],
)
def test_when_nothing_fits_it_says_what_would(paper, options, smallest, words):
    with pytest.raises(NothingFits, match=words) as caught:
        plan(paper, **options)
    assert caught.value.smallest_budget == smallest
