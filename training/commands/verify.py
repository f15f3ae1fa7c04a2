"""`planner verify`: attack the deployed mix on test images that planning never used."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from planner.errors import InputError
from planner.norm import radius_text
from planner.output.document import Block, Facts
from planner.scoring.images import ImageGame, interval
from planner.sets import mask_of
from planner.study.digests import IMAGE_DIGEST_LENGTH

from ..artifacts.digests import key_of
from ..artifacts.folder import Folder, locked
from ..artifacts.store import Artifacts
from ..datasets.arrays import Images
from ..recipe import MAX_EXHAUSTIVE_DEFENSES, Attack, Recipe
from ..recipe_file import with_options
from ..serving.records import PlanNotes, RunRecord, Trained
from ..setting import Networks
from ..tasks.definitions import ListWork
from .measuring.joint_trials import JointTrials
from .measuring.trials import Trial, Trials
from .project import Workers, open_executor, project_of, read_data
from .stage_cache import StageCache
from .trainer import Trainer

_SURROGATE = "pca"


@dataclass(frozen=True)
class Verification:
    """What a deployed mix holds. Accuracies are percentages."""

    mix: dict[str, float]
    epsilon: float
    images: int
    worst_case: float
    interval: tuple[float, float]
    retries: float
    clean: float
    missed_images: int
    plan: PlanNotes
    inputs: str | None
    images_known_unused: bool
    """False if the study does not record its images, so that only their place in the data could tell."""

    def record(self) -> dict[str, object]:
        return vars(self) | {"plan": self.plan.model_dump()}

    def blocks(self) -> list[Block]:
        (low, high), plan = self.interval, self.plan
        # Other data may hold the same pictures in another encoding.
        unused = "that planning never used" if plan.score is not None else "that differ from all that planning used"
        if not self.images_known_unused:
            unused = "past those that its recipe plans on (the study does not record which it used)"
        answer = (
            f"The deployed mix holds {self.worst_case:.2f}% against joint attacks at {radius_text('l2', self.epsilon)}, "
            f"on {self.images:,} test images {unused}."
        )
        facts = [("95% interval", f"{low:.1f} to {high:.1f}%")]
        if plan.score is not None:
            facts.append(("The plan said", f"{plan.score:.2f}% ({plan.objective}) against {plan.against}"))
        facts += [
            ("Clean", f"{self.clean:.2f}%" + ("" if plan.clean is None else f"; the plan said {plan.clean:.2f}%")),
            ("Retries", f"{self.retries:.2f}% holds if the attacker may resubmit an image"),
        ]
        if self.inputs:
            facts.insert(-1, ("Your model's inputs", self.inputs))
        if self.missed_images:
            facts.append(("Missed", f"the attack found no example for {self.missed_images} images; they count as held"))
        return [answer, Facts(facts), "Accuracies are upper bounds, set by the attacks tried, for one query per image."]


def verify(path: Path, *, count: int, epsilon: float | None, data: str | None, trust: bool) -> Verification:
    folder = Folder(path)
    mix = Trained(path, Artifacts(folder.work), trust=trust).deployed().mix
    if len(mix) > MAX_EXHAUSTIVE_DEFENSES:
        raise InputError(f"{path}: its mix has {len(mix)} defenses, and verify is limited to {MAX_EXHAUSTIVE_DEFENSES}")
    folder.create()
    with folder.entered(alone=False), open_executor(folder, Workers()) as executor:
        trained = Trained(path, folder.store, trust=trust)
        run, setting = trained.deployed(), trained.setting
        mix, recipe = run.mix, Recipe(**with_options(setting.recipe.as_table(), {"data": data}))
        radius = next(value for value in (epsilon, run.plan.epsilon, setting.recipe.radius) if value is not None)
        networks = trained.networks(lambda setting: executor.run(ListWork(setting, 1)))
        dataset = read_data(recipe, executor, setting.shape)
        widened = setting.recipe.model_copy(update={"defenses": recipe.defenses and (*recipe.defenses, _SURROGATE)})
        stages = StageCache(project_of(setting.model_copy(update={"recipe": widened}), dataset, folder, executor))
        # Other training images might be among these test images.
        if not (
            trained.old_keys.items() <= stages.old_keys.items() if trained.old_keys else run.data == dataset.digest
        ):
            raise InputError(f"{recipe.data}: its training images are not this run's; --data names the original")
        images = _unused(dataset.test, run, recipe)[:count]
        if setting.code or setting.classifier:
            networks = _with_surrogate(networks, stages)
        # The whole repertoire is attacked, since its examples may transfer to the mix.
        trials = Trials(executor, networks, images)
        joint = JointTrials(trials, radius, len(images))
        joint.attack_each_alone()
        joint.attack_every_subset(mix)
        averaged = Trial("pgd", tuple(mix), Attack(method="pgd").options(radius))
        clean, descended = trials.run("pgd", [Trial(), averaged], len(images))
    evidence = joint.evidence([clean, descended])
    shares = {trials.defenses.index(name): share for name, share in mix.items()}
    game = ImageGame(evidence, clean.accuracies(), radius)
    held = game.worst_case(shares)
    return Verification(
        mix=mix,
        epsilon=radius,
        images=len(images),
        worst_case=held,
        interval=interval(held, len(images)),
        retries=game.retries(shares),
        clean=float(sum(game.clean[index] * share for index, share in shares.items())),
        missed_images=evidence.missed[mask_of(shares)],
        plan=run.plan,
        inputs=setting.inputs.name if setting.inputs else None,
        images_known_unused=run.planning_images is not None,
    )


def _unused(test: Images, run: RunRecord, recipe: Recipe) -> Images:
    if run.planning_images is None:
        images = test[recipe.planning_images(len(test)) :]
    else:
        used = set(re.findall("." * IMAGE_DIGEST_LENGTH, run.planning_images))
        images = test[np.array([digest not in used for digest in test.digests()])]
    if not len(images):
        raise InputError(f"{recipe.data}: planning used every test image, so none is left to verify on; add more")
    return images


def _with_surrogate(networks: Networks, stages: StageCache) -> Networks:
    """Users' own networks may mask their gradients, so one that does not lends its examples too."""
    with locked(stages.project.folder.lock(key_of(_SURROGATE))):
        Trainer(stages).train(_SURROGATE)
    trained = stages.networks()
    defenses = networks.defenses | {_SURROGATE: trained.defenses[_SURROGATE]}
    return Networks(setting=networks.setting, stages=trained.stages | networks.stages, defenses=defenses)
