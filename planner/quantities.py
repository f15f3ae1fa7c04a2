"""Numbers and percentages as users type them. An error starts with `option`, unless that is empty."""

import math
from typing import Any

from .errors import InputError


def parse_number(option: str, value: Any) -> float:
    try:
        number = float(str(value).replace(",", "."))
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise _refusal(option, f"{value!r} is not a number of 0 or more")
    return abs(number)


def parse_radius(option: str, value: Any) -> float:
    """A number, or a fraction such as 8/255."""
    above, slash, below = str(value).partition("/")
    try:
        return parse_number(option, above) / (parse_number(option, below) if slash else 1)
    except InputError, ZeroDivisionError:
        raise _refusal(option, f"{value!r} is not a number of 0 or more, or a fraction such as 8/255") from None


def parse_percent(option: str, value: Any) -> float | None:
    if value is None:
        return None
    text = str(value).strip()
    number = parse_number(option, text.removesuffix("%"))
    if number > 100:
        raise _refusal(option, f"{value} is outside 0 to 100")
    if 0 < number < 1 and not text.endswith("%"):
        raise _refusal(option, f"{value} looks like a fraction; write {100 * number:g}, or {number:g}%")
    return number


def _refusal(option: str, cause: str) -> InputError:
    return InputError(f"{option}: {cause}" if option else cause)
