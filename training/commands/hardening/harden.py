"""The command from start to end: its folder, its clock, the race, and verifying the winner."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from math import ceil, prod
from pathlib import Path

from pydantic import Field

from planner.errors import InputError, NothingFits, PlannerError
from planner.files import write_atomically
from planner.norm import radius_text
from planner.scoring.forecast import AHEAD
from planner.search.request import Request
from planner.study.folder import MANIFEST
from planner.study.names import Roster, folded

from ...artifacts.digests import key_of
from ...artifacts.folder import HARDEN_FILE, NETWORKS_FILE, RUN_FILE, Folder
from ...radii import usual_radius
from ...recipe import Recipe, Rung, known_as
from ...serving.records import Trained
from ...setting import Value
from ...tasks.executor import Stopped
from ..console import progress_bar, say
from ..evaluating.assess import UNDEFENDED, Wishes, assess
from ..evaluating.evaluation import Evaluation, Hardening
from ..evaluating.report import rendered
from ..evaluating.verify import deployed_subject
from ..measuring.study_folder import StudyFolder
from ..project import Project, Workers, open_executor, open_project, with_recipe
from .budget import Budget
from .fixed_trials import FixedTrials
from .publishing import STUDY
from .race import REPORT_SECONDS, VERIFIED_IMAGES, Race
from .scoring import Scorer

REPORT = "report.html"
_LATE = 0.04
_LEAST_VERIFIED = 100
# Held-out images that score each snapshot: so many for each second of the budget, if they are small.
_SCORED_PER_SECOND, _SMALL_IMAGE_VALUES, _LEAST_SCORED = 2.5, 48 * 48 * 3, 400


class _Ledger(Value, frozen=True):
    """What one command leaves for the next."""

    task: str = ""
    """The key of the images, the model and the threat."""
    scored_images: int = 0
    seconds: dict[str, float] = Field(default_factory=dict)
    rungs: dict[str, tuple[Rung, ...]] = Field(default_factory=dict)


def harden(
    recipe: Recipe,
    request: Request,
    families: Sequence[str],
    budget: Budget,
    output: Path,
    workers: Workers,
    *,
    force: bool,
) -> Evaluation:
    """Without `families`, every one is tried, and the paper's defenses too."""
    folder = Folder(output)
    study = StudyFolder(Folder(output / STUDY), recipe, (), force=force)
    _claim(folder, study, force=force)
    with folder.entered(alone=True), open_executor(folder, workers) as executor:
        project = _settled(open_project(recipe, folder, executor), has_radius=recipe.epsilon is not None)
        only = _named(families, project, request)
        ledger = _ledger_for(project, request, budget, force=force)
        budget.carry_over(ledger.seconds)
        race: Race | None = None
        saving = threading.Lock()

        def save() -> None:
            with saving:
                rungs = ledger.rungs | ({name: ladder.rungs for name, ladder in race.ladders.items()} if race else {})
                now = _Ledger.model_validate(dict(ledger) | {"seconds": budget.uses(), "rungs": rungs})
                folder.write_json(HARDEN_FILE, now.model_dump(mode="json"))

        scorer = Scorer(project, project.data.held_out[: ledger.scored_images])
        race = Race(scorer, only, ledger.rungs, budget, request, study, save)
        budget.has_started_up()
        # A report must not outlive the deployment that it describes.
        (output / REPORT).unlink(missing_ok=True)
        try:
            # A command that resumes may have no time left, and must verify all the same.
            with _ticking(budget, save, None if ledger.seconds else executor.close):
                race.run()
                found = _verified(race, output, is_hurried=not ledger.seconds or budget.left() > 0)
        except Stopped:
            raise _too_short(race, output) from None
    found = replace(found, hardening=_account(race))
    write_atomically(output / REPORT, rendered(found, "html"))
    return found


def _claim(folder: Folder, study: StudyFolder, *, force: bool) -> None:
    path = folder.path
    if any((path / name).exists() for name in (MANIFEST, NETWORKS_FILE)):
        raise InputError(f"{path} holds a study; choose another --output")
    if (path / RUN_FILE).exists() and not (path / HARDEN_FILE).exists() and not force:
        raise InputError(f"{path} holds another deployment; choose a new folder, or pass --force to replace it")
    study.check()
    if not (path / HARDEN_FILE).exists() and (path / REPORT).exists() and (folder.work.exists() or force):
        raise InputError(f"{path / REPORT} exists, and harden would replace it; move it, or choose another --output")
    folder.create(force=force)


def _settled(project: Project, *, has_radius: bool) -> Project:
    """With the radius that `evaluate` takes for such images, unless the data set has one of its own."""
    recipe, data = project.recipe, project.data
    is_known = has_radius or known_as(recipe.data) == "mnist"
    radius = recipe.radius if is_known else usual_radius(recipe.norm, data.shape)
    say(f"{len(data.train):,} training images, {len(data.held_out):,} more held out, {len(data.test):,} test images")
    advice = "" if has_radius else ", as is usual for such images; --norm and --epsilon choose another"
    say(f"Radius {radius_text(recipe.norm, radius)}{advice}. {project.machine.hardware}, {project.precision}")
    return with_recipe(project, epsilon=radius, defenses=FixedTrials.NAMES)


