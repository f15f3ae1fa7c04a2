"""A what-if as the query of an address, and back."""

from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import parse_qs, urlencode

from planner.errors import InputError, unknown_name
from planner.norm import parse_norm
from planner.search.request import OPTIONS, Request

from .what_if import FIRST_REQUEST, VIEWS, Pin, Selections, WhatIf

Query = dict[str, list[str]]

_KEYS = {name: option.flag.replace("-", "_") for name, option in OPTIONS.items()}
_SELECTIONS = tuple(vars(Selections()))
_KNOWN_KEYS = ("study", "view", "pin", "norm", *_KEYS.values(), *_SELECTIONS)


def to_query(what_if: WhatIf) -> Query:
    query = {"study": [what_if.study], **_request_query(what_if.request)}
    if what_if.norm:
        query["norm"] = [what_if.norm]
    if what_if.view != VIEWS[0]:
        query["view"] = [what_if.view.casefold()]
    for name, chosen in vars(what_if.selections).items():
        if chosen is not None:
            query[name] = list(chosen) or [""]
    if pin := what_if.pin:
        pinned = {"study": [pin.study], "edition": [pin.edition], **_request_query(pin.request)}
        query["pin"] = [urlencode(pinned, doseq=True)]
    return query


def from_query(query: Mapping[str, list[str]], default_study: str) -> tuple[WhatIf, list[str]]:
    """Also what was wrong with it. The parts that are right still count."""
    problems = [unknown_name("key", key, _KNOWN_KEYS) for key in query if key not in _KNOWN_KEYS]
    what_if = WhatIf(query.get("study", [default_study])[-1], _read_request(query, problems))
    if "view" in query:
        if (view := query["view"][-1].capitalize()) in VIEWS:
            what_if = replace(what_if, view=view)
        else:
            problems.append(unknown_name("view", query["view"][-1], map(str.casefold, VIEWS)))
    if "norm" in query:
        try:
            what_if = replace(what_if, norm=parse_norm(query["norm"][-1]))
        except InputError as error:
            problems.append(error.plainly)
    for name in _SELECTIONS:
        if name in query:
            what_if = what_if.selecting(name, dict.fromkeys(filter(None, query[name])))
    if "pin" in query:
        pinned = parse_qs(query["pin"][-1], keep_blank_values=True)
        study, edition = (pinned.get(key, [""])[-1] for key in ("study", "edition"))
        what_if = replace(what_if, pin=Pin(study, edition, _read_request(pinned, problems)))
    return what_if, problems


def _request_query(request: Request) -> Query:
    # An empty budget is no limit. Without the key, it would be the one that the app opens with.
    return {"budget": [""]} | {_KEYS[name]: values for name, values in request.spelt().items()}


def _read_request(query: Mapping[str, list[str]], problems: list[str]) -> Request:
    request = FIRST_REQUEST
    for name, key in _KEYS.items():
        if key in query:
            typed = query[key] if OPTIONS[name].notation.repeats else query[key][-1] or None
            try:
                request = request.with_typed(**{name: typed})
            except InputError as error:
                problems.append(error.plainly)
    return request
