import csv
import json
import os
import subprocess

import pytest
import tomli_w
from studies import example

from planner import InputError, plan
from planner.output.exports import export

HOSTILE = """=1 <img src=x> ![a](b) | '$(touch pwned)' "q\""""


@pytest.fixture
def hostile():
    manifest = {
        "name": "</title><script>alert(1)</script>",
        "recipe": "paper",
        "components": {HOSTILE: {"cost": 70}, "b": {"cost": 1, "requires": [HOSTILE]}, "c": {"cost": 5}},
        "defenses": {"d": {"label": HOSTILE, "needs": ["b", "c"]}},
    }
    return example(tomli_w.dumps(manifest), "attack,targets,d\nclean,,90\ncw,d,50")


def test_csv_holds_the_steps(paper):
    rows = list(csv.DictReader(export(plan(paper, 400), "csv").splitlines()))
    assert [(row["component"], row["end_seconds"], row["repertoire"]) for row in rows] == [
        ("clf", "42.13", "none"),
        ("ae", "117.59", "none+ae"),
    ]
    assert float(rows[1]["average_cw"]) == pytest.approx(80.8)


def test_names_stay_text(hostile):
    schedule = plan(hostile)
    assert list(csv.reader(export(schedule, "csv").splitlines()))[1][0] == "'" + HOSTILE
    assert r"\<img src=x\> \!\[a\](b) \|" in export(schedule, "markdown")
    page = export(schedule, "html")
    assert "<img src=x>" not in page
    assert "<script>alert" not in page


def run_script(folder, script, **tools):
    """Run it beside a `planner` that logs its arguments and its standard input."""
    tools["planner"] = 'printf "%s\\n" "$3" >> steps; printf "%s\\n" "$@" > arguments; cat > "schedule-$$.json"'
    for name, body in tools.items():
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
    (folder / "script").write_text(script)
    path = {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(["sh", "script", "my run", "--trust"], cwd=folder, env=os.environ | path, check=True)
    assert (folder / "arguments").read_text().splitlines()[-3:] == ["--output", "my run", "--trust"]
    assert json.loads(next(folder.glob("schedule-*")).read_text())["run"]["recipe"] == "paper"
    assert not (folder / "pwned").exists()
    return (folder / "steps").read_text().splitlines()


def test_the_shell_script_runs_the_steps_in_order(hostile, tmp_path):
    assert run_script(tmp_path, export(plan(hostile), "shell")) == [f"--step={HOSTILE}", "--step=b", "--step=c"]


SBATCH = """
echo >> jobs; number=$(wc -l < jobs)
while [ "${1#--}" != "$1" ]; do printf '%s ' "$1" >> options; shift; done; echo >> options
sh "$@" && echo "$((number + 10));cluster"
"""


@pytest.mark.parametrize(("workers", "dependencies"), [(1, [None, "11", "12"]), (2, [None, None, "12"])])
def test_slurm_jobs_wait_for_prerequisites_and_for_their_worker(hostile, tmp_path, workers, dependencies):
    schedule = plan(hostile, workers=workers)
    steps = run_script(tmp_path, export(schedule, "slurm"), sbatch=SBATCH)
    assert steps == [f"--step={step.component}" for step in schedule.steps]
    jobs = [
        dict(o.partition("=")[::2] for o in line.split()) for line in (tmp_path / "options").read_text().splitlines()
    ]
    assert [job.get("--dependency") for job in jobs] == [number and f"afterok:{number}" for number in dependencies]
    for job, step in zip(jobs, schedule.steps, strict=True):
        assert 60 * int(job["--time"]) > step.end_seconds - step.start_seconds
        assert job.get("--kill-on-invalid-dep") == ("yes" if "--dependency" in job else None)


def test_a_hand_written_study_has_no_script():
    with pytest.raises(InputError, match="hand-written"):
        export(plan(example()), "shell")
