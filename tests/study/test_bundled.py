"""The measured studies that ship with the product, and the claims that the docs make of them."""

import json
import re
from pathlib import Path

import pytest

from planner import load_study, plan
from planner.scoring.mix_classes import class_results
from planner.search.planning import frontier
from planner.search.problem import Problem
from planner.search.request import Request
from planner.training.recipe import Recipe
from planner.training.recipe_file import load_recipe

IMAGES = {"fashion-mnist": (60_000, 1000), "mnist": (60_000, 1000), "cifar-10": (50_000, 1000)}
IN_L2 = list(IMAGES)
IMAGES |= {"fashion-mnist-linf": (60_000, 1000), "cifar-10-linf": (50_000, 1000)}
TARGETS = {
    "fashion-mnist": (74, 85),
    "mnist": (87, None),
    "cifar-10": (55, None),
    "fashion-mnist-linf": (76, None),
    "cifar-10-linf": (35, None),
}
PAPERS_FIVE = ["none", "dae", "cascade", "hl", "ae"]
PAPERS_COMPONENTS = ["clf", "dae", "dae-clf", "ae"]
COSTS = [option for name in PAPERS_COMPONENTS for option in ("--cost", f"{name}=60")]
RESULTS = (Path(__file__).parents[2] / "docs" / "results.md").read_text()


def held_alone(study, defense, radius):
    """Straight from the list of examples, without the scoring code."""
    evidence = study.evidence
    falls = evidence.fooled[:, study.defenses.index(defense)] & (evidence.norm <= radius * 1.00001)
    return 100 * (1 - len(set(evidence.image[falls])) / evidence.images)


def seconds_for(study, defense):
    needed = set(study.manifest.defenses[defense].needs)
    for name in reversed(study.components.ids):
        needed |= set(study.manifest.components[name].requires) if name in needed else set()
    return sum(study.manifest.components[name].cost for name in needed)


@pytest.mark.parametrize("name", IMAGES)
def test_a_study_was_timed_undisturbed_on_all_training_images(name):
    study = load_study(name)
    assert (study.manifest.provenance["train_images"], study.evidence.images) == IMAGES[name]
    assert not any(study.evidence.missed.values())
    assert len(study.digests.planning_images) == 16 * study.evidence.images
    assert all(component.cost > 0 for component in study.manifest.components.values())
    assert "timed_beside_other_work" not in study.manifest.provenance


@pytest.mark.parametrize("name", IN_L2)
def test_the_papers_five_were_tightened_and_attacked_in_every_set(name):
    study = load_study(name)
    attacks = (Path(study.folder) / "attacks.csv").read_text()
    assert all(f"\ntighten,{defense}," in attacks for defense in PAPERS_FIVE)
    assert set(range(1, 32)) <= set(study.evidence.missed)


@pytest.mark.parametrize("name", IN_L2)
def test_the_papers_five_are_the_standard_recipes(name):
    study, standard = load_study(name), load_recipe("standard", data=name)
    made_with = Recipe.model_validate(study.recipe)
    assert study.defenses.ids[:7] == [*PAPERS_FIVE, "pca", "squeeze"]
    if name == "cifar-10":  # With the cuts that the docs state.
        table, small = standard.as_table(), load_recipe("standard").as_table()
        table["networks"]["classifier"], table["training"]["ae"]["epochs"] = "small", 2
        table["training"]["clf"] = small["training"]["clf"] | {"epochs": 3}
        standard = Recipe.model_validate(table)
    assert (made_with.networks, made_with.dae_examples) == (standard.networks, standard.dae_examples)
    for part in "clf", "dae", "ae", "reduced":
        assert getattr(made_with.training, part) == getattr(standard.training, part)


