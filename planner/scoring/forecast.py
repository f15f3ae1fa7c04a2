"""A family's learning curve, extended past its last snapshot. A forecast never counts as measured."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

AHEAD = 4
"""Forecasts are shown up to this many times the last snapshot's time."""
# Each doubling of the time gains this share of what the one before gained.
_FADING = 0.68
_SPAN = 12
# Of the images that are lost, the share that any amount of further training is expected to save, at most.
_MOST_GAIN = 0.3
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
        # The first steps of training follow no law, so early snapshots are left out, and later ones weigh more.
        used = max(2, sum(time > seconds[-1] / _SPAN for time in seconds))
        faded = [-(_FADING ** math.log2(time / seconds[-1])) for time in (*seconds[-used:], at)]
        slope = np.polyfit(faded[:-1], scores[-used:], 1, w=np.sqrt(2) ** np.arange(used))[0]
        gain = min(max(0.0, float(slope)), _MOST_GAIN * (100 - scores[-1])) * (1 + faded[-1])
    score, width = max(best, scores[-1] + gain), math.hypot(_NOISE, _DOUBT * gain)
    return Forecast(at, score, (max(best, score - width), min(100, score + width)))
