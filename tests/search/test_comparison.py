"""Orders side by side: the recommendation is always among them, under one name."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from studies import toy

from planner import NothingFits, plan
from planner.search.comparison import orders
from planner.search.problem import Problem


@given(st.integers(0, 10**6), st.integers(3, 20))
def test_dominance_is_judged_second_by_second_within_the_budget(seed, budget):
    case = toy(seed, cheapest=1)
    try:
        schedule = plan(case.study(), budget)
    except NothingFits:
        return

    def curve(order):
        ends = {name: sum(map(case.costs.get, order[: at + 1])) for at, name in enumerate(order)}
        done = ([name for name in order if ends[name] <= second] for second in range(budget + 1))
        return [round(case.score(case.repertoire(trained), "worst-case") or 0, 5) for trained in done]

    listed = [o for o in orders(Problem(schedule.question.study, schedule.question.request), schedule) if o.feasible]
    curves = {order.name: curve(order.components) for order in listed}
    for order in listed:
        own = curves[order.name]
        better = [
            name
            for name, other in curves.items()
            if other != own and all(map(float.__ge__, map(float, other), own, strict=True))
        ]
        assert order.dominated_by == better
    assert [order.number for order in listed if order.recommended] == [schedule.order]


@pytest.mark.parametrize(
    "options",
    [
        "--budget 400",
        "--budget 400 --workers 2",
        "--budget 400 --have clf --min-clean 90",
        "--study cifar-10 --budget 400",
        "--study fashion-mnist --budget 100",
        "--study fashion-mnist --budget 400 --min-clean 87",
        "--study mnist --objective average --target 50",
    ],
)
def test_the_plan_is_marked_and_has_one_name(cli, options):
    steps = json.loads(cli("plan", *options.split(), "--format=json").stdout)["steps"]
    listed = json.loads(cli("orders", *options.split(), "--format=json").stdout)["orders"]
    [marked] = [order for order in listed if order["recommended"]]
    assert set(marked["components"][: len(steps)]) == {step["component"] for step in steps}
    assert marked["dominated_by"] == []
    text = cli("plan", *options.split()).stdout
    assert "; Order" not in text or f"; {marked['name']}\n" in text


def test_an_infeasible_order_says_why(cli):
    assert "(2) infeasible: DAE-red clf needs DAE" in cli("orders").stdout


def test_without_any_plan_a_big_study_gives_the_reason(cli):
    assert "No plan keeps 99%" in cli("orders", "--study=cifar-10", "--min-clean=99", status=1).stderr
