"""Certified radii against exact ones."""

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp

from planner.errors import PlannerError
from planner.training.backend import keras
from planner.training.certificates import checked_radii, interval_radii, lipschitz_radii
from planner.training.certificates.reading import read_chain
from planner.training.models.networks import chain, layers, pipeline

both = pytest.mark.parametrize("certificate", [lipschitz_radii, interval_radii])


def network(shape, *stages, seed=0):
    model, random = chain(shape, *stages), np.random.default_rng(seed)
    model.set_weights([random.normal(0, 0.6, weight.shape) for weight in model.weights])
    return model


def points(count, *shape):
    return np.random.default_rng(1).random((count, *shape), np.float32)


def exact_linf(model, image):
    """A mixed-integer program for each wrong class. Its unknowns are pixels, units, their states, and the radius."""
    first, bias, last, last_bias = model.get_weights()
    (pixels, units), answer, big = first.shape, int(np.argmax(model(image[None]))), 20
    x, h, on, t = np.split(np.eye(pixels + 2 * units + 1), np.cumsum([pixels, units, units]))
    fixed = [
        LinearConstraint(x - t, ub=image),
        LinearConstraint(x + t, lb=image),
        LinearConstraint(h - first.T @ x, lb=bias),
        LinearConstraint(h - first.T @ x + big * on, ub=bias + big),
        LinearConstraint(h - big * on, ub=0),
    ]
    found = []
    for rival in set(range(len(last_bias))) - {answer}:
        wins = LinearConstraint((last[:, rival] - last[:, answer]) @ h, lb=last_bias[answer] - last_bias[rival])
        bounds = Bounds(0, 1 + big * h.sum(0))
        result = milp(
            t[0], integrality=on.sum(0), bounds=bounds, constraints=[*fixed, wins], options={"mip_rel_gap": 0}
        )
        found.append(result.fun if result.success else np.inf)
    return min(found)


@both
@pytest.mark.parametrize("seed", [0, 1, 4])
def test_radii_never_exceed_those_of_a_mixed_integer_program(certificate, seed):
    model, images = network((5,), layers.Dense(7, "relu"), layers.Dense(3), seed=seed), points(8, 5)
    radii, exact = certificate(model, images, "linf"), np.array([exact_linf(model, image) for image in images])
    assert (radii <= exact + 1e-7).all()
    assert (radii / exact).max() > 0.1


@both
@pytest.mark.parametrize("norm", ["l2", "linf"])
def test_radii_never_exceed_those_of_a_dense_search(certificate, norm):
    stages = layers.Rescaling(4, -2), layers.Dense(6), layers.PReLU(), layers.Dense(6, "relu"), layers.Dense(3)
    model, images = network((2,), *stages, seed=2), points(150, 2)
    grid = np.stack(np.meshgrid(*[np.linspace(0, 1, 300, dtype=np.float32)] * 2), -1).reshape(-1, 2)
    answers, own = (np.argmax(model(values), 1) for values in (grid, images))
    order = {"l2": 2, "linf": np.inf}[norm]
    exact = [np.linalg.norm(grid[answers != a] - x, order, axis=1).min() for x, a in zip(images, own, strict=True)]
    shares = certificate(model, images, norm) / exact
    assert 0.1 < shares.max() <= 1


@pytest.mark.parametrize(("certificate", "norm", "dual"), [(lipschitz_radii, "l2", 2), (interval_radii, "linf", 1)])
def test_a_linear_models_radii_are_its_distances(certificate, norm, dual):
    model, images = network((40,), layers.Dense(2)), 0.4 + 0.2 * points(50, 40)
    kernel, bias = model.get_weights()
    exact = np.abs(np.diff(images @ kernel + bias)[:, 0]) / np.linalg.norm(np.diff(kernel), dual)
    radii = certificate(model, images, norm)
    assert (radii <= exact).all()
    assert radii == pytest.approx(exact, rel=2e-3, abs=3e-4)


