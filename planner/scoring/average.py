"""The paper's average (Table IX): the attacker aims at the whole repertoire, and the mix is uniform."""

from collections.abc import Sequence

from ..sets import by_size, members
from ..study.matrix import Matrix
from .game import Outcome, meets
from .rows import attacked_by_all


def average(matrix: Matrix, attack: str, repertoire: int) -> float | None:
    """None unless some row aims at exactly this repertoire."""
    row = matrix.position.get((attack, repertoire))
    return None if row is None else float(matrix.values[row, members(repertoire)].mean())


class AverageGame:
    """No one chooses: the mix is uniform, and the score is the lowest of the attacks' averages."""

    uses_whole_repertoire = True

    def __init__(self, matrix: Matrix, attacks: Sequence[str]) -> None:
        self.matrix, self.attacks = matrix, attacks
        self.sets = by_size(attacked_by_all(matrix, attacks))

    def bound(self, defenses: int) -> float:
        return min(average(self.matrix, attack, defenses) or 0.0 for attack in self.attacks)

    def solve(self, defenses: int, min_clean: float) -> Outcome | None:
        inside = members(defenses)
        clean = float(self.matrix.clean[inside].mean())
        uniform = dict.fromkeys(inside, 1 / len(inside))
        return Outcome(self.bound(defenses), uniform, clean) if meets(clean, min_clean) else None


def widest_attacks(matrix: Matrix) -> tuple[str, ...]:
    """All but those that aimed at only some of another's target sets, and would leave the rest without an average."""
    aimed: dict[str, set[int]] = {attack: set() for attack in matrix.attacks}
    for attack, targets in matrix.rows:
        aimed[attack].add(targets)
    return tuple(attack for attack, own in aimed.items() if not any(own < other for other in aimed.values()))
