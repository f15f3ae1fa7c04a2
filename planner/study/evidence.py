"""Per-image evidence: the smallest known norm at which each set of defenses is fooled together."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from ..errors import InputError, some_of
from ..files import Array, pack_arrays, unpack_arrays
from ..schema import FORMAT
from ..sets import as_table, from_table
from .names import Roster

JOINT = "joint"
MAX_IMAGES = MAX_CLASSES = 100_000
MAX_SET_SIZE = 8
_MAX_UNPACKED_BYTES = 256 * 2**20
# An example made at exactly a radius may measure a rounding error longer.
_SLACK = 1 + 1e-5
_BLOCK = 4096


@dataclass(frozen=True, eq=False)
class Evidence:
    """A list of examples. Each credits every subset of the defenses that it fools."""

    images: int
    image: Array
    norm: Array
    fooled: Array
    """Shaped (example, defense)."""
    missed: Mapping[int, int]
    """The sets that the joint attack ran on, and on how many images no example fools the whole set."""
    labels: Array | None = None
    """Each image's class, by number."""
    certified: Mapping[int, Array] = field(default_factory=dict)
    """For each defense that has a certificate: per image, the radius within which it is proved right, or 0."""

    def breach(self) -> tuple[int, int] | None:
        """A defense and an image whose proof some example contradicts."""
        for defense, radii in self.certified.items():
            if len(broken := np.flatnonzero(is_proved(radii, self.smallest_norms([defense])))):
                return defense, int(broken[0])
        return None

    def is_within(self, radius: float) -> Array:
        return self.norm <= radius * _SLACK

    def fooled_within(self, radius: float) -> tuple[Array, Array]:
        near = self.is_within(radius)
        return self.image[near], np.compress(near, self.fooled.T, axis=1).T

    def smallest_norms(self, defenses: Iterable[int]) -> Array:
        """Per image, the norm that fools all of `defenses` at once; infinite if none is known."""
        return self._shortest(np.flatnonzero(self.fooled[:, list(defenses)].all(1)))

    def images_reached(self, examples: Array, radii: Array) -> Array:
        """Per radius, how many images have one of these examples within it."""
        return np.searchsorted(np.sort(self._shortest(examples)), (radii * _SLACK).astype(self.norm.dtype), "right")

    def _shortest(self, examples: Array) -> Array:
        norms = np.full(self.images, np.inf, self.norm.dtype)
        np.minimum.at(norms, self.image[examples], self.norm[examples])
        return norms

    def to_bytes(self, defenses: Roster) -> bytes:
        arrays = {
            "format": np.array(FORMAT),
            "defenses": np.array(defenses.ids),
            "images": np.array(self.images),
            "image": self.image.astype(np.int32),
            "norm": self.norm.astype(np.float32),
            "fooled": self.fooled,
            "attacked": as_table(list(self.missed), len(defenses)),
            "missed": np.array(list(self.missed.values()), np.int32),
        }
        if self.labels is not None:
            arrays["labels"] = self.labels.astype(np.int32)
        if self.certified:
            arrays["certified_defenses"] = np.array([defenses.ids[index] for index in self.certified])
            arrays["certified"] = np.array(list(self.certified.values()), np.float32)
        return pack_arrays(arrays, compress=True)


def is_proved(certified: Array, radius: float | Array) -> Array:
    """With the slack that examples get, so that no image counts as both proved and fallen."""
    return certified > radius * _SLACK


def without_redundant(image: Array, norm: Array, fooled: Array) -> tuple[Array, Array, Array]:
    """Drop each example that fools no more than a shorter one of the same image does."""
    order = np.lexsort((-fooled.sum(1), norm, image))
    kept: list[int] = []
    known: dict[int, list[int]] = {}
    for index, owner, mask in zip(order.tolist(), image[order].tolist(), from_table(fooled[order]), strict=True):
        shorter = known.setdefault(owner, [])
        if mask and not any(mask & other == mask for other in shorter):
            shorter.append(mask)
            kept.append(index)
    return image[kept], norm[kept], fooled[kept]