def test_spoiling_one_weight_lowers_the_radii_accordingly():
    model, images = network((6,), layers.Dense(6), layers.Dense(3)), points(30, 6) * [0, 1, 1, 1, 1, 1]
    model.layers[0].kernel.assign(np.eye(6))
    before = [certificate(model, images, "l2") for certificate in (lipschitz_radii, interval_radii)]
    # It reads a pixel that is always black, so no logit changes.
    model.layers[0].kernel.assign(np.diag([5.0, 1, 1, 1, 1, 1]))
    assert lipschitz_radii(model, images, "l2") == pytest.approx(before[0] / 5, rel=1e-3)
    assert interval_radii(model, images, "l2").mean() < 0.9 * before[1].mean()


@both
def test_nothing_is_proved_of_a_margin_that_float32_rounds_away(certificate):
    model, image = chain((1,), layers.Dense(1), layers.Dense(2)), np.float32([[0.75]])
    model.set_weights(list(map(np.float32, ([[1]], [2**25], [[0, 1]], [0.25, -(2**25)]))))
    assert np.argmax(model(image)) == 0  # In exact arithmetic, the other class leads by 0.5.
    assert certificate(model, image, "linf") == [0]


@pytest.mark.parametrize("window", [(3, 1, "same"), (4, 2, "same"), ((2, 3), (3, 2), "valid"), (4, 4, "same")])
def test_convolutions_are_read_as_keras_applies_them(window):
    stages = layers.Conv2D(3, *window), layers.PReLU(shared_axes=[1, 2]), layers.Flatten(), layers.Dense(4)
    model, images = pipeline((9, 7, 2), network((9, 7, 2), *stages)), points(5, 9, 7, 2)
    read, values = read_chain(model), images.reshape(5, -1)
    for step in *read.hidden, read.last:
        values = step.apply(values)
    assert values == pytest.approx(np.array(model(images)), abs=1e-4)


def test_overlapping_patches_count_in_the_lipschitz_bound():
    model = chain((8, 8, 1), layers.Conv2D(1, 3), layers.Flatten(), layers.Dense(2))
    model.set_weights([np.ones((3, 3, 1, 1)), np.zeros(1), np.outer(np.ones(36), [0, 1]), np.array([100.0, 0])])
    steepness = np.linalg.norm(np.outer(*[np.convolve(np.ones(6), np.ones(3))] * 2))
    assert 0.7 < lipschitz_radii(model, np.zeros((1, 8, 8, 1)), "l2")[0] / (100 / steepness) <= 1


class Doubled(keras.layers.Dense):
    def call(self, values):
        return 2 * super().call(values)


@both
@pytest.mark.parametrize(
    "make",
    [
        lambda: layers.Dense(3, "silu"),
        layers.BatchNormalization,
        lambda: Doubled(3),
        lambda: layers.Dense(3, dtype="mixed_float16"),
    ],
)
def test_an_unknown_layer_gets_no_proof(certificate, make):
    with pytest.raises(PlannerError, match="no proof covers"):
        certificate(chain((3,), make(), layers.Dense(2)), points(1, 3), "l2")


@both
def test_a_quantised_layer_gets_no_proof(certificate):
    model = network((3,), layers.Dense(2))
    model.layers[0].quantize("int8")
    with pytest.raises(PlannerError, match="must be float32"):
        certificate(model, points(1, 3), "l2")


@both
def test_weights_that_overflow_float32_get_no_proof(certificate):
    model = chain((2,), *(layers.Dense(2, use_bias=False) for _ in range(3)))
    model.set_weights([scale * np.eye(2) for scale in (1e20, 1e19, 1e-30)])
    with pytest.raises(PlannerError, match="overflow"):
        certificate(model, points(1, 2), "l2")
    model.set_weights([scale * np.eye(2) for scale in (1e20, 1e17, 1e-20)])
    assert certificate(model, np.float32([[0.2, 0.8]]), "linf") == pytest.approx(0.3, rel=0.01)


def test_stored_radii_are_rounded_down_and_checked():
    exact = np.random.default_rng(0).random(100)
    assert (checked_radii(lambda *_: exact, None, exact, "l2", "mine") <= exact).all()
    for wrong in exact[1:], -exact, exact * np.nan:
        with pytest.raises(PlannerError, match="certificate of mine"):
            checked_radii(lambda *_, wrong=wrong: wrong, None, exact, "l2", "mine")
