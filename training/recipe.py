"""A recipe: how to train and attack to get a study."""

import re
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from planner.errors import InputError
from planner.norm import parse_norm
from planner.schema import Format, Name, Names, NormName, Radius, Section, validate

from .model_kinds import Kind, kind_of
from .radii import typed_radius, usual_radius

_RADII_BY_DATA = {"l2": {"mnist": 1.5, "cifar-10": 0.5}, "linf": {"mnist": 0.3}}
MAX_EXHAUSTIVE_DEFENSES = 8
ADVERSARY = "clf-variant-4"
"""The stage that trains the network of attacks with `network = "adversary"`."""

Folded = BeforeValidator(lambda value: value.strip().casefold() if isinstance(value, str) else value)
Count = Annotated[int, Field(ge=1, le=10**7)]
Epochs = Annotated[int, Field(ge=1, le=10**4)]
Positive = Annotated[float, Field(gt=0)]
Length = Annotated[Radius, Field(gt=0)]
Ids = Annotated[Names, BeforeValidator(lambda v: [str(n).casefold() for n in v] if isinstance(v, list) else v)]
Method = Literal["fgs", "pgd", "deepfool", "cw"]
Resize = Literal["antialiased", "bilinear", "nearest", "bicubic"]
Convention = Annotated[
    Literal["0..1", "0..255", "-1..1", "imagenet", "caffe"],
    BeforeValidator(lambda v: re.sub(r"(?<=\d) *(-|to|\.{2,}) *(?=\d)", "..", str(v).strip().casefold())),
]
PerChannel = BeforeValidator(lambda v: v if isinstance(v, list | tuple) else re.findall(r"[^\s,;()\[\]]+", str(v)))


def _sides(typed: Any) -> Any:
    """One number is a square."""
    sides = (
        re.split(r"\s*[x\N{MULTIPLICATION SIGN},\s]\s*", str(typed).strip().casefold())
        if isinstance(typed, str | int)
        else typed
    )
    return [*sides, *sides] if isinstance(sides, list) and len(sides) == 1 else sides


_OPTIONS = {
    "fgs": {"epsilon"},
    "pgd": {"epsilon", "step_size", "steps"},
    "deepfool": {"steps", "overshoot"},
    "cw": {"steps", "search_steps", "learning_rate", "initial_constant", "abort_early"},
}


class Architectures(Section):
    classifier: Annotated[Literal["small", "vgg"], Folded] = "small"
    autoencoder: Annotated[Literal["auto", "dense", "convolutional"], Folded] = "auto"
    reduced: Annotated[Literal["retrain", "upsample"], Folded] = "retrain"
    variants: Annotated[int, Field(ge=0, le=3)] = 0
    squeeze_bits: Annotated[int, Field(ge=1, le=7)] = 3


class Fitting(Section):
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


class Training(Section):
    clf: Fitting = Fitting(epochs=20)
    dae: Fitting = Fitting(epochs=150)
    ae: Fitting = Fitting(epochs=100, batch_size=500)
    reduced: Fitting = Fitting(epochs=20)
    adv_clf: tuple[AdversarialFitting, ...] = ()
    adv_ae: tuple[AdversarialFitting, ...] = ()
    adv_mlp: tuple[AdversarialFitting, ...] = ()


