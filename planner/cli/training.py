"""The commands that need TensorFlow: evaluate, harden, measure, run, verify, predict and export."""

import shlex
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import PlannerError, require_extra
from ..output.exports import as_json
from .options import Destination, output, together

if TYPE_CHECKING:
    from ..study.model import Study

_DATA_HELP = "Class folders, a CSV of files and labels, .npz, IDX files, or sample, fashion-mnist, mnist or cifar-10."
_data = click.option("--data", metavar="NAME|PATH", help=_DATA_HELP)
_classifier = click.option(
    "--classifier", metavar="FILE", help="Your trained model, named as for evaluate. Loading it can run code."
)
_classes = click.option(
    "--classes", metavar="A,B,...", help="The names of all the model's outputs, in order; or a .txt file of them."
)
_feeding = together(
    click.option("--inputs", metavar="NAME", help="What your model takes: 0..1, 0..255, -1..1, imagenet or caffe."),
    click.option("--mean", metavar="M[,M,M]", help="Or it takes (pixels - mean) / std, with pixels from 0 to 1."),
    click.option("--std", metavar="S[,S,S]", help="See --mean."),
    click.option("--head", metavar="NAME", help="The output that classifies, if your model has several."),
    click.option("--resize", metavar="METHOD", help="For image files: bilinear, nearest, antialiased or bicubic."),
    click.option(
        "--crop", metavar="SHARE", help="Keep this much of the shorter side, such as 0.875, and do not stretch."
    ),
    click.option("--image-size", metavar="N[xN]", help="Height and width for image files, if no model fixes them."),
)
_code = click.option("--code", metavar="FILE", help="A Python file that defines your model's custom layers.")
_trust = click.option("--trust", is_flag=True, help="Allow the recipe's own model or Python file to run.")
_cluster = together(
    click.option("--workers", "count", type=click.IntRange(1, 256), metavar="N", help="Use a local Dask cluster of N."),
    click.option("--scheduler", metavar="ADDRESS", help="Use your own Dask cluster."),
)
_assessment = together(
    click.option("--images", type=int, default=1000, metavar="N", help="At most this many; default 1,000."),
    click.option("--time-limit", metavar="TIME", help="Stop then, with what is known."),
    click.option("--require", metavar="PERCENT", help="Exit with status 1 unless each radius's figure reaches this."),
    click.option(
        "--objective",
        metavar="NAME",
        help="The figure that --require checks: worst-case, balanced or certified. Default: worst-case, or certified "
        "for a run that was planned so.",
    ),
    click.option("--examples/--no-examples", default=True, help="Whether an HTML report shows some of your images."),
    output(("text", "json", "markdown", "html")),
)


def _require_training() -> None:
    require_extra(
        "train",
        "tensorflow",
        "keras",
        "cleverhans",
        "filelock",
        "tqdm",
        "cpuinfo",
        "psutil",
        "scipy",
        "joblib",
        "platformdirs",
    )


@click.command()
@click.argument("model", type=Path)
@_data
@click.option("--norm", metavar="l2|linf", help="Default: both, or l2 if you give --epsilon.")
@click.option("--epsilon", multiple=True, metavar="RADIUS", help="Such as 0.5 or 8/255. Repeatable.")
@_assessment
@_feeding
@_classes
@_code
@_trust
def evaluate(destination: Destination, **options: Any) -> None:
    """Attack a model on test images, to see what it holds.

    MODEL is a .keras, .h5, .pt2, TorchScript or .onnx file; FILE.py:FUNCTION, which returns a PyTorch module; a
    Hugging Face folder, or hf:NAME; or a folder of `planner run`. Loading a model can run code.
    """
    _require_training()
    from planner.training.commands.evaluating.functions import evaluate as evaluate_model

    _assess(evaluate_model, destination, options)


def _assess(work: Callable[..., Any], destination: Destination, options: dict[str, Any]) -> None:
    """A result that falls short is printed too, and so is one that goes to a file."""
    from planner.training.commands.evaluating.functions import BelowRequirement
    from planner.training.commands.evaluating.report import rendered

    failure, file = None, destination.file
    try:
        found = work(output=file, format=destination.format, force=destination.force, **options)
    except BelowRequirement as error:
        found, failure = error.evaluation, error
    printed = Destination("text" if file else destination.format, None, False)
    printed.write(rendered(found, printed.format, with_examples=options["examples"]))
    if file:
        click.echo(f"Wrote {file}", err=True)
    if failure:
        raise failure


