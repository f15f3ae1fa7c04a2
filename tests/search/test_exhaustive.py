"""Plans against exhaustive search over every order, assignment and mix."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st
from studies import MANIFEST, big_files, example, subsets, toy

from planner import NothingFits, plan
from planner.search.comparison import orders
from planner.search.numbering import order_number
from planner.search.planning import frontier
from planner.search.problem import Problem
from planner.search.request import Request
from planner.study.folder import parse_study

seeds = st.integers(0, 10**6)
objectives = st.sampled_from(["worst-case", "average"])


def plan_or_none(*arguments, **options):
    try:
        return plan(*arguments, **options)
    except NothingFits:
        return None


@given(seeds, objectives, st.integers(0, 24), st.sampled_from([0, 0, 87]), st.booleans())
def test_score_cost_and_order_on_one_worker(seed, objective, budget, min_clean, has_one):
    case = toy(seed, cheapest=1)
    have = [name for name in case.costs if not case.requires[name]][:has_one]

    def score(trained, floor=0):
        return case.score(case.repertoire([*have, *trained]), objective, floor)

    def area(order):
        return sum((score(order[:at]) or 0) * case.costs[name] for at, name in enumerate(order))

    fitting = [order for order in case.orders(have) if sum(map(case.costs.get, order)) <= budget]
    ranked = sorted(
        (-round(score(order, min_clean), 6), sum(map(case.costs.get, order)), -round(area(order), 5), order)
        for order in fitting
        if score(order, min_clean) is not None
    )
    schedule = plan_or_none(case.study(), budget, objective=objective, have=have, min_clean=min_clean)
    assert (schedule is None) == (not ranked)
    if schedule:
        order = tuple(step.component for step in schedule.steps)
        tied = [entry[3] for entry in ranked if entry[:3] == ranked[0][:3]]
        assert schedule.score == pytest.approx(-ranked[0][0], abs=1e-5)
        assert order == next(other for other in tied if set(other) == set(order))
        assert schedule.clean >= min_clean - 1e-6
        assert schedule.status == "optimal"


@given(seeds, objectives, st.integers(3, 14), st.integers(2, 3))
def test_score_finish_and_cost_on_several_workers(seed, objective, budget, workers):
    case = toy(seed, components=5, cheapest=1)
    ranked = sorted(
        (-round(score, 6), finish, sum(map(case.costs.get, chosen)))
        for chosen in {frozenset(order) for order in case.orders()}
        if (score := case.score(case.repertoire(chosen), objective)) is not None
        and (finish := case.makespan(chosen, workers)) <= budget
    )
    schedule = plan_or_none(case.study(), budget, objective=objective, workers=workers)
    assert (schedule is None) == (not ranked)
    if schedule:
        steps = {step.component: step for step in schedule.steps}
        assert (-schedule.score, schedule.total_seconds, sum(map(case.costs.get, steps))) == pytest.approx(
            ranked[0], abs=1e-5
        )
        for name, step in steps.items():
            assert step.end_seconds - step.start_seconds == case.costs[name]
            assert all(steps[required].end_seconds <= step.start_seconds for required in case.requires[name])
        for first, second in itertools.combinations(schedule.steps, 2):
            assert first.worker != second.worker or first.end_seconds <= second.start_seconds


def test_the_solver_beats_longest_first():
    costs = "\n".join(f"[components.c{n}]\ncost = {cost}" for n, cost in enumerate([3, 3, 2, 2, 2, 0]))
    manifest = costs + '\n[defenses.all]\nneeds = ["c0", "c1", "c2", "c3", "c4", "c5"]'
    study = example(manifest, "attack,targets,all\nclean,,90\ncw,all,50")
    assert plan(study, 6, workers=2).total_seconds == 6


@given(seeds, objectives, st.integers(1, 2))
def test_the_frontier_is_the_plan_at_every_budget(seed, objective, workers):
    study = toy(seed).study()
    rises = []
    for budget in range(29):
        schedule = plan_or_none(study, budget, objective=objective, workers=workers)
        if schedule and (not rises or schedule.score > rises[-1][1] + 1e-6):
            rises.append((budget, schedule.score))
    if rises:
        points = frontier(Problem(study, Request(objective=objective, workers=workers)))
        assert [(point.seconds, pytest.approx(point.score)) for point in points] == rises


@given(seeds)
def test_the_mix_was_attacked_and_holds_its_score(seed):
    case = toy(seed)
    if schedule := plan_or_none(case.study()):
        assert all((attack, part) in case.rows for attack in "ab" for part in subsets(list(schedule.mix)))
        held = [
            sum(row[name] * share for name, share in schedule.mix.items()) for row in (case.clean, *case.rows.values())
        ]
        assert min(held) == pytest.approx(schedule.score)


@given(seeds)
def test_order_numbers_are_positions_in_the_list(seed):
    problem = Problem(toy(seed).study(), Request())
    for order in orders(problem):
        if order.feasible:
            assert (
                order_number(problem.workload, list(map(problem.study.components.index, order.components)))
                == order.number
            )


def test_one_row_on_everything_recommends_nothing():
    with pytest.raises(NothingFits, match="cw on none, cw on hl"):
        plan(example(MANIFEST, "attack,targets,none,hl\nclean,,91,87\ncw,none+hl,82,77"), 400)


def test_a_mix_without_its_row_is_left_out_and_named():
    schedule = plan(example(MANIFEST, "attack,targets,none,hl\nclean,,91,87\ncw,none,6,86\ncw,hl,90,8"), 400)
    assert schedule.mix == {"hl": 1}
    assert [(row.attack, row.targets) for row in schedule.missing_rows] == [("cw", ["none", "hl"])]


def test_a_time_limit_gives_a_plan_and_an_honest_bound():
    files = big_files(30, 40, 1000)
    hurried, best = plan(parse_study(files), 2000, time_limit=0), plan(parse_study(files), 2000)
    assert (hurried.status, best.status) == ("feasible", "optimal")
    assert hurried.score < best.score <= hurried.proof.bound


def test_big_studies_list_a_few_orders():
    listed = orders(Problem(parse_study(big_files(30, 40, 1000)), Request()))
    assert len(listed) == 5
    assert all(order.feasible and order.number is None for order in listed)
