"""A family's learning curve, extended past its last snapshot. A forecast never counts as measured."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

AHEAD = 4
"""Forecasts are shown up to this many times the last snapshot's time."""
# Each doubling of the time gains this share of what the one before gained.
_FADING = 0.68
_POINTS = 4
# The interval's half-width has a part for the sampling of images, and a share of the gain.
_NOISE, _DOUBT = 1.5, 0.7


@dataclass(frozen=True)
class Forecast:
    seconds: float
    score: float
    interval: tuple[float, float]


def forecast(seconds: Sequence[float], scores: Sequence[float], at: float) -> Forecast:
    """From snapshots in order of time. A curve whose last step fell is taken to have ended at its best."""
    best, gain = max(scores), 0.0
    if len(set(seconds)) > 1 and scores[-1] > best - _NOISE and at > seconds[-1]:
        faded = [-(_FADING ** math.log2(time / seconds[-1])) for time in (*seconds[-_POINTS:], at)]
        # Later snapshots weigh more, since the first steps of training follow no law.
        weights = 2.0 ** np.arange(len(faded) - 1)
        slope = np.polyfit(faded[:-1], scores[-_POINTS:], 1, w=np.sqrt(weights))[0]
        gain = min(max(0.0, float(slope)) * (1 + faded[-1]), (100 - scores[-1]) / 2)
    score, width = max(best, scores[-1] + gain), math.hypot(_NOISE, _DOUBT * gain)
    return Forecast(at, score, (max(best, score - width), min(100, score + width)))
