"""Why a plan's averages and its worst case differ."""

from collections.abc import Iterator

from ..norm import radius_text
from ..scoring.accuracy import Accuracy, basis_of
from ..scoring.average import average
from ..search.schedule import Schedule
from .sentences import attack_text, defenses_text


def averages(schedule: Schedule) -> dict[str, Accuracy]:
    """By attack, where one aimed at exactly the plan's repertoire."""
    study = schedule.question.study
    repertoire = study.defenses.mask(schedule.repertoire)
    uniform = dict.fromkeys(schedule.repertoire, 1 / len(schedule.repertoire))
    return {
        attack: Accuracy(percent, uniform, basis_of(study, "average", [attack], None))
        for attack in schedule.question.attacks
        if (percent := average(study.matrix, attack, repertoire)) is not None
    }


def average_gap(schedule: Schedule) -> str:
    return " ".join(_reasons(schedule))


def _reasons(schedule: Schedule) -> Iterator[str]:
    """Only those that apply to this plan."""
    study, worst, known = schedule.question.study, schedule.exposure.worst_case, averages(schedule)
    yield (
        "An average assumes that one attack aims at the whole repertoire "
        f"({defenses_text(study, schedule.repertoire)}) at once, and that each defense answers equally often."
    )
    if not known:
        yield "Here it is unknown, because no attack aimed at exactly this repertoire."
    if worst is None:
        yield "The worst case is unknown, because parts of this mix were never attacked."
        return
    row = schedule.exposure.most_harmful[0]
    choice = "the most harmful known example for each image" if study.evidence else "any attack and any targets"
    harmful = attack_text(study, row.attack, row.targets)
    yield f"An attacker who knows your mix picks {choice} instead: {harmful} leaves {worst.text}."
    radius = worst.basis.radius
    elsewhere = [held.basis.against for name, held in known.items() if study.attack_note(name).radius != radius]
    if radius is not None and elsewhere:
        yield (
            f"The radii differ too. The worst case is at {radius_text(study.norm, radius)}, but averages ignore that "
            f"choice and stay as measured: {'; '.join(elsewhere)}."
        )
    if any(held.percent < worst.percent and held.mix != worst.mix for held in known.values()):
        yield "An average also counts defenses that your mix seldom or never uses, which can pull it lower."
