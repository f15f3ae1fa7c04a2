"""Upper bounds on many small games at once, which spare most of them the linear program."""

import numpy as np

from ..files import Array

_ROUNDS = 80


def blended_bounds(payoffs: Array) -> Array:
    """Per game, a figure that no mix exceeds. `payoffs` is shaped (row, defense, game).

    No mix holds more against a blend of rows than the best single defense does. That is true of any blend, so the
    search for a good one, by predictive regret matching, need not converge.
    """
    rough = np.ascontiguousarray(payoffs, np.float32)
    defender, attacker = _Player(rough.shape[1:]), _Player(rough.shape[::2])
    blend = np.zeros(rough.shape[::2])
    for number in range(1, _ROUNDS + 1):
        defender.learn(np.einsum("rdg,rg->dg", rough, attacker.shares))
        attacker.learn(-np.einsum("rdg,dg->rg", rough, defender.shares))
        blend += number**2 * attacker.shares
    blended = np.einsum("rdg,rg->dg", payoffs, blend / blend.sum(0)).max(0)
    return np.minimum(blended, payoffs.max(1).min(0))


class _Player:
    """Its arrays are shaped (choice, game)."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.regrets = np.zeros(shape, np.float32)
        self.shares = np.full(shape, 1 / shape[0], np.float32)

    def learn(self, gains: Array) -> None:
        missed = gains - (self.shares * gains).sum(0)
        self.regrets = np.maximum(self.regrets + missed, 0)
        weights = np.maximum(self.regrets + missed, 0) + 1e-9
        self.shares = weights / weights.sum(0)
