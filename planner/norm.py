"""The norms in which radii are measured, as people read and write them."""

from typing import Literal

from .errors import InputError, unknown_name

Norm = Literal["l2", "linf"]
_LABELS: dict[Norm, str] = {"l2": "L2", "linf": "L∞"}
NORMS = tuple(_LABELS)
_SPELLINGS: dict[str, Norm] = {"2": "l2", "inf": "linf", "infinity": "linf", "infty": "linf", "∞": "linf"}


def parse_norm(value: object) -> Norm:
    typed = "".join(letter for letter in str(value).casefold() if letter not in " -_").removeprefix("l")
    if typed not in _SPELLINGS:
        raise InputError(unknown_name("norm", str(value), NORMS))
    return _SPELLINGS[typed]


def norm_label(norm: Norm) -> str:
    return _LABELS[norm]


def radius_number(norm: Norm, radius: float) -> str:
    """L∞ radii are quoted in pixel levels, unless a short decimal is exact."""
    levels = 255 * radius
    if norm == "linf" and round(radius, 4) != radius and abs(levels - round(levels, 2)) < 1e-9:
        return f"{round(levels, 2):g}/255"
    return str(float(radius))


def radius_text(norm: Norm, radius: float) -> str:
    return f"{norm_label(norm)} {radius_number(norm, radius)}"
