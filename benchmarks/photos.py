"""A ResNet-50 on full-size photos: python -m benchmarks.photos CIFAR_10_FOLDER FOLDER [PART ...]

The parts are bridge, evaluating, autoattack, hardening and size. The photos are CIFAR-10's, enlarged. It downloads
`microsoft/resnet-50`, and autoattack needs `pip install --no-deps pyautoattack`.
"""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from joblib import Parallel, delayed
from PIL import Image

from planner.training import evaluate
from planner.training.backend import tf
from planner.training.datasets.splits import load_test_images
from planner.training.inputs import CONVENTIONS, Described
from planner.training.models.foreign.torch_import import torch
from planner.training.models.foreign.torch_model import TorchModel
from planner.training.recipe import Recipe

from .harness import report, timed

# isort: split
import transformers

CIFAR, FOLDER = Path(sys.argv[1]), Path(sys.argv[2])
MODEL, PHOTOS, CLASSES = FOLDER / "resnet", FOLDER / "photos", ("airplane", "automobile", "bird", "cat")
THREAT = "--norm", "linf", "--epsilon", "4/255"
IMAGENET = CONVENTIONS["imagenet"]


def enlarge(target: Path, classes: tuple[str, ...], counts: dict[str, int], side: int) -> None:
    def one_folder(split: str, name: str, source: Path = CIFAR) -> None:
        (target / split / name).mkdir(parents=True, exist_ok=True)
        for path in sorted((source / split / name).iterdir())[: counts[split]]:
            Image.open(path).resize((side, side), Image.Resampling.BICUBIC).save(
                target / split / name / path.name, quality=92
            )

    if not target.exists():
        Parallel(-1)(delayed(one_folder)(split, name) for split in counts for name in classes)


def prepare() -> None:
    """The head is fitted to the features of 400 training photos."""
    enlarge(PHOTOS, CLASSES, {"train": 2000, "test": 250}, 256)
    if MODEL.exists():
        return
    names = {"id2label": dict(enumerate(CLASSES)), "label2id": {name: n for n, name in enumerate(CLASSES)}}
    model = transformers.AutoModelForImageClassification.from_pretrained(
        "microsoft/resnet-50", ignore_mismatched_sizes=True, **names
    )
    processor = transformers.AutoImageProcessor.from_pretrained("microsoft/resnet-50")
    paths = np.array([sorted((PHOTOS / "train" / name).iterdir())[:100] for name in CLASSES])
    with torch.no_grad():
        batches = (processor(list(map(Image.open, part)), return_tensors="pt") for part in paths.reshape(-1, 10))
        features = torch.cat([model.eval().resnet(**batch).pooler_output for batch in batches])
    optimizer, labels = torch.optim.AdamW(model.classifier.parameters(), 0.003), torch.arange(4).repeat_interleave(100)
    for _ in range(200):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model.classifier(features), labels).backward()
        optimizer.step()
    model.save_pretrained(MODEL)
    processor.save_pretrained(MODEL)


def resnet() -> Any:
    return transformers.AutoModelForImageClassification.from_pretrained(MODEL).eval().requires_grad_(False)


def planner(*arguments: object) -> tuple[float, float, dict[str, Any]]:
    """Its seconds, the most gigabytes that its processes held together, and its JSON."""
    command = [Path(sys.executable).with_name("planner"), *map(str, arguments), "--format", "json"]
    started, peak = time.perf_counter(), 0
    with (FOLDER / "printed.json").open("w") as printed:
        process = psutil.Popen(command, stdout=printed)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
            time.sleep(0.25)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - started, peak / 1e9, json.loads((FOLDER / "printed.json").read_text())


