"""From findings to the files of a study."""

import csv
import io
from importlib.metadata import version
from typing import Any

import numpy as np
import tomli_w

from planner.schema import FORMAT
from planner.study.folder import ATTACK_LOG, EVIDENCE, MANIFEST, MATRICES, RECIPE
from planner.study.gallery import Gallery
from planner.study.matrix import Matrix, as_text_cell
from planner.study.names import Roster

from ..coordinator import Coordinator
from .findings import Findings, accuracies

_ATTACK_LABELS = {"fgs": "FGS", "pgd": "PGD", "cw": "CW", "deepfool": "DeepFool"}


def study_files(findings: Findings) -> dict[str, bytes]:
    recipe = findings.trials.coordinator.recipe
    defenses = Roster("defense", {name: name for name in findings.trials.defenses})
    attacks = list(recipe.attacks)
    rows = sorted(findings.rows, key=lambda row: (attacks.index(row[0]), len(row[1])))
    matrix = Matrix(
        accuracies(findings.clean, findings.images),
        [(attack, defenses.mask(targets)) for attack, targets in rows],
        np.array([accuracies(findings.rows[row]) for row in rows]),
    )
    files = {
        MATRICES[0]: matrix.to_csv(defenses).encode(),
        ATTACK_LOG: _attack_log(findings).encode(),
        RECIPE: tomli_w.dumps(recipe.as_table()).encode(),
    }
    if findings.joint:
        files[EVIDENCE] = findings.joint.evidence([findings.clean, *findings.rows.values()]).to_bytes(defenses)
    return files | {MANIFEST: tomli_w.dumps(_manifest(findings)).encode()}


def gallery_of(findings: Findings) -> Gallery | None:
    trials, joint = findings.trials, findings.joint
    if joint is None:
        return None
    # An image that is misread as it stands shows nothing about a radius.
    errors = findings.clean.fooled[: min(joint.images, trials.shard_size)].sum(1)
    shown = np.argsort(errors, kind="stable")[: trials.coordinator.recipe.evidence.gallery]
    if not len(shown):
        return None
    singles = [joint.final[name,] for name in trials.defenses]
    verdicts = [joint.verdicts[trial] for trial in singles]
    return Gallery(
        defenses=trials.defenses,
        classes=[trials.coordinator.data.class_names[label] for label in trials.images.labels[shown]],
        originals=trials.images.pixels[shown],
        examples=np.rint([255 * trials.first_examples(t, joint.images)[shown] for t in singles]).astype(np.uint8),
        norms=np.array([np.where(v.fooled[shown, own], v.norms[shown], np.inf) for own, v in enumerate(verdicts)]),
    )


def _manifest(findings: Findings) -> dict[str, Any]:
    coordinator = findings.trials.coordinator
    recipe, outline = coordinator.recipe, coordinator.outline
    offered = coordinator.offered_components()
    predicted = any(attack.labels == "predicted" for attack in recipe.attacks.values())
    return _present(
        format=FORMAT,
        name=f"{recipe.data_name[:80]}, measured with the {recipe.name} recipe",
        against=None if findings.joint else "averaged-gradient attacks" + " on predicted labels" * predicted,
        have=["clf"] if recipe.classifier and "clf" in offered else None,
        epsilon=recipe.radius if findings.joint else None,
        components={
            name: _present(
                label=outline.components[name].label,
                about=outline.components[name].about or None,
                cost=_cost(coordinator, name),
                requires=outline.components[name].requires or None,
            )
            for name in offered
        },
        defenses={
            name: _present(label=entry.label, about=entry.about or None, needs=entry.needs)
            for name, entry in outline.defenses.items()
        },
        attacks={name: _attack_note(findings, name) for name in recipe.attacks},
        provenance=_provenance(findings),
    )


def _was_disturbed(coordinator: Coordinator, component: str) -> bool:
    """Whether some stage that matters to the cost never had its cores to itself."""
    stages = [coordinator.progress(stage) for stage in coordinator.outline.components[component].stages]
    return any(stage.done and not stage.quiet_units for stage in stages)


def _cost(coordinator: Coordinator, component: str) -> float | None:
    if coordinator.pool.executor.is_cluster and _was_disturbed(coordinator, component):
        return None
    return round(sum(coordinator.progress(s).seconds for s in coordinator.outline.components[component].stages), 2)


def _attack_note(findings: Findings, name: str) -> dict[str, Any]:
    recipe = findings.trials.coordinator.recipe
    attack = recipe.attacks[name]
    images = min(attack.images, findings.images)
    label = _ATTACK_LABELS.get(name)
    # Predicted labels flatter. Without evidence, the study's `against` says that they were used.
    if attack.labels == "predicted" and findings.joint:
        label = f"{_ATTACK_LABELS[attack.method]} (predicted labels)"
    own_clean = dict(zip(findings.trials.defenses, accuracies(findings.clean, images).tolist(), strict=True))
    return _present(
        label=label,
        radius=attack.options(recipe.radius).get("epsilon", "none"),
        images=images,
        clean=own_clean if images < findings.images else None,
    )


def _provenance(findings: Findings) -> dict[str, Any]:
    coordinator = findings.trials.coordinator
    recipe, data = coordinator.recipe, coordinator.data
    machines = (m for stage in coordinator.outline.stages for m in coordinator.progress(stage).machines)
    calibration = coordinator.store.result(coordinator.keys["clf"]) if recipe.classifier else {}
    return _present(
        command=f"planner measure --recipe {RECIPE} --output DIR",
        recipe=recipe.name,
        data=recipe.data_name,
        seed=recipe.seed,
        train_images=len(data.train),
        test_images=findings.images,
        evaluated_on=recipe.evaluate_on,
        test_images_dropped_as_seen_in_training=data.dropped_from_test,
        hardware=coordinator.machine["hardware"],
        precision=coordinator.precision,
        trained_on=list(dict.fromkeys(machines)),
        timed_beside_other_work=[n for n in coordinator.offered_components() if _was_disturbed(coordinator, n)] or None,
        classifier_input_range=calibration["input_range"].item() if calibration else None,
        versions={"defense-planner": version("defense-planner"), **coordinator.machine["versions"]},
        clean_on_all_test_images=dict(zip(findings.trials.defenses, accuracies(findings.clean).tolist(), strict=True)),
    )


def _attack_log(findings: Findings) -> str:
    """Per attack and target set: how often all targets fell, the median L2 on rightly read images, and passes."""
    trials = findings.joint.verdicts.items() if findings.joint else ()
    runs = [*findings.rows.items(), *(((str(trial.method), trial.targets), verdict) for trial, verdict in trials)]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["attack", "targets", "images", "all_fooled", "median_l2", "forward_passes", "backward_passes"])
    for (attack, targets), verdict in runs:
        inside = [findings.trials.defenses.index(name) for name in targets]
        standing = ~findings.clean.fooled[: len(verdict.norms), inside].all(1)
        standing &= verdict.norms > 0  # A missed image comes back unchanged.
        median = f"{np.median(verdict.norms[standing]):.4f}" if standing.any() else ""
        names = as_text_cell(attack), as_text_cell("+".join(targets))
        writer.writerow([*names, len(verdict.norms), verdict.fooled[:, inside].all(1).sum(), median, *verdict.passes])
    return text.getvalue()


def _present(**entries: Any) -> dict[str, Any]:
    """TOML has no null."""
    return {key: value for key, value in entries.items() if value is not None}
