"""What the charts of a study's measurements show, as plain values. Nothing here draws."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ...files import Array
from ...norm import distance_text
from ...scoring.certified import floor_of
from ...scoring.images import accuracy_by_radius
from ...search.question import Question
from ...search.schedule import Schedule
from ...sets import as_table, members
from ...study.gallery import Gallery
from ...study.model import Study
from ..average_gap import averages
from ..study_reports import attack_heading
from .data import Bar, Line, RadiusScale, radius_axis

MOST_ROWS, MOST_COLUMNS = 100, 40
_MOST_LABELS, _MOST_LINES = 14, 60


@dataclass(frozen=True, eq=False)
class MatrixView:
    """One attack's rows, below the clean accuracies on the same images."""

    title: str
    rows: list[str]
    columns: list[str]
    values: Array
    aimed: Array
    deployed: list[bool]
    remark: str


@dataclass(frozen=True, eq=False)
class Tile:
    """An original, the change made to it and the result, each with its caption."""

    images: tuple[Array, Array, Array]
    captions: tuple[str, str, str]


def average_against_worst(schedule: Schedule) -> list[Bar]:
    worst = schedule.exposure.worst_case
    figures = [*averages(schedule).values(), *filter(None, [worst])]
    return [
        Bar(f"{held.basis.phrase[0].upper()}{held.basis.phrase[1:]}", 0, held.percent, held.text, held is worst)
        for held in figures
    ]


def radius_scale(question: Question) -> RadiusScale:
    """It never runs past what the study's attacks reach."""
    study, radius, usual = question.study, question.radius, question.study.manifest.epsilon
    assert usual is not None and radius is not None
    return radius_axis(study.norm, radius, min(max(2 * usual, 1.2 * radius), study.largest_radius), usual)


def accuracy_against_radius(question: Question, schedule: Schedule | None) -> list[Line]:
    """Each defense and the recommended mix. Among many defenses, only the best of each family is labelled."""
    study, radius = question.study, question.radius
    assert study.evidence is not None and radius is not None
    radii = np.union1d(np.linspace(0, radius_scale(question).end, 61), [radius])
    here = int(np.searchsorted(radii, radius))
    curves = _curves_alone(study, tuple(radii.tolist()))
    ranked = sorted(curves, key=lambda name: -curves[name][here])
    mix = schedule.mix if schedule and schedule.exposure.worst_case else {}
    leaders = list({study.families[name]: name for name in reversed(ranked)}.values())
    labelled = ranked if len(ranked) <= _MOST_LABELS else sorted(leaders, key=ranked.index)[:_MOST_LABELS]

    # More bands would hide each other: the deployed mix gets one, or else the defense that proves the most.
    floors = {name: floor_of(study.evidence, {study.defenses.index(name): 1}, radius) for name in ranked}
    proving = [name for name in ranked if floors[name] is not None]
    banded: Mapping[str, float] = mix
    if proving and not mix.keys() & proving:
        banded = {max(proving, key=lambda name: floors[name] or 0): 1}
        labelled = list(dict.fromkeys([*labelled, *banded]))

    def line(label: str, held: Array, shares: Mapping[str, float], family: str, **look: bool) -> Line:
        floor, figure = None, f"{held[here]:.1f}%"
        if proving and shares == banded:
            floor = [floor_of(study.evidence, study.defenses.indexed(shares), at) or 0 for at in radii]
            figure = f"{floor[here]:.1f} to {figure}"
        return Line(f"{label}: {figure}", radii.tolist(), held.tolist(), family, floor=floor, **look)

    lines = [
        line(study.defenses.label(name), curves[name], {name: 1}, study.families[name], is_labelled=name in labelled)
        for name in list(dict.fromkeys([*labelled, *ranked]))[:_MOST_LINES]
        if [name] != list(mix)
    ]
    if mix:
        held = accuracy_by_radius(study.evidence, study.defenses.indexed(mix), radii)
        lines.append(
            line(study.defenses.join(mix) if len(mix) == 1 else "Your mix", held, mix, "", is_recommended=True)
        )
    return lines


@lru_cache(maxsize=4)
def _curves_alone(study: Study, radii: tuple[float, ...]) -> dict[str, Array]:
    evidence = study.evidence
    assert evidence is not None
    attacked = [members(mask)[0] for mask in sorted(evidence.missed) if mask.bit_count() == 1]
    return {study.defenses.ids[index]: accuracy_by_radius(evidence, {index: 1}, np.array(radii)) for index in attacked}


def matrix_view(question: Question, attack: str, mix: Mapping[str, float]) -> MatrixView:
    """A family's defenses stand side by side, and the deployed ones' families come first."""
    study, numbers = question.study, question.study.matrix.rows_of[attack]
    kept = set(list(dict.fromkeys([*mix, *study.defenses.ids]))[:MOST_COLUMNS])
    families = list(dict.fromkeys(study.families[name] for name in (*mix, *study.defenses.ids)))
    names = sorted((n for n in study.defenses.ids if n in kept), key=lambda n: families.index(study.families[n]))
    columns, shown = [study.defenses.index(name) for name in names], numbers[:MOST_ROWS]
    targets = [study.matrix.rows[number][1] for number in shown]
    is_cut = len(shown) < len(numbers) or len(names) < len(study.defenses)
    cut = f"Shown: {len(shown)} of {len(numbers):,} rows, and {len(names)} of {len(study.defenses)} defenses."
    return MatrixView(
        title=attack_heading(question, attack),
        rows=["No attack", *(f"On {study.defenses.join(study.defenses.ids_in(mask), ' + ')}" for mask in targets)],
        columns=[study.defenses.label(name) for name in names],
        values=np.vstack([study.clean_beside(attack), study.matrix.values[shown]])[:, columns],
        aimed=as_table([0, *targets], len(study.defenses))[:, columns],
        deployed=[name in mix for name in names],
        remark=cut if is_cut else "",
    )


def tile(original: Array, example: Array, captions: tuple[str, str, str]) -> Tile:
    """Pixels run from 0 to 255."""
    change = example.astype(float) - original
    return Tile((original, np.rint(127.5 + 127.5 * change / max(1, np.abs(change).max())), example), captions)


def gallery_tiles(study: Study, gallery: Gallery, defense: str) -> Sequence[Tile]:
    row, usual, tiles = gallery.defenses.index(defense), study.manifest.epsilon or 0, []
    for column, (original, example) in enumerate(zip(gallery.originals, gallery.examples[row], strict=True)):
        norm = float(gallery.norms[row, column])
        outcome = "misread" if gallery.answers is None else f"read as {gallery.answers[row, column]}"
        captions = (
            (distance_text(study.norm, norm, usual), outcome) if np.isfinite(norm) else ("none found", "not fooled")
        )
        tiles.append(tile(original, example, (gallery.classes[column], *captions)))
    return tiles
