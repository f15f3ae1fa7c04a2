"""Writing the trials as a study, and deploying what the planner chooses from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import tomli_w

from planner.errors import NothingFits
from planner.search.planning import solve
from planner.search.problem import Problem
from planner.search.request import Request
from planner.search.schedule import Schedule
from planner.study.evidence import Evidence
from planner.study.folder import EVIDENCE, MANIFEST, MATRICES, parse_study
from planner.study.matrix import Matrix
from planner.study.names import Roster

from ...artifacts.digests import key_of
from ...artifacts.folder import RUN_FILE
from ...recipe import Rung
from ...serving.records import PlanNotes, RunRecord, TimedStep, as_record
from ...setting import Networks
from ..measuring.study_files import described, provenance, recipe_files
from ..measuring.study_folder import StudyFolder
from ..project import with_recipe
from ..stage_cache import StageCache
from .scoring import Score, Scorer

STUDY = "study"


@dataclass(frozen=True)
class Deployed:
    schedule: Schedule
    record: RunRecord
    networks: Networks
    """Of every defense that was scored."""

    @property
    def name(self) -> str:
        [name] = self.record.mix
        return name


def publish(
    scorer: Scorer,
    scores: Mapping[str, Score],
    rungs: Mapping[str, Sequence[Rung]],
    request: Request,
    study_folder: StudyFolder,
) -> Deployed:
    stages = StageCache(with_recipe(scorer.project, anytime=rungs, defenses=tuple(scores)))
    files, folder = _files(stages, scorer, scores, study_folder), scorer.project.folder
    study = parse_study(files, study_folder.folder.path)
    try:
        schedule = solve(Problem(study, request))
    except NothingFits:  # The floor on clean accuracy yields only to having no deployment.
        schedule = solve(Problem(study, replace(request, min_clean=Problem(study, request).highest_clean())))
    plan = PlanNotes(
        objective=request.objective,
        against=schedule.held.basis.against,
        norm=study.norm,
        epsilon=study.manifest.epsilon,
        min_clean=request.min_clean,
        score=schedule.score,
        clean=schedule.clean,
    )
    record = RunRecord(
        schedule=key_of(STUDY),
        run=key_of(STUDY, study.digests),
        mix=dict(schedule.mix),
        is_planned_mix=True,
        plan=plan,
        steps=[
            TimedStep(
                component=s.component, planned_seconds=None, actual_seconds=round(s.end_seconds - s.start_seconds, 2)
            )
            for s in schedule.steps
        ],
        data=scorer.project.data.digest,
        planning_images="".join(scorer.images.digests()),
    )
    networks = stages.networks()
    folder.write_json(RUN_FILE, record.model_dump(mode="json") | {"networks": as_record(networks, folder.path)})
    study_folder.replace(files)
    return Deployed(schedule, record, networks)


def _files(stages: StageCache, scorer: Scorer, scores: Mapping[str, Score], folder: StudyFolder) -> dict[str, bytes]:
    names, recipe, images = list(stages.graph.defenses), stages.project.recipe, scorer.images
    defenses = Roster("defense", {name: name for name in names})
    clean, held = np.array([scorer.verdicts(scores[name]) for name in names]).transpose(1, 0, 2)
    # One example for the images as they stand, and then one for each defense that an attack fooled.
    own, fallen = np.nonzero(clean & ~held)
    proofs = (scorer.certified(scores[name]) for name in names)
    evidence = Evidence(
        images=len(images),
        image=np.r_[np.arange(len(images)), fallen],
        norm=np.r_[np.zeros(len(images)), np.full(len(fallen), recipe.radius)],
        fooled=np.r_[~clean.T, np.eye(len(names), dtype=bool)[own]],
        missed={1 << index: 0 for index in range(len(names))},
        labels=images.labels,
        certified={index: radii for index, radii in enumerate(proofs) if radii is not None},
    )
    manifest = described(stages, has_evidence=True, timed_only=False) | {
        "name": f"{recipe.data_name[:80]}, trials of planner harden",
        "measured_on": "held-out training images" + (", which your model may have seen" if recipe.classifier else ""),
        "trials": True,
        "provenance": provenance(stages, len(images)) | {"evaluated_on": "held-out training images"},
    }
    return recipe_files(stages.project, images, folder.folder.path) | {
        MATRICES[0]: Matrix((100 * clean.mean(1)).round(4), [], np.zeros((0, len(names)))).to_csv(defenses).encode(),
        EVIDENCE: evidence.to_bytes(defenses),
        MANIFEST: tomli_w.dumps(manifest).encode(),
    }
