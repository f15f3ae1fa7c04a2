"""Muon (Jordan et al., 2024), with steps relative to each layer's first weights, so that a rate suits any network."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from ...backend import Tensor, tf

_MOMENTUM = 0.9
_NEWTON_SCHULZ = 3.4445, -4.775, 2.0315
_ITERATIONS = 4
# Multiplications beyond which orthogonalising a layer costs more than it gains. Such layers take Adam's step.
_MOST_PRODUCTS = 10**9
_ADAM_SHARE, _LEAST_SIZE, _BIAS_SHARE = 0.5, 0.1, 0.3


class Muon:
    def __init__(self, weights: Sequence[Any], decay: float, dtype: str) -> None:
        self._weights, self._decay, self._dtype = weights, decay, dtype
        self._sizes = [float(np.sqrt(np.mean(np.square(weight.numpy())))) for weight in weights]
        self._means = [tf.Variable(tf.zeros(weight.shape)) for weight in weights]
        self._squares = {n: tf.Variable(tf.zeros(w.shape)) for n, w in enumerate(weights) if not _is_matrix(w.shape)}
        self.variables = [*self._means, *self._squares.values()]

    def apply(self, slopes: Sequence[Tensor], rate: Tensor, number: Tensor) -> None:
        for index, (weight, slope) in enumerate(zip(self._weights, slopes, strict=True)):
            if slope is None:
                continue
            slope, mean, size = tf.convert_to_tensor(slope), self._means[index], self._sizes[index]
            if index in self._squares:
                step = _ADAM_SHARE * rate * (max(size, _LEAST_SIZE) if len(weight.shape) < 2 else size or _LEAST_SIZE)
                _adam_step(weight, mean, self._squares[index], slope, step, number)
                continue
            ahead = slope + _MOMENTUM * mean.assign(_MOMENTUM * mean + slope)
            step = rate * (size or _LEAST_SIZE) * self._orthogonal(ahead)
            weight.value.assign((1 - rate * self._decay) * weight.value - step)

    def _orthogonal(self, slope: Tensor) -> Tensor:
        """With every singular value alike, and a mean square near 1."""
        matrix = tf.reshape(slope, (-1, slope.shape[-1]))
        is_tall, longer = matrix.shape[0] > matrix.shape[1], max(matrix.shape)
        matrix = tf.cast(tf.math.l2_normalize(matrix, epsilon=1e-30), self._dtype)
        linear, cubic, quintic = _NEWTON_SCHULZ
        # On the small Gram matrix, so that the long side is met twice and not twice an iteration.
        gram = tf.cast(tf.matmul(matrix, matrix, transpose_a=is_tall, transpose_b=not is_tall), tf.float32)
        eye = tf.eye(gram.shape[0])
        gram += 1e-5 * eye
        whole = None
        for iteration in range(_ITERATIONS):
            factor = linear * eye + cubic * gram + quintic * gram @ gram
            whole = factor if whole is None else whole @ factor
            if iteration + 1 < _ITERATIONS:
                gram = factor @ gram @ factor
        whole = tf.cast(whole, self._dtype)
        return longer**0.5 * tf.reshape(tf.cast(matrix @ whole if is_tall else whole @ matrix, tf.float32), slope.shape)


class OrthogonalMuon:
    """Keeps the weights whose ids are `orthogonal` so, by steps along that surface. The others take Adam's."""

    def __init__(self, weights: Sequence[Any], orthogonal: Collection[int]) -> None:
        self._weights = weights
        self._means = [tf.Variable(tf.zeros(weight.shape)) for weight in weights]
        self._squares = {n: tf.Variable(tf.zeros(w.shape)) for n, w in enumerate(weights) if id(w) not in orthogonal}
        self.variables = [*self._means, *self._squares.values()]

    def apply(self, slopes: Sequence[Tensor], rate: Tensor, number: Tensor) -> None:
        for index, (weight, slope, mean) in enumerate(zip(self._weights, slopes, self._means, strict=True)):
            slope = tf.convert_to_tensor(slope)
            if index in self._squares:
                _adam_step(weight, mean, self._squares[index], slope, _BIAS_SHARE * rate, number)
                continue
            ahead = slope + _MOMENTUM * mean.assign(_MOMENTUM * mean + slope)
            matrix, ahead = (tf.reshape(values, (-1, weight.shape[-1])) for values in (weight.value, ahead))
            if matrix.shape[0] < matrix.shape[1]:
                matrix = tf.transpose(_turned(tf.transpose(matrix), tf.transpose(ahead), rate))
            else:
                matrix = _turned(matrix, ahead, rate)
            weight.value.assign(tf.reshape(matrix, weight.shape))


def _turned(matrix: Tensor, slope: Tensor, angle: Tensor) -> Tensor:
    """A matrix with orthonormal columns, after a step downhill."""
    inner = tf.matmul(matrix, slope, transpose_a=True)
    tangent = tf.math.l2_normalize(slope - matrix @ ((inner + tf.transpose(inner)) / 2), epsilon=1e-30)
    gram = tf.matmul(tangent, tangent, transpose_a=True)
    # Scaled by a close bound on its largest value, so that two iterations do.
    square = gram @ gram
    largest = tf.reduce_sum(square * square) ** 0.25 + 1e-15
    linear, cubic, quintic = _NEWTON_SCHULZ
    eye, gram = tf.eye(gram.shape[0]), gram / largest
    first = linear * eye + cubic * gram + quintic / largest**2 * square
    gram = first @ gram @ first
    direction = tangent @ (first @ (linear * eye + cubic * gram + quintic * gram @ gram))
    matrix -= angle * matrix.shape[1] ** 0.5 * tf.math.l2_normalize(direction, epsilon=1e-30)
    return matrix @ (1.5 * eye - 0.5 * tf.matmul(matrix, matrix, transpose_a=True))  # One step of Björck's.


def _adam_step(weight: Any, mean: Any, square: Any, slope: Tensor, rate: Tensor, number: Tensor) -> None:
    tf.raw_ops.ResourceApplyAdam(
        var=weight.value.handle,
        m=mean.handle,
        v=square.handle,
        beta1_power=_MOMENTUM ** (number + 1),
        beta2_power=0.99 ** (number + 1),
        lr=rate,
        beta1=_MOMENTUM,
        beta2=0.99,
        epsilon=1e-8,
        grad=slope,
    )


def _is_matrix(shape: Sequence[int]) -> bool:
    short, long = sorted([int(np.prod(shape[:-1])), shape[-1] if shape else 1])
    return short > 1 and short**2 * (long + 8 * short) <= _MOST_PRODUCTS