def _named(families: Sequence[str], project: Project, request: Request) -> list[str]:
    if "fine-tuned" in map(folded, families) and not project.recipe.classifier:
        raise InputError("--family: fine-tuned trains your model further; name it with --classifier")
    if "fine-tuned" in map(folded, families) and project.recipe.model_kind == "onnx":
        raise InputError("--family: an ONNX model cannot be trained further; name the model that it was exported from")
    known = Roster("family", {name: node.label for name, node in project.graph.families.items()})
    named = [known.id(name, "--family") for name in families]
    for name in named:
        if request.objective == "certified" and not project.graph.families[name].is_certified:
            raise InputError(f"--family: {name} has no certificate, which --objective certified needs")
    return named


def _ledger_for(project: Project, request: Request, budget: Budget, *, force: bool) -> _Ledger:
    recipe, folder = project.recipe, project.folder
    task = key_of(project.data.digest, project.model_digest, recipe.norm, recipe.radius, recipe.class_balance)
    task, ledger = key_of(task, "certified") if request.objective == "certified" else task, _Ledger()
    with suppress(ValueError):
        ledger = _Ledger(**folder.read_or_start(HARDEN_FILE))
    if ledger.task == task:
        return ledger
    if ledger.task and (folder.path / RUN_FILE).exists() and not force:
        raise InputError(
            f"{folder.path} was hardened for other images, or another model, threat or objective; "
            "choose a new folder, or pass --force to start anew"
        )
    wanted = max(_LEAST_SCORED, _SCORED_PER_SECOND * budget.seconds)
    wanted *= min(1, _SMALL_IMAGE_VALUES / prod(project.data.shape)) ** 0.5
    return _Ledger(task=task, scored_images=min(ceil(wanted), len(project.data.held_out)))


@contextmanager
def _ticking(budget: Budget, save: Callable[[], None], stop: Callable[[], None] | None) -> Iterator[None]:
    """One bar for the whole budget. The time spent is saved each second, and `stop` ends work that runs late."""
    is_over, whole = threading.Event(), ceil(budget.seconds)

    def tick() -> None:
        with progress_bar("harden", whole, min(whole, round(budget.seconds - budget.left())), delay=1) as bar:
            while not is_over.wait(min(1, budget.seconds / 200)):
                bar.update(min(whole, round(budget.seconds - budget.left())) - bar.n)
                save()
                if stop and budget.left() < -_LATE * budget.seconds:
                    stop()

    (thread := threading.Thread(target=tick, daemon=True)).start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()
        save()


def _verified(race: Race, output: Path, *, is_hurried: bool) -> Evaluation:
    """On fewer images where time is short, since an attack that is cut short would flatter."""
    project, budget, deployed = race.scorer.project, race.budget, race.deployed
    if deployed is None:
        raise _too_short(race, output)
    trained = Trained(output, project.folder.store, trust=True)
    subject = deployed_subject(output, trained, deployed.networks)
    known = race.fixed.stages.networks()
    defenses = {
        name: parts for name, parts in known.defenses.items() if name == UNDEFENDED and race.has_scored_users_model
    }
    defenses |= {deployed.name: deployed.networks.defenses[deployed.name]}
    networks = deployed.networks.model_copy(
        update={"defenses": defenses, "stages": known.stages | deployed.networks.stages}
    )
    spare, count, limits = budget.left() - REPORT_SECONDS, VERIFIED_IMAGES, {}
    if is_hurried:
        usable = spare + 0.75 * _LATE * budget.seconds
        count = min(count, max(_LEAST_VERIFIED, int(usable / race.seconds_to_verify(1))))
        limits = {"deadline": time.time() + usable, "curve_deadline": time.time() + spare}
    with budget.spent_on("verifying"):
        threats, wishes = [(project.recipe.norm, project.recipe.radius)], Wishes(count, wants_curve=True, **limits)
        images = project.data.test[:count]
        return assess(
            project.executor, networks, images, subject, threats, wishes, chose_radii=False, shows_progress=False
        )


def _account(race: Race) -> Hardening:
    assert race.deployed
    study, name = race.deployed.schedule.question.study, race.deployed.name
    longer = AHEAD * race.budget.seconds
    rising = [standing for standing in race.standings() if len(standing.points) > 1]
    ahead = {standing.label: standing.ahead(AHEAD * standing.points[-1].seconds) for standing in rising}
    best = max(ahead, key=lambda label: ahead[label].score, default=None)
    return Hardening(
        budget=race.budget.seconds,
        seconds=race.budget.uses(),
        deployed=f"{study.defenses.label(name)}: {study.manifest.defenses[name].about}",
        outcomes=race.outcomes(),
        forecast=replace(ahead[best], seconds=longer) if best else None,
    )


def _too_short(race: Race, output: Path) -> PlannerError:
    if race.deployed:
        return PlannerError(
            f"{output} holds a deployment, but time ran out before it was verified; `planner verify` does"
        )
    enough = 10 * ceil(max(1.5 * race.budget.seconds, 2 * sum(race.budget.uses().values()) + 10) / 10)
    cause = f"starting up and reading took {race.budget.start_up_seconds:.0f} s"
    if race.budget.earlier_seconds:
        cause += f", and earlier commands in {output} used {race.budget.earlier_seconds:.0f} s"
    return NothingFits(f"Nothing fits in {race.budget.seconds:g} s here: {cause}. Pass --budget {enough}s.", enough)
