"""What a result takes for granted, and what no figure promises. Every report ends with these."""

from pathlib import Path

from ..durations import exact_seconds
from ..errors import some_of
from ..norm import norm_label, radius_text
from ..search.question import Question
from .document import Block, Drawing


def assumptions(question: Question) -> str:
    """Each condition that the headline does not show. Empty if there is none."""
    study, request, parts = question.study, question.request, []
    if have := study.components.ids_in(study.components.mask([*study.manifest.have, *request.have])):
        parts.append(f"{study.components.join(have)} already trained, with any prerequisites")
    for name, seconds in request.costs.items():
        own = study.manifest.components[name].cost
        replaced = "" if own is None else f", where the study says {exact_seconds(own)} s"
        parts.append(f"{study.components.label(name)} takes {exact_seconds(seconds)} s{replaced}")
    if request.min_clean:
        parts.append(f"the final mix keeps at least {request.min_clean:.10g}% on clean images")
    if request.workers > 1:
        parts.append(f"times are wall-clock on {request.workers} workers")
    if question.radius is not None and question.radius != study.manifest.epsilon:
        parts.append(f"the radius is {radius_text(study.norm, question.radius)}, but averages ignore it")
    if left_out := [study.attacks.label(name) for name in study.attacks.ids if name not in question.attacks]:
        reason = "" if request.attacks else ", which aimed at too few repertoires"
        parts.append(f"{'averages' if study.evidence else 'figures'} leave out {some_of(left_out)}{reason}")
    return f"Assumes: {'; '.join(parts)}." if parts else ""


def caveats(question: Question, *, averages: bool = True) -> str:
    study, sentences = question.study, []
    if averages and question.attacks:
        sentences.append(f"Averages assume an attack on the whole repertoire ({_radii(question)}).")
    if study.evidence and question.request.attacks:
        sentences.append("Choosing attacks selects averages only: the worst case merges all attacks.")
    which = "Accuracies that are not certified" if study.evidence and study.evidence.certified else "Accuracies"
    bounds = study.qualified(f"{which} are upper bounds, set by the {norm_label(study.norm)} attacks tried")
    return " ".join([*sentences, f"{bounds}, for one query per image."])


def _radii(question: Question) -> str:
    study = question.study
    by_radius: dict[str, list[str]] = {}
    for attack in question.attacks:
        radius = study.attack_note(attack).radius
        wording = ": radius not stated" if radius is None else ": no radius"
        if isinstance(radius, float):
            wording = f" at {radius_text(study.norm, radius)}"
        by_radius.setdefault(wording, []).append(study.attacks.label(attack))
    return "; ".join(some_of(names) + wording for wording, names in by_radius.items())


def small_print(question: Question, verb: str, start: Path, *, averages: bool = True) -> list[Block]:
    """The end of a report: its assumptions, its caveats, and the command that repeats it in the folder `start`."""
    text = "\n".join(filter(None, [assumptions(question), caveats(question, averages=averages)]))
    return [f"{text} To repeat this:", Drawing([question.command(verb, start)])]
