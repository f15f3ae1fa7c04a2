"""Remake a bundled study: python -m benchmarks.studies NAME DATA FOLDER [FAMILY ...]

Recipes count steps, so this first finds the steps that take each snapshot's time on this machine. It then measures,
and writes `data/studies/NAME`. Naming families trains those alone, and writes nothing there. The same command resumes.
"""

import json
import shutil
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

import tomli_w

from planner.files import write_atomically
from planner.study.folder import GALLERY, MANIFEST, RECIPE, STUDY_FILES
from planner.training.artifacts.folder import Folder
from planner.training.commands.measuring.measure import measure
from planner.training.commands.project import Project, Workers, open_executor, open_project, with_recipe
from planner.training.commands.stage_cache import StageCache
from planner.training.commands.trainer import Trainer
from planner.training.recipe import Recipe, Rung, snapshot_name, trunk_name
from planner.training.recipe_file import bundled_recipes, load_recipe

PAPERS = ("none", "dae", "cascade", "hl", "ae", "pca", "squeeze")
# Snapshots aim a little under their time, so that a budget of that many seconds buys them.
AIM, PILOT_STEPS = 0.95, 60
COOLDOWN, LONG_COOLDOWN = 0.2, 0.35


@dataclass(frozen=True)
class Bundled:
    data: str
    norm: str
    epsilon: str
    curves: dict[str, tuple[int, ...]]
    """By family, the seconds of each snapshot."""


SHORT, LONG = (6, 12, 25, 50, 100), (200, 400, 800)
GREY = {"dense": SHORT[:3], "conv-small": SHORT[2:], "conv-medium": LONG}
# MNIST's curve does nearly all its climbing before 25 s, so that is where snapshots are worth having.
DIGITS = GREY | {"conv-small": (9, 17, *SHORT[2:])}
BOUNDED = {"conv-small": SHORT, "conv-medium": LONG, "interval-small": SHORT[:4], "interval-large": (100, 200, 400)}
PHOTOS = {"conv-small": SHORT, "conv-medium": LONG, "conv-large": (1600,)}
STUDIES = {
    "fashion-mnist": Bundled("fashion-mnist", "l2", "1", GREY | {"lipschitz-wide": (*SHORT, *LONG[:2])}),
    "mnist": Bundled("mnist", "l2", "1.5", DIGITS | {"lipschitz-dense": SHORT, "lipschitz-large": LONG[:2]}),
    "cifar-10": Bundled(
        "cifar-10", "l2", "0.5", PHOTOS | {"lipschitz-dense": SHORT[:3], "lipschitz-conv": (50, 100, 200, 400)}
    ),
    "fashion-mnist-linf": Bundled("fashion-mnist", "linf", "0.1", BOUNDED),
    "cifar-10-linf": Bundled("cifar-10", "linf", "8/255", BOUNDED),
}
TITLES = {"fashion-mnist": "Fashion-MNIST", "mnist": "MNIST", "cifar-10": "CIFAR-10 (JPEG-recoded)"}
SOURCES = {
    "fashion-mnist": "Fashion-MNIST, by Zalando Research",
    "mnist": "MNIST, by LeCun, Cortes and Burges",
    "cifar-10": "CIFAR-10, by Krizhevsky, from a JPEG-recoded copy; the command downloads the original",
}
GARMENTS = "T-shirt,Trouser,Pullover,Dress,Coat,Sandal,Shirt,Sneaker,Bag,Boot"


def base_recipe(study: Bundled, data: str) -> Recipe:
    classes = GARMENTS if study.data == "fashion-mnist" else None
    # By its path, `standard` does not turn into the data set's own recipe, whose rows need the paper's five.
    is_plain = study.norm == "linf" or study.data == "fashion-mnist"
    name = str(bundled_recipes()["standard" if is_plain else f"standard-{study.data}"])
    table = load_recipe(name, data=data, norm=study.norm, epsilon=study.epsilon, classes=classes).as_table()
    table["training"] |= {"adv_clf": [], "adv_ae": [], "adv_mlp": []}
    if study.data == "cifar-10":
        # Training and attacking the paper's VGG on 1,000 images would take two cores about four hours more.
        table["networks"]["classifier"] = "small"
        table["training"]["clf"] = load_recipe("standard").as_table()["training"]["clf"] | {"epochs": 3}
        table["training"]["ae"]["epochs"] = 2
        table["attacks"] = {"pgd": table["attacks"]["pgd"] | {"images": 1000}}
    table["evidence"] |= {"images": 1000} | ({"every_set_of": []} if study.norm == "linf" else {})
    return Recipe.model_validate(table | {"defenses": PAPERS if study.norm == "l2" else ["none"]})


