"""What AutoAttack audits: the models, their radii, and the file of its verdicts."""

import json
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

IMAGES = 500
EVIDENCE_RADII = (1, 0.9, 0.5, 1.5)
"""In radii of the study."""


@dataclass(frozen=True)
class Audited:
    data: str
    radii: dict[str, float]
    is_smooth: bool = True
    defense: str | None = None
    """Its name in the standard recipe, if it comes from there."""


AUDITED = {
    "undefended": Audited("fashion-mnist", {"l2": 0.5, "linf": 0.03}),
    "perceptron": Audited("fashion-mnist", {"l2": 1.0, "linf": 0.1}, defense="adv-mlp-1"),
    "rugged": Audited("mnist", {"l2": 1.5, "linf": 0.15}, is_smooth=False, defense="adv-clf-2"),
    "masked": Audited("fashion-mnist", {"l2": 0.5, "linf": 0.03}, is_smooth=False),
    # These two had no part in choosing the search's settings.
    "convolutional": Audited("cifar-10", {"l2": 0.5, "linf": 8 / 255}),
    "two-classes": Audited("fashion-mnist", {"l2": 1.0, "linf": 0.1}),
}


def verdicts_file(folder: Path, name: str, norm: str, radius: float) -> Path:
    """Named by the model and the images, so that retraining either asks AutoAttack again."""
    digest = sha256(b"".join((folder / f"{name}{suffix}").read_bytes() for suffix in (".keras", ".npz")))
    return folder / f"{name}-{norm}-{radius:.4g}-{digest.hexdigest()[:12]}.json"


def read_verdicts(folder: Path, name: str, norm: str, radius: float) -> dict[str, Any]:
    """`held` has a flag for each image attacked so far, and `seconds` their processor time."""
    path = verdicts_file(folder, name, norm, radius)
    return json.loads(path.read_text()) if path.exists() else {"held": [], "seconds": 0.0}
