"""Shell and Slurm scripts that train a schedule. Each carries the schedule, and calls `planner run --step`."""

import json
import math
import re
import shlex

from ..errors import InputError
from ..search.handover import NO_RECIPE
from ..search.schedule import Schedule, Step
from ..sets import members

# A node may be slower than the study's machine, and a job that is cut off cancels those that wait for it.
_TIME_FACTOR, _START_UP_MINUTES = 3, 10


def shell_script(schedule: Schedule) -> str:
    """A background job per worker. A step whose prerequisite is on another worker waits for it in `run`."""
    lines = [*_preamble(schedule, "Trains the schedule on this machine"), *_OUTPUT_ARGUMENT, "", 'workers=""']
    for steps in _by_worker(schedule):
        calls = [f'  step {_step_option(step)} --output "$output" "$@"' for step in steps]
        lines += ["(", *calls, ") &", 'workers="$workers $!"']
    lines += ["", "status=0", 'for worker in $workers; do wait "$worker" || status=$?; done', 'exit "$status"']
    return "\n".join(lines) + "\n"


def slurm_script(schedule: Schedule) -> str:
    """The script submits itself once per step, so that the schedule travels with each job."""
    lines = _preamble(schedule, "Submits one Slurm job per step; run it with sh, not with sbatch")
    lines += ['if [ "${1-}" = --as-job ]; then', "  shift", '  step "$@"', "  exit", "fi", *_OUTPUT_ARGUMENT]
    study, jobs = (schedule.problem.study, {step.component: f"job{n}" for n, step in enumerate(schedule.steps, 1)})
    last_on_worker: dict[int, str] = {}
    for step in schedule.steps:
        required = schedule.problem.workload.requires[study.components.index(step.component)]
        earlier = [*(study.components.ids[index] for index in members(required)), last_on_worker.get(step.worker)]
        waits_for = "".join(f":${jobs[name]}" for name in dict.fromkeys(earlier) if name)
        minutes = math.ceil(_TIME_FACTOR * (step.end_seconds - step.start_seconds) / 60) + _START_UP_MINUTES
        options = [
            "--parsable",
            "--job-name=planner-" + re.sub(r"[^A-Za-z0-9-]", "_", step.component),
            f"--time={minutes}",
        ]
        options += [f'--dependency="afterok{waits_for}" --kill-on-invalid-dep=yes'] * bool(waits_for)
        job = jobs[step.component]
        lines += ["", f"{job}=$(sbatch {' '.join(options)} \\"]
        lines += [f'  "$0" --as-job {_step_option(step)} --output "$output" "$@")']
        # With several clusters, sbatch answers "number;cluster".
        lines += [f"{job}=${{{job}%%;*}}", f"printf 'job %s: %s\\n' \"${job}\" {shlex.quote(step.component)}"]
        last_on_worker[step.worker] = step.component
    return "\n".join(lines) + "\n"


_OUTPUT_ARGUMENT = ['output="${1:-run}"', '[ "$#" -eq 0 ] || shift']


def _preamble(schedule: Schedule, purpose: str) -> list[str]:
    record = schedule.to_dict()
    if record["run"] is None:
        raise InputError(NO_RECIPE)
    if not schedule.steps:
        raise InputError("this plan trains nothing, so it needs no script; export it as JSON for `planner run`")
    return [
        "#!/bin/sh",
        f"# {purpose}.",
        "# Usage: sh SCRIPT [FOLDER [options of `planner run`]]. Running it again resumes.",
        "set -eu",
        "",
        f"schedule={shlex.quote(json.dumps(record, default=str))}",
        """step() { printf '%s\\n' "$schedule" | planner run - "$@"; }""",
        "",
    ]


def _step_option(step: Step) -> str:
    return shlex.quote(f"--step={step.component}")


def _by_worker(schedule: Schedule) -> list[list[Step]]:
    workers = sorted({step.worker for step in schedule.steps})
    return [[step for step in schedule.steps if step.worker == worker] for worker in workers]
