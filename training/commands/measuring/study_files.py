"""From measurements to the files of a study."""

import csv
import io
import math
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from planner.errors import PlannerError
from planner.paths import rebased
from planner.schema import FORMAT
from planner.study.digests import Digests
from planner.study.evidence import breach_text
from planner.study.folder import ATTACK_LOG, DIGESTS, EVIDENCE, MANIFEST, MATRICES, RECIPE
from planner.study.gallery import Gallery
from planner.study.manifest import as_line
from planner.study.matrix import Matrix, as_text_cell
from planner.study.names import Roster

from ...datasets.arrays import MAX_DATA_BYTES, Images
from ..project import Project, fed_as
from ..stage_cache import StageCache
from .measurements import Measurements

_ATTACK_LABELS = {"fgs": "FGS", "pgd": "PGD", "cw": "CW", "deepfool": "DeepFool"}


def study_files(found: Measurements) -> dict[str, bytes]:
    project = found.stages.project
    recipe = project.recipe
    defenses = Roster("defense", {name: name for name in found.trials.defenses})
    attacks = list(recipe.attacks)
    rows = sorted(found.rows, key=lambda row: (attacks.index(row[0]), len(row[1])))
    matrix = Matrix(
        found.clean.accuracies(found.images),
        [(attack, defenses.mask(targets)) for attack, targets in rows],
        np.array([found.rows[row].accuracies() for row in rows]),
    )
    files = {
        MATRICES[0]: matrix.to_csv(defenses).encode(),
        ATTACK_LOG: _attack_log(found).encode(),
        **recipe_files(project, found.trials.images, project.folder.path),
    }
    if found.joint:
        evidence = found.joint.evidence([found.clean, *found.rows.values()])
        certified = {defenses.index(name): radii[: evidence.images] for name, radii in found.certified.items()}
        evidence = replace(evidence, labels=found.trials.images.labels[: evidence.images], certified=certified)
        if breach := evidence.breach():
            raise PlannerError(breach_text(defenses.ids[breach[0]], breach[1]))
        files[EVIDENCE] = evidence.to_bytes(defenses)
    return files | {MANIFEST: tomli_w.dumps(_manifest(found)).encode()}


def recipe_files(project: Project, used: Images, folder: Path) -> dict[str, bytes]:
    digests = Digests(data=project.data.digest, planning_images="".join(used.digests()), model=project.model_digest)
    recipe = tomli_w.dumps(rebased(project.recipe.as_table(), ".", folder))
    return {RECIPE: recipe.encode(), DIGESTS: digests.model_dump_json().encode()}


def gallery_of(found: Measurements) -> Gallery | None:
    trials, joint = found.trials, found.joint
    if joint is None:
        return None
    # An image that is misread as it stands shows nothing about a radius.
    errors = found.clean.fooled[: min(joint.images, trials.shard_size)].sum(1)
    shown = np.argsort(errors, kind="stable")[: found.stages.project.recipe.evidence.gallery]
    if not len(shown):
        return None
    singles = [joint.final[name,] for name in trials.defenses]
    verdicts = [joint.verdicts[trial] for trial in singles]
    names = np.array(trials.networks.setting.class_names)
    return Gallery(
        defenses=trials.defenses,
        classes=names[trials.images.labels[shown]].tolist(),
        originals=trials.images.pixels[shown],
        examples=np.rint([255 * trials.first_examples(t, joint.images)[shown] for t in singles]).astype(np.uint8),
        answers=names[[verdict.answers[shown, own] for own, verdict in enumerate(verdicts)]],
        norms=np.array([np.where(v.fooled[shown, own], v.norms[shown], np.inf) for own, v in enumerate(verdicts)]),
    )


def _manifest(found: Measurements) -> dict[str, Any]:
    stages, recipe = found.stages, found.stages.project.recipe
    predicted = any(attack.labels == "predicted" for attack in recipe.attacks.values())
    against = "averaged-gradient attacks on predicted labels" if predicted else "averaged-gradient attacks"
    clean = dict(zip(found.trials.defenses, found.clean.accuracies().tolist(), strict=True))
    return _present(
        name=f"{recipe.data_name[:80]}, measured with the {recipe.name} recipe",
        against=None if found.joint else against,
        **described(stages, has_evidence=bool(found.joint), timed_only=stages.project.executor.is_cluster),
        attacks={name: _attack_note(found, name) for name in recipe.attacks},
        provenance=provenance(stages, found.images) | {"clean_on_all_test_images": clean},
    )


