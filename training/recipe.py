"""A recipe: how to train and attack to get a study."""

import re
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from planner.errors import InputError, unknown_name
from planner.files import parse_toml, read_bytes
from planner.quantities import parse_number
from planner.schema import Format, Name, Names, Table, validate

DATA_NAMES = ("fashion-mnist", "mnist", "cifar-10", "sample")
DEFAULT_RADII = {"mnist": 1.5, "cifar-10": 0.5}
DEFAULT_RADIUS = 1.0
MAX_EXHAUSTIVE_DEFENSES = 8
ADVERSARY = "clf-variant-4"
"""The stage that trains the network of attacks with `network = "adversary"`."""

Folded = BeforeValidator(lambda value: value.strip().casefold() if isinstance(value, str) else value)
Count = Annotated[int, Field(ge=1, le=10**7)]
Epochs = Annotated[int, Field(ge=1, le=10**4)]
Positive = Annotated[float, Field(gt=0)]
Ids = Annotated[Names, BeforeValidator(lambda v: [str(n).casefold() for n in v] if isinstance(v, list) else v)]
Method = Literal["fgs", "pgd", "deepfool", "cw"]

_OPTIONS = {
    "fgs": {"epsilon"},
    "pgd": {"epsilon", "step_size", "steps"},
    "deepfool": {"steps", "overshoot"},
    "cw": {"steps", "search_steps", "learning_rate", "initial_constant", "abort_early"},
}


class Networks(Table):
    classifier: Annotated[Literal["small", "vgg"], Folded] = "small"
    autoencoder: Annotated[Literal["auto", "dense", "convolutional"], Folded] = "auto"
    reduced: Annotated[Literal["retrain", "upsample"], Folded] = "retrain"
    variants: Annotated[int, Field(ge=0, le=3)] = 0
    squeeze_bits: Annotated[int, Field(ge=1, le=7)] = 3


class Fitting(Table):
    epochs: Epochs
    batch_size: Count = 200
    optimizer: Annotated[Literal["adam", "rmsprop"], Folded] = "adam"
    learning_rate: Positive = 0.001
    decay: Annotated[Literal["none", "inverse-time", "cosine"], Folded] = "none"
    weight_decay: Annotated[float, Field(ge=0)] = 0
    augment: bool = False


class AdversarialFitting(Fitting):
    attack_steps: Annotated[int, Field(ge=1, le=100)] = 2
    stretch: Positive = 1
    forgiveness: Annotated[float, Field(ge=0, le=1)] = 0


class Training(Table):
    clf: Fitting = Fitting(epochs=20)
    dae: Fitting = Fitting(epochs=150)
    ae: Fitting = Fitting(epochs=100, batch_size=500)
    reduced: Fitting = Fitting(epochs=20)
    adv_clf: tuple[AdversarialFitting, ...] = ()
    adv_ae: tuple[AdversarialFitting, ...] = ()
    adv_mlp: tuple[AdversarialFitting, ...] = ()


class DaeExamples(Table):
    """How many training images each attack perturbs for the DAE to learn from."""

    fgs: Annotated[int, Field(ge=0)] = 60_000
    deepfool: Annotated[int, Field(ge=0)] = 60_000
    cw: Annotated[int, Field(ge=0)] = 1_000


class Attack(Table):
    method: Annotated[Method, Folded]
    images: Count = 1000
    targets: Annotated[Literal["all", "single", "plans"], Folded] | tuple[Ids, ...] = "single"
    labels: Annotated[Literal["true", "predicted"], Folded] = "true"
    network: Annotated[Literal["victim", "adversary"], Folded] = "victim"
    epsilon: Positive | None = None
    step_size: Positive | None = None
    steps: Epochs | None = None
    overshoot: Annotated[float, Field(ge=0)] | None = None
    search_steps: Epochs | None = None
    learning_rate: Positive | None = None
    initial_constant: Positive | None = None
    abort_early: bool | None = None

    @model_validator(mode="after")
    def _options_fit_the_method(self) -> Self:
        for option in sorted(set().union(*_OPTIONS.values()) - _OPTIONS[self.method]):
            if getattr(self, option) is not None:
                raise ValueError(f"{self.method} has no option {option!r}")
        return self

    def options(self, radius: float) -> dict[str, Any]:
        """Keyword arguments for the attack. FGS and PGD default to the study's radius."""
        options = self.model_dump(include=_OPTIONS[self.method], exclude_none=True)
        if self.method in ("fgs", "pgd"):
            options.setdefault("epsilon", radius)
        if self.method == "pgd":
            options.setdefault("steps", 20)
            options.setdefault("step_size", 2.5 * options["epsilon"] / options["steps"])
        return options


class Evidence(Table):
    images: Annotated[int, Field(ge=0, le=100_000)] = 0
    every_set_of: Annotated[Ids, Field(max_length=MAX_EXHAUSTIVE_DEFENSES)] = ()
    gallery: Annotated[int, Field(ge=0, le=16)] = 8


