"""What a user asks of the planner. The CLI's options, the app's boxes and printed commands all come from here."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Self, get_type_hints

from ..durations import exact_seconds, parse_duration
from ..errors import InputError, unknown_name
from ..norm import radius_number
from ..quantities import parse_percent, parse_radius

OBJECTIVES = ("worst-case", "average", "retries", "balanced", "certified")
MAX_WORKERS = 1000


@dataclass(frozen=True)
class Notation:
    """How one kind of value is typed. What `spell` writes, `parse` reads back as the same value."""

    metavar: str
    parse: Callable[[Any], Any]
    spell: Callable[[Any], list[str]]
    repeats: bool = False


@dataclass(frozen=True)
class Option:
    """One field of a request, as the command line and the app present it."""

    flag: str
    title: str
    notation: Notation
    help: str

    def error(self, cause: object, advice: str = "") -> InputError:
        """`advice` is for the command line alone."""
        return InputError(f"--{self.flag}: {cause}{advice}", plainly=f"{self.title}: {cause}")


def _objective(typed: object) -> str:
    objective = str(typed).strip().casefold().replace("_", "-")
    if objective not in OBJECTIVES:
        raise InputError(unknown_name("objective", objective, OBJECTIVES))
    return objective


def _workers(typed: object) -> int:
    text = str(typed).strip()
    if not text.isdecimal() or len(text) > 9 or not 1 <= int(text) <= MAX_WORKERS:
        raise InputError(f"give a whole number from 1 to {MAX_WORKERS}, not {typed!r}")
    return int(text)


def _listed(typed: str | Iterable[str]) -> tuple[str, ...]:
    return (typed,) if isinstance(typed, str) else tuple(typed)


def _costs(typed: Mapping[str, Any] | Iterable[str]) -> dict[str, float]:
    costs = {}
    pairs = typed.items() if isinstance(typed, Mapping) else (entry.rsplit("=", 1) for entry in _listed(typed))
    for name, *time in pairs:
        if not time:
            raise InputError(f"write {name!r} as COMPONENT=TIME, such as {name}=120s")
        try:
            costs[name] = parse_duration(time[0])
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
    return costs


def _number(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def _radius(radius: float) -> list[str]:
    """As a fraction where that is exact, whatever the norm."""
    fraction = radius_number("linf", radius)
    return [fraction if "/" in fraction and parse_radius("", fraction) == radius else _number(radius)]


_TIME = Notation("TIME", parse_duration, lambda seconds: [f"{exact_seconds(seconds)}s"])
_PERCENT = Notation("PERCENT", lambda typed: parse_percent("", typed), lambda percent: [f"{_number(percent)}%"])
_RADIUS = Notation("RADIUS", lambda typed: parse_radius("", typed), _radius)
_OBJECTIVE = Notation("NAME", _objective, lambda name: [name])
_COUNT = Notation("N", _workers, lambda count: [str(count)])
_NAMES = Notation("NAME", _listed, list, repeats=True)
_COSTS = Notation(
    "COMPONENT=TIME", _costs, lambda costs: [f"{n}={exact_seconds(s)}s" for n, s in costs.items()], repeats=True
)


@dataclass(frozen=True)
class Request:
    """A planning question, apart from any study. Times are seconds; None and () leave the choice to the study."""

    budget: Annotated[float | None, Option("budget", "Budget", _TIME, "Training time: 400, 400s, 6m40s or 1.5h.")] = (
        None
    )
    objective: Annotated[
        str, Option("objective", "Score", _OBJECTIVE, "worst-case (default), average, retries, balanced or certified.")
    ] = "worst-case"
    attacks: Annotated[tuple[str, ...], Option("attack", "Attacks", _NAMES, "Count only these attacks.")] = ()
    have: Annotated[tuple[str, ...], Option("have", "Already trained", _NAMES, "A component that is free.")] = ()
    costs: Annotated[Mapping[str, float], Option("cost", "Costs", _COSTS, "Replace a cost.")] = field(
        default_factory=dict
    )
    min_clean: Annotated[
        float | None, Option("min-clean", "Least clean accuracy", _PERCENT, "Floor on the final mix's clean accuracy.")
    ] = None
    target: Annotated[
        float | None, Option("target", "Target score", _PERCENT, "Find the cheapest plan that reaches this score.")
    ] = None
    workers: Annotated[
        int, Option("workers", "Workers", _COUNT, "Train on this many workers; times are then wall-clock.")
    ] = 1
    epsilon: Annotated[
        float | None,
        Option("epsilon", "Attack radius", _RADIUS, "The radius, as 0.5 or 8/255, if the study has evidence."),
    ] = None
    time_limit: Annotated[
        float | None,
        Option("time-limit", "Search time limit", _TIME, "Stop searching then, with the best found and its bound."),
    ] = None

    def __hash__(self) -> int:
        return hash(tuple(frozenset(v.items()) if isinstance(v, Mapping) else v for v in vars(self).values()))

    def with_typed(self, **typed: Any) -> Self:
        """With these fields as users type them. None restores a field's default."""
        parsed = {}
        for name, text in typed.items():
            if name not in OPTIONS:
                raise TypeError(unknown_name("option", name, OPTIONS))
            try:
                parsed[name] = getattr(Request(), name) if text is None else OPTIONS[name].notation.parse(text)
            except InputError as error:
                raise OPTIONS[name].error(error) from error
        return replace(self, **parsed)

    def spelt(self) -> dict[str, list[str]]:
        """The fields that differ from their defaults, as they would be typed."""
        default = Request()
        changed = (name for name in OPTIONS if getattr(self, name) != getattr(default, name))
        return {name: OPTIONS[name].notation.spell(getattr(self, name)) for name in changed}


OPTIONS: dict[str, Option] = {
    name: hint.__metadata__[0] for name, hint in get_type_hints(Request, include_extras=True).items()
}
