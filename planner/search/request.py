"""A planning question, checked against its study."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from ..durations import parse_duration
from ..errors import InputError, unknown_name
from ..quantities import parse_number, parse_percent
from ..study.evidence import JOINT
from ..study.model import Study
from ..study.names import Roster

OBJECTIVES = ("worst-case", "average", "retries")
MAX_WORKERS = 1000


@dataclass(frozen=True)
class Request:
    """Durations are seconds. Until `resolved`, fields may hold whatever users type."""

    budget: float | None = None
    objective: str = "worst-case"
    attacks: tuple[str, ...] = ()
    have: tuple[str, ...] = ()
    costs: Mapping[str, float] = field(default_factory=dict)
    min_clean: float | None = None
    target: float | None = None
    workers: int = 1
    epsilon: float | None = None
    time_limit: float | None = None

    def resolved(self, study: Study) -> "Request":
        """With ids for names, numbers for text, and the study's defaults filled in."""
        objective = str(self.objective).strip().casefold().replace("_", "-")
        if objective not in OBJECTIVES:
            raise InputError("--objective: " + unknown_name("objective", objective, OBJECTIVES))
        if not isinstance(self.workers, int) or not 1 <= self.workers <= MAX_WORKERS:
            raise InputError(f"--workers: give a whole number from 1 to {MAX_WORKERS}, not {self.workers!r}")
        if self.epsilon is not None and study.evidence is None:
            hint = f"; try --study {study.manifest.measured}" if study.manifest.measured else ""
            raise InputError(f"--epsilon: this study has no per-image evidence, so its radius is fixed{hint}")
        asked = [name for name in _listed(self.attacks, study.attacks) if not _is_joint(name, study)]
        attacks = study.attacks.ids_in(study.attacks.mask(asked, "--attack")) or study.attacks.ids
        if objective == "average" and not attacks:
            raise InputError("--objective average: this study has no rows to average; use worst-case")
        have = study.components.mask(_listed(self.have, study.components), "--have")
        return replace(
            self,
            budget=_duration("--budget", self.budget),
            objective=objective,
            attacks=tuple(attacks),
            have=tuple(study.components.ids_in(have)),
            costs={
                study.components.id(name, "--cost"): _duration(f"--cost {name}", cost) or 0.0
                for name, cost in self.costs.items()
            },
            min_clean=parse_percent("--min-clean", self.min_clean),
            target=parse_percent("--target", self.target),
            epsilon=study.manifest.epsilon if self.epsilon is None else parse_number("--epsilon", self.epsilon),
            time_limit=_duration("--time-limit", self.time_limit),
        )


def _is_joint(name: str, study: Study) -> bool:
    return study.evidence is not None and name not in study.attacks and name.casefold() == JOINT


def _listed(names: str | Iterable[str], roster: Roster) -> list[str]:
    typed = [names] if isinstance(names, str) else names
    return [part for name in typed for part in ([name] if name in roster else name.split(",")) if part.strip()]


def _duration(option: str, value: object) -> float | None:
    try:
        return None if value is None else parse_duration(value)
    except InputError as error:
        raise InputError(f"{option}: {error}") from error
