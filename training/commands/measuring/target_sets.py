"""Deciding what to attack: the recipe's rows, then whatever the planner would like to recommend."""

from dataclasses import replace
from itertools import combinations, count

from planner.durations import to_seconds
from planner.errors import InputError
from planner.scoring.coverage import smallest_gaps
from planner.search.planning import solve
from planner.search.problem import Problem
from planner.search.request import Request
from planner.sets import by_size, mask_of
from planner.study.folder import parse_study
from planner.study.model import Study

from ...graph import TrainingGraph
from ...recipe import MAX_EXHAUSTIVE_DEFENSES
from ..project import Project
from ..stage_cache import StageCache
from .joint_trials import JointTrials
from .measurements import Measurements
from .study_files import study_files
from .trials import OnVerdict, TargetSet, Trial, Trials, listed_targets

_LARGEST_WANTED_MIX = 3


def check_targets(project: Project) -> None:
    """Refuse before any training what could only be refused after it."""
    defenses = len(project.graph.defenses)
    for name, attack in project.recipe.attacks.items():
        if attack.targets == "all" and defenses > MAX_EXHAUSTIVE_DEFENSES:
            raise InputError(
                f"recipe {project.recipe.name}: attacks.{name}.targets: 'all' is limited to "
                f"{MAX_EXHAUSTIVE_DEFENSES} defenses, and there are {defenses}; use 'plans', or list the sets"
            )


def attack_all(stages: StageCache, on_verdict: OnVerdict) -> Measurements:
    recipe, test, executor = stages.project.recipe, stages.project.data.test, stages.project.executor
    [clean] = Trials(executor, stages.networks(), test, on_verdict).run("clean images", [Trial()], len(test))
    trials = Trials(executor, stages.networks(), test[: recipe.planning_images(len(test))], on_verdict)
    found = Measurements(stages, trials, clean)
    for name, attack in recipe.attacks.items():
        _add_rows(found, name, listed_targets(attack, trials.defenses))
    if recipe.evidence.images:
        found.certified = trials.certified()
        found.joint = JointTrials(trials, recipe.norm, recipe.radius, recipe.evidence.images)
        found.joint.attack_each_alone(_without_earlier_snapshots(stages.graph))
        found.joint.attack_every_subset(recipe.evidence.every_set_of)
    for round_number in count(1):
        study = parse_study(study_files(found))
        if found.joint and (wanted := _mixes_worth_attacking(study)):
            found.joint.attack(f"joint: mixes, round {round_number}", wanted)
            continue
        planned = [name for name, attack in recipe.attacks.items() if attack.targets == "plans"]
        repertoires = _repertoires_along_plans(study) if planned else []
        # New rows are new evidence too, which may change the plans.
        if not sum(_add_rows(found, name, repertoires) for name in planned):
            break
    return found


def _without_earlier_snapshots(graph: TrainingGraph) -> list[str]:
    """A family's last snapshot stands for all of them where examples are lent, so that more add little work."""
    return list({node.snapshot_of or (name,): name for name, node in graph.defenses.items()}.values())


def _add_rows(found: Measurements, name: str, sets: list[TargetSet]) -> int:
    recipe = found.stages.project.recipe
    attack = recipe.attacks[name]
    new = [targets for targets in dict.fromkeys(sets) if (name, targets) not in found.rows]
    how = attack.options(recipe.norm, recipe.radius), attack.labels == "predicted", attack.network == "adversary"
    verdicts = found.trials.run(name, [Trial(attack.method, targets, *how) for targets in new], attack.images)
    found.rows |= {(name, targets): verdict for targets, verdict in zip(new, verdicts, strict=True)}
    return len(new)


def _problem(study: Study, budget: float | None = None) -> Problem:
    unpriced = {name: 1.0 for name, component in study.manifest.components.items() if component.cost is None}
    return Problem(study, Request(budget, costs=unpriced))


def _mixes_worth_attacking(study: Study) -> list[TargetSet]:
    """Plan as if every pair and triple had been attacked. Lacking evidence, those look their best."""
    assert study.evidence is not None
    attacked, indices = study.evidence.missed, range(len(study.defenses))
    # Snapshots lie close together on their curve, where a mix of two gains nothing.
    kinds = [study.families[name] if entry.snapshot else (name,) for name, entry in study.manifest.defenses.items()]
    mixes = (mix for size in range(_LARGEST_WANTED_MIX) for mix in combinations(indices, size + 1))
    small = (mask_of(mix) for mix in mixes if len({kinds[index] for index in mix}) == len(mix))
    hopeful = replace(study, evidence=replace(study.evidence, missed={**dict.fromkeys(small, 0), **attacked}))
    supports = [point.outcome.support for point in _problem(hopeful).search.frontier()]
    gaps = {gap for support in supports for gap in smallest_gaps(attacked, support)}
    return [tuple(study.defenses.ids_in(gap)) for gap in by_size(gaps)]


def _repertoires_along_plans(study: Study) -> list[TargetSet]:
    plans = (solve(_problem(study, to_seconds(point.ticks))) for point in _problem(study).search.frontier())
    along = ([plan.repertoire, *(step.repertoire for step in plan.steps)] for plan in plans)
    return [tuple(repertoire) for repertoires in along for repertoire in repertoires if repertoire]
