"""Which norms and radii to attack at, from what the user typed."""

from collections.abc import Sequence
from dataclasses import dataclass

from planner.errors import InputError
from planner.norm import NORMS, Norm, parse_norm

from ...radii import typed_radius, usual_radius

_MOST_RADII = 20


@dataclass(frozen=True)
class Asked:
    """Either may be left open."""

    norm: Norm | None
    radii: tuple[float, ...]

    @classmethod
    def typed(cls, norm: str | None, epsilons: Sequence[str | float], fixed: Norm | None = None) -> Asked:
        """`fixed` is the norm of a deployment's plan."""
        known = parse_norm(norm) if norm is not None else fixed if epsilons else None
        if len(epsilons) > _MOST_RADII:
            raise InputError(f"--epsilon: at most {_MOST_RADII} radii; --output report.html draws the whole curve")
        return cls(known, tuple(dict.fromkeys(typed_radius("--epsilon", typed, known) for typed in epsilons)))

    def threats(self, shape: tuple[int, ...], planned: tuple[Norm, float] | None = None) -> list[tuple[Norm, float]]:
        if self.radii:
            return [(self.norm or "l2", radius) for radius in self.radii]
        norms = [self.norm] if self.norm else sorted(NORMS, key=lambda norm: not planned or norm != planned[0])
        return [planned if planned and norm == planned[0] else (norm, usual_radius(norm, shape)) for norm in norms]
