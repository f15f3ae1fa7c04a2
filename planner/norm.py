"""The norms in which radii are measured, as people read and write them."""

import math
from typing import Literal

from .errors import InputError, unknown_name

Norm = Literal["l2", "linf"]
_LABELS: dict[Norm, str] = {"l2": "L2", "linf": "L∞"}
NORMS = tuple(_LABELS)
LEVELS = 255
REACH = 3
"""Evidence is tight up to this many times its study's radius. Beyond, it would flatter, so nothing is scored there."""
_SPELLINGS: dict[str, Norm] = {"2": "l2", "inf": "linf", "infinity": "linf", "infty": "linf", "∞": "linf"}


def parse_norm(value: object) -> Norm:
    typed = "".join(letter for letter in str(value).casefold() if letter not in " -_").removeprefix("l")
    if typed not in _SPELLINGS:
        raise InputError(unknown_name("norm", str(value), NORMS))
    return _SPELLINGS[typed]


def norm_label(norm: Norm) -> str:
    return _LABELS[norm]


def is_in_levels(norm: Norm, radius: float) -> bool:
    """L∞ radii are quoted in pixel levels, unless a short decimal is exact."""
    levels = LEVELS * radius
    return norm == "linf" and abs(radius - round(radius, 4)) > 1e-12 and abs(levels - round(levels, 2)) < 1e-9


def radius_number(norm: Norm, radius: float) -> str:
    return f"{round(LEVELS * radius, 2):g}/{LEVELS}" if is_in_levels(norm, radius) else str(float(f"{radius:.6g}"))


def radius_text(norm: Norm, radius: float) -> str:
    return f"{norm_label(norm)} {radius_number(norm, radius)}"


def distance_text(norm: Norm, distance: float, usual: float) -> str:
    """A measured distance, rounded, and in the unit of the radius `usual`."""
    if is_in_levels(norm, usual):
        return f"{norm_label(norm)} {LEVELS * distance:.1f}/{LEVELS}"
    return radius_text(norm, round(distance, 3 if norm == "linf" else 2))


def radius_stops(norm: Norm, usual: float) -> list[float]:
    """Some sixty round radii from 0 to the reach of `usual`, which is one of them."""
    if is_in_levels(norm, usual):
        most = round(REACH * LEVELS * usual, 2)
        step = next((step for step in (0.05, 0.1, 0.25, 0.5, 1, 2) if most / step <= 64), 5)
        stops = [round(step * number, 2) / LEVELS for number in range(int(most / step + 1e-9) + 1)]
    else:
        stops = [float(f"{usual * twentieths / 20:.6g}") for twentieths in range(20 * REACH + 1)]
    return sorted([usual, *(stop for stop in stops if not math.isclose(stop, usual, rel_tol=1e-5))])
