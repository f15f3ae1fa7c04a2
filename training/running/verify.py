"""`planner verify`: attack the deployed mix on test images that planning never used."""

from dataclasses import dataclass
from pathlib import Path

from planner.errors import InputError
from planner.output.document import Block, Facts
from planner.scoring.images import ImageGame, interval
from planner.sets import mask_of

from ..coordinator import Coordinator, Workers, open_pool
from ..fingerprint import fingerprint
from ..measuring.findings import accuracies
from ..measuring.joint_trials import JointTrials
from ..measuring.trials import Trial, Trials
from ..recipe import MAX_EXHAUSTIVE_DEFENSES, Attack
from ..records import read_deployment
from ..store import Store
from ..trainer import train

_SURROGATE = "pca"


@dataclass(frozen=True)
class Verification:
    mix: dict[str, float]
    epsilon: float
    images: int
    worst_case: float
    interval: tuple[float, float]
    retries: float
    clean: float
    missed_images: int
    plan: dict[str, object]

    def blocks(self) -> list[Block]:
        low, high = self.interval
        answer = (
            f"The deployed mix holds {self.worst_case:.2f}% against joint attacks at L2 {self.epsilon}, "
            f"on {self.images:,} test images that planning never used."
        )
        facts = [
            ("95% interval", f"{low:.1f} to {high:.1f}%"),
            ("The plan said", f"{self.plan['score']:.2f}% ({self.plan['objective']}) against {self.plan['against']}"),
            ("Clean", f"{self.clean:.2f}%; the plan said {self.plan['clean']:.2f}%"),
            ("Retries", f"{self.retries:.2f}% holds if the attacker may resubmit an image"),
        ]
        if self.missed_images:
            facts.append(("Missed", f"the attack found no example for {self.missed_images} images; they count as held"))
        return [answer, Facts(facts), "Accuracies are upper bounds, set by the attacks tried, for one query per image."]


def verify(folder: Path, *, count: int, epsilon: float | None, data: str | None, trust: bool) -> Verification:
    deployed = read_deployment(folder, trust=trust)
    recipe, mix, store = deployed.networks.setting.recipe, deployed.mix, Store(folder)
    if len(mix) > MAX_EXHAUSTIVE_DEFENSES:
        raise InputError(
            f"{folder}: its mix has {len(mix)} defenses, and verify is limited to {MAX_EXHAUSTIVE_DEFENSES}"
        )
    radius = next(value for value in (epsilon, deployed.plan.get("epsilon"), recipe.radius) if value is not None)
    with store.shared(), open_pool(store, Workers()) as pool:
        # Users' own networks may mask their gradients, so one that does not lends its examples too.
        donors = [_SURROGATE] * bool(recipe.code or recipe.classifier)
        widened = recipe.model_copy(update={"defenses": (*recipe.defenses, *donors)}) if recipe.defenses else recipe
        coordinator = Coordinator(widened.on_data(data), store, pool)
        if not deployed.networks.stages.items() <= coordinator.keys.items():
            raise InputError(f"{folder}: the data, model or code has changed since this run; --data names the original")
        images = coordinator.data.test[recipe.planning_images(len(coordinator.data.test)) :][:count]
        if not len(images):
            raise InputError("planning used every test image, so none is left to verify on; measure with more")
        for donor in donors:
            with store.lock(fingerprint(donor)):
                train(coordinator, donor)
        # The whole repertoire is attacked, since its examples may transfer to the mix.
        trials = Trials(coordinator, images, list(dict.fromkeys([*deployed.networks.defenses, *donors])))
        joint = JointTrials(trials, radius, len(images))
        joint.attack_each_alone()
        joint.attack_every_subset(mix)
        averaged = Trial("pgd", tuple(mix), Attack(method="pgd").options(radius))
        clean, descended = trials.run("pgd", [Trial(), averaged], len(images))
    evidence = joint.evidence([clean, descended])
    shares = {trials.defenses.index(name): share for name, share in mix.items()}
    game = ImageGame(evidence, accuracies(clean), radius)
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
        plan=deployed.plan,
    )