class Rung(Section):
    """One snapshot of a family."""

    steps: Count
    """Of the trunk, from its start."""
    cooldown: Count | None = None
    stop: Count | None = None
    """The step at which the cooldown ends early, with its rate still above zero."""
    stretch: Positive = 1

    @model_validator(mode="before")
    @classmethod
    def _from_steps_alone(cls, value: Any) -> Any:
        return {"steps": value} if isinstance(value, int) else value

    @property
    def whole_cooldown(self) -> int:
        return self.cooldown or max(1, self.steps // 3)

    @property
    def cooling(self) -> int:
        """The steps that the cooldown takes."""
        return min(self.whole_cooldown, self.stop or self.whole_cooldown)


def snapshot_name(family: str, number: int) -> str:
    return f"{family}-{number}"


def trunk_name(family: str, number: int) -> str:
    return f"{family}-trunk-{number}"


class DaeExamples(Section):
    """How many training images each attack perturbs for the DAE to learn from."""

    fgs: Annotated[int, Field(ge=0)] = 60_000
    deepfool: Annotated[int, Field(ge=0)] = 60_000
    cw: Annotated[int, Field(ge=0)] = 1_000


class Attack(Section):
    method: Annotated[Method, Folded]
    images: Count = 1000
    targets: Annotated[Literal["all", "single", "plans"], Folded] | tuple[Ids, ...] = "single"
    labels: Annotated[Literal["true", "predicted"], Folded] = "true"
    network: Annotated[Literal["victim", "adversary"], Folded] = "victim"
    epsilon: Length | None = None
    step_size: Length | None = None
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

    def options(self, norm: str, radius: float) -> dict[str, Any]:
        """Keyword arguments for the attack. FGS and PGD have the study's norm, and by default its radius."""
        options = self.model_dump(include=_OPTIONS[self.method], exclude_none=True)
        if self.method in ("fgs", "pgd"):
            options = {"norm": norm, "epsilon": radius} | options
        if self.method == "pgd":
            options.setdefault("steps", 20)
            options.setdefault("step_size", 2.5 * options["epsilon"] / options["steps"])
        return options


class JointAttacks(Section):
    images: Annotated[int, Field(ge=0, le=100_000)] = 0
    every_set_of: Annotated[Ids, Field(max_length=MAX_EXHAUSTIVE_DEFENSES)] = ()
    gallery: Annotated[int, Field(ge=0, le=16)] = 8


class Recipe(Section):
    """How to train and attack: the data, the user's own files, and every setting."""

    format: Format = 1
    name: Name = "custom"
    data: str = "fashion-mnist"
    classes: Names = ()
    image_size: Annotated[tuple[Count, Count], BeforeValidator(_sides)] | None = None
    train_images: Count | None = None
    evaluate_on: Annotated[Literal["test", "validation"], Folded] = "test"
    classifier: str | None = None
    inputs: Convention | None = None
    mean: Annotated[tuple[float, ...], PerChannel] | None = None
    std: Annotated[tuple[Positive, ...], PerChannel] | None = None
    head: str | None = None
    resize: Annotated[Resize, Folded] | None = None
    crop: Annotated[float, Field(gt=0, le=1)] | None = None
    """The share of an image's shorter side that is kept, about its centre. Without it, images are stretched."""
    code: str | None = None
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    precision: Annotated[Literal["auto", "float32"], Folded] = "auto"
    norm: NormName = "l2"
    epsilon: Length | None = None
    defenses: Ids = ()
    networks: Architectures = Architectures()
    training: Training = Training()
    dae_examples: DaeExamples = DaeExamples()
    attacks: dict[Annotated[Name, Folded], Attack] = Field(default_factory=dict)
    evidence: JointAttacks = JointAttacks()
    families: dict[Name, dict[str, Any]] = Field(default_factory=dict)
    anytime: dict[Annotated[Name, Folded], Annotated[tuple[Rung, ...], Field(max_length=40)]] = Field(
        default_factory=dict
    )
    class_balance: Annotated[float, Field(ge=0, le=1)] = 0.5
    hold_out: bool = False

    @model_validator(mode="before")
    @classmethod
    def _radius_suits_the_norm(cls, table: Any) -> Any:
        if isinstance(table, dict) and table.get("epsilon") is not None:
            typed_radius("epsilon", table["epsilon"], parse_norm(table["norm"]) if "norm" in table else None)
        return table

    @model_validator(mode="after")
    def _attacks_something(self) -> Self:
        if not self.attacks and not self.evidence.images:
            raise ValueError("nothing would be attacked: add an [attacks.NAME] table, or evidence.images")
        if self.classifier and self.evaluate_on == "validation":
            raise ValueError("evaluate_on: your model has probably seen the training images, so use the test split")
        if reserved := {"clean", "joint", "transfer", "tighten"} & set(self.attacks):
            raise ValueError(f"attacks: the name {reserved.pop()!r} is reserved")
        return self

    @model_validator(mode="after")
    def _rungs_rise(self) -> Self:
        for name, rungs in self.anytime.items():
            if any(later.steps <= earlier.steps for earlier, later in pairwise(rungs)):
                raise ValueError(f"anytime.{name}: steps count from the start, so each must be more than the last")
        return self

    @model_validator(mode="after")
    def _inputs_are_stated_once(self) -> Self:
        if not self.classifier and (self.inputs or self.mean or self.std or self.head):
            raise ValueError("inputs, mean, std and head describe your own model; name it with --classifier")
        if self.inputs and (self.mean or self.std):
            raise ValueError("give either inputs, or mean and std")
        if self.mean and self.std and 1 != len(self.mean) != len(self.std) != 1:
            raise ValueError("mean and std need one figure each, or one for each channel")
        return self

    @property
    def resizing(self) -> Resize:
        """A Keras model has probably seen images as `image_dataset_from_directory` resizes them."""
        return self.resize or ("bilinear" if self.model_kind == "keras" else "antialiased")

    @property
    def resizing_text(self) -> str:
        return f"--resize {self.resizing}" + (f" --crop {self.crop:g}" if self.crop else "")

    @property
    def model_kind(self) -> Kind | None:
        return kind_of(self.classifier) if self.classifier else None

    @property
    def data_name(self) -> str:
        return Path(self.data).name

    @property
    def radius(self) -> float:
        return self.radius_for((28, 28, 1))

    def radius_for(self, shape: tuple[int, ...]) -> float:
        # Stored recipes and schedules leave out an L2 radius of 1, whatever their images.
        usual = 1.0 if self.norm == "l2" else usual_radius(self.norm, shape)
        return self.epsilon or _RADII_BY_DATA[self.norm].get(known_as(self.data), usual)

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

    def family[Table: BaseModel](self, name: str, schema: type[Table]) -> Table:
        """The table `[families.NAME]`, checked against a schema that the family's own file declares."""
        return validate(schema, self.families.get(name, {}), f"recipe {self.name}: families.{name}")

    def as_table(self) -> dict[str, Any]:
        unused = {name for name in ("families", "anytime", "hold_out") if not getattr(self, name)}
        unused |= {"class_balance"} if self.class_balance == 0.5 else set()
        return self.model_dump(mode="json", exclude_none=True, exclude=unused)


def known_as(data: str) -> str:
    """A local copy such as `mnist.npz` or `cifar10/` gets its data set's recipe and radius."""
    stem = Path(data).stem.casefold()
    return "cifar-10" if re.match(r"cifar[-_]?10(?!\d)", stem) else stem
