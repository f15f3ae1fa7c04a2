"""Shell and Slurm scripts that train a schedule. Each carries the schedule, and calls `planner run --step`."""

import json
import math
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..schedule_file import NO_RECIPE, Step
from ..search.schedule import Schedule
from .assumptions import assumptions, caveats
from .sentences import class_warning, recommendation

# A node may be slower than the study's machine, and a job that is cut off cancels those that wait for it.
_TIME_FACTOR, _START_UP_MINUTES = 3, 10
_USUAL_RESOURCES = {"cores": 2, "gpus": 0, "memory_gb": 8}
_ARGUMENTS = ['here=$(CDPATH= cd -- "$(dirname -- "$0")" && pwd -P)', 'output="${1:-run}"', '[ "$#" -eq 0 ] || shift']


def shell_script(schedule: Schedule, start: Path) -> str:
    """A background job per worker. A step whose prerequisite is on another worker waits for it in `run`."""
    lines = [*_preamble(schedule, start, "Trains the schedule on this machine"), *_ARGUMENTS, "", 'workers=""']
    for worker in sorted({step.worker for step in schedule.steps}):
        calls = [f"  step {_run_options(step)}" for step in schedule.steps if step.worker == worker]
        lines += ["(", *calls, ") &", 'workers="$workers $!"']
    lines += ["", "status=0", 'for worker in $workers; do wait "$worker" || status=$?; done', 'exit "$status"']
    return "\n".join(lines) + "\n"


def slurm_script(schedule: Schedule, start: Path) -> str:
    """The script submits itself once per step. Slurm runs a copy from elsewhere, so each job is told the folder."""
    study = schedule.question.study
    lines = _preamble(schedule, start, "Submits one Slurm job per step; run it with sh, not with sbatch")
    lines += ['if [ "${1-}" = --as-job ]; then', "  shift", '  step "$@"', "  exit", "fi", *_ARGUMENTS, ""]
    lines += ["# What the study's costs were timed on.", f'resources="{_resources(study.manifest.provenance)}"']
    jobs = {step.component: f"job{number}" for number, step in enumerate(schedule.steps, 1)}
    last_on_worker: dict[int, str] = {}
    for step in schedule.steps:
        required = map(study.components.id, study.manifest.components[step.component].requires)
        earlier = dict.fromkeys([*required, last_on_worker.get(step.worker, "")])
        minutes = math.ceil(_TIME_FACTOR * (step.end_seconds - step.start_seconds) / 60) + _START_UP_MINUTES
        job, title = jobs[step.component], re.sub(r"[^A-Za-z0-9-]", "_", step.component)
        options = f"--parsable --job-name=planner-{title} --time={minutes} $resources"
        if waits_for := "".join(f":${jobs[name]}" for name in earlier if name in jobs):
            options += f' --dependency="afterok{waits_for}" --kill-on-invalid-dep=yes'
        lines += ["", f"{job}=$(sbatch {options} \\", f'  "$0" --as-job {_run_options(step)})']
        # With several clusters, sbatch answers "number;cluster".
        lines += [f"{job}=${{{job}%%;*}}", f"printf 'job %s: %s\\n' \"${job}\" {shlex.quote(step.component)}"]
        last_on_worker[step.worker] = step.component
    return "\n".join(lines) + "\n"


def _resources(provenance: Mapping[str, Any]) -> str:
    """Without a table of resources, they are read from a line such as "Tesla T4; AMD EPYC, 2 cores"."""
    needs = dict(_USUAL_RESOURCES)
    if hardware := re.fullmatch(r"(.*; )?.*, ([1-9]\d{0,4}) cores?", str(provenance.get("hardware"))):
        needs |= {"cores": int(hardware[2]), "gpus": 1 if hardware[1] else 0}
    stated = provenance.get("resources", {})
    for name in needs:
        amount, least = stated.get(name, needs[name]) if isinstance(stated, dict) else None, 0 if name == "gpus" else 1
        if type(amount) is not int or amount < least:
            raise InputError(f"study.toml: provenance.resources.{name}: give a whole number of {least} or more")
        needs[name] = amount
    gpus = f" --gres=gpu:{needs['gpus']}" if needs["gpus"] else ""
    return f"--cpus-per-task={needs['cores']} --mem={needs['memory_gb']}G{gpus}"


def _preamble(schedule: Schedule, start: Path, purpose: str) -> list[str]:
    record = schedule.to_dict(start)
    if record["run"] is None:
        raise InputError(
            NO_RECIPE, plainly="this study does not say how its components are trained, so it has no script"
        )
    if not schedule.steps:
        cause = "this plan trains nothing, so it needs no script"
        raise InputError(f"{cause}; export it as JSON for `planner run`", plainly=cause)
    warning = class_warning(schedule.question.study, schedule.class_losses)
    remarks = [
        f"{purpose}.",
        "Usage: sh SCRIPT [FOLDER [options of `planner run`]]. Running it again resumes.",
        recommendation(schedule),
        warning and f"Warning: {warning}.",
        assumptions(schedule.question),
        caveats(schedule.question, averages=False),
        f"Planned with: {record['command']}",
    ]
    return [
        "#!/bin/sh",
        *(f"# {line}" for remark in remarks for line in remark.splitlines()),
        "set -eu",
        "",
        f"schedule={shlex.quote(json.dumps(record))}",
        """step() { printf '%s\\n' "$schedule" | planner run - "$@"; }""",
        "",
    ]


def _run_options(step: Step) -> str:
    return f'{shlex.quote(f"--step={step.component}")} --relative-to "$here" --output "$output" "$@"'
