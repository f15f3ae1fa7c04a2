"""Finding components, defenses and attacks by the names that users type."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import groupby

from ..errors import InputError, unknown_name
from ..sets import mask_of, members


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).split()).casefold()


class Roster:
    """Ids in order of declaration. An id or a label finds one, in any letter case."""

    def __init__(self, kind: str, labels: Mapping[str, str]) -> None:
        self.kind, self.ids, self.labels = kind, list(labels), list(labels.values())
        by_label = [folded(label) for label in self.labels]
        self._index = {label: index for index, label in enumerate(by_label) if by_label.count(label) == 1}
        self._index |= {folded(name): index for index, name in enumerate(self.ids)}
        # Tables and charts show labels, so two alike would be told apart by nothing.
        for index, label in enumerate(by_label):
            if by_label.count(label) > 1:
                self.labels[index] = self.ids[index]

    def __len__(self) -> int:
        return len(self.ids)

    def __contains__(self, name: str) -> bool:
        return folded(name) in self._index

    def index(self, name: str, place: str = "") -> int:
        if name not in self:
            raise InputError((f"{place}: " if place else "") + unknown_name(self.kind, name, self.ids))
        return self._index[folded(name)]

    def id(self, name: str, place: str = "") -> str:
        return self.ids[self.index(name, place)]

    def label(self, name: str) -> str:
        return self.labels[self.index(name)]

    def mask(self, names: Iterable[str], place: str = "") -> int:
        return mask_of(self.index(name, place) for name in names)

    def ids_in(self, mask: int) -> list[str]:
        return [self.ids[index] for index in members(mask)]

    def join(self, names: Iterable[str], separator: str = ", ") -> str:
        return separator.join(map(self.label, names))

    def in_runs(self, names: Iterable[str]) -> list[str]:
        """Labels that count up become one, such as "Dense trunk 1 to 4"."""

        def run_of(item: tuple[int, str]) -> object:
            numbered = re.fullmatch(r"(.+) (\d{1,6})", item[1])
            return (numbered[1], int(numbered[2]) - item[0]) if numbered else item

        runs = ([label for _, label in run] for _, run in groupby(enumerate(map(self.label, names)), run_of))
        return [f"{run[0]} to {run[-1].split()[-1]}" if len(run) > 1 else run[0] for run in runs]

    def named(self, shares: Mapping[int, float]) -> dict[str, float]:
        return {self.ids[index]: share for index, share in shares.items()}

    def indexed(self, shares: Mapping[str, float]) -> dict[int, float]:
        return {self.index(name): share for name, share in shares.items()}
