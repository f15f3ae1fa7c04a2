"""The commands that need TensorFlow: measure, run, verify, predict and export."""

import shlex
from pathlib import Path
from typing import Any

import click

from ..errors import require_extra
from .options import together

_data = click.option("--data", metavar="NAME|PATH", help="fashion-mnist, mnist, cifar-10, IDX files, .npz or class folders.")
_trust = click.option("--trust", is_flag=True, help="Allow the recipe's own model or Python file to run.")
_cluster = together(
    click.option("--workers", "count", type=click.IntRange(1, 256), metavar="N", help="Use a local Dask cluster of N."),
    click.option("--scheduler", metavar="ADDRESS", help="Use your own Dask cluster."),
)


def _require_training() -> None:
    require_extra("train", "tensorflow", "keras", "cleverhans", "filelock", "tqdm", "cpuinfo", "psutil", "scipy")


@click.command()
@click.option("--recipe", default="standard", show_default=True, metavar="NAME|FILE", help="quick, standard, paper or a file.")
@_data
@click.option("--classifier", metavar="FILE", help="Your trained .keras model. Loading it can run code.")
@click.option("--classes", metavar="A,B,...", help="The class names, in the order of the model's outputs.")
@click.option("--epsilon", metavar="RADIUS", help="The L2 radius to train for and to plan at.")
@click.option("--output", type=Path, default="study", show_default=True, metavar="DIR", help="The study's folder.")
@_cluster
@click.option("--force", is_flag=True, help="Use a folder that holds other files, or replace an edited study.")
def measure(recipe: str, output: Path, count: int | None, scheduler: str | None, force: bool, **changes: Any) -> None:
    """Train and attack, to get a study. The same command resumes."""
    _require_training()
    from planner.training.coordinator import Workers
    from planner.training.measuring.measure import measure as measure_study
    from planner.training.recipe import load_recipe

    study = measure_study(load_recipe(recipe, **changes), output, Workers(count, scheduler), force=force)
    click.echo(f"Wrote a study of {len(study.components)} components and {len(study.defenses)} defenses to {output}.")
    if shared := study.manifest.provenance.get("timed_beside_other_work"):
        click.echo(f"Other work shared the cores with {', '.join(shared)}, so those costs are too high or absent.")
    if study.evidence and (missed := sum(study.evidence.missed.values())):
        click.echo(f"Joint attacks missed {missed} images, over all target sets. Plans say where that matters.")
    click.echo(f"Next: planner plan --study {shlex.quote(str(output))} --budget 400s")


COMMANDS = [measure]
