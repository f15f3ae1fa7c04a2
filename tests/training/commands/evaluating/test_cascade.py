"""The cascade's choices, on made-up surfaces whose true closeness is known."""

from collections import Counter

import numpy as np

from planner.training.commands.evaluating.cascade import Cascade
from planner.training.effort import BLIND, BLIND_CHECK, FINE, GLANCE, LONG, SHORT, SMOOTHED


def searched(gains, has_gradient=True):
    """`gains` has the closeness that each effort takes off a glance's. Returns who fell, who could, and the work."""
    glanced = np.linspace(-0.5, 0.9, 400)[:, None] + np.arange(3) / 20
    fallen, work = np.zeros(400, bool), Counter()

    def probe(effort, rows, ranks, seed):
        assert not fallen[rows].any()
        work[effort] += len(rows)
        closeness = glanced[rows, ranks] - gains.get(effort, 0)
        fallen[rows[closeness < 0]] = True
        return closeness

    cascade = Cascade(probe, lambda: ~fallen, 3, has_gradient=has_gradient)
    cascade.persist()
    assert cascade.passes_left() == 0
    return cascade, fallen, glanced[:, 0] < max(gains.values()), work


def test_a_smooth_model_gets_little_more_than_a_glance():
    cascade, fallen, possible, work = searched({SHORT: 0.03, LONG: 0.035, FINE: 0.04})
    assert (fallen == possible).all()
    assert work[LONG] + work[FINE] < work[GLANCE] / 5
    assert not (cascade.is_rugged or cascade.is_misled or work[SMOOTHED] or work[BLIND])


def test_effort_rises_on_a_rugged_model():
    cascade, fallen, possible, _ = searched({SHORT: 0.1, LONG: 0.3, SMOOTHED: 0.5})
    assert cascade.is_rugged
    assert (fallen == possible).all()


def test_the_search_without_gradients_finds_out_a_masked_model():
    cascade, fallen, possible, _ = searched({BLIND_CHECK: 0.15, BLIND: 0.6})
    assert cascade.is_misled
    assert (fallen == possible).all()