def read_evidence(content: bytes, source: str, defenses: Roster) -> Evidence:
    """Columns follow `defenses`. One that the file lacks was never attacked, so it is never recommended."""
    arrays = unpack_arrays(content, source, _MAX_UNPACKED_BYTES)
    try:
        if int(arrays["format"]) != FORMAT:
            raise ValueError(f"this release reads format {FORMAT}, not {arrays['format']}; upgrade it")
        names, images = [str(name) for name in arrays["defenses"]], int(arrays["images"])
        image, norm, fooled, attacked, missed = (arrays[n] for n in ("image", "norm", "fooled", "attacked", "missed"))
        if not 1 <= images <= MAX_IMAGES:
            raise ValueError(f"it must cover 1 to {MAX_IMAGES:,} images")
        shapes = image.shape, norm.shape, fooled.shape, attacked.shape
        kinds = "".join(values.dtype.kind for values in (image, norm, fooled, attacked, missed))
        count = len(image)
        if shapes != ((count,), (count,), (count, len(names)), (missed.size, len(names))) or kinds != "ifbbi":
            raise ValueError("its arrays have the wrong shapes or types")
        if not ((image >= 0) & (image < images) & (norm >= 0)).all():
            raise ValueError("it holds an image number or a norm that is out of range")
        if attacked.sum(1).max(initial=0) > MAX_SET_SIZE:
            raise ValueError(f"it holds a target set of more than {MAX_SET_SIZE} defenses")
        labels = _checked_labels(arrays["labels"], images) if "labels" in arrays else None
        proofs = (
            _checked_radii(arrays["certified_defenses"], arrays["certified"], images) if "certified" in arrays else {}
        )
    except KeyError as error:
        raise InputError(f"{source}: not an evidence file: it has no array {error}") from error
    except (ValueError, TypeError) as error:
        raise InputError(f"{source}: {error}") from error
    known = np.array([name in defenses for name in names], bool)
    if not known.any():
        raise InputError(f"{source}: it is about other defenses than the study's: {some_of(names)}")

    def reordered(table: Array) -> Array:
        """Stored by columns, since a mix reads a few whole ones. Copying in blocks keeps to the processor's cache."""
        result = np.zeros((len(table), len(defenses)), bool, order="F")
        columns = [defenses.index(name) for name in names if name in defenses]
        for start in range(0, len(table), _BLOCK):
            result[start : start + _BLOCK, columns] = table[start : start + _BLOCK, known]
        return result

    kept = attacked.any(1) & ~attacked[:, ~known].any(1)
    sets = dict(zip(from_table(reordered(attacked[kept])), missed[kept].tolist(), strict=True))
    certified = {defenses.index(name): radii for name, radii in proofs.items() if name in defenses}
    evidence = Evidence(images, image, norm, reordered(fooled), sets, labels, certified)
    if breach := evidence.breach():
        raise InputError(f"{source}: " + breach_text(defenses.ids[breach[0]], breach[1]))
    return evidence


def breach_text(defense: str, image: int) -> str:
    return f"the certificate of {defense} is false: an example fools it on image {image} within the certified radius"


def _checked_radii(names: Array, radii: Array, images: int) -> dict[str, Array]:
    if names.ndim != 1 or radii.shape != (len(names), images) or radii.dtype.kind != "f":
        raise ValueError(f"certified: give a row of {images:,} radii for each of certified_defenses")
    if not (np.isfinite(radii) & (radii >= 0)).all():
        raise ValueError("certified: radii must be finite, and 0 or more")
    return dict(zip(map(str, names), radii, strict=True))


def _checked_labels(labels: Array, images: int) -> Array:
    if labels.shape != (images,) or labels.dtype.kind not in "iu":
        raise ValueError(f"labels: give a whole number for each of the {images:,} images")
    if labels.min() < 0 or labels.max() >= MAX_CLASSES:
        raise ValueError(f"labels: classes are numbered from 0 to {MAX_CLASSES - 1:,}")
    return labels.astype(np.intp)
