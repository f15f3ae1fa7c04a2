import csv
import json
import os
import subprocess

import pytest
import tomli_w
from studies import MANIFEST, example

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
    (folder / "scripts").mkdir()
    (folder / "scripts" / "script").write_text(script)
    path = {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(["sh", "scripts/script", "my run", "--trust"], cwd=folder, env=os.environ | path, check=True)
    passed = (folder / "arguments").read_text().splitlines()[-5:]
    assert passed == ["--relative-to", str(folder / "scripts"), "--output", "my run", "--trust"]
    assert json.loads(next(folder.glob("schedule-*")).read_text())["run"]["recipe"] == "paper"
    assert not (folder / "pwned").exists()
    return (folder / "steps").read_text().splitlines()


def test_the_shell_script_runs_the_steps_in_order(hostile, tmp_path):
    assert run_script(tmp_path, export(plan(hostile), "shell")) == [f"--step={HOSTILE}", "--step=b", "--step=c"]


SBATCH = """
echo >> jobs; number=$(wc -l < jobs)
while [ "${1#--}" != "$1" ]; do printf '%s ' "$1" >> options; shift; done; echo >> options
cp "$1" spooled; shift
sh spooled "$@" && echo "$((number + 10));cluster"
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


@pytest.mark.parametrize(
    ("provenance", "asked"),
    [
        ("resources = {cores = 16, gpus = 2, memory_gb = 12}", "--cpus-per-task=16 --mem=12G --gres=gpu:2 "),
        ('hardware = "AMD EPYC, 6 cores"', "--cpus-per-task=6 --mem=8G "),
        ('hardware = "Tesla T4; Xeon, 4 cores"', "--cpus-per-task=4 --mem=8G --gres=gpu:1 "),
    ],
)
def test_slurm_jobs_ask_for_what_the_study_was_timed_on(tmp_path, provenance, asked):
    study = example(f'recipe = "paper"\n{MANIFEST}\n[provenance]\n{provenance}')
    run_script(tmp_path, export(plan(study, 50), "slurm"), sbatch=SBATCH)
    assert (tmp_path / "options").read_text().endswith(asked + "\n")


def test_resources_that_are_not_numbers_stay_out_of_the_script():
    study = example(f'recipe = "paper"\n{MANIFEST}\n[provenance.resources]\ncores = "$(touch pwned)"')
    with pytest.raises(InputError, match=r"provenance\.resources\.cores"):
        export(plan(study), "slurm")


def test_a_hand_written_study_has_no_script():
    with pytest.raises(InputError, match="hand-written"):
        export(plan(example()), "shell")