def trained(project: Project, family: str, rungs: list[Rung], component: str) -> tuple[float, float]:
    """Its seconds, and those of one step. What shared the machine for most of its steps is trained again."""
    names = tuple(snapshot_name(family, number + 1) for number in range(len(rungs)))
    while True:
        stages = StageCache(with_recipe(project, anytime={family: tuple(rungs)}, defenses=names, attacks={}))
        Trainer(stages, on_piece=lambda *_: None).train(component)
        progress = stages.progress(component)
        if progress.quiet_seconds > 15 or progress.quiet_units > progress.done / 3:
            return progress.seconds, progress.quiet_seconds / progress.quiet_units
        stages.forget(component)


def climb(project: Project, family: str, times: tuple[int, ...], file: Path) -> list[Rung]:
    rungs = [Rung(**rung) for rung in json.loads(file.read_text())] if file.exists() else []
    pace, spent = trained(project, family, [Rung(steps=PILOT_STEPS)], trunk_name(family, 1))[1], 0.0
    for number, seconds in enumerate(times, start=1):
        share = LONG_COOLDOWN if seconds >= 400 or seconds == times[-1] else COOLDOWN
        if len(rungs) < number:
            more = max(1, round(((1 - share) * AIM * seconds - spent) / pace))
            rungs.append(Rung(steps=more + (rungs[-1].steps if rungs else 0)))
            write_atomically(file, json.dumps([rung.model_dump() for rung in rungs]))
        trunk, pace = trained(project, family, rungs, trunk_name(family, number))
        spent += trunk
        cooldown = rungs[number - 1].cooldown or round(max(AIM * seconds - spent, COOLDOWN / 2 * seconds) / pace)
        while True:
            rungs[number - 1] = Rung(steps=rungs[number - 1].steps, cooldown=cooldown)
            write_atomically(file, json.dumps([rung.model_dump() for rung in rungs]))
            cooling = trained(project, family, rungs, snapshot_name(family, number))[0]
            if spent + cooling <= seconds or spent >= AIM * seconds:
                break
            # The machine slowed down. Timing the same steps again until they fit would flatter their cost.
            cooldown = max(1, int(0.98 * cooldown * (seconds - spent) / cooling))
        print(f"{snapshot_name(family, number)}: {spent + cooling:.0f} s, {1000 * pace:.0f} ms a step", flush=True)
    return rungs


def bundle(name: str, study: Bundled, folder: Path) -> None:
    """With the data set's name in place of our copy's path."""
    target = Path(__file__).parents[1] / "data" / "studies" / name
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir()
    # Only Fashion-MNIST's licence lets us pass its images on.
    for file in (*STUDY_FILES, *([GALLERY] if study.data == "fashion-mnist" else [])):
        if (folder / file).exists():
            shutil.copy(folder / file, target)
    recipe, manifest = (tomllib.loads((folder / file).read_text()) for file in (RECIPE, MANIFEST))
    heading = {"format": manifest["format"], "name": f"{TITLES[study.data]}, measured against joint attacks"}
    heading["name"] += " in L∞" if study.norm == "linf" else ""
    heading |= {"measured_on": "JPEG-recoded images"} if study.data == "cifar-10" else {}
    manifest["provenance"]["data"] = SOURCES[study.data]
    (target / RECIPE).write_text(tomli_w.dumps(recipe | {"data": study.data}))
    (target / MANIFEST).write_text(tomli_w.dumps(heading | manifest | heading))


def remake(name: str, data: str, output: Path, only: list[str]) -> None:
    study, folder = STUDIES[name], Folder(output)
    recipe = base_recipe(study, data)
    folder.create()
    with folder.entered(alone=True), open_executor(folder, Workers()) as executor:
        project = open_project(recipe, folder, executor)
        rungs = {
            family: tuple(climb(project, family, times, output / f"{family}.json"))
            for family, times in study.curves.items()
            if family in only or not only
        }
        snapshots = [snapshot_name(family, number + 1) for family in rungs for number in range(len(rungs[family]))]
        changes: dict[str, object] = {"anytime": rungs, "defenses": (*recipe.defenses, *snapshots)}
        if only:
            changes |= {"defenses": snapshots[-1:], "attacks": {}, "evidence": {"images": 100}}
        recipe = Recipe.model_validate(dict(recipe) | changes)
        Trainer(StageCache(open_project(recipe, folder, executor))).train_all()
    # Attacks are not timed, so each core takes one. The last pass repeats none, and records the hardware of training.
    for workers in Workers(2), Workers():
        measure(recipe, output, workers)
    if not only:
        bundle(name, study, output)


if __name__ == "__main__":
    remake(sys.argv[1], sys.argv[2], Path(sys.argv[3]), sys.argv[4:])