def bridge() -> None:
    module, ours, images = resnet(), TorchModel(resnet()), np.random.default_rng(0).random((8, 224, 224, 3), np.float32)

    @tf.function(autograph=False)
    def bridged(batch: Any) -> Any:
        with tf.GradientTape() as tape:
            tape.watch(batch)
            total = tf.reduce_sum(ours(batch)["logits"][:, 0])
        return tape.gradient(total, batch)

    def ratio(layout: Any) -> float:
        batch = torch.tensor(images).permute(0, 3, 1, 2).clone(memory_format=layout).requires_grad_()
        module.to(memory_format=layout)
        return (
            timed(lambda: bridged(tf.constant(images)))[0]
            / timed(lambda: module(batch).logits[:, 0].sum().backward())[0]
        )

    for name, layout in ("as it comes", torch.contiguous_format), ("with channels last", torch.channels_last):
        report(f"The bridge's time / PyTorch's, {name}", np.median([ratio(layout) for _ in range(5)]), most=1.2)


def evaluating() -> None:
    seconds, memory, found = planner("evaluate", MODEL, "--data", PHOTOS, "--images", 200, *THREAT)
    note = f"{found['clean']:.1f}% clean, {found['threats'][0]['worst_case']:.1f}% hold, {memory:.1f} GB"
    report("planner evaluate, 200 photos: seconds", seconds, most=240, note=note)


def autoattack() -> None:
    from pyautoattack import AutoAttack

    from .autoattack import Apply

    ours = evaluate(MODEL, PHOTOS, norm="linf", epsilon="4/255", images=20)
    recipe = Recipe(data=str(PHOTOS), resize="bicubic", crop=0.875, evidence={"images": 1})
    test, module = load_test_images(recipe, dict, Described(shape=(224, 224, 3)), 1000).images[:20], resnet()
    scale, offset = (torch.tensor(values)[:, None, None] for values in (IMAGENET.scale, IMAGENET.offset))
    model = Apply(lambda x: module(x * scale + offset).logits)
    images, labels = torch.tensor(test.scaled()).permute(0, 3, 1, 2).contiguous(), torch.tensor(test.labels).long()
    peer = AutoAttack(model, norm="Linf", eps=4 / 255, seed=0)
    peer.apgd_targeted.n_target_classes = peer.fab.n_target_classes = len(CLASSES) - 1
    seconds, (examples, _) = timed(lambda: peer.run_standard_evaluation(images, labels, batch_size=10))
    held = 100 * float((model(examples).argmax(1) == labels).float().mean())
    report(
        "20 photos: what holds, less AutoAttack's figure",
        ours.threats[0].worst_case - held,
        most=0,
        note=f"its {held:.0f}%",
    )
    report(
        "20 photos: times as fast",
        seconds / ours.seconds,
        least=10,
        note=f"{ours.seconds:.1f} s against {seconds:.0f} s",
    )


def hardening() -> None:
    options = "--classifier", MODEL, "--data", PHOTOS, "--budget", "10m", "--output", FOLDER / "hardened"
    seconds, memory, found = planner("harden", *options, *THREAT)
    report("planner harden --budget 10m: seconds", seconds, most=630, note=f"{memory:.1f} GB")
    note = f"{found['hardening']['deployed']}; {found['clean']:.1f}% clean, {found['images']} images"
    report("  balanced worst case over guessing, points", found["balanced"] - 25, least=15, note=note)


def size() -> None:
    every = tuple(sorted(path.name for path in (CIFAR / "train").iterdir()))
    for count, budgets in (1250, ["45s"]), (5000, ["150s", "175s"]):
        enlarge(data := FOLDER / f"photos-{count}", every, {"train": count, "test": 50}, 224)
        earlier = 0.0
        for budget in budgets:
            options = "--data", data, "--budget", budget, "--output", FOLDER / f"hardened-{count}"
            _, memory, found = planner("harden", *options, *THREAT)
            reading = found["hardening"]["seconds"]["start-up and reading"]
            note = f"start-up and reading {reading - earlier:.0f} s; {found['worst_case']:.1f}% hold"
            report(f"harden on {10 * count:,} photos{', again' if earlier else ''}: GB", memory, most=4, note=note)
            earlier = reading


if __name__ == "__main__":
    prepare()
    for part in bridge, evaluating, autoattack, hardening, size:
        if part.__name__ in sys.argv[3:] or not sys.argv[3:]:
            part()
