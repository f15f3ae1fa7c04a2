"""Train, attack, and write the study."""

from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path

from planner.errors import InputError
from planner.files import write_atomically
from planner.study.folder import GALLERY, MANIFEST, STUDY_FILES, parse_study
from planner.study.model import Study

from ..coordinator import Coordinator, Workers, open_pool
from ..progress import say
from ..recipe import Recipe
from ..store import NETWORKS_FILE, RUN_FILE, Store
from ..trainer import train_all
from .campaign import attack_all, check_targets
from .study_files import gallery_of, study_files

_WRITTEN = "work/written.json"
_OUTPUTS = (*STUDY_FILES, GALLERY)


def measure(recipe: Recipe, folder: Path, workers: Workers, *, force: bool = False) -> Study:
    store = Store(folder)
    if (folder / RUN_FILE).exists():
        raise InputError(f"{folder} holds a deployed run; measure into another folder")
    store.create(force=force)
    with store.exclusive(), open_pool(store, workers) as pool:
        _protect_edits(store, force)
        coordinator = Coordinator(recipe, store, pool)
        check_targets(coordinator)
        data = coordinator.data
        dropped = f" ({data.dropped_from_test:,} more dropped as seen in training)" if data.dropped_from_test else ""
        say(f"{len(data.train):,} training images, {len(data.test):,} test images{dropped}")
        say(f"Recipe {recipe.name}, L2 radius {recipe.radius}")
        say(f"{coordinator.machine['hardware']}, {coordinator.precision}")
        train_all(coordinator, coordinator.outline.components)
        store.write_json(NETWORKS_FILE, coordinator.networks())
        findings = attack_all(coordinator)
        files, gallery = study_files(findings), gallery_of(findings)
        _protect_edits(store, force)
        _replace_study(store, ({GALLERY: gallery.to_bytes()} if gallery else {}) | files)
    return parse_study(files, folder)


def _written(store: Store) -> list[str]:
    return (store.read_json(_WRITTEN) or {}).get("digests", [])


def _protect_edits(store: Store, force: bool) -> None:
    for path in (store.folder / name for name in _OUTPUTS):
        if not force and path.exists() and sha256(path.read_bytes()).hexdigest() not in _written(store):
            raise InputError(f"{path} holds changes that measuring would lose; move it away, or pass --force")


def _replace_study(store: Store, files: Mapping[str, bytes]) -> None:
    """The manifest goes first and comes back last, so that a crash never leaves a blend of two studies."""
    digests = [*_written(store), *(sha256(content).hexdigest() for content in files.values())]
    store.write_json(_WRITTEN, {"digests": list(dict.fromkeys(digests))})
    for name in _OUTPUTS:
        (store.folder / name).unlink(missing_ok=True)
    for name in sorted(files, key=lambda name: name == MANIFEST):
        write_atomically(store.folder / name, files[name])
