"""Any score or budget that an output prints gives that plan when it is typed back."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from studies import Toy, subsets

from planner import NothingFits, load_study, plan
from planner.output.document import as_text
from planner.output.exports import export
from planner.output.study_reports import frontier_table
from planner.search.planning import frontier
from planner.search.problem import Problem
from planner.search.request import Request


def check_all_that_is_printed(study, **options):
    def same(seconds, score):
        """Returns the report of the one plan that both give."""
        by_budget, by_target = plan(study, f"{seconds}s", **options), plan(study, target=f"{score}%", **options)
        assert by_budget.steps == by_target.steps
        assert by_budget.total_seconds == float(seconds)
        report = " ".join(export(by_budget, "text").split())
        assert re.search(r"holds ([\d.]+)%", report)[1] == score
        assert report.count(score) >= 2  # In the table of steps too.
        return report

    problem = Problem(study, Request().with_typed(**options))
    table = frontier_table(problem.question, points := frontier(problem))
    printed = re.findall(r"(?m)^ *([\d.]+) +([\d.]+) ", as_text([table]))
    assert len(printed) == len(points)
    for (seconds, score), point in zip(printed, points, strict=True):
        report = same(seconds, score)
        for pattern in r"takes ([\d.]+) s and holds ([\d.]+)%", r"([\d.]+) s would hold ([\d.]+)%":
            for pair in re.findall(pattern, report):
                same(*pair)
        assert plan(study, target=f"{point.score!r}%", **options).total_seconds == point.seconds
    with pytest.raises(NothingFits) as refusal:
        plan(study, target=100, **options)
    same(*re.search(r"holds ([\d.]+)%, and takes ([\d.]+) s", str(refusal.value)).groups()[::-1])
    with pytest.raises(NothingFits) as refusal:
        plan(study, 0, **options)
    assert plan(study, re.search(r"is ([\d.]+ s)", str(refusal.value))[1], **options).total_seconds == points[0].seconds


@given(
    st.randoms(use_true_random=False),
    st.sampled_from(["worst-case", "average", "retries"]),
    st.sampled_from([0.02, 30]),
)
def test_on_studies_whose_plans_round_alike(draw, objective, spread):
    names = ["a", "b", "c"]
    costs = {name: 10 + draw.randint(1, 9000) * spread / 3e4 for name in names}
    rows = {("x", s): {n: round(40 + spread * draw.randint(0, 40) / 40, 4) for n in names} for s in subsets(names)}
    study = Toy(costs, dict.fromkeys(names, ()), {n: [n] for n in names}, dict.fromkeys(names, 90), rows).study()
    check_all_that_is_printed(study, objective=objective)


@pytest.mark.parametrize("name", ["paper-fashion-mnist", "fashion-mnist", "mnist", "cifar-10"])
@pytest.mark.parametrize("options", [{}, {"objective": "average"}, {"min_clean": 80, "workers": 2}], ids=str)
def test_on_bundled_studies(name, options):
    if name == "cifar-10" and "min_clean" in options:  # Nothing there reads 80%.
        options = options | {"min_clean": 70}
    check_all_that_is_printed(load_study(name), **options)


def test_on_balanced_scores():
    check_all_that_is_printed(load_study("fashion-mnist"), objective="balanced")
