"""A schedule in words. They name no option or command, since the app shows them too."""

import math
from collections.abc import Iterator, Mapping, Sequence

from ..durations import exact_seconds
from ..errors import some_of
from ..schedule_file import Measured
from ..scoring.forecast import Forecast
from ..search.comparison import lists_every_order
from ..search.curves import forecasts
from ..search.schedule import Schedule
from ..study.matrix import CLEAN
from ..study.model import Study
from ..study.names import folded
from .class_report import loss_text

_MOST_NAMED = 8
_AMONG = "among the options that this study measured"
Fact = tuple[str, str]


def recommendation(schedule: Schedule) -> str:
    """What to train, how long it takes, and what holds."""
    time, workers = f"{exact_seconds(schedule.total_seconds)} s", schedule.question.request.workers
    if workers > 1:
        time += f" on {workers} workers"
    action = (
        f"Train {what_to_train(schedule)}: that takes {time} and" if schedule.steps else "Train nothing: what you have"
    )
    return f"{action} holds {schedule.held.text} accuracy {schedule.held.basis.phrase}."


def what_to_train(schedule: Schedule) -> str:
    labels = schedule.question.study.components.in_runs(schedule.starting_order)
    in_turn = schedule.question.request.workers == 1 and len(labels) <= 4
    return ", then ".join(labels) if in_turn else some_of(labels, _MOST_NAMED)


def glossary(schedule: Schedule) -> str:
    """What the names in the recommendation stand for, where the study says."""
    study, meanings = schedule.question.study, {}
    for step in schedule.steps:
        meanings[study.components.label(step.component)] = study.manifest.components[step.component].about
    for name in schedule.mix:
        label = study.defenses.label(name)
        meanings[label] = study.manifest.defenses[name].about or meanings.get(label)
    return " ".join(f"{label}: {about}." for label, about in meanings.items() if about)


def defenses_text(study: Study, names: Sequence[str]) -> str:
    """On its own, a defense called None would read as there being none."""
    text = study.defenses.join(names)
    return f'defense "{text}"' if folded(text) in ("none", "nothing") else text


def mix_text(study: Study, mix: Mapping[str, float]) -> str:
    if len(mix) == 1:
        return f"{defenses_text(study, list(mix))} alone"
    return ", ".join(f"{study.defenses.label(name)} {share:.1%}" for name, share in mix.items())


def attack_text(study: Study, attack: str, targets: Sequence[str]) -> str:
    if attack == CLEAN:
        return "no attack"
    label = study.attacks.label(attack) if attack in study.attacks else f"the {attack} attack"
    return f"{label} on {study.defenses.join(targets, '+')}"


def class_warning(study: Study, losses: Mapping[str, float]) -> str:
    """Empty unless the plan costs some class much of its clean accuracy."""
    baseline = study.manifest.baseline
    return loss_text(losses, f"the undefended model ({study.defenses.label(baseline)})") if baseline else ""


def facts(schedule: Schedule) -> list[Fact]:
    return [*_exposure(schedule), *_outlook(schedule), ("Search", _search_text(schedule))]


def _exposure(schedule: Schedule) -> Iterator[Fact]:
    study, exposure, worst = schedule.question.study, schedule.exposure, schedule.exposure.worst_case
    drawn = ", drawn for each query" if len(schedule.mix) > 1 else ""
    yield "Deploy", f"{mix_text(study, schedule.mix)}{drawn}; {exposure.clean:.2f}% on clean images"
    if warning := class_warning(study, schedule.class_losses):
        yield "Warning", warning
    objective = schedule.held.basis.objective
    if worst is None:
        yield "Worst case", "unknown, since parts of this mix were never attacked"
    elif objective == "average":
        yield "Worst case", f"this mix holds {worst.text} if the attacker aims freely ({worst.basis.against})"
    elif objective == "balanced":
        yield "Worst case", f"this mix holds {worst.text} overall, where each image counts alike"
    yield "Proved", _proof_text(schedule)
    if worst and worst.interval:
        ends = "{:.1f} to {:.1f}% in the worst case".format(*worst.interval)
        if objective == "balanced" and exposure.classes and exposure.classes.attacked:
            ends = "{:.1f} to {:.1f}% balanced, and {:.1f} to {:.1f}% overall".format(
                *exposure.classes.attacked.balanced.interval, *worst.interval
            )
        if exposure.certified and exposure.certified.interval:
            ends += ", and {:.1f} to {:.1f}% certified".format(*exposure.certified.interval)
        yield "95% interval", f"{ends}, on {worst.basis.images:,} images"
    if exposure.missed_images:
        yield "Missed", f"the attack found no example for {exposure.missed_images} images; they count as held"
    if harmful := [attack_text(study, row.attack, row.targets) for row in exposure.most_harmful]:
        yield "Hurts most", ", tied with ".join(filter(None, [harmful[0], some_of(harmful[1:], 2)]))
    if exposure.retries is not None:
        bound = "" if study.evidence else "at most "
        basis = schedule.question.worst_case_basis
        against = "" if basis.against == schedule.held.basis.against else f" ({basis.against})"
        overall = " overall" if objective == "balanced" else ""
        yield "Retries", f"{bound}{exposure.retries:.2f}% holds{overall} if the attacker may resubmit an image{against}"
    if exposure.measured:
        yield "Measured", _measured_text(study, exposure.measured, schedule.mix)


