"""Replacement-induced robustness (the paper's equations 11 and 12)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..files import Array
from ..sets import members
from ..study.evidence import JOINT, Evidence
from ..study.model import Study


@dataclass(frozen=True)
class RobustnessRow:
    attack: str
    targets: list[str]
    via: dict[str, float | None]
    """r_e(D) per defense e. It is undefined for the targets, and where the attack did them no harm."""
    lower_bound: float | None


def robustness(study: Study, attacks: Sequence[str], radius: float | None = None) -> list[RobustnessRow]:
    """A row per row of the matrix. With evidence, also one per set that the joint attack ran on."""
    matrix, ids = study.matrix, study.defenses.ids
    baselines = {}
    for attack in attacks:
        own = {study.defenses.id(name): clean for name, clean in study.attack_note(attack).clean.items()}
        baselines[attack] = [own.get(name, clean) for name, clean in zip(ids, matrix.clean, strict=True)]
    rows = [
        _row(study, attack, targets, baselines[attack] - values)
        for (attack, targets), values in zip(matrix.rows, matrix.values, strict=True)
        if attack in baselines
    ]
    if study.evidence and radius is not None:
        rows += [_row(study, JOINT, mask, _drops(study.evidence, mask, radius)) for mask in study.evidence.missed]
    return rows


def _row(study: Study, attack: str, targets: int, drops: Array) -> RobustnessRow:
    ids, inside = study.defenses.ids, members(targets)
    success = float(drops[inside].mean())
    via: dict[str, float | None] = dict.fromkeys(ids)
    if success > 1e-9:
        via |= zip(ids, (100 * (success - drops) / success).tolist(), strict=True)
        via |= dict.fromkeys(ids[index] for index in (*inside, *np.flatnonzero(np.isnan(drops))))
    defined = [value for value in via.values() if value is not None]
    return RobustnessRow(attack, study.defenses.ids_in(targets), via, max(defined, default=None))


def _drops(evidence: Evidence, targets: int, radius: float) -> Array:
    """Each defense's loss when an image is replaced by its shortest example for `targets`, if within the radius."""
    answers = np.zeros((evidence.images, evidence.fooled.shape[1]), bool)
    image, fooled = evidence.fooled_within(0)
    answers[image] = fooled
    clean = answers.mean(0)
    fooling = np.flatnonzero(evidence.fooled[:, members(targets)].all(1) & (evidence.norm <= radius))
    fooling = fooling[np.argsort(evidence.norm[fooling], kind="stable")]
    attacked, shortest = np.unique(evidence.image[fooling], return_index=True)
    answers[attacked] = evidence.fooled[fooling[shortest]]
    was_judged = [1 << index in evidence.missed for index in range(len(clean))]
    return np.where(was_judged, 100 * (answers.mean(0) - clean), np.nan)
