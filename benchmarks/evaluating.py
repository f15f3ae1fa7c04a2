"""`evaluate` and evidence against AutoAttack's verdicts: python -m benchmarks.evaluating FOLDER [NAME ...]

Run it on the cores that AutoAttack had, with `taskset`. A point is taken off for each image that we count as held
and AutoAttack does not; the images that only we fool are not set against those.
"""

import math
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from planner import load_study
from planner.files import Array
from planner.norm import parse_norm
from planner.training.artifacts.folder import Folder
from planner.training.commands.evaluating.evaluate import networks_of_file
from planner.training.commands.evaluating.examination import Examination
from planner.training.datasets.arrays import Images
from planner.training.tasks.executor import LocalProcess

from .audited import AUDITED, EVIDENCE_RADII, IMAGES, read_verdicts
from .harness import report, timed


def taken_off(what: str, ours: Array, theirs: Array, most: float) -> None:
    note = f"ours {ours.mean():.1%}, AutoAttack {theirs.mean():.1%}"
    report(f"{what}: points taken off", 100 * float((ours & ~theirs).mean()), most=most, note=note)


def audit_evaluation(folder: Path, name: str, norm: str) -> None:
    """In a new worker. Tracing the descents is timed apart, as a part of start-up, on other images."""
    radius, data = AUDITED[name].radii[norm], np.load(folder / f"{name}.npz")
    verdicts, images = read_verdicts(folder, name, norm, radius), Images(data["x_test"], data["y_test"])
    if len(verdicts["held"]) < IMAGES:
        print(f"{name}, {norm}: AutoAttack has not finished")
        return
    with tempfile.TemporaryDirectory() as scratch:
        (work := Folder(Path(scratch))).create()
        with closing(LocalProcess(work.store, work.log)) as executor:
            options = {"data": str(folder / f"{name}.npz"), "inputs": "0..1"}
            loading, (networks, *_) = timed(lambda: networks_of_file(folder / f"{name}.keras", options, 1, executor))

            def attack(images: Images) -> Array:
                examination = Examination(executor, networks, images, [{"none": 1.0}])
                examination.attack([examination.ball(parse_norm(norm), radius)], math.inf, lambda: None)
                return examination.held(parse_norm(norm), radius, {"none": 1.0})[0] > 0

            tracing, _ = timed(lambda: attack(Images(images.pixels[:8, :, ::-1], images.labels[:8])))
            seconds, held = timed(lambda: attack(images))
    what = f"{name}, {norm} {radius:.3g}"
    taken_off(what, held, np.array(verdicts["held"], bool), most=0.4)
    note = f"{seconds:.2f} s against {verdicts['seconds']:.0f} s; start-up {loading + tracing:.1f} s"
    least = 10 if not AUDITED[name].is_smooth else 50 if held.mean() >= 0.3 else None
    report(f"{what}: times as fast", verdicts["seconds"] / seconds, least=least, note=note)


def audit_evidence(folder: Path, name: str) -> None:
    evidence = load_study(folder / name).evidence
    assert evidence is not None
    for radius in sorted(factor * AUDITED[name].radii["l2"] for factor in EVIDENCE_RADII):
        theirs = np.array(read_verdicts(folder, name, "l2", radius)["held"], bool)
        if len(theirs) == evidence.images:
            taken_off(f"{name}'s evidence, l2 {radius:.3g}", evidence.smallest_norms([0]) > radius, theirs, most=1)


def whole_command(folder: Path) -> None:
    data = load_study(folder / "perceptron").recipe["data"]
    command = [Path(sys.executable).with_name("planner"), "evaluate", folder / "perceptron.keras", "--data", data]
    seconds, _ = timed(lambda: subprocess.run(command, check=True, capture_output=True))
    report("planner evaluate, 1,000 images in both norms: seconds", seconds, most=30)


if __name__ == "__main__":
    for model_name in sys.argv[2:] or AUDITED:
        for norm_name in AUDITED[model_name].radii:
            audit_evaluation(Path(sys.argv[1]), model_name, norm_name)
        if AUDITED[model_name].defense:
            audit_evidence(Path(sys.argv[1]), model_name)
    if not sys.argv[2:]:
        whole_command(Path(sys.argv[1]))
