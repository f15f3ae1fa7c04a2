"""The choices of `harden`, played out on made-up curves and a made-up clock."""

import math
from dataclasses import replace
from itertools import pairwise

import pytest

from planner.training.commands.hardening.budget import Budget
from planner.training.commands.hardening.strategy import Point, Standing, decide

OVERHEAD = 1.5


def rising(limit, lack):
    return lambda seconds: limit - lack / math.sqrt(1 + seconds)


def play(curves, budget, step_seconds=0.02, epochs_per_second=0.1, outgrows=(), clean=lambda stretch: 90, **options):
    """Returns the families as they end, the seconds used, and the last reasons."""
    families = {
        name: Standing(
            name, name, overhead=OVERHEAD, outgrows=dict(outgrows).get(name), overtakes_after=3000 * max(1, number)
        )
        for number, name in enumerate(curves)
    }
    left = budget
    while (decision := decide(list(families.values()), left, budget, **options)).moves:
        left -= max(move.trunk_seconds + move.cooldown_seconds for move in decision.moves) + OVERHEAD
        for move in decision.moves:
            family = families[move.family]
            trunk = family.trunk_seconds + move.trunk_seconds
            seconds = trunk + move.cooldown_seconds
            point = Point(
                seconds, curves[move.family](seconds), clean(move.stretch), epochs_per_second * seconds, move.stretch
            )
            families[move.family] = replace(
                family,
                points=[*family.points, point],
                trunk_seconds=trunk,
                spent=family.spent + move.trunk_seconds + move.cooldown_seconds + OVERHEAD,
                step_seconds=step_seconds * 3 ** list(curves).index(move.family) if outgrows else step_seconds,
            )
    return families, budget - left, decision.reasons


@pytest.mark.parametrize("budget", [20, 50, 400, 1600, 36_000])
@pytest.mark.parametrize("lanes", [1, 2])
def test_it_ends_on_time_and_most_of_it_goes_to_the_winner(budget, lanes):
    families, used, _ = play({"good": rising(70, 30), "poor": rising(50, 30)}, budget, lanes=lanes)
    assert 0.97 * budget <= used <= 1.001 * budget
    assert families["good"].points[-1].seconds > (0.75 if budget >= 400 else 0.4) * budget


def test_a_family_that_is_tried_later_can_win():
    families, _, reasons = play({"first": rising(50, 20), "second": rising(70, 45)}, 400)
    assert families["second"].points[-1].seconds > 280
    assert families["first"].points and reasons["first"]


def test_snapshots_lie_about_a_factor_of_two_apart():
    seconds = [point.seconds for point in play({"only": rising(70, 30)}, 1600)[0]["only"].points]
    assert len(seconds) >= 5
    assert all(1.5 < later / earlier < 4.5 for earlier, later in pairwise(seconds))


@pytest.mark.parametrize(("budget", "size"), [(50, "small"), (300, "medium"), (5000, "large")])
def test_the_size_follows_the_budget(budget, size):
    curves = dict.fromkeys(["small", "medium", "large"], rising(70, 30))
    families, _, _ = play(curves, budget, outgrows={"medium": "small", "large": "medium"})
    assert max(families.values(), key=lambda family: family.spent).name == size


def test_training_stops_early_where_more_would_overfit():
    def peaking(seconds):
        return 60 - abs(math.log2(seconds / 20))

    _, used, reasons = play({"only": peaking}, 2000, epochs_per_second=5)
    assert used < 300
    assert "overfit" in reasons["only"]


def test_the_training_radius_shrinks_until_the_floor_on_clean_accuracy_is_kept():
    how = {"clean": lambda stretch: 92 - 10 * stretch, "min_clean": 85}
    assert 85 <= play({"only": rising(70, 30)}, 400, **how)[0]["only"].points[-1].clean < 87.5


def test_the_budget_counts_earlier_commands_and_shares_time_among_lanes():
    now = [0.0]
    budget = Budget(100, lambda: now[0])
    budget.carry_over({"training": 30})
    now[0] = 5
    budget.has_started_up()
    with budget.spent_on("training"), budget.spent_on("scoring"):
        now[0] = 15
    assert budget.left() == 55
    assert {use: seconds for use, seconds in budget.uses().items() if seconds} == {
        "training": 35,
        "scoring": 5,
        "start-up and reading": 5,
    }
