"""The Evidence view: what was measured, and why the average and the worst case differ."""

from functools import lru_cache

import streamlit as st

from planner.errors import InputError
from planner.output.average_gap import average_gap
from planner.output.charts import bars, evidence_data, grids, lines
from planner.output.study_reports import (
    NO_TRANSFER,
    ROBUSTNESS_MEANING,
    attack_heading,
    provenance,
    radius_key,
    robustness_table,
)
from planner.scoring.robustness import Robustness, robustness
from planner.search.question import Question
from planner.study.evidence import JOINT
from planner.study.gallery import load_gallery
from planner.study.model import Study

from .answers import Answer
from .display import draw, note, section, show
from .selections import select_one, select_several
from .what_if import WhatIf

_MOST_FOOLED = 4


def show_evidence(what_if: WhatIf, answer: Answer) -> None:
    # A container each, so that what one part shows never moves another's widgets.
    for title, part in {
        "Why the average and the worst case differ": _gap,
        "Accuracy against radius": _radius,
        "What a radius looks like": _gallery,
        "The accuracy matrix": _matrix,
        "Replacement-induced robustness": _robustness,
    }.items():
        with st.container():
            section(title)
            part(what_if, answer)
    section("Where the figures came from")
    show([provenance(answer.question.study)])


def _gap(what_if: WhatIf, answer: Answer) -> None:
    if answer.schedule is None:
        note("This explains a plan's figures, and there is no plan.")
        return
    show([average_gap(answer.schedule)])
    if len(figures := evidence_data.average_against_worst(answer.schedule)) > 1:
        draw(bars.accuracies(figures))


def _radius(what_if: WhatIf, answer: Answer) -> None:
    question = answer.question
    if question.radius is None:
        note("This study has no per-image evidence, so its radius is fixed.")
    elif not question.study.has_every_radius:
        note("This study's trials attacked at one radius. The report of its run has the deployment's whole curve.")
    elif curves := evidence_data.accuracy_against_radius(question, answer.schedule):
        note(radius_key(question))
        draw(lines.accuracy_against_radius(curves, evidence_data.radius_scale(question)))
        if answer.schedule and answer.schedule.worst_case is None:
            note("Your mix has no line, since parts of it were never attacked.")
    else:
        note("No defense of this study was attacked alone.")


def _gallery(what_if: WhatIf, answer: Answer) -> None:
    study, mix = answer.question.study, answer.schedule.mix if answer.schedule else {}
    try:
        gallery = load_gallery(study.folder)
    except InputError as error:
        note(error.plainly)
        return
    labels = (
        {name: study.defenses.label(name) for name in gallery.defenses if name in study.defenses} if gallery else {}
    )
    if gallery is None or not labels:
        note("This study has no gallery of its defenses." if study.folder else "An upload brings no images with it.")
        return
    note(grids.GALLERY_KEY + (" This study did not record the wrong classes." if gallery.answers is None else ""))
    usual = [name for name in labels if name in mix] or list(labels)[:1]
    for name in select_several(what_if, "fooled", "Defenses to fool", labels, usual, _MOST_FOOLED):
        st.html(grids.gallery_html(labels[name], evidence_data.gallery_tiles(study, gallery, name)))


def _matrix(what_if: WhatIf, answer: Answer) -> None:
    question = answer.question
    if not question.study.attacks.ids:
        note("This study's matrix has only the clean row.")
        return
    attack = select_one(what_if, "matrix", "Attack in the matrix", _attack_labels(question, question.study.attacks.ids))
    mix = answer.schedule.mix if answer.schedule else {}
    st.html(grids.matrix_html(evidence_data.matrix_view(question, attack, mix)))


def _robustness(what_if: WhatIf, answer: Answer) -> None:
    question, study = answer.question, answer.question.study
    attacks = (
        [*study.attacks.ids, JOINT]
        if study.has_every_radius and study.evidence and study.evidence.missed
        else study.attacks.ids
    )
    if not attacks:
        note(NO_TRANSFER)
        return
    attack = select_one(what_if, "robustness", "Attack to replace against", _attack_labels(question, attacks))
    found, most = _figures(study, attack, question.radius), evidence_data.MOST_ROWS
    cut = f" These are the first {most} of {len(found.targets):,} rows." if len(found.targets) > most else ""
    note(f"{attack_heading(question, found.attack)}. {ROBUSTNESS_MEANING}{cut}")
    show([robustness_table(study, found.first(most))])


@lru_cache(maxsize=2)
def _figures(study: Study, attack: str, radius: float | None) -> Robustness:
    return robustness(study, [attack])[0] if attack in study.attacks else robustness(study, [], radius)[0]


def _attack_labels(question: Question, attacks: list[str]) -> dict[str, str]:
    return {attack: attack_heading(question, attack) for attack in attacks}
