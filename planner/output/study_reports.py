"""Tables about a study as a whole: its frontier, its robustness figures and its provenance."""

from collections.abc import Sequence

import numpy as np

from ..norm import radius_text
from ..schedule_file import FrontierPoint
from ..scoring.accuracy import attack_title
from ..scoring.robustness import Robustness, or_none
from ..search.problem import Problem
from ..search.question import Question
from ..study.model import Study
from .document import Block, Cell, Digits, Facts, Heading, Table, interval_cell
from .plan_report import seconds_cell
from .sentences import class_warning, defenses_text, mix_text

ROBUSTNESS_MEANING = (
    "Replacement-induced robustness r_e(D), in percent: how much of an attack's success on its targets D is "
    "lost when defense e answers instead. The largest is a lower bound on r(D). It is undefined, and left "
    "empty, for the targets themselves and where the attack did them no harm."
)
NO_TRANSFER = "This study tried no attack on another defense than its target."
LEARNING_KEY = "Each point is a snapshot of one family's training, at the time that it takes from scratch."
BAND_KEY = "A band runs from a certified defense's line down to what is proved of it. The truth lies within."
_MOST_COLUMNS, _MOST_COLUMNS_IN_TEXT = 24, 14
FRONTIER_UNFINISHED = "Time ran out before every budget was searched; a longer time limit may find more plans."


def frontier_table(question: Question, points: Sequence[FrontierPoint]) -> Table:
    study = question.study
    columns: dict[str, Sequence[Cell]] = {
        "Budget (s)": [seconds_cell(point.seconds) for point in points],
        question.basis.title: [Digits(point.score_text) for point in points],
    }
    if any(point.interval for point in points):
        columns["95% interval"] = [interval_cell(point.interval) for point in points]
    if question.request.objective == "certified":
        columns["Attacked (%)"] = [point.worst_case for point in points]
    elif any(point.certified is not None for point in points):
        columns["Certified (%)"] = [point.certified for point in points]
    if any(len(point.mix) > 1 for point in points):
        radius = "" if question.radius is None else f" at {radius_text(study.norm, question.radius)}"
        overall = ", overall" if question.request.objective == "balanced" else ""
        columns[f"Retries{radius}{overall} (%)"] = [point.retries for point in points]
    columns["Train"] = [", ".join(study.components.in_runs(point.components)) or "nothing" for point in points]
    columns["Deploy"] = [mix_text(study, point.mix) for point in points]
    return Table(list(columns), list(zip(*columns.values(), strict=True)))


def frontier_blocks(problem: Problem, points: Sequence[FrontierPoint]) -> list[Block]:
    opening = f"Each budget at which the best score rises, against {problem.question.basis.against}."
    if problem.was_cut_short:
        opening += f" {FRONTIER_UNFINISHED}"
    warnings = [
        (f"At {seconds_cell(point.seconds)} s", class_warning(problem.study, point.class_losses))
        for point in points
        if point.class_losses
    ]
    return [opening, frontier_table(problem.question, points), *([Facts(warnings)] if warnings else [])]


def robustness_table(study: Study, found: Robustness, most_columns: int = _MOST_COLUMNS) -> Table:
    """With too many defenses to set side by side, only the best replacement is named."""
    targets = [defenses_text(study, study.defenses.ids_in(mask)) for mask in found.targets]
    bounds = or_none(found.lower_bounds)
    if len(study.defenses) <= most_columns:
        rows = zip(targets, or_none(found.via), bounds, strict=True)
        return Table(["Targets", *study.defenses.labels, "Lower bound"], [[t, *via, bound] for t, via, bound in rows])
    best = np.nan_to_num(found.via, nan=-np.inf).argmax(1)
    labels = ["" if bound is None else study.defenses.labels[index] for index, bound in zip(best, bounds, strict=True)]
    return Table(["Targets", "Best replacement", "Lower bound"], list(zip(targets, labels, bounds, strict=True)))


def robustness_blocks(question: Question, found: Sequence[Robustness]) -> list[Block]:
    blocks: list[Block] = [ROBUSTNESS_MEANING, *([] if found else [NO_TRANSFER])]
    if len(question.study.defenses) > _MOST_COLUMNS_IN_TEXT:
        blocks.append("--format json has the figure of every defense.")
    for figures in found:
        table = robustness_table(question.study, figures, _MOST_COLUMNS_IN_TEXT)
        blocks += [Heading(attack_heading(question, figures.attack)), table]
    return blocks


def attack_heading(question: Question, attack: str) -> str:
    """An attack of the matrix or the joint attack, with its radius and its images."""
    study = question.study
    if attack not in study.attacks:
        return question.worst_case_basis.against.replace("joint", "Joint", 1)
    note = study.attack_note(attack)
    remarks = [attack_title(study, attack)]
    if note.radius == "none":
        remarks.append("no radius")
    if note.images:
        remarks.append(f"{note.images:,} images")
    return study.qualified(", ".join(remarks))


def radius_key(question: Question) -> str:
    basis = question.worst_case_basis
    key = f"Each label gives the overall worst case against {basis.against} ({basis.images:,} images)."
    return f"{key} {BAND_KEY}" if question.study.evidence and question.study.evidence.certified else key


def provenance(study: Study) -> Block:
    def shown(value: object) -> str:
        if isinstance(value, dict):
            return ", ".join(f"{name} {shown(item)}" for name, item in value.items())
        return "; ".join(map(shown, value)) if isinstance(value, list) else str(value)

    entries = [(key.replace("_", " ").capitalize(), shown(value)) for key, value in study.manifest.provenance.items()]
    return Facts(entries) if entries else "This study does not say where its figures came from."
