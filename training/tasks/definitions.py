"""The tasks. Each is a value that names its inputs by digest, and its type names that of its result."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from planner.files import Array
from planner.norm import Norm

from .. import revisions
from ..artifacts.digests import Digest, key_of
from ..datasets.shards import Shards
from ..effort import Effort
from ..graph import TrainingGraph
from ..inputs import Described, Inputs
from ..progress import Piece
from ..setting import Networks, Results, Setting, Value


class Task[Result]:
    """Work for a worker. One whose result is cached has a `key`, of all that goes into it."""


class Machine(Value, frozen=True):
    hardware: str
    precision: str
    cores: int
    gpus: int
    has_unused_gpu: bool
    versions: dict[str, str]


class Calibration(Value, frozen=True):
    inputs: Inputs
    reason: str
    accuracy: float
    """On the sample, in percent."""
    seconds: float
    """Of one image's forward pass."""


class Attacked(Value, frozen=True):
    examples: Digest
    passes: tuple[int, int]
    """Forward and backward."""


class Judged(Value, frozen=True):
    verdicts: Digest


@dataclass(frozen=True)
class GradientCheck:
    is_bridged: bool
    is_useful: bool
    rounds_pixels: bool


@dataclass(frozen=True)
class Surveyed:
    misread: Array
    """Shaped (image, defense)."""
    rivals: Array
    """The likeliest wrong classes, shaped (image, defense, rank)."""
    gradients: dict[str, GradientCheck]


@dataclass(frozen=True)
class Probed:
    """Per image attacked. `fooled` and `answers` have a column for each defense."""

    closeness: Array
    norms: Array
    fooled: Array
    answers: Array
    examples: dict[int, Array]


@dataclass(frozen=True)
class DescribeMachine(Task[Machine]):
    pass


@dataclass(frozen=True)
class Download(Task[Digest]):
    name: str


@dataclass(frozen=True)
class DescribeModel(Task[Described]):
    setting: Setting


@dataclass(frozen=True)
class PackFunction(Task[Digest]):
    """Run a user's `file.py:function`, and keep the file with the weights that it gave."""

    source: str


@dataclass(frozen=True)
class Calibrate(Task[Calibration]):
    setting: Setting
    sample: Shards
    split: str = "training"


@dataclass(frozen=True)
class ListWork(Task[TrainingGraph]):
    setting: Setting
    train_images: int


@dataclass(frozen=True)
class TimeParts(Task[dict[str, float]]):
    """The seconds of one image's forward pass through each."""

    setting: Setting
    parts: tuple[str, ...]


@dataclass(frozen=True)
class StageWork:
    """All that goes into a stage."""

    setting: Setting
    stage: str
    data: Shards
    results: Results


@dataclass(frozen=True)
class Advance(Task[Piece]):
    work: StageWork
    done: int
    count: int
    state: Digest | None


@dataclass(frozen=True)
class Estimate(Task[float]):
    """Time a few units, for about `seconds`, and extrapolate to all. Missing results get untrained stand-ins."""

    work: StageWork
    seconds: float


@dataclass(frozen=True)
class AddArchitecture(Task[Digest]):
    """Make a snapshot of a stage's last state."""

    work: StageWork
    state: Digest


@dataclass(frozen=True)
class RunAttack(Task[Attacked]):
    networks: Networks
    targets: tuple[str, ...]
    images: Shards
    method: str
    options: Mapping[str, float | int | bool | str]
    starts: tuple[Digest, ...] = ()
    predicted_labels: bool = False

    def key(self) -> str:
        aimed_at = list(map(self.networks.contents, self.targets))
        how = self.method, revisions.ATTACKS[self.method], dict(self.options), self.starts, self.predicted_labels
        return key_of(aimed_at, self.images, how)


@dataclass(frozen=True)
class Judge(Task[Judged]):
    """On every defense. Without `examples`, the images themselves are judged."""

    networks: Networks
    images: Shards
    examples: Digest | None
    radius: float | None

    def key(self) -> str:
        defenses = list(map(self.networks.contents, self.networks.defenses))
        how = self.networks.setting.recipe.norm, self.radius, revisions.JUDGING
        return key_of(defenses, self.images, self.examples, how)


@dataclass(frozen=True)
class Certify(Task[dict[str, Array]]):
    """For each defense that has a certificate: per image, the radius within which it is proved right, or 0."""

    networks: Networks
    images: Shards
    norm: Norm


@dataclass(frozen=True)
class Survey(Task[Surveyed]):
    networks: Networks
    images: Shards


@dataclass(frozen=True)
class Probe(Task[Probed]):
    """One descent for these rows of the images, judged on every defense. Without an effort, the joint attack."""

    networks: Networks
    images: Shards
    targets: tuple[str, ...]
    rows: Array
    rivals: Array
    norm: Norm
    radius: float
    effort: Effort | None
    seed: int
    deadline: float
    shown: int
    """The examples of rows below this come back too."""


@dataclass(frozen=True)
class Predict(Task[Array]):
    """Only for a local worker, like the tasks below: they read the folder."""

    folder: Path
    trust: bool
    images: Array


@dataclass(frozen=True)
class PredictRadii(Task[Array]):
    folder: Path
    trust: bool
    images: Array


@dataclass(frozen=True)
class Export(Task[str]):
    folder: Path
    trust: bool
    target: Path