class Recipe(Table):
    format: Format = 1
    name: Name = "custom"
    data: str = "fashion-mnist"
    classes: Names = ()
    image_size: tuple[Count, Count] | None = None
    train_images: Count | None = None
    evaluate_on: Annotated[Literal["test", "validation"], Folded] = "test"
    classifier: str | None = None
    code: str | None = None
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    precision: Annotated[Literal["auto", "float32"], Folded] = "auto"
    epsilon: Positive | None = None
    defenses: Ids = ()
    networks: Networks = Networks()
    training: Training = Training()
    dae_examples: DaeExamples = DaeExamples()
    attacks: dict[Annotated[Name, Folded], Attack] = Field(default_factory=dict)
    evidence: Evidence = Evidence()

    @model_validator(mode="after")
    def _attacks_something(self) -> Self:
        if not self.attacks and not self.evidence.images:
            raise ValueError("nothing would be attacked: add an [attacks.NAME] table, or evidence.images")
        if self.classifier and self.evaluate_on == "validation":
            raise ValueError("evaluate_on: your model has probably seen the training images, so use the test split")
        if reserved := {"clean", "joint", "transfer", "tighten"} & set(self.attacks):
            raise ValueError(f"attacks: the name {reserved.pop()!r} is reserved")
        return self

    @property
    def data_name(self) -> str:
        return Path(self.data).name

    @property
    def radius(self) -> float:
        return self.epsilon or DEFAULT_RADII.get(known_as(self.data), DEFAULT_RADIUS)

    def planning_images(self, test_images: int) -> int:
        """How many a study uses, from the start of the shuffled test split. A fifth is always kept for verifying."""
        wanted = max([self.evidence.images, *(attack.images for attack in self.attacks.values())])
        return min(wanted, test_images - test_images // 5)

    def require_trust(self, trust: bool, *, carries_code: bool = False) -> None:
        """For a recipe that came inside a schedule or a folder, where the user did not name its files."""
        named = [path for path in (self.classifier, self.code) if path]
        if (named or carries_code) and not trust:
            raise InputError(
                f"the recipe loads {' and '.join(named) or 'a Python file'}, which can run any code. "
                "If you trust it, pass --trust (in Python, trust=True)"
            )

    def on_data(self, data: str | None) -> Self:
        """The same recipe on a copy of its data. The radius is pinned, since its default follows the data's name."""
        return self.model_copy(update={"data": located_data(data, Path()), "epsilon": self.radius}) if data else self

    def as_table(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)


def bundled_recipes() -> dict[str, Path]:
    folder = Path(str(files("planner.data"))) / "recipes"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def load_recipe(
    name: str,
    *,
    data: str | None = None,
    classifier: str | None = None,
    classes: str | None = None,
    epsilon: str | None = None,
) -> Recipe:
    """A recipe file or a bundled recipe, with options as typed. `paper` on `mnist` means `paper-mnist`."""
    if not Path(name).is_file() and (own := f"{name}-{known_as(data or '')}".casefold()) in bundled_recipes():
        name = own
    changes = {
        "data": data and located_data(data, Path()),
        "classifier": classifier and _located(classifier, Path()),
        "classes": classes and classes.split(","),
        "epsilon": epsilon and parse_number("--epsilon", epsilon),
    }
    table = _read(name, Path(), ()) | {key: value for key, value in changes.items() if value is not None}
    return validate(Recipe, table, name)


def known_as(data: str) -> str:
    """A local copy such as `mnist.npz` or `cifar10/` gets its data set's recipe and radius."""
    stem = Path(data).stem.casefold()
    return "cifar-10" if re.match(r"cifar[-_]?10(?!\d)", stem) else stem


def located_data(data: str, folder: Path) -> str:
    """A data set's name, or an absolute path. A folder named like a data set is written `./mnist`."""
    return data.casefold() if data.casefold() in DATA_NAMES else _located(data, folder)


def _located(path: str, folder: Path) -> str:
    return str((folder / Path(path).expanduser()).resolve())


def _read(name: str, folder: Path, extended_by: tuple[Path, ...]) -> dict[str, Any]:
    path, bundled = folder / Path(name).expanduser(), bundled_recipes()
    if not path.is_file():
        if name.casefold() not in bundled:
            raise InputError(f"{path}: no such file, and " + unknown_name("bundled recipe", name, bundled))
        path = bundled[name.casefold()]
    if path.resolve() in extended_by:
        raise InputError(f"{path}: extends: the recipe extends itself")
    table = _normalise(parse_toml(read_bytes(path), str(path)))
    table.setdefault("name", path.stem)
    for key, locate in ("data", located_data), ("classifier", _located), ("code", _located):
        if isinstance(table.get(key), str):
            table[key] = locate(table[key], path.parent)
    if "extends" not in table:
        return table
    return _merge(_read(str(table.pop("extends")), path.parent, (*extended_by, path.resolve())), table)


def _normalise(table: dict[str, Any], are_names: bool = False) -> dict[str, Any]:
    """Spell keys one way, so that they merge with those of the recipe being extended."""
    normal = {}
    for typed, value in table.items():
        key = typed.casefold() if are_names else typed.casefold().replace("-", "_")
        normal[key] = _normalise(value, key == "attacks") if isinstance(value, dict) else value
    return normal


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Tables merge key by key, and `false` in place of a table removes it."""
    merged = base | changes
    for key, value in changes.items():
        if isinstance(base.get(key), dict) and isinstance(value, dict):
            merged[key] = _merge(base[key], value)
        elif isinstance(base.get(key), dict) and value is False:
            del merged[key]
    return merged
