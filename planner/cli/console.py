"""Printing on a console that lacks some characters."""

import codecs
import io
import sys

_HANDLER = "planner-spell-out"
_SPELT_OUT = {"∞": "inf"}


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end]
    return "".join(_SPELT_OUT.get(letter) or ascii(letter)[1:-1] for letter in lacking), error.end


def spell_out_what_the_console_lacks() -> None:
    """L∞ becomes Linf, and any other such character its escape."""
    codecs.register_error(_HANDLER, _spell_out)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=_HANDLER)
