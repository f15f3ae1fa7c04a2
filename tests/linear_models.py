"""Linear classifiers, whose smallest adversarial perturbations are known exactly."""

import itertools

import numpy as np
from scipy.optimize import linprog, minimize

from planner.training.backend import tf

SHAPE = (4, 4, 1)


class Linear:
    def __init__(self, weights, bias, scale=1.0):
        self.weights, self.bias = (np.float32(scale * values) for values in (weights, bias))

    def __call__(self, images):
        return tf.reshape(images, (-1, len(self.weights))) @ self.weights + self.bias

    def answers(self, images):
        return (images.reshape(len(images), -1) @ self.weights + self.bias).argmax(1)


def linear(seed, classes=4, scale=1.0):
    """Class 0 wins around mid-grey."""
    weights = np.random.default_rng(seed).normal(size=(16, classes))
    return Linear(weights, -weights.sum(0) / 2 + 1.2 * (np.arange(classes) == 0), scale)


def near_grey(count=12, seed=0):
    return np.random.default_rng(seed).uniform(0.46, 0.54, (count, *SHAPE)).astype(np.float32), np.zeros(count, int)


def norms(examples, images, norm="l2"):
    return np.linalg.norm((examples - images).reshape(len(images), -1), 2 if norm == "l2" else np.inf, axis=1)


def optimum(models, images, norm="l2"):
    """A quadratic or linear program for each choice of a wrong class per model, inside the pixel box."""

    def shortest(image, rivals):
        normals = np.array([m.weights[:, r] - m.weights[:, 0] for m, r in zip(models, rivals, strict=True)], float)
        leads = normals @ image + [m.bias[r] - m.bias[0] for m, r in zip(models, rivals, strict=True)]
        size = np.linalg.norm(normals, axis=1)
        fooled = {
            "type": "ineq",
            "fun": lambda d: (normals @ d + leads) / size,
            "jac": lambda _: normals / size[:, None],
        }
        box = list(zip(-image, 1 - image, strict=True))
        if norm == "linf":
            each = np.eye(len(image))
            rows = np.c_[np.r_[-normals, each, -each], np.r_[0 * leads, -np.ones(2 * len(image))]]
            found = linprog(np.r_[0 * image, 1], rows, np.r_[leads, 0 * image, 0 * image], bounds=[*box, (0, 1)])
            return found.fun if found.success else np.inf
        found = minimize(lambda d: d @ d, 0 * image, jac=lambda d: 2 * d, bounds=box, constraints=fooled, tol=1e-12)
        return np.sqrt(found.fun) if found.success else np.inf

    choices = list(itertools.product(*(range(1, len(model.bias)) for model in models)))
    return np.array([min(shortest(image.ravel().astype(float), rivals) for rivals in choices) for image in images])
