"""A study and a request, joined: the one starting point of every planning command."""

from collections.abc import Iterator, Sequence
from itertools import islice

from ..clock import Clock
from ..durations import to_seconds, to_ticks
from ..errors import InputError, some_of
from ..scoring.average import average
from ..scoring.coverage import smallest_gaps
from ..scoring.game import TIE, Mix
from ..scoring.images import ImageGame, beyond_noise, interval
from ..scoring.scores import attacker_of, scores_of
from ..sets import members
from ..study.evidence import JOINT
from ..study.model import Study
from .choice import Search
from .request import Request
from .schedule import MissingRow, Step
from .timetable import Slot
from .workload import Workload

_MOST_MISSING_ROWS = 30


class Problem:
    def __init__(self, study: Study, request: Request) -> None:
        self.study, self.selects_attacks = study, bool(request.attacks)
        self._as_asked = request
        self.request = request = request.resolved(study)
        self.clock = Clock(request.time_limit)
        manifest, components = study.manifest, study.components
        self.costs = {name: request.costs.get(name, entry.cost) for name, entry in manifest.components.items()}
        self.workload = Workload(
            [to_ticks(cost or 0) for cost in self.costs.values()],
            [components.mask(entry.requires) for entry in manifest.components.values()],
            [components.mask(entry.needs) for entry in manifest.defenses.values()],
            components.mask([*manifest.have, *request.have]),
        )
        self._require_costs()
        self.attacker = attacker_of(study, request.attacks, request.epsilon)
        self.worst_cases = scores_of(study, "worst-case", request.attacks, request.epsilon)
        self.scores = scores_of(study, request.objective, request.attacks, request.epsilon)
        self.search = Search(
            self.workload, self.scores, workers=request.workers, min_clean=request.min_clean or 0, clock=self.clock
        )

    @property
    def was_cut_short(self) -> bool:
        return self.clock.has_run_out or not self.search.frontier_is_proved

    def afresh(self) -> "Problem":
        """With a new clock, for an export that is asked for long after the plan."""
        return Problem(self.study, self._as_asked) if self.clock.is_limited else self

    def named(self, mix: Mix) -> dict[str, float]:
        return {self.study.defenses.ids[index]: share for index, share in mix.items()}

    def interval(self, score: float | None) -> tuple[float, float] | None:
        evidence = self.study.evidence
        return interval(score, evidence.images) if evidence and score is not None else None

    def retries(self, mix: Mix) -> float | None:
        return self.attacker.retries(mix) if all(1 << index in self.worst_cases.bounds for index in mix) else None

    def steps(self, slots: Sequence[Slot]) -> list[Step]:
        study, trained, steps = self.study, 0, []
        repertoire = self.workload.repertoire(trained)
        previous = self.worst_cases.best(repertoire, self.clock)
        for slot in slots:
            trained |= 1 << slot.component
            before, repertoire = repertoire, self.workload.repertoire(trained)
            worst, held = (scores.best(repertoire, self.clock) for scores in (self.worst_cases, self.scores))
            within_noise = None
            if isinstance(self.attacker, ImageGame) and worst and previous and worst.score > previous.score + TIE:
                within_noise = not beyond_noise(*(self.attacker.per_image(o.mix) for o in (worst, previous)))
            previous = worst
            steps.append(
                Step(
                    component=study.components.ids[slot.component],
                    worker=slot.worker,
                    start_seconds=to_seconds(slot.start),
                    end_seconds=to_seconds(slot.end),
                    added=study.defenses.ids_in(repertoire & ~before),
                    repertoire=study.defenses.ids_in(repertoire),
                    average={name: average(study.matrix, name, repertoire) for name in self.request.attacks},
                    worst_case=worst.score if worst else None,
                    mix=self.named(worst.mix) if worst else {},
                    score=held.score if held else None,
                    interval=self.interval(worst.score if worst else None),
                    gain_within_noise=within_noise,
                )
            )
        return steps

    def missing_rows(self, budget: float) -> list[MissingRow]:
        """Attacks whose absence keeps an affordable defense or mix from being considered."""
        return list(islice(self._missing_rows(budget), _MOST_MISSING_ROWS))

    def _missing_rows(self, budget: float) -> Iterator[MissingRow]:
        study, workload = self.study, self.workload
        everything = (1 << len(study.defenses)) - 1

        def affordable(defenses: int) -> bool:
            return workload.cost(workload.closure(defenses)) <= budget * self.request.workers

        pool = sum(1 << index for index in members(everything) if affordable(1 << index))
        on_evidence = study.evidence is not None and self.request.objective != "average"
        gaps = smallest_gaps(self.attacker.sets, pool)
        if self.request.objective == "average":
            repertoires = (workload.repertoire(workload.closure(1 << index)) for index in members(pool))
            gaps = iter(dict.fromkeys([*repertoires, workload.repertoire(workload.closure(pool))]))
        for targets in gaps:
            # Measuring has already attacked the mixes that could matter, and retries never favour one.
            if targets.bit_count() > 1 and (on_evidence or self.request.objective == "retries"):
                return
            if targets and affordable(targets):
                for attack in [JOINT] if on_evidence else self.request.attacks:
                    if on_evidence or (attack, targets) not in study.matrix.position:
                        yield MissingRow(attack, study.defenses.ids_in(targets))

    def _require_costs(self) -> None:
        study = self.study
        unpriced = [name for name in study.components.ids_in(self.workload.untrained) if self.costs[name] is None]
        if not unpriced:
            return
        message = f"the study gives no cost for {some_of(unpriced)}. Pass one for each, as in --cost {unpriced[0]}=120s"
        if study.evidence is None and all(targets.bit_count() == 1 for _, targets in study.matrix.rows):
            message += ". Mixes cannot be scored in this study: no row attacks several defenses at once"
        raise InputError(message)