@pytest.mark.parametrize("name", TARGETS)
def test_curves_span_the_budgets_and_400_seconds_reach_the_target(name):
    study, (target, min_clean) = load_study(name), TARGETS[name]
    seconds = {defense: seconds_for(study, defense) for defense in study.defenses.ids}
    snapshots = [seconds[defense] for defense, entry in study.manifest.defenses.items() if entry.snapshot]
    low, high = (1600, 1800) if name == "cifar-10" else (700, 800)
    assert (min(snapshots) < 6, low < max(snapshots) <= high) == (True, True)
    clean = dict(zip(study.defenses.ids, study.matrix.clean, strict=True))
    allowed = [defense for defense in seconds if seconds[defense] <= 400 and clean[defense] >= (min_clean or 0)]
    best = max(held_alone(study, defense, study.manifest.epsilon) for defense in allowed)
    assert plan(study, 400, min_clean=min_clean).score >= best - 1e-6 >= target - 1e-6


@pytest.mark.parametrize("name", TARGETS)
def test_a_frontier_has_six_points(name):
    assert len(frontier(Problem(load_study(name), Request()))) >= 6


@pytest.mark.parametrize("name", IN_L2)
def test_a_plan_from_the_papers_tables_quotes_the_measured_study(cli, name):
    arguments = "plan", "--study", f"paper-{name}", *COSTS, "--budget", "60"
    schedule, study = json.loads(cli(*arguments, "--format", "json").stdout), load_study(name)
    (defense,) = schedule["repertoire"]
    held = held_alone(study, defense, study.manifest.epsilon)
    assert schedule["measured"]["worst_case"] == pytest.approx(held)
    assert f"in the study {name}, this mix holds {held:.2f}%" in " ".join(cli(*arguments).stdout.split())


def test_400_seconds_beat_the_papers_five_at_any_budget():
    study = load_study("fashion-mnist")
    ours = plan(study, 400, min_clean=85)
    out_of_reach = {name: 10**6 for name in study.components.ids if name not in PAPERS_COMPONENTS}
    assert ours.score >= plan(study, 10**5, costs=out_of_reach).score + 45


@pytest.mark.parametrize(
    "arguments",
    [
        *(["plan", "--study", "cifar-10", "--format", kind] for kind in ("text", "json", "csv", "markdown", "html")),
        *([command, "--study", "cifar-10"] for command in ("orders", "frontier", "robustness")),
        ["plan", "--study", "cifar-10", "--objective", "average", "--attack", "pgd"],
        ["plan", "--study", "cifar-10-linf", "--objective", "certified"],
        ["plan", "--study", "paper-cifar-10", *COSTS],
    ],
    ids=" ".join,
)
def test_cifar_10_figures_say_that_the_images_were_recoded(cli, arguments):
    assert "on JPEG-recoded images" in " ".join(cli(*arguments).stdout.split())


def test_rows_on_predicted_labels_say_so_and_stay_out_of_other_plans(cli):
    name = "mnist"
    assert load_study(name).attacks.labels == ["PGD", "PGD (predicted labels)", "DeepFool (predicted labels)"]
    assert "predicted" in cli("plan", "--study", name, "--cost", "ae=0", "--cost", "clf=0", "--budget", "0").stdout
    steps = cli("plan", "--study", name, "--budget", "200").stdout.partition("Deploy")[0]
    assert "PGD" in steps
    assert "predicted" not in steps


@pytest.mark.parametrize("name", IMAGES)
def test_the_docs_give_the_plans_of_each_budget(name):
    study = load_study(name)
    section = RESULTS.partition(f"(charts/{name}.png)")[2].partition("\n#")[0]
    rows = re.findall(r"^\| ([\d,]+) \| (.*) \|$", section, re.MULTILINE)
    assert len(rows) >= 3
    for budget, printed in rows:
        objectives = ["worst-case", "certified"] if study.evidence.certified else ["worst-case"]
        plans = (plan(study, int(budget.replace(",", "")), objective=objective) for objective in objectives)
        assert printed == " | ".join(f"{study.defenses.join(p.mix)} | {p.clean:.1f} | {p.score:.1f}" for p in plans)


@pytest.mark.parametrize("name", IMAGES)
def test_the_classes_clean_figures_add_up_to_the_clean_row(name):
    study = load_study(name)
    for index, clean in enumerate(study.matrix.clean):
        classes = class_results(study, {index: 1}, (), 0).clean.classes
        assert list(classes) == list(study.manifest.classes)
        assert sum(own.percent * own.images for own in classes.values()) / study.evidence.images == pytest.approx(clean)
