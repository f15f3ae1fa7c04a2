"""Attacks that cheat."""

import numpy as np
import pytest
from linear_models import linear, near_grey

from planner import PlannerError
from planner.training import attacks
from planner.training.attacks.judge import judge

CHEATS = {
    "not in \\[0, 1\\]": lambda images: images - 0.55,
    "not finite": lambda images: images * np.nan,
    "beyond its radius": lambda images: np.minimum(images + 0.3, 1),
    "returned examples shaped": lambda images: images[:1],
}


@pytest.mark.parametrize("message", CHEATS)
def test_examples_that_break_the_rules_are_refused(message):
    images, labels = near_grey()
    with pytest.raises(PlannerError, match=message):
        judge([linear(1)], images, labels, CHEATS[message](images), "l2", 0.5)


def test_norms_and_verdicts_are_the_judges_own():
    models, (images, labels) = [linear(1), linear(2)], near_grey()
    examples = attacks.joint(models[:1], images, labels)
    examples[:3] = images[:3]
    verdicts = judge(models, images, labels, examples, "l2", None)
    assert ([model.answers(examples) != labels for model in models] == verdicts["fooled"].T).all()
    assert verdicts["norms"] == pytest.approx(np.linalg.norm((examples - images).reshape(12, -1), axis=1))


def test_an_answer_that_is_not_a_number_is_wrong():
    images, labels = near_grey()
    assert judge([linear(1, scale=np.nan)], images, labels, images, "l2", None)["fooled"].all()


@pytest.mark.slow
def test_a_cheat_stops_a_measure_and_writes_no_study(cli, small, monkeypatch):
    monkeypatch.setitem(attacks.METHODS, "pgd", lambda models, images, labels, **_: 1 - images)
    assert "beyond its radius" in cli("measure", "--recipe", "small.toml", "--output", "other", status=1).stderr
    assert not (small / "other" / "study.toml").exists()
