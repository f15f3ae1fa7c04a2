import re

import pytest

from planner import InputError
from planner.training.recipe_file import bundled_recipes, load_recipe


@pytest.mark.parametrize("name", bundled_recipes())
def test_bundled_recipes_have_their_data_sets_radius(name):
    recipe = load_recipe(name)
    assert recipe.radius == {"mnist": 1.5, "cifar-10": 0.5}.get(recipe.data, 1.0)


def test_a_data_sets_name_picks_its_own_recipe():
    assert load_recipe("paper", data="CIFAR-10").networks.classifier == "vgg"
    assert [load_recipe("quick", data=path).radius for path in ("a/MNIST.npz", "cifar10-png", "cifar100")] == [
        1.5,
        0.5,
        1,
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("training.clf.epoch = 3", "training.clf: unknown key 'epoch'; did you mean 'epochs'?"),
        ("training.clf.epochs = 0", "training.clf.epochs: input should be greater"),
        ("attacks.pgd.overshoot = 1", "pgd has no option 'overshoot'"),
        ('inputs = "0..1"', "name it with --classifier"),
        ('classifier = "m.keras"\ninputs = "0..1"\nmean = 0.5', "either inputs, or mean and std"),
        ('classifier = "m.keras"\nstd = 0', "std.0: input should be greater than 0"),
        ("attacks.pgd = false\nevidence.images = 0", "nothing would be attacked"),
    ],
)
def test_bad_recipes(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(f'extends = "quick"\n{text}')
    with pytest.raises(InputError, match=r"mine\.toml: .*" + re.escape(message)):
        load_recipe(str(tmp_path / "mine.toml"))


@pytest.mark.parametrize(
    ("typed", "meant"), [("0-255", "0..255"), ("0 to 1", "0..1"), ("-1..1", "-1..1"), (" ImageNet", "imagenet")]
)
def test_inputs_as_they_are_typed(typed, meant):
    assert load_recipe("quick", classifier="m.keras", inputs=typed).inputs == meant


def test_what_a_recipe_says_of_its_model_does_not_pass_to_another(tmp_path):
    (tmp_path / "mine.toml").write_text('extends = "quick"\nclassifier = "a.keras"\ninputs = "0..255"')
    name = str(tmp_path / "mine.toml")
    assert load_recipe(name, classifier=str(tmp_path / "a.keras")).inputs == "0..255"
    assert load_recipe(name, classifier="b.keras").inputs is None
    assert load_recipe(name, mean="[0.1, 0.2, 0.3]").mean == (0.1, 0.2, 0.3)
