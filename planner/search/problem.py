"""A study and a request, joined: the one starting point of every planning command."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice

from ..clock import Clock
from ..durations import to_seconds, to_ticks
from ..errors import InputError, some_of
from ..schedule_file import AimedAttack, Step
from ..scoring.average import average
from ..scoring.certified import floor_of
from ..scoring.coverage import smallest_gaps
from ..scoring.game import TIE, Mix
from ..scoring.images import ImageGame
from ..scoring.mix_classes import ClassResults, class_results
from ..scoring.scores import attacker_of, scores_of
from ..sets import mask_of, members
from ..study.evidence import JOINT
from ..study.model import Study
from .choice import Search
from .question import ask
from .request import Request
from .timetable import Slot
from .workload import Workload

_MOST_MISSING_ROWS = 30


@lru_cache(maxsize=8)
def workload_of(study: Study, costs: tuple[float | None, ...], have: tuple[str, ...]) -> Workload:
    manifest, components = study.manifest, study.components
    return Workload(
        [to_ticks(cost or 0) for cost in costs],
        [components.mask(entry.requires) for entry in manifest.components.values()],
        [components.mask(entry.needs) for entry in manifest.defenses.values()],
        components.mask([*manifest.have, *have]),
    )


class Problem:
    """A question being worked on: its scores, its search, and the clock that they share."""

    def __init__(self, study: Study, request: Request, default_limit: float = math.inf) -> None:
        self.question = question = ask(study, request)
        self.study, self.request = study, question.request
        self.clock = Clock(request.time_limit, default_limit)
        self.workload = workload_of(study, tuple(question.costs.values()), self.request.have)
        self._require_costs()
        self.attacker = attacker_of(study, question.attacks, question.radius)
        self.worst_cases = scores_of(study, "worst-case", question.attacks, question.radius)
        self.scores = scores_of(study, request.objective, question.attacks, question.radius)
        if self.clock.is_limited:  # What a limit buys must not depend on the questions that came before.
            self.worst_cases = self.worst_cases.unsolved()
            self.scores = self.worst_cases if request.objective == "worst-case" else self.scores.unsolved()
        self.search = Search(
            self.workload, self.scores, workers=request.workers, min_clean=request.min_clean or 0, clock=self.clock
        )

    @property
    def was_cut_short(self) -> bool:
        return self.clock.has_run_out or not self.search.frontier_is_proved

    def highest_clean(self) -> float:
        """The highest floor on clean accuracy that some plan keeps."""
        clean = self.study.matrix.clean
        sets = [members(candidate.defenses) for candidate in self.search.candidates]
        if self.scores.game.uses_whole_repertoire:
            return max(float(clean[inside].mean()) for inside in sets)
        return max(float(clean[inside].max()) for inside in sets)

    def retries(self, mix: Mix) -> float | None:
        return self.attacker.retries(mix) if all(1 << index in self.worst_cases.bounds for index in mix) else None

    def worst_case(self, mix: Mix) -> float | None:
        """None if some part of the mix was never attacked."""
        return self.attacker.worst_case(mix) if mask_of(mix) in self.worst_cases.bounds else None

    def certified(self, mix: Mix) -> float | None:
        return floor_of(self.study.evidence, mix, self.question.radius)

    def classes(self, mix: Mix) -> ClassResults | None:
        return class_results(self.study, mix, self.question.attacks, self.question.radius)

    def steps(self, slots: Sequence[Slot]) -> list[Step]:
        study, trained, steps = self.study, 0, []
        repertoire = self.workload.repertoire(trained)
        # A row's figures should be of one mix. Only the average and retries, which choose none, borrow the best.
        mixes = self.scores if self.request.objective in ("balanced", "certified") else self.worst_cases
        previous = mixes.best(repertoire, self.clock)
        for slot in slots:
            trained |= 1 << slot.component
            before, repertoire = repertoire, self.workload.repertoire(trained)
            best, held = (scores.best(repertoire, self.clock) for scores in (mixes, self.scores))
            worst_case = self.attacker.worst_case(best.mix) if best else None
            within_noise = None
            if isinstance(mixes.game, ImageGame) and best and previous and best.score > previous.score + TIE:
                within_noise = not mixes.game.is_clearly_better(best.mix, previous.mix)
            previous = best
            steps.append(
                Step(
                    component=study.components.ids[slot.component],
                    worker=slot.worker,
                    start_seconds=to_seconds(slot.start),
                    end_seconds=to_seconds(slot.end),
                    added=study.defenses.ids_in(repertoire & ~before),
                    repertoire=study.defenses.ids_in(repertoire),
                    average={name: average(study.matrix, name, repertoire) for name in self.question.attacks},
                    worst_case=worst_case,
                    mix=study.defenses.named(best.mix) if best else {},
                    score=held.score if held else None,
                    interval=self.question.worst_case_basis.interval(worst_case),
                    gain_within_noise=within_noise,
                    certified=self.certified(best.mix) if best else None,
                )
            )
        return steps

    def missing_rows(self, budget: float) -> list[AimedAttack]:
        """Attacks whose absence keeps an affordable defense or mix from being considered."""
        return list(islice(self._missing_rows(budget), _MOST_MISSING_ROWS))

    def _missing_rows(self, budget: float) -> Iterator[AimedAttack]:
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
                for attack in [JOINT] if on_evidence else self.question.attacks:
                    if on_evidence or (attack, targets) not in study.matrix.position:
                        yield AimedAttack(attack=attack, targets=study.defenses.ids_in(targets))

    def _require_costs(self) -> None:
        study, costs = self.study, self.question.costs
        unpriced = [name for name in study.components.ids_in(self.workload.untrained) if costs[name] is None]
        if not unpriced:
            return
        remark = ""
        if study.evidence is None and all(targets.bit_count() == 1 for _, targets in study.matrix.rows):
            remark = ". Mixes cannot be scored in this study: no row attacks several defenses at once"
        lacking = f"the study gives no cost for {some_of(map(study.components.label, unpriced))}"
        raise InputError(
            f"the study gives no cost for {some_of(unpriced)}. "
            f"Pass one for each, as in --cost {unpriced[0]}=120s{remark}",
            plainly=f"{lacking}. Enter them under Costs{remark}",
        )
