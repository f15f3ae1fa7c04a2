"""Which sets of defenses were attacked thoroughly enough to be mixed."""

from collections.abc import Collection, Iterable, Iterator

from ..sets import by_size, is_subset, members, one_smaller


def covered_sets(attacked: Iterable[int]) -> list[int]:
    """Those of `attacked` whose non-empty subsets were all attacked too, smallest first."""
    covered: dict[int, None] = {}
    for mask in by_size(attacked):
        if all(smaller in covered for smaller in one_smaller(mask)):
            covered[mask] = None
    return list(covered)


def smallest_gaps(covered: Collection[int], pool: int) -> Iterator[int]:
    """Subsets of `pool` that only their own attack keeps from being covered, smallest first."""
    known, candidates = set(covered), members(pool)
    for base in (0, *(mask for mask in covered if is_subset(mask, pool))):
        for index in candidates:
            mask = base | 1 << index
            if 1 << index > base and mask not in known and known.issuperset(one_smaller(mask)):
                yield mask