@click.command()
@click.option("--data", required=True, metavar="NAME|PATH", help=_DATA_HELP)
@click.option(
    "--budget", required=True, metavar="TIME", help="For the whole command. Time already spent in DIR counts."
)
@click.option("--output", type=Path, default="hardened", show_default=True, metavar="DIR", help="The run's folder.")
@_classifier
@click.option("--norm", metavar="l2|linf", help="The norm of the radius. Default: l2.")
@click.option("--epsilon", metavar="RADIUS", help="Such as 0.5 or 8/255. Default: the usual one for such images.")
@click.option("--objective", default="worst-case", metavar="NAME", help="worst-case (default), balanced or certified.")
@click.option("--min-clean", metavar="PERCENT", help="A floor on clean accuracy.")
@click.option("--family", multiple=True, metavar="NAME", help="Try only this one, such as fine-tuned. Repeatable.")
@_feeding
@_classes
@_code
@_cluster
@click.option("--format", "file_format", type=click.Choice(["text", "json", "markdown"], case_sensitive=False))
@click.option("--force", is_flag=True, help="Use a folder that holds other files, or start anew in one.")
def harden(file_format: str | None, count: int | None, **options: Any) -> None:
    """Train, deploy and verify the best defense that the budget allows.

    The same command resumes, and a larger budget goes on from there.
    """
    _require_training()
    from planner.training.commands.evaluating.functions import BelowRequirement
    from planner.training.commands.evaluating.report import rendered
    from planner.training.commands.hardening.functions import harden as harden_model

    printed, folder = Destination(file_format or "text", None, False), options["output"]
    try:
        found = harden_model(workers=count, **options)
    except BelowRequirement as error:
        printed.write(rendered(error.evaluation, printed.format))
        raise
    printed.write(rendered(found, printed.format))
    click.echo(f"Wrote {folder / 'report.html'}. See the curves: planner ui {shlex.quote(str(folder))}", err=True)


@click.command()
@click.option(
    "--recipe", default="standard", show_default=True, metavar="NAME|FILE", help="quick, standard, paper or a file."
)
@_data
@_classifier
@_feeding
@_classes
@click.option("--norm", metavar="l2|linf", help="The norm of the radius. Default: the recipe's, or l2.")
@click.option("--epsilon", metavar="RADIUS", help="The radius to train for and to plan at, such as 0.5 or 8/255.")
@click.option("--output", type=Path, default="study", show_default=True, metavar="DIR", help="The study's folder.")
@_cluster
@click.option("--force", is_flag=True, help="Use a folder that holds other files, or replace an edited study.")
@click.option("--dry-run", is_flag=True, help="List the work with an estimate of its time, and stop.")
def measure(
    recipe: str, output: Path, count: int | None, scheduler: str | None, force: bool, dry_run: bool, **changes: Any
) -> None:
    """Train and attack, to get a study. The same command resumes."""
    _require_training()
    from planner.training.commands.measuring.measure import measure as measure_study
    from planner.training.commands.project import Workers
    from planner.training.recipe_file import files_of, load_recipe

    loaded, workers = load_recipe(recipe, **changes), Workers(count, scheduler)
    study = measure_study(loaded, output, workers, recipe_files=files_of(recipe), force=force, dry_run=dry_run)
    if study is None:
        return
    _print_frontier(study)
    click.echo(f"Wrote a study of {len(study.components)} components and {len(study.defenses)} defenses to {output}.")
    if fed := study.manifest.provenance.get("classifier_fed_with"):
        own = [f"{study.matrix.clean[study.defenses.index('none')]:.1f}% clean, "] if "none" in study.defenses else []
        click.echo(f"Your model: {''.join(own)}with {fed}.")
    if shared := study.manifest.provenance.get("timed_beside_other_work"):
        click.echo(f"Other work shared the hardware with {', '.join(shared)}, so those costs are too high or absent.")
    if study.evidence and (missed := sum(study.evidence.missed.values())):
        click.echo(f"Joint attacks missed {missed} images, over all target sets. Plans say where that matters.")
    click.echo(f"Next: planner plan --study {shlex.quote(str(output))} --budget 400s")


def _print_frontier(study: Study) -> None:
    from ..clock import SEARCH_SECONDS
    from ..output.document import as_text
    from ..output.study_reports import frontier_blocks
    from ..search.planning import frontier
    from ..search.problem import Problem
    from ..search.request import Request

    with suppress(PlannerError):  # A study that lacks a cost has none, and the lines that follow say so.
        problem = Problem(study, Request(), SEARCH_SECONDS)
        click.echo(as_text(frontier_blocks(problem, frontier(problem))))


