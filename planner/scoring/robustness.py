"""Replacement-induced robustness (the paper's equations 11 and 12)."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..sets import members
from ..study.model import Study


@dataclass(frozen=True)
class RobustnessRow:
    attack: str
    targets: list[str]
    via: dict[str, float | None]
    """r_e(D) per defense e. It is undefined for the targets, and where the attack did them no harm."""
    lower_bound: float | None


def robustness(study: Study, attacks: Sequence[str]) -> list[RobustnessRow]:
    matrix, ids = study.matrix, study.defenses.ids
    baselines = {}
    for attack in attacks:
        own = study.attack_note(attack).clean
        baselines[attack] = [own.get(name, clean) for name, clean in zip(ids, matrix.clean, strict=True)]
    rows = []
    for (attack, targets), values in zip(matrix.rows, matrix.values, strict=True):
        if attack not in baselines:
            continue
        drops, inside = baselines[attack] - values, members(targets)
        success = float(drops[inside].mean())
        via: dict[str, float | None] = dict.fromkeys(ids)
        if success > 1e-9:
            via |= zip(ids, (100 * (success - drops) / success).tolist(), strict=True)
            via |= dict.fromkeys(ids[index] for index in inside)
        defined = [value for value in via.values() if value is not None]
        rows.append(RobustnessRow(attack, study.defenses.ids_in(targets), via, max(defined, default=None)))
    return rows
