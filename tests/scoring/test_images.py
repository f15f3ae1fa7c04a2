"""Planning on per-image evidence."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.stats import binomtest
from studies import MANIFEST

from planner import InputError, plan
from planner.files import pack_arrays
from planner.scoring.images import ImageGame, accuracy_by_radius, interval
from planner.scoring.robustness import robustness
from planner.study.evidence import Evidence, without_redundant
from planner.study.folder import parse_study
from planner.study.names import Roster

DEFENSES = Roster("defense", {"none": "none", "hl": "hl"})


def files_with(examples, images, attacked=(1, 2, 3)):
    image, norm, fooled = map(np.array, zip(*examples, strict=True))
    evidence = Evidence(images, image, norm, fooled.astype(bool), dict.fromkeys(attacked, 0))
    return {
        "study.toml": ("epsilon = 1.0\n" + MANIFEST).encode(),
        "accuracy.csv": b"attack,targets,none,hl\nclean,,100,100\npgd,none,70,90",
        "evidence.npz": evidence.to_bytes(DEFENSES),
    }


def apart(images, attacked=(1, 2, 3)):
    """Either defense falls at 0.5, and both together at 2."""
    examples = [(i, n, f) for i in range(images) for n, f in [(0.5, [1, 0]), (0.5, [0, 1]), (2.0, [1, 1])]]
    return parse_study(files_with(examples, images, attacked))


@pytest.mark.parametrize(("radius", "score", "retries"), [(0.4, 100, 100), (None, 50, 0), (2, 0, 0)])
def test_the_radius_slides_without_new_attacks(radius, score, retries):
    schedule = plan(apart(50), 400, epsilon=radius)
    assert (schedule.score, schedule.exposure.retries) == pytest.approx((score, retries))
    assert schedule.held.basis.against == f"joint attacks at L2 {float(radius or 1)}"


def test_an_unattacked_pair_is_not_mixed():
    assert len(plan(apart(50, attacked=(1, 2)), 400).mix) == 1


def test_retries_never_mix():
    assert plan(apart(50), 400, objective="retries").score == 0


def test_a_gain_within_noise_earns_no_mix():
    together = [(image, 0.5, [1, 1]) for image in range(2, 50)]
    study = parse_study(files_with([*together, *((i, 0.5, f) for i in (0, 1) for f in ([1, 0], [0, 1]))], 100))
    assert plan(study, 400).mix == {"none": 1}


def test_a_step_whose_gain_is_within_noise_says_so():
    examples = [(i, 0.5, [1, 1]) for i in range(40)] + [(40, 0.5, [1, 0])]
    schedule = plan(parse_study(files_with(examples, 100)), 400, have="clf")
    assert (schedule.score, schedule.steps[-1].gain_within_noise) == (60, True)


def test_joint_robustness_comes_from_the_evidence():
    rows = list(robustness(apart(10), [], 1.0)[0].records(DEFENSES))
    assert [row["via"] for row in rows[:2]] == [{"none": None, "hl": 100}, {"none": 100, "hl": None}]


@given(st.integers(0, 10**6))
def test_the_best_mix_matches_a_plain_program_per_example(seed):
    draw = np.random.default_rng(seed)
    images, count = 60, 400
    image, norm, fooled = (draw.integers(images, size=count), draw.uniform(0, 2, count), draw.random((count, 3)) < 0.35)
    evidence = Evidence(images, *without_redundant(image, norm, fooled), dict.fromkeys(range(1, 8), 0))
    near = norm <= 1
    limits = np.hstack([fooled[near], np.eye(images)[image[near]]])
    best = linprog(
        [0] * 3 + [-100 / images] * images, limits, np.ones(near.sum()), [[1] * 3 + [0] * images], [1], (0, 1)
    )
    outcome = ImageGame(evidence, np.full(3, 90.0), 1.0).solve(7, 0)
    game = ImageGame(evidence, np.full(3, 90.0), 1.0)
    assert game.bound(7) >= -best.fun - 1e-9
    if outcome:
        assert outcome.score == pytest.approx(-best.fun)
        assert accuracy_by_radius(evidence, outcome.mix, np.array([0.5, 1.0]))[1] == pytest.approx(outcome.score)


def test_the_interval_is_wilsons():
    assert interval(72, 1000) == pytest.approx(
        [100 * end for end in binomtest(720, 1000).proportion_ci(0.95, "wilson")]
    )


def test_a_lost_evidence_file_is_refused_rather_than_flattering():
    files = files_with([(0, 0.5, [1, 1])], 1)
    del files["evidence.npz"]
    with pytest.raises(InputError, match=r"evidence\.npz is missing"):
        parse_study(files)


@pytest.mark.parametrize(
    "content", [b"junk", pack_arrays({"format": np.array(1)}), pack_arrays({"format": np.array(9)})]
)
def test_broken_evidence_is_refused(content):
    with pytest.raises(InputError, match=r"evidence\.npz"):
        parse_study(files_with([(0, 0.5, [1, 1])], 1) | {"evidence.npz": content})


@given(st.integers(0, 10**6))
def test_joint_robustness_and_curves_match_a_loop_over_images(seed):
    draw = np.random.default_rng(seed)
    examples = [(draw.integers(20), draw.uniform(0.1, 2), draw.random(2) < 0.6) for _ in range(60)]
    examples += [(image, 0.0, draw.random(2) < 0.5) for image in range(4)]
    study = parse_study(files_with(examples, 20))
    own = [sorted((e for e in examples if e[0] == image and e[1] <= 1), key=lambda e: e[1]) for image in range(20)]
    clean = [next((fooled for _, norm, fooled in known if norm == 0), np.zeros(2)) for known in own]
    attacked = [next((fooled for *_, fooled in known if fooled[0]), c) for known, c in zip(own, clean, strict=True)]
    target, other = np.mean(attacked, 0) - np.mean(clean, 0)
    assert robustness(study, [], 1.0)[0].via[0, 1] == pytest.approx(100 * (1 - other / target))
    held = np.mean([1 - max((fooled @ [0.3, 0.7] for *_, fooled in known), default=0) for known in own])
    assert accuracy_by_radius(study.evidence, {0: 0.3, 1: 0.7}, np.array([0.2, 1, 3]))[1] == pytest.approx(100 * held)