@click.command()
@click.argument("schedule")
@click.option("--output", type=Path, default="run", show_default=True, metavar="DIR", help="The run's folder.")
@click.option("--budget", metavar="TIME", help="In place of the schedule's budget. Time already spent in DIR counts.")
@click.option("--step", metavar="COMPONENT", help="Train just this and what it requires, without a deadline.")
@_data
@_classifier
@_feeding
@click.option("--relative-to", type=Path, metavar="DIR", help="Where the schedule's paths start. Default: its folder.")
@click.option("--reuse", type=Path, multiple=True, metavar="DIR", help="Also take trained components from here.")
@click.option("--no-reuse", is_flag=True, help="Take nothing from the folder of the schedule's study.")
@_cluster
@_trust
@click.option("--force", is_flag=True, help="Use a folder that holds other files, or another schedule's run.")
def run(schedule: str, output: Path, **options: Any) -> None:
    """Train a schedule within its budget. The same command resumes.

    SCHEDULE is the JSON of `planner plan`, or - for standard input.
    """
    _require_training()
    from planner.training.commands.project import Workers
    from planner.training.commands.running.run import RunOptions
    from planner.training.commands.running.run import run as run_schedule

    from ..durations import parse_duration
    from ..output.document import as_text
    from ..schedule_file import read_schedule

    # A script's background jobs start with Ctrl-C ignored, and would train on after the script has ended.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    budget, base = options.pop("budget"), options.pop("relative_to")
    chosen = RunOptions(
        workers=Workers(options.pop("count"), options.pop("scheduler")),
        bases=[base or Path(schedule).parent, Path()],
        budget=None if budget is None else parse_duration(budget),
        reuses_study=not options.pop("no_reuse"),
        **{name: options.pop(name) for name in ("step", "reuse", "trust", "force")},
        changes=options,
    )
    report, succeeded = run_schedule(read_schedule(schedule), output, chosen)
    click.echo(as_text(report), nl=False)
    if not succeeded:
        raise PlannerError("the deadline came before any defense was ready; what was trained is saved")


@click.command()
@click.argument("folder", type=Path, metavar="DIR")
@click.option("--norm", metavar="l2|linf", help="In place of the plan's norm.")
@click.option("--epsilon", multiple=True, metavar="RADIUS", help="In place of the plan's radius. Repeatable.")
@_assessment
@_data
@_trust
def verify(destination: Destination, **options: Any) -> None:
    """Attack a run's mix on test images that planning never used."""
    _require_training()
    from planner.training.commands.evaluating.functions import verify as verify_run

    _assess(verify_run, destination, options)


@click.command()
@click.argument("folder", type=Path, metavar="DIR")
@click.argument("images", type=click.Path(exists=True, path_type=Path), nargs=-1, required=True)
@_trust
@click.option("--format", "file_format", type=click.Choice(["csv", "json"], case_sensitive=False), default="csv")
@click.option("--radius", is_flag=True, help="Add the radius within which each answer provably cannot change.")
def predict(folder: Path, images: tuple[Path, ...], trust: bool, file_format: str, radius: bool) -> None:
    """Classify images with a run's mix.

    IMAGES are image files, folders of them, or .npy or .npz arrays.
    """
    _require_training()
    from planner.training.commands.predict import predict as classify

    from ..output.document import Table, as_csv

    answers = classify(folder, images, trust=trust, with_radii=radius)
    table = Table(list(answers[0]) if answers else ["image", "class"], [list(row.values()) for row in answers])
    click.echo(as_json({"predictions": answers}) if file_format == "json" else as_csv(table), nl=False)


@click.command()
@click.argument("folder", type=Path, metavar="DIR")
@click.option(
    "--output",
    type=Path,
    required=True,
    metavar="PATH",
    help="A new .keras, .onnx or .safetensors file, or a new folder for a SavedModel.",
)
@_trust
def export(folder: Path, output: Path, trust: bool) -> None:
    """Write a run's defense as a model that needs nothing of ours."""
    _require_training()
    from planner.training.commands.predict import export as export_run

    click.echo(f"Wrote {output}. {export_run(folder, output, trust=trust)}")


COMMANDS = [evaluate, harden, measure, run, verify, predict, export]
