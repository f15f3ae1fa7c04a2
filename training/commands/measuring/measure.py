"""Train, attack, and write the study."""

import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from planner.errors import InputError
from planner.norm import radius_text
from planner.output.document import as_text
from planner.study.folder import GALLERY, parse_study
from planner.study.model import Study

from ...artifacts.folder import RUN_FILE, Folder
from ...recipe import Recipe
from ...serving.records import as_record
from ..console import say
from ..project import Workers, open_executor, open_project
from ..stage_cache import StageCache
from ..trainer import Trainer
from .outlook import Outlook
from .study_files import gallery_of, study_files
from .study_folder import StudyFolder
from .target_sets import attack_all, check_targets
from .trials import RESULTS


def measure(
    recipe: Recipe,
    output: Path,
    workers: Workers,
    *,
    recipe_files: Sequence[Path] = (),
    force: bool = False,
    dry_run: bool = False,
) -> Study | None:
    """`recipe_files` are those that the recipe was read from, which are never overwritten."""
    folder = Folder(output)
    if (output / RUN_FILE).exists():
        raise InputError(f"{output} holds a deployed run; measure into another folder")
    study = StudyFolder(folder, recipe, recipe_files, force=force)
    study.check()
    with ExitStack() as stack:
        if dry_run and not output.exists():
            folder = Folder(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        folder.create(force=force)
        stack.enter_context(folder.entered(alone=True))
        executor = stack.enter_context(open_executor(folder, workers))
        if not dry_run:
            study.note()
        project = open_project(recipe, folder, executor)
        check_targets(project)
        data = project.data
        dropped = f" ({data.dropped_from_test:,} more dropped as seen in training)" if data.dropped_from_test else ""
        say(f"{len(data.train):,} training images, {len(data.test):,} test images{dropped}")
        if data.is_from_files:
            say(f"Images are resized to {data.shape[0]} by {data.shape[1]}, by {project.recipe.resizing_text}")
        say(f"Recipe {recipe.name}, radius {radius_text(recipe.norm, project.recipe.radius)}")
        say(f"{project.machine.hardware}, {project.precision}")
        stages = StageCache(project)
        stages.migrate()
        outlook = Outlook(stages)
        print(as_text(outlook.blocks()), file=sys.stdout if dry_run else sys.stderr, flush=True)
        if dry_run:
            return None
        with outlook.bar as bar:
            Trainer(stages, on_piece=outlook.trained).train_all()
            measurements = attack_all(stages, outlook.attacked)
            bar.show(1, "done")
        files, gallery = study_files(measurements), gallery_of(measurements)
        study.replace(({GALLERY: gallery.to_bytes()} if gallery else {}) | files, as_record(stages.networks(), output))
        folder.store.forget_unused(RESULTS)
    return parse_study(files, output)
