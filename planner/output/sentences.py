"""A schedule in words."""

from collections.abc import Mapping, Sequence

from ..durations import format_seconds
from ..errors import some_of
from ..search.problem import Problem
from ..search.schedule import Schedule
from ..study.matrix import CLEAN
from ..study.model import Study

_MOST_NAMED = 8


def recommendation(schedule: Schedule) -> str:
    """What to train, how long it takes, and what holds."""
    time = format_seconds(schedule.total_seconds)
    if schedule.workers > 1:
        time += f" on {schedule.workers} workers"
    action = (
        f"Train {what_to_train(schedule)}: that takes {time} and" if schedule.steps else "Train nothing: what you have"
    )
    kind = {"worst-case": "in the worst case", "average": "on average", "retries": "under retries"}[schedule.objective]
    return f"{action} holds {schedule.score:.2f}% accuracy {kind} against {against(schedule)}."


def against(schedule: Schedule) -> str:
    if schedule.objective == "average":
        study = schedule.problem.study
        return study.qualified(some_of(map(study.attacks.label, schedule.attacks)))
    return schedule.against


def what_to_train(schedule: Schedule) -> str:
    steps = sorted(schedule.steps, key=lambda step: step.start_seconds)
    labels = [schedule.problem.study.components.label(step.component) for step in steps]
    return ", then ".join(labels) if schedule.workers == 1 and len(labels) <= 4 else some_of(labels, _MOST_NAMED)


def glossary(schedule: Schedule) -> str:
    """What the names in the recommendation stand for, where the study says."""
    study, meanings = schedule.problem.study, {}
    for step in schedule.steps:
        meanings[study.components.label(step.component)] = study.manifest.components[step.component].about
    for name in schedule.mix:
        meanings[study.defenses.label(name)] = study.manifest.defenses[name].about or meanings.get(
            study.defenses.label(name)
        )
    return " ".join(f"{label}: {about}." for label, about in meanings.items() if about)


def mix_text(study: Study, mix: Mapping[str, float]) -> str:
    if len(mix) == 1:
        return f"{study.defenses.join(mix)} alone"
    return ", ".join(f"{study.defenses.label(name)} {share:.1%}" for name, share in mix.items())


def attack_label(study: Study, attack: str) -> str:
    return study.attacks.label(attack) if attack in study.attacks else f"the {attack} attack"


def attack_text(study: Study, attack: str, targets: Sequence[str]) -> str:
    return "no attack" if attack == CLEAN else f"{attack_label(study, attack)} on {study.defenses.join(targets, '+')}"


def facts(schedule: Schedule) -> list[tuple[str, str]]:
    study = schedule.problem.study
    drawn = ", drawn for each query" if len(schedule.mix) > 1 else ""
    entries = [("Deploy", f"{mix_text(study, schedule.mix)}{drawn}; {schedule.clean:.2f}% on clean images")]
    if schedule.objective == "average":
        unknown = "unknown, since parts of this mix were never attacked"
        held = unknown if schedule.worst_case is None else f"this mix holds {schedule.worst_case:.2f}%"
        entries.append(("Worst case", f"{held} if the attacker aims freely ({schedule.against})"))
    if schedule.interval and study.evidence:
        low, high = schedule.interval
        entries.append(
            ("95% interval", f"{low:.1f} to {high:.1f}% in the worst case, on {study.evidence.images:,} images")
        )
    if schedule.missed_images:
        entries.append(
            ("Missed", f"the attack found no example for {schedule.missed_images} images; they count as held")
        )
    if schedule.most_harmful:
        harmful = [attack_text(study, row.attack, row.targets) for row in schedule.most_harmful]
        entries.append(("Hurts most", ", tied with ".join(filter(None, [harmful[0], some_of(harmful[1:], 2)]))))
    if schedule.retries is not None:
        bound = "" if study.evidence else "at most "
        entries.append(("Retries", f"{bound}{schedule.retries:.2f}% holds if the attacker may resubmit an image"))
    if measured := schedule.measured:
        held = f"these components hold {measured.worst_case:.2f}% against {measured.against}"
        entries.append(("Measured", f"in the study {measured.study}, {held}"))
    if following := schedule.next:
        trained = some_of(map(study.components.label, following.components), _MOST_NAMED)
        entries.append(
            ("Next budget", f"{format_seconds(following.seconds)} would hold {following.score:.2f}% ({trained})")
        )
    elif not schedule.problem.was_cut_short:
        entries.append(("Next budget", "none: more time buys nothing in this study"))
    if schedule.missing_rows:
        rows = [attack_text(study, row.attack, row.targets) for row in schedule.missing_rows]
        cause = "a defense or mix is not scored until every part of it was attacked"
        entries.append(("Left out", f"{cause}. Missing rows: {', '.join(rows[:3])}{', ...' * (len(rows) > 3)}"))
    return [*entries, ("Search", _search_text(schedule))]


def _search_text(schedule: Schedule) -> str:
    if schedule.status != "optimal":
        status = f"not proved best: a longer --time-limit may find up to {schedule.bound:.2f}%, or an earlier finish"
    elif schedule.target is not None:
        status = f"proved the quickest way to reach {schedule.target:g}%"
    else:
        status = "proved best" + (
            "" if schedule.budget_seconds is None else f" for a budget of {schedule.budget_seconds:.10g} s"
        )
    number = f"; Order {schedule.order}" if schedule.order is not None else ""
    return status + number + ("" if schedule.order_is_exact else "; the order of steps is heuristic")


def caveats(problem: Problem, *, averages: bool = True) -> str:
    """What the averages assume, and what no figure promises."""
    study, request = problem.study, problem.request
    by_radius: dict[object, list[str]] = {}
    for attack in request.attacks:
        by_radius.setdefault(study.attack_note(attack).radius, []).append(study.attacks.label(attack))
    wording: dict[object, str] = {None: ": radius not stated", "none": ": no radius"}
    radii = "; ".join(some_of(names) + wording.get(radius, f" at L2 {radius}") for radius, names in by_radius.items())
    text = f"Averages assume an attack on the whole repertoire ({radii}). " if radii and averages else ""
    if study.evidence and problem.selects_attacks:
        text += "Choosing attacks selects averages only: the worst case merges all attacks. "
    if problem.was_cut_short:
        text += "The search was cut short, so better mixes or plans may exist; raise --time-limit. "
    bounds = study.qualified("Accuracies are upper bounds, set by the attacks tried")
    return f"{text}{bounds}, for one query per image."


def score_title(problem: Problem) -> str:
    title = {"worst-case": "Worst case", "average": "Average", "retries": "Under retries"}[problem.request.objective]
    on_evidence = problem.study.evidence and problem.request.objective != "average"
    return f"{title} at L2 {problem.request.epsilon} (%)" if on_evidence else f"{title} (%)"