def _proof_text(schedule: Schedule) -> str:
    study, proved, worst = schedule.question.study, schedule.exposure.certified, schedule.exposure.worst_case
    known = study.evidence.certified if study.evidence else {}
    lacking = lacking_text(
        [defenses_text(study, [name]) for name in schedule.mix if study.defenses.index(name) not in known]
    )
    if proved is None:
        return f"nothing: {lacking}"
    bracket = bracket_text(proved.percent, worst.percent if worst else None)
    scope = "The proof is of the networks measured, on these images; for others, it is an estimate"
    return f"{'; '.join(filter(None, [bracket, lacking]))}. {scope}"


def bracket_text(proved: float, attacked: float | None) -> str:
    # Rounded outwards, so that both claims stay true.
    floor = f"at least {math.floor(100 * proved + 1e-6) / 100:.2f}% (proved)"
    return floor if attacked is None else f"{floor}, at most {math.ceil(100 * attacked - 1e-6) / 100:.2f}% (attacked)"


def lacking_text(names: Sequence[str]) -> str:
    return f"{some_of(names)} {'has' if len(names) == 1 else 'have'} no certificate" if names else ""


def _measured_text(study: Study, measured: Measured, mix: Mapping[str, float]) -> str:
    held = "was not attacked" if measured.worst_case is None else f"holds {measured.worst_case:.2f}%"
    text = f"in the study {measured.study}, this mix {held} against {measured.against}"
    if measured.best_mix == mix:
        return text
    best = mix_text(study, measured.best_mix)
    if len(measured.best_mix) > 1:
        best = f"the best mix there ({best})"
    return f"{text}; {best} holds {measured.best_worst_case:.2f}%"


def _outlook(schedule: Schedule) -> Iterator[Fact]:
    study, floor = schedule.question.study, schedule.question.request.min_clean
    if following := schedule.next:
        trained = some_of(study.components.in_runs(following.components), _MOST_NAMED)
        yield "Next budget", f"{exact_seconds(following.seconds)} s would hold {following.score_text}% ({trained})"
    elif schedule.proof.next_is_exact:
        limit = f"that keeps {floor:.10g}% on clean images" if floor else "in this study"
        yield "Next budget", f"none: more time buys nothing {limit}"
        if ahead := forecasts(schedule.question, schedule.score):
            curve, extension = max(ahead, key=lambda found: found[1][-1].score)
            yield "Forecast", forecast_text(curve.family, extension[-1])
    if schedule.missing_rows:
        rows = [attack_text(study, row.attack, row.targets) for row in schedule.missing_rows]
        cause = "a defense or mix is not scored until every part of it was attacked"
        if schedule.held.basis.objective == "average":
            cause = "a repertoire has no average until every attack aimed at it"
        yield "Left out", f"{cause}. Missing rows: {', '.join(rows[:3])}{', ...' if rows[3:] else ''}"


def forecast_text(family: str, ahead: Forecast) -> str:
    low, high = ahead.interval
    return f"not measured: {family} might hold {ahead.score:.0f}% ({low:.0f} to {high:.0f}) after {ahead.seconds:.0f} s"


def _search_text(schedule: Schedule) -> str:
    request, proof = schedule.question.request, schedule.proof
    if proof.bound is not None:
        most = math.ceil(100 * proof.bound - 1e-6) / 100
        parts = [f"cut short: a longer time limit may find up to {most:.2f}%, or an earlier finish"]
    elif request.target is not None:
        parts = [f"the quickest way to reach {request.target:.10g}% {_AMONG}"]
    elif request.budget is not None:
        parts = [f"the best plan for {exact_seconds(request.budget)} s {_AMONG}"]
    else:
        parts = [f"the best plan {_AMONG}"]
    # Only a complete list of orders goes by these numbers.
    if schedule.order is not None and lists_every_order(len(schedule.question.study.components)):
        parts.append(f"Order {schedule.order}")
    if not proof.order_is_exact:
        parts.append("the order of steps is heuristic")
    return "; ".join(parts)
