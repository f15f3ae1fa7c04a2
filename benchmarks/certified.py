"""What a measure folder's certified defenses prove of all test images: python -m benchmarks.certified FOLDER [NAME]

A named defense then meets standard AutoAttack on 1,000 images that are proved safe. That needs
`pip install torch && pip install --no-deps pyautoattack`.
"""

import sys

import numpy as np

from planner import load_study
from planner.files import Array
from planner.study.evidence import is_proved
from planner.training.certificates import interval_radii, lipschitz_radii

from .harness import report
from .subjects import DATA, DEFENSES, FOLDER

AUDITED_IMAGES = 1000


def audit(name: str, images: Array, labels: Array, norm: str, radius: float) -> None:
    import torch
    from pyautoattack import AutoAttack

    from .autoattack import BATCH, Apply, ContiguousGradient, ported

    model = torch.nn.Sequential(Apply(ContiguousGradient.apply), *ported(DEFENSES[name])).eval()
    tensors, classes = torch.tensor(images).permute(0, 3, 1, 2).contiguous(), torch.tensor(labels, dtype=torch.long)
    np.testing.assert_allclose(model(tensors), DEFENSES[name](images), atol=2e-3)
    peer = AutoAttack(model, norm=norm.capitalize(), eps=radius, seed=0)
    examples, _ = peer.run_standard_evaluation(tensors, classes, batch_size=BATCH)
    broken = int((model(examples).argmax(1) != classes).sum())
    report(f"{name}: certified images that AutoAttack breaks", broken, most=0, note=f"of {len(labels):,}")


if __name__ == "__main__":
    study, images = load_study(FOLDER), DATA.test.scaled()
    certificate, radius = {"l2": lipschitz_radii, "linf": interval_radii}[study.norm], study.manifest.epsilon
    assert study.evidence and radius
    for name in sys.argv[2:] or [study.defenses.ids[index] for index in study.evidence.certified]:
        is_right = np.argmax(DEFENSES[name].predict(images, verbose=0), 1) == DATA.test.labels
        radii = is_right * certificate(DEFENSES[name], images, study.norm)
        proved = np.flatnonzero(is_proved(radii, radius))
        note = f"of {len(images):,} images, {is_right.mean():.1%} clean"
        report(f"{name}: certified, %", 100 * len(proved) / len(images), note=note)
        if sys.argv[2:]:  # Those with the least to spare.
            closest = proved[np.argsort(radii[proved])[:AUDITED_IMAGES]]
            audit(name, images[closest], DATA.test.labels[closest], study.norm, radius)
