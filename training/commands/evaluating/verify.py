"""`planner verify`: evaluate a deployed mix on the test images that planning never used."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from planner.errors import InputError
from planner.norm import Norm
from planner.paths import located
from planner.study.digests import IMAGE_DIGEST_LENGTH

from ...artifacts.digests import key_of
from ...artifacts.folder import Folder, locked
from ...artifacts.store import Artifacts
from ...datasets.arrays import Images
from ...recipe import MAX_EXHAUSTIVE_DEFENSES, Recipe
from ...recipe_file import with_options
from ...serving.records import RunRecord, Trained
from ...setting import Networks
from ...tasks.definitions import ListWork
from ..project import Workers, open_executor, project_of, read_data
from ..stage_cache import StageCache
from ..trainer import Trainer
from .assess import UNDEFENDED, Wishes, assess
from .evaluation import Evaluation, Subject
from .threats import Asked

_SURROGATE = "pca"


def verify(
    path: Path, data: str | None, norm: str | None, epsilons: Sequence[str | float], wishes: Wishes, *, trust: bool
) -> Evaluation:
    folder = Folder(path)
    planned = planned_threat(Trained(path, Artifacts(folder.work), trust=trust))
    asked = Asked.typed(norm or planned[0], epsilons)
    folder.create()
    with folder.entered(alone=False), open_executor(folder, Workers()) as executor:
        trained = Trained(path, folder.store, trust=trust)
        run, setting = trained.deployed(), trained.setting
        recipe = Recipe(**with_options(setting.recipe.as_table(), {"data": data}))
        networks = trained.networks(lambda setting: executor.run(ListWork(setting, 1)))
        subject = replace(deployed_subject(path, trained, networks), data=recipe.data_name)
        dataset = read_data(recipe, executor, setting.described())
        wider = recipe.defenses and (*recipe.defenses, _SURROGATE, UNDEFENDED)
        widened = setting.model_copy(update={"recipe": setting.recipe.model_copy(update={"defenses": wider})})
        stages = StageCache(project_of(widened, dataset, folder, executor))
        # Other training images might be among these test images.
        if not (
            trained.old_keys.items() <= stages.old_keys.items() if trained.old_keys else run.data == dataset.digest
        ):
            raise InputError(f"{recipe.data}: its training images are not this run's; --data names the original")
        images = unused_images(dataset.test, run, recipe)[: wishes.count]
        networks = _with_company(networks, run, stages, located(run.study, path) if run.study else None)
        return assess(
            executor, networks, images, subject, asked.threats(setting.shape, planned), wishes, chose_radii=False
        )


def planned_threat(trained: Trained) -> tuple[Norm, float]:
    plan, recipe = trained.deployed().plan, trained.setting.recipe
    return (recipe.norm, recipe.radius) if plan.epsilon is None else (plan.norm, plan.epsilon)


def deployed_subject(path: Path, trained: Trained, networks: Networks) -> Subject:
    run, setting = trained.deployed(), trained.setting
    if len(run.mix) > MAX_EXHAUSTIVE_DEFENSES:
        raise InputError(f"{path}: its mix has {len(run.mix)} defenses, and the limit is {MAX_EXHAUSTIVE_DEFENSES}")
    # Other data may hold the same pictures in another encoding.
    which = " that planning never used" if run.plan.score is not None else " that differ from all that planning used"
    if run.planning_images is None:
        which = " past those that its recipe plans on (the study does not record which it used)"
    return Subject(
        name=path.resolve().name,
        mix=run.mix,
        digest=key_of([(networks.contents(name), share) for name, share in run.mix.items()]),
        data=setting.recipe.data_name,
        which_images=which,
        inputs=setting.inputs.name if setting.inputs else None,
        plan=run.plan,
        images_known_unused=run.planning_images is not None,
    )


def unused_images(test: Images, run: RunRecord, recipe: Recipe) -> Images:
    if run.planning_images is None:
        images = test[recipe.planning_images(len(test)) :]
    else:
        used = set(re.findall("." * IMAGE_DIGEST_LENGTH, run.planning_images))
        images = test[np.array([digest not in used for digest in test.digests()])]
    if not len(images):
        raise InputError(f"{recipe.data}: planning used every test image, so none is left to verify on; add more")
    return images


def _with_company(networks: Networks, run: RunRecord, stages: StageCache, study: Path | None) -> Networks:
    """The mix, beside the undefended model if the run or its study has one.

    Users' own networks may mask their gradients, so one that does not lends its examples too.
    """
    setting, graph, company = networks.setting, stages.graph, [UNDEFENDED]
    with locked(stages.project.folder.lock(key_of(_SURROGATE))):
        if study:
            for stage in graph.components[graph.defenses[UNDEFENDED].needs[0]].stages:
                stages.take_from(study, stage)
        ours = {family.label for family in graph.families.values() if not family.trains_users_model}
        is_ours = all(name in graph.defenses and graph.defenses[name].snapshot_of in ours for name in run.mix)
        if setting.code or (setting.classifier and not is_ours):
            Trainer(stages).train(_SURROGATE)
            company.append(_SURROGATE)
    trained = stages.networks()
    known = trained.defenses | networks.defenses
    defenses = {name: known[name] for name in (*run.mix, *company) if name in known}
    return Networks(setting=setting, stages=trained.stages | networks.stages, defenses=defenses)
