"""A request put to one study."""

import os
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from ..errors import InputError
from ..norm import LEVELS, REACH, radius_text
from ..paths import portable
from ..scoring.accuracy import Basis, basis_of
from ..scoring.average import widest_attacks
from ..study.evidence import JOINT
from ..study.model import Study
from ..study.names import Roster
from .request import OPTIONS, Request

UNSAVED_STUDY = "STUDY_FOLDER"


@dataclass(frozen=True)
class Question:
    """Plain data: everything that a result assumes. Make one with `ask`, which checks the request's names."""

    study: Study
    request: Request

    @cached_property
    def attacks(self) -> tuple[str, ...]:
        """Those whose rows count."""
        if not self.request.attacks and self.request.objective == "average" and self.study.evidence:
            # The worst case, which is shown beside the average, still counts the others.
            return widest_attacks(self.study.matrix)
        return self.request.attacks or tuple(self.study.attacks.ids)

    @property
    def radius(self) -> float | None:
        return self.study.manifest.epsilon if self.request.epsilon is None else self.request.epsilon

    @cached_property
    def costs(self) -> dict[str, float | None]:
        entries = self.study.manifest.components
        return {name: self.request.costs.get(name, entry.cost) for name, entry in entries.items()}

    @cached_property
    def basis(self) -> Basis:
        """Of the score that the request asks for."""
        return basis_of(self.study, self.request.objective, self.attacks, self.radius)

    @cached_property
    def worst_case_basis(self) -> Basis:
        return basis_of(self.study, "worst-case", self.attacks, self.radius)

    def command(self, verb: str = "plan", start: str | os.PathLike[str] = ".") -> str:
        """The command that asks the same, when run in the folder `start`."""
        study = self.study
        words = ["--study", study.bundled_as or (portable(study.folder, start) if study.folder else UNSAVED_STUDY)]
        for name, values in self.request.spelt().items():
            for value in values:
                words += [f"--{OPTIONS[name].flag}", value]
        return shlex.join(["planner", verb, *words])


def ask(study: Study, request: Request) -> Question:
    check_radius(study, request.epsilon)
    if request.objective == "balanced" and study.labels is None:
        lacking = "this study's evidence has none; measuring it again adds them"
        lacking = lacking if study.evidence else "this study has no per-image evidence"
        raise OPTIONS["objective"].error(f"balanced needs the class of each test image, and {lacking}")
    if request.objective == "certified" and not (study.evidence and study.evidence.certified):
        advice = "; measure or harden with a certified family"
        raise OPTIONS["objective"].error("no defense of this study has a certificate", advice)
    if request.objective == "average" and not study.attacks.ids:
        raise OPTIONS["objective"].error("this study has no rows to average; use worst-case")
    attacks = [name for name in _split(request.attacks, study.attacks) if not _is_joint(name, study)]
    have = _split(request.have, study.components)
    with_ids = replace(
        request,
        attacks=_in_order("attacks", attacks, study.attacks),
        have=_in_order("have", have, study.components),
        costs={_id("costs", name, study.components): cost for name, cost in request.costs.items()},
    )
    return Question(study, with_ids)


def check_radius(study: Study, radius: float | None) -> None:
    if radius is None or study.reaches(radius):
        return
    if study.evidence is None:
        advice = f"; try --study {study.manifest.measured}" if study.manifest.measured else ""
        raise OPTIONS["epsilon"].error("this study has no per-image evidence, so its radius is fixed", advice)
    cause = f"{radius_text(study.norm, radius)} is {beyond_reach(study)}"
    if study.norm == "linf" and radius >= 1 and study.reaches(radius / LEVELS):
        cause += f"; for pixel levels, write {radius:g}/{LEVELS}"
    raise OPTIONS["epsilon"].error(cause)


def beyond_reach(study: Study) -> str:
    if study.manifest.trials:
        return f"not {radius_text(study.norm, study.manifest.epsilon or 0)}, the only radius of this study's trials"
    most = radius_text(study.norm, study.largest_radius)
    return f"beyond {most}, where this study's attacks end ({REACH} times its radius)"


def _is_joint(name: str, study: Study) -> bool:
    return study.evidence is not None and name not in study.attacks and name.casefold() == JOINT


def _split(names: Iterable[str], roster: Roster) -> list[str]:
    return [part for name in names for part in ([name] if name in roster else name.split(",")) if part.strip()]


def _in_order(option: str, names: Iterable[str], roster: Roster) -> tuple[str, ...]:
    return tuple(roster.ids_in(roster.mask(_id(option, name, roster) for name in names)))


def _id(option: str, name: str, roster: Roster) -> str:
    try:
        return roster.id(name)
    except InputError as error:
        raise OPTIONS[option].error(error) from error
