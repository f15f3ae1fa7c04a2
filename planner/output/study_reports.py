"""Tables about a study as a whole: its frontier, its robustness figures and its provenance."""

from collections.abc import Sequence

from ..durations import rounded_up
from ..scoring.average import average
from ..scoring.robustness import RobustnessRow
from ..search.planning import against
from ..search.problem import Problem
from ..search.schedule import FrontierPoint, Schedule
from ..study.model import Study
from .document import Block, Cell, Facts, Heading, Table
from .sentences import attack_label, attack_text, caveats, mix_text, score_title

ROBUSTNESS_MEANING = (
    "Replacement-induced robustness r_e(D), in percent: how much of an attack's success on its targets D is "
    "lost when defense e answers instead. The largest is a lower bound on r(D). It is undefined, and left "
    "empty, for the targets themselves and where the attack did them no harm."
)


def frontier_table(problem: Problem, points: Sequence[FrontierPoint]) -> Table:
    study = problem.study
    columns: dict[str, Sequence[Cell]] = {
        "Budget (s)": [rounded_up(point.seconds) for point in points],
        score_title(problem): [point.score for point in points],
    }
    if any(point.interval for point in points):
        columns["95% interval"] = ["{:.1f}-{:.1f}".format(*point.interval or (0, 100)) for point in points]
    if any(len(point.mix) > 1 for point in points):
        columns["Retries (%)"] = [point.retries for point in points]
    columns["Train"] = [study.components.join(point.components) or "nothing" for point in points]
    columns["Deploy"] = [mix_text(study, point.mix) for point in points]
    return Table(list(columns), list(zip(*columns.values(), strict=True)))


def frontier_blocks(problem: Problem, points: Sequence[FrontierPoint]) -> list[Block]:
    opening = "Each budget at which the best score rises"
    opening += "." if problem.request.objective == "average" else f", against {against(problem)}."
    return [opening, frontier_table(problem, points), caveats(problem, averages=problem.request.objective == "average")]


def robustness_table(study: Study, rows: Sequence[RobustnessRow]) -> Table:
    return Table(
        ["Targets", *study.defenses.labels, "Lower bound"],
        [[study.defenses.join(row.targets), *row.via.values(), row.lower_bound] for row in rows],
    )


def robustness_blocks(study: Study, rows: Sequence[RobustnessRow], epsilon: float | None) -> list[Block]:
    blocks: list[Block] = [ROBUSTNESS_MEANING]
    for attack in dict.fromkeys(row.attack for row in rows):
        blocks += [Heading(study.qualified(attack_title(study, attack, epsilon)))]
        blocks += [robustness_table(study, [row for row in rows if row.attack == attack])]
    return blocks


def attack_title(study: Study, attack: str, epsilon: float | None) -> str:
    radius = study.attack_note(attack).radius if attack in study.attacks else epsilon
    return attack_label(study, attack) + (
        "" if radius is None else ", no radius" if radius == "none" else f" at L2 {radius}"
    )


def average_gap(schedule: Schedule) -> tuple[str, dict[str, float]]:
    """Why the plan's averages and its worst case differ, in words and as figures to set side by side."""
    study = schedule.problem.study
    repertoire = study.defenses.mask(schedule.repertoire)
    averages = {attack: average(study.matrix, attack, repertoire) for attack in schedule.attacks}
    held = {f"Average: {attack_title(study, a, None)}": value for a, value in averages.items() if value is not None}
    text = (
        "An average assumes that the attacker aims at the whole repertoire "
        f"({study.defenses.join(schedule.repertoire)}) at once, and that each defense answers equally often. "
    )
    if not held:
        text += "Here it is unknown, because no attack aimed at exactly this repertoire. "
    if schedule.worst_case is None:
        return text + "The worst case is unknown, because parts of this mix were never attacked.", held
    row = schedule.most_harmful[0]
    harmful = attack_text(study, row.attack, row.targets)
    choice = "the most harmful known example for each image" if study.evidence else "any attack and any targets"
    text += f"An attacker who knows your mix picks {choice} instead: {harmful} leaves {schedule.worst_case:.2f}%."
    if any(value < schedule.worst_case for value in held.values()):
        text += " An average is lower where it counts weak defenses that your mix seldom or never uses."
    return text, held | {f"Worst case: {harmful}": schedule.worst_case}


def provenance(study: Study) -> Block:
    def shown(value: object) -> str:
        if isinstance(value, dict):
            return ", ".join(f"{name} {shown(item)}" for name, item in value.items())
        return "; ".join(map(shown, value)) if isinstance(value, list) else str(value)

    entries = [(key.replace("_", " ").capitalize(), shown(value)) for key, value in study.manifest.provenance.items()]
    return Facts(entries) if entries else "This study does not say where its figures came from."
