"""What the charts show, before any drawing."""

import pytest
from studies import MANIFEST, big_evidence, example

from planner import plan
from planner.output.charts import data, evidence_data
from planner.search.planning import frontier_beside
from planner.study.folder import parse_study


@pytest.mark.parametrize("budget", [1, 400, 3600, 86_400, None])
def test_what_happens_fills_the_axis_at_any_budget(paper, budget):
    schedule = plan(paper, budget, costs={"clf": 0.5, "ae": 0.4} if budget == 1 else {})
    _, scale = data.timeline(schedule)
    assert scale.end / 3 < schedule.total_seconds < scale.end
    assert (scale.budget is None and budget is not None) == ("off the scale" in scale.remark)
    curve = data.budget_curve(schedule.question, frontier_beside(schedule.question)[0], schedule)
    assert curve.scale.end / 3 < curve.points[-1].seconds < curve.scale.end
    assert (curve.scale.start > 0) == (budget == 1)


def test_the_clean_row_is_from_the_attacks_own_images():
    question = plan(example(MANIFEST + "[attacks.cw]\nimages = 50\nclean = {hl = 94}")).question
    view = evidence_data.matrix_view(question, "cw", {"hl": 1})
    assert (view.title, view.columns, view.values[0].tolist()) == ("cw, 50 images", ["hl", "none"], [94, 91.06])
    assert view.aimed.tolist() == [[False, False], [False, True], [True, False], [True, True]]


@pytest.mark.parametrize("radius", [None, 0.33, 3])
def test_the_recommended_line_passes_through_the_plans_score(radius):
    schedule = plan("fashion-mnist", 400, epsilon=radius)
    lines = evidence_data.accuracy_against_radius(schedule.question, schedule)
    [line] = [line for line in lines if line.is_recommended]
    assert line.y[line.x.index(radius or 1)] == pytest.approx(schedule.score)
    assert line.is_labelled
    families = schedule.question.study.families
    others = set(families.values()) - {families[name] for name in schedule.mix}
    assert {line.family for line in lines if line.is_labelled} >= others


def test_among_dozens_of_defenses_each_familys_best_is_labelled():
    files = big_evidence(50, 30)
    for number in range(30):
        named = f'label = "Net {number}"' if number < 20 else 'family = "Other"'
        files["study.toml"] = files["study.toml"].replace(b"d%d]" % number, b"d%d]\n%s" % (number, named.encode()))
    lines = evidence_data.accuracy_against_radius(plan(parse_study(files)).question, None)
    assert (len(lines), sorted(line.family for line in lines if line.is_labelled)) == (30, ["Net", "Other"])
    for line in lines:
        [leader] = [other for other in lines if other.is_labelled and other.family == line.family]
        assert leader.y[leader.x.index(1)] >= line.y[line.x.index(1)]
