import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

from planner.scoring.blends import blended_bounds


@given(st.integers(0, 10**6), st.integers(1, 8), st.integers(1, 5))
def test_a_bound_is_just_above_the_games_value(seed, rows, defenses):
    payoffs = np.random.default_rng(seed).integers(0, 11, (rows, defenses, 3)) * 10.0
    for game, bound in zip(payoffs.transpose(2, 0, 1), blended_bounds(payoffs), strict=True):
        limits = np.hstack([-game, np.ones((rows, 1))])
        value = -linprog([0] * defenses + [-1], limits, np.zeros(rows), [[1] * defenses + [0]], [1]).fun
        assert value - 1e-9 <= bound <= value + 1