def described(stages: StageCache, *, has_evidence: bool, timed_only: bool) -> dict[str, Any]:
    """The manifest's threat and catalogue. With `timed_only`, what never had its hardware to itself gets no cost."""
    recipe, graph, offered = stages.project.recipe, stages.graph, stages.graph.offered()
    return _present(
        format=FORMAT,
        have=["clf"] if recipe.classifier and "clf" in offered else None,
        norm=recipe.norm,
        epsilon=recipe.radius if has_evidence else None,
        classes=list(map(as_line, stages.project.data.class_names)) if has_evidence else None,
        baseline="none" if has_evidence and "none" in graph.defenses else None,
        components={
            name: _present(
                label=graph.components[name].label,
                about=graph.components[name].about or None,
                cost=None if timed_only and _was_disturbed(stages, name) else _cost(stages, name),
                requires=graph.components[name].requires or None,
            )
            for name in offered
        },
        defenses={
            name: _present(
                label=entry.label,
                about=entry.about or None,
                needs=entry.needs,
                family=entry.snapshot_of,
                snapshot=bool(entry.snapshot_of) or None,
            )
            for name, entry in graph.defenses.items()
        },
    )


def _was_disturbed(stages: StageCache, component: str) -> bool:
    """Whether some stage that matters to the cost never had its hardware to itself."""
    progress = map(stages.progress, stages.graph.components[component].stages)
    return any(stage.done and not stage.quiet_units for stage in progress)


def _cost(stages: StageCache, component: str) -> float:
    return round(sum(stages.progress(s).seconds for s in stages.graph.components[component].stages), 2)


def _attack_note(found: Measurements, name: str) -> dict[str, Any]:
    recipe = found.stages.project.recipe
    attack = recipe.attacks[name]
    images = min(attack.images, found.images)
    label = _ATTACK_LABELS.get(name)
    # Predicted labels flatter. Without evidence, the study's `against` says that they were used.
    if attack.labels == "predicted" and found.joint:
        label = f"{_ATTACK_LABELS[attack.method]} (predicted labels)"
    own_clean = dict(zip(found.trials.defenses, found.clean.accuracies(images).tolist(), strict=True))
    return _present(
        label=label,
        radius=attack.options(recipe.norm, recipe.radius).get("epsilon", "none"),
        images=images,
        clean=own_clean if images < found.images else None,
    )


def provenance(stages: StageCache, images: int) -> dict[str, Any]:
    project = stages.project
    recipe, data, machine = project.recipe, project.data, project.machine
    progress = list(map(stages.progress, stages.graph.stages))
    # The command's own process holds the images, twice while it shuffles them.
    memory = 1.5 * max(stage.memory_bytes for stage in progress) + 2 * min(
        math.prod(data.train.pixels.shape), MAX_DATA_BYTES
    )
    return _present(
        command=f"planner measure --recipe {RECIPE} --output DIR",
        recipe=recipe.name,
        data=recipe.data_name,
        seed=recipe.seed,
        train_images=len(data.train),
        test_images=images,
        evaluated_on=recipe.evaluate_on,
        test_images_dropped_as_seen_in_training=data.dropped_from_test,
        hardware=machine.hardware,
        precision=project.precision,
        resources={"cores": machine.cores, "gpus": machine.gpus, "memory_gb": max(4, math.ceil(memory / 2**30))},
        trained_on=list(dict.fromkeys(name for stage in progress for name in stage.machines)),
        timed_beside_other_work=[n for n in stages.graph.offered() if _was_disturbed(stages, n)] or None,
        classifier_input_range=project.calibration and project.calibration.inputs.name.replace("..", " to "),
        classifier_fed_with=project.calibration and fed_as(project.calibration),
        resizing=recipe.resize if data.is_from_files else None,
        versions={"defense-planner": version("defense-planner"), **machine.versions},
    )


def _attack_log(found: Measurements) -> str:
    """Per attack and target set: how often all targets fell, the median norm on rightly read images, and passes."""
    trials = found.joint.verdicts.items() if found.joint else ()
    runs = [*found.rows.items(), *(((str(trial.method), trial.targets), verdict) for trial, verdict in trials)]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(
        [
            "attack",
            "targets",
            "images",
            "all_fooled",
            f"median_{found.stages.project.recipe.norm}",
            "forward_passes",
            "backward_passes",
        ]
    )
    for (attack, targets), verdict in runs:
        inside = [found.trials.defenses.index(name) for name in targets]
        standing = ~found.clean.fooled[: len(verdict.norms), inside].all(1)
        standing &= verdict.norms > 0  # A missed image comes back unchanged.
        median = f"{np.median(verdict.norms[standing]):.4f}" if standing.any() else ""
        names = as_text_cell(attack), as_text_cell("+".join(targets))
        writer.writerow([*names, len(verdict.norms), verdict.fooled[:, inside].all(1).sum(), median, *verdict.passes])
    return text.getvalue()


def _present(**entries: Any) -> dict[str, Any]:
    """TOML has no null."""
    return {key: value for key, value in entries.items() if value is not None}
