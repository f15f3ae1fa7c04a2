"""Writing a study into its folder without losing a file of the user's."""

import tempfile
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

from planner.errors import InputError
from planner.files import parse_toml, read_bytes, write_atomically
from planner.study.folder import GALLERY, MANIFEST, RECIPE, STUDY_FILES

from ...artifacts.folder import NETWORKS_FILE, WRITTEN_FILE, Folder
from ...recipe import Recipe
from ...recipe_file import load_recipe
from ..console import say


class StudyFolder:
    """It tells the files that `measure` wrote from the user's own, and from the inputs."""

    def __init__(self, folder: Folder, recipe: Recipe, recipe_files: Sequence[Path], *, force: bool) -> None:
        self.folder, self._recipe, self._force = folder, recipe, force
        named = [*recipe_files, *(Path(path) for path in (recipe.data, recipe.classifier, recipe.code) if path)]
        self._inputs = [path.resolve() for path in named]

    def check(self) -> None:
        """Refuse, naming every file that a new study would displace."""
        for path in self._occupied():
            if self._is_input(path) and not self._is_the_whole_recipe(path):
                raise InputError(
                    f"{path} is an input, and the study has a file of that name; rename it, or choose another --output"
                )
        # If our note of what we wrote is lost, no file is known to be an edit. All are kept, and none blocks.
        is_note_lost = (self.folder.path / NETWORKS_FILE).exists() and not self._written()
        if (theirs := self._users_files()) and not self._force and not is_note_lost:
            raise InputError(
                f"{self.folder.path}: a new study would replace your {', '.join(path.name for path in theirs)}. "
                "Choose another --output, or pass --force, which moves them to a subfolder"
            )

    def replace(self, files: Mapping[str, bytes], networks: dict[str, Any] | None = None) -> None:
        """The manifest goes first and comes back last, so that a crash never leaves a blend of two studies."""
        self.check()
        if theirs := [path for path in self._users_files() if path.read_bytes() != files.get(path.name)]:
            kept = Path(tempfile.mkdtemp(prefix="replaced-", dir=self.folder.path))
            for path in theirs:
                path.rename(kept / path.name)
            say(f"Moved {', '.join(path.name for path in theirs)} to {kept}")
        self.note(files.values())
        for path in sorted(self._occupied(), key=lambda path: path.name != MANIFEST):
            if not self._is_input(path):
                path.unlink()
        if networks:
            self.folder.write_json(NETWORKS_FILE, networks)
        inputs = {path.name.casefold() for path in self._occupied()}
        for name in sorted(files.keys() - inputs, key=lambda name: name == MANIFEST):
            write_atomically(self.folder.path / name, files[name])

    def note(self, contents: Iterable[bytes] = ()) -> None:
        digests = [*self._written(), *(sha256(content).hexdigest() for content in contents)]
        self.folder.write_json(WRITTEN_FILE, {"digests": list(dict.fromkeys(digests))})

    def _occupied(self) -> list[Path]:
        """A study's files are known in any letter case."""
        return [path for path in sorted(self.folder.path.glob("*")) if path.name.casefold() in (*STUDY_FILES, GALLERY)]

    def _users_files(self) -> list[Path]:
        others, written = (path for path in self._occupied() if not self._is_input(path)), self._written()
        return [path for path in others if sha256(read_bytes(path, 2**30)).hexdigest() not in written]

    def _written(self) -> list[str]:
        return self.folder.read_or_start(WRITTEN_FILE).get("digests", [])

    def _is_input(self, path: Path) -> bool:
        return path.resolve() in self._inputs

    def _is_the_whole_recipe(self, path: Path) -> bool:
        """Then it can stand as the study's own."""
        if path.name.casefold() != RECIPE or "extends" in map(str.casefold, parse_toml(read_bytes(path), str(path))):
            return False
        return load_recipe(str(path)) == self._recipe
