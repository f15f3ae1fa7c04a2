import math

import pytest

from planner.scoring.forecast import forecast


def test_a_curve_of_diminishing_gains_is_extended():
    def curve(seconds):
        return 70 - 40 / math.sqrt(seconds)

    times = [10, 20, 40, 80]
    ahead = forecast(times, list(map(curve, times)), 320)
    assert ahead.score == pytest.approx(curve(320), abs=0.6)
    assert curve(80) <= ahead.interval[0] < curve(320) < ahead.interval[1]


@pytest.mark.parametrize("scores", [[60], [60, 60, 60], [50, 60, 55]])
def test_a_curve_that_does_not_rise_promises_nothing(scores):
    assert forecast([10, 20, 40][: len(scores)], scores, 160).score == pytest.approx(60)


def test_a_first_snapshot_that_has_learnt_nothing_does_not_steepen_it():
    assert forecast([1, 10, 20, 40], [3, 68, 70, 71], 160).score < 73.5
