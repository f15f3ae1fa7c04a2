"""A schedule as a report: the answer first, then the steps as in Table IX."""

from collections.abc import Sequence
from pathlib import Path

from ..durations import exact_seconds
from ..schedule_file import Step
from ..scoring.accuracy import Accuracy, basis_of
from ..search.question import Question
from ..search.schedule import Schedule
from .assumptions import assumptions, small_print
from .class_report import class_blocks
from .document import Block, Cell, Digits, Facts, Table, interval_cell
from .sentences import class_warning, defenses_text, facts, recommendation

_MOST_AVERAGES_IN_TEXT = 4


def plan_blocks(schedule: Schedule, start: Path, *, wide: bool = False) -> list[Block]:
    steps = step_blocks(schedule.question, schedule.steps, schedule.held, wide=wide)
    ending = small_print(schedule.question, "plan", start)
    return [recommendation(schedule), *steps, Facts(facts(schedule)), *classes_of(schedule), *ending]


def classes_of(schedule: Schedule) -> list[Block]:
    """The deployed mix class by class. Empty without labels."""
    classes, question = schedule.exposure.classes, schedule.question
    if classes is None:
        return []
    attacked = {question.worst_case_basis.title: classes.attacked} if classes.attacked else {}
    return class_blocks(attacked, classes.clean, classes.baseline, classes.proved)


def step_blocks(
    question: Question, steps: Sequence[Step], held: Accuracy | None = None, *, wide: bool = False
) -> list[Block]:
    """The table of steps, and a note on whatever in it needs one. A plan's score, `held`, keeps its own digits."""
    if not steps:
        return []
    notes, attacks = [], _attacks_with_averages(question, steps)
    if noisy := [step.component for step in steps if step.gain_within_noise]:
        notes.append(f"The gain from {question.study.components.join(noisy)} is within noise.")
    if any(step.repertoire and step.average[attack] is None for step in steps for attack in attacks):
        notes.append("An empty average is unknown: no attack aimed at exactly that repertoire.")
    if question.attacks and not attacks:
        notes.append("There are no averages: no attack aimed at exactly these repertoires.")
    if question.request.min_clean and len(steps) > 1:
        notes.append("Only the plan's last step is held to the floor on clean accuracy.")
    if not wide and len(attacks) > _MOST_AVERAGES_IN_TEXT:
        notes.append("--format csv has the averages of the other attacks.")
    table = steps_table(question, steps, wide=wide)
    if held:
        last = [Digits(held.digits) if cell == held.percent else cell for cell in table.rows[-1]]
        table = Table(table.headers, [*table.rows[:-1], last])
    return [table, *filter(None, [" ".join(notes)])]


def _attacks_with_averages(question: Question, steps: Sequence[Step]) -> Sequence[str]:
    """An attack that never aimed at these steps' repertoires would only add an empty column."""
    return [attack for attack in question.attacks if any(step.average[attack] is not None for step in steps)]


def seconds_cell(seconds: float) -> Digits:
    whole, _, decimals = exact_seconds(seconds).partition(".")
    return Digits(f"{whole}.{decimals:0<2}")


def steps_table(question: Question, steps: Sequence[Step], *, wide: bool = False) -> Table:
    study, attacks = question.study, _attacks_with_averages(question, steps)
    columns: dict[str, Sequence[Cell]] = {"Train": [study.components.label(step.component) for step in steps]}
    if any(step.worker for step in steps):
        columns["Worker"] = [step.worker for step in steps]
        columns["Start (s)"] = [seconds_cell(step.start_seconds) for step in steps]
    columns["Done (s)"] = [seconds_cell(step.end_seconds) for step in steps]
    columns["Adds"] = [defenses_text(study, step.added) or "-" for step in steps]
    if wide:
        columns["Repertoire"] = [defenses_text(study, step.repertoire) or "-" for step in steps]
    for attack in attacks if wide else attacks[:_MOST_AVERAGES_IN_TEXT]:
        columns[f"{study.attacks.label(attack)} avg (%)"] = [step.average[attack] for step in steps]
    columns[question.worst_case_basis.title] = [step.worst_case for step in steps]
    if study.evidence:
        columns["95% interval"] = [interval_cell(step.interval) for step in steps]
    if any(step.certified is not None for step in steps):
        columns["Certified (%)"] = [step.certified for step in steps]
    if question.request.objective == "retries":
        columns["Retries (%)"] = [step.score for step in steps]
    elif question.request.objective == "balanced":
        columns["Balanced (%)"] = [step.score for step in steps]
    return Table(list(columns), list(zip(*columns.values(), strict=True)))


def steps_sheet(schedule: Schedule, start: Path) -> Table:
    """For spreadsheets: ids, and full precision."""
    question, worst = schedule.question, schedule.exposure.worst_case
    shared: dict[str, Cell] = {
        "norm": question.study.norm,
        "epsilon": question.radius,
        "against": question.basis.against,
        "worst_case_against": question.worst_case_basis.against,
        "assumptions": assumptions(question),
        "warning": class_warning(question.study, schedule.class_losses),
        "command": question.command("plan", start),
    }
    at_hand = Step(
        component="",
        start_seconds=0,
        end_seconds=0,
        repertoire=schedule.repertoire,
        worst_case=schedule.worst_case,
        certified=schedule.certified,
        mix=schedule.mix,
        score=schedule.score,
        interval=worst.interval if worst else None,
    )

    proofs = basis_of(question.study, "certified", (), question.radius)

    def row(step: Step) -> dict[str, Cell]:
        low, high = step.interval or (None, None)
        proved_low, proved_high = proofs.interval(step.certified) or (None, None)
        return {
            **step.model_dump(include={"component", "worker", "start_seconds", "end_seconds"}),
            "added": "+".join(step.added),
            "repertoire": "+".join(step.repertoire),
            **{f"average_{attack}": step.average.get(attack) for attack in question.attacks},
            "worst_case": step.worst_case,
            "mix": " ".join(f"{name}={share:.6g}" for name, share in step.mix.items()),
            "score": step.score,
            "interval_low": low,
            "interval_high": high,
            "certified": step.certified,
            "certified_low": proved_low,
            "certified_high": proved_high,
            **shared,
        }

    rows = [row(step) for step in schedule.steps or [at_hand]]
    # Only the last row is of the deployed mix.
    deployed = _class_cells(schedule)
    rows = [*(cells | dict.fromkeys(deployed) for cells in rows[:-1]), rows[-1] | deployed]
    return Table(list(rows[0]), [list(cells.values()) for cells in rows])


def _class_cells(schedule: Schedule) -> dict[str, Cell]:
    classes = schedule.exposure.classes
    if classes is None or classes.attacked is None:
        return {}
    balanced, (low, high) = classes.attacked.balanced.percent, classes.attacked.balanced.interval
    proved = classes.proved.classes if classes.proved else {}
    return {
        "balanced": balanced,
        "balanced_low": low,
        "balanced_high": high,
        "majority": classes.clean.majority,
        **{f"class_{name}": held.percent for name, held in classes.attacked.classes.items()},
        **{f"certified_class_{name}": floor.percent for name, floor in proved.items()},
    }
