"""Durations as users type them, and as we print them."""

import math
import re

import pytimeparse2

from .errors import InputError

MAX_SECONDS = 10**9
TICKS_PER_SECOND = 10**6


def parse_duration(value: object) -> float:
    """Seconds from `400`, `"400s"`, `"6m40s"` or `"1.5h"`."""
    seconds: object = None
    if isinstance(value, str):
        if re.search(r"\d,\d{3}(?!\d)", value):
            raise InputError(f"{value!r} is ambiguous: write it without a comma, as 1500s or 1.5s")
        if value.count(":") == 1:
            raise InputError(f"{value!r} is ambiguous: write it with units, as 1h30m or 1m30s")
        text = re.sub(r"(?<=\d),(?=\d)", ".", value.strip())
        # The parser takes any run of digits and points for a number, and counts a malformed one as 0.
        if all(re.fullmatch(r"\d+\.?\d*|\.\d+", numeral) for numeral in re.findall(r"[\d.]+", text)):
            seconds = pytimeparse2.parse(text)
    elif not isinstance(value, bool):
        seconds = value
    if not isinstance(seconds, int | float) or (isinstance(seconds, float) and not math.isfinite(seconds)):
        raise InputError(f"{value!r} is not a finite duration; write it like 400, 400s, 6m40s or 1.5h")
    if seconds < 0:
        raise InputError(f"{value!r} is negative; a duration is 0 or more")
    if seconds > MAX_SECONDS:
        raise InputError(f"{value!r} is longer than the limit of {MAX_SECONDS:,} seconds")
    return float(seconds)


def to_ticks(seconds: float) -> int:
    """Whole microseconds, in which sums are exact: 42.13 s and 75.46 s fit a budget of 117.59 s."""
    return round(seconds * TICKS_PER_SECOND)


def to_seconds(ticks: int) -> float:
    return ticks / TICKS_PER_SECOND


def exact_seconds(seconds: float) -> str:
    """Every digit that counts, so that a printed time gives the same plan when typed back as a budget."""
    return f"{seconds:.6f}".rstrip("0").rstrip(".")


def format_seconds(seconds: float) -> str:
    """A measured time, rounded up to a hundredth."""
    return f"{exact_seconds(rounded_up(seconds))} s"


def rounded_up(seconds: float) -> float:
    return -(-to_ticks(seconds) // (TICKS_PER_SECOND // 100)) / 100
