"""Studies as folders of files, bundled or the user's own."""

import os
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path

from ..errors import InputError, unknown_name
from ..files import parse_json, parse_toml, read_bytes
from ..schema import validate
from .digests import Digests
from .evidence import read_evidence
from .manifest import Manifest
from .matrix_reader import read_matrix
from .model import Study

DEFAULT_STUDY = "paper-fashion-mnist"
MANIFEST, EVIDENCE, RECIPE = "study.toml", "evidence.npz", "recipe.toml"
MATRICES = ("accuracy.csv", "accuracy.xlsx", "accuracy.tsv")
ATTACK_LOG, GALLERY, DIGESTS = "attacks.csv", "gallery.npz", "digests.json"
# The gallery is left out: it holds the user's images, and a study is for passing around.
STUDY_FILES = (MANIFEST, *MATRICES, EVIDENCE, RECIPE, ATTACK_LOG, DIGESTS)
_MAX_MANIFEST_BYTES = 2 * 2**20


def bundled_studies() -> dict[str, Path]:
    folder = Path(str(files("planner.data"))) / "studies"
    return {path.parent.name: path.parent for path in sorted(folder.glob(f"*/{MANIFEST}"))}


def load_study(study: str | os.PathLike[str] = DEFAULT_STUDY) -> Study:
    """Open a study folder, or a bundled study by name."""
    folder = Path(os.path.expanduser(study))
    if os.path.isfile(folder) and folder.name.casefold() in STUDY_FILES:
        folder = folder.parent
    if not study_paths(folder) and os.path.isfile(folder / "study" / MANIFEST):  # As `planner harden` leaves it.
        folder /= "study"
    found = study_paths(folder)
    name = str(study).strip().casefold()
    if not found and name in bundled_studies():
        return load_bundled(name)
    if not os.path.isdir(folder):
        raise InputError(f"{study}: no such folder, and " + unknown_name("bundled study", name, bundled_studies()))
    contents = {name: read_bytes(path) for name, path in found.items()}
    return parse_study(contents, folder, names={name: str(path) for name, path in found.items()})


@cache
def load_bundled(name: str) -> Study:
    folder = bundled_studies()[name]
    return parse_study({name: read_bytes(path) for name, path in study_paths(folder).items()}, folder, name)


def study_paths(folder: Path) -> dict[str, Path]:
    try:
        paths = sorted(folder.iterdir()) if os.path.isdir(folder) else []
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from error
    found: dict[str, Path] = {}
    for path in paths:
        if path.name.casefold() in STUDY_FILES and (first := found.setdefault(path.name.casefold(), path)) != path:
            raise InputError(f"{folder}: it has both {first.name} and {path.name}; keep just one")
    return found


def parse_study(
    contents: Mapping[str, bytes],
    folder: Path | None = None,
    bundled_as: str | None = None,
    names: Mapping[str, str] | None = None,
) -> Study:
    """A study from the contents of its files, keyed by their standard names. Errors use the user's own `names`."""

    def source(name: str) -> str:
        return (names or {}).get(name) or (str(folder / name) if folder else name)

    matrices = [name for name in MATRICES if name in contents]
    if MANIFEST not in contents or not matrices:
        lacking = MANIFEST if MANIFEST not in contents else "accuracy.csv (or accuracy.xlsx)"
        missing = f"{folder or 'the study'}: {lacking} is missing"
        raise InputError(f"{missing}; `planner init DIR` makes an example", plainly=missing)
    if len(matrices) > 1:
        raise InputError(f"{folder or 'the study'}: it has both {' and '.join(matrices)}; keep just one")
    if len(contents[MANIFEST]) > _MAX_MANIFEST_BYTES:
        raise InputError(f"{source(MANIFEST)}: larger than the limit of {_MAX_MANIFEST_BYTES // 2**20} MB")
    manifest = validate(Manifest, parse_toml(contents[MANIFEST], source(MANIFEST)), source(MANIFEST))
    defenses = manifest.defense_roster()
    matrix = read_matrix(contents[matrices[0]], source(matrices[0]), defenses, manifest.attacks)
    evidence = read_evidence(contents[EVIDENCE], source(EVIDENCE), defenses) if EVIDENCE in contents else None
    if evidence and manifest.epsilon is None:
        raise InputError(f"{source(MANIFEST)}: epsilon is missing; a study with evidence needs a default radius")
    if manifest.epsilon and not evidence:
        # Falling back on the matrix would quietly give far higher figures.
        raise InputError(f"{source(EVIDENCE)} is missing, though {MANIFEST} sets the radius (epsilon) for it")
    named = len(manifest.classes)
    if evidence and evidence.labels is not None and 0 < named <= (last := evidence.labels.max()):
        raise InputError(f"{source(MANIFEST)}: classes: it names {named}, but the labels in {EVIDENCE} run 0 to {last}")
    if not matrix.rows and not evidence:
        raise InputError(f"{source(matrices[0])}: it has only the clean row; add a row per attack and target set")
    recipe = parse_toml(contents[RECIPE], source(RECIPE)) if RECIPE in contents else manifest.recipe
    digests = None
    if DIGESTS in contents:
        digests = validate(Digests, parse_json(contents[DIGESTS], source(DIGESTS)), source(DIGESTS))
    return Study(manifest, matrix, evidence, recipe, dict(contents), folder, bundled_as, digests)
