"""A schedule as a report: the answer first, then the steps as in Table IX."""

from collections.abc import Sequence

from ..search.problem import Problem
from ..search.schedule import Schedule, Step
from .document import Block, Cell, Facts, Table
from .sentences import caveats, facts, recommendation

_MOST_AVERAGES_IN_TEXT = 4


def plan_blocks(schedule: Schedule, *, wide: bool = False) -> list[Block]:
    steps = step_blocks(schedule.problem, schedule.steps, wide=wide)
    return [recommendation(schedule), *steps, Facts(facts(schedule)), caveats(schedule.problem)]


def step_blocks(problem: Problem, steps: Sequence[Step], *, wide: bool = False) -> list[Block]:
    """The table of steps, and a note on whatever in it needs one."""
    if not steps:
        return []
    study = problem.study
    notes, attacks = [], _attacks_with_averages(problem, steps)
    if noisy := [step.component for step in steps if step.gain_within_noise]:
        notes.append(f"The gain from {study.components.join(noisy)} is within noise.")
    if any(step.repertoire and step.average[attack] is None for step in steps for attack in attacks):
        notes.append("An empty average is unknown: no attack aimed at exactly that repertoire.")
    if not wide and len(attacks) > _MOST_AVERAGES_IN_TEXT:
        notes.append("--format csv has the averages of the other attacks.")
    return [steps_table(problem, steps, wide=wide), *filter(None, [" ".join(notes)])]


def _attacks_with_averages(problem: Problem, steps: Sequence[Step]) -> Sequence[str]:
    """An attack that never aimed at these steps' repertoires would only add an empty column."""
    attacks = problem.request.attacks
    return [attack for attack in attacks if any(step.average[attack] is not None for step in steps)] or attacks


def steps_table(problem: Problem, steps: Sequence[Step], *, wide: bool = False) -> Table:
    study, request, attacks = problem.study, problem.request, _attacks_with_averages(problem, steps)
    columns: dict[str, Sequence[Cell]] = {"Train": [study.components.label(step.component) for step in steps]}
    if any(step.worker for step in steps):
        columns["Worker"] = [step.worker for step in steps]
        columns["Start (s)"] = [step.start_seconds for step in steps]
    columns["Done (s)"] = [step.end_seconds for step in steps]
    columns["Adds"] = [study.defenses.join(step.added) for step in steps]
    if wide:
        columns["Repertoire"] = [study.defenses.join(step.repertoire) for step in steps]
    for attack in attacks if wide else attacks[:_MOST_AVERAGES_IN_TEXT]:
        columns[f"{study.attacks.label(attack)} avg (%)"] = [step.average[attack] for step in steps]
    radius = f" at L2 {request.epsilon}" if study.evidence else ""
    columns[f"Worst case{radius} (%)"] = [step.worst_case for step in steps]
    if study.evidence:
        columns["95% interval"] = ["{:.1f}-{:.1f}".format(*step.interval) if step.interval else "" for step in steps]
    if request.objective == "retries":
        columns["Retries (%)"] = [step.score for step in steps]
    return Table(list(columns), list(zip(*columns.values(), strict=True)))


def steps_sheet(schedule: Schedule) -> Table:
    """For spreadsheets: ids, and full precision."""
    times = ["component", "worker", "start_seconds", "end_seconds", "added", "repertoire"]
    scores = ["worst_case", "mix", "score", "interval_low", "interval_high", "epsilon", "against"]

    def held(state: Step | Schedule) -> list[Cell]:
        mix = " ".join(f"{name}={share:.6g}" for name, share in state.mix.items())
        return [
            state.worst_case,
            mix,
            state.score,
            *(state.interval or (None, None)),
            schedule.epsilon,
            schedule.against,
        ]

    rows: list[list[Cell]] = []
    for step in schedule.steps:
        place: list[Cell] = [step.component, step.worker, step.start_seconds, step.end_seconds]
        rows.append([*place, "+".join(step.added), "+".join(step.repertoire), *step.average.values(), *held(step)])
    if not rows:
        rows.append(
            [None, None, 0, 0, None, "+".join(schedule.repertoire), *[None] * len(schedule.attacks), *held(schedule)]
        )
    return Table([*times, *(f"average_{attack}" for attack in schedule.attacks), *scores], rows)
