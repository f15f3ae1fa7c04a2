import json
import os
import shlex
import signal
import subprocess
import sys

import pytest
from studies import example

from planner import plan


def test_the_plan_fits_one_screen_and_answers_first(cli):
    lines = cli("plan", "--budget", "400s").stdout.splitlines()
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 80
    assert lines[0].startswith("Train clf, then AE: that takes 117.59 s and holds 36.87%")


def test_json_has_the_contracts_names(cli):
    schedule = json.loads(cli("plan", "--budget", "400", "--format", "json").stdout)
    expected = {
        "format": 1,
        "objective": "worst-case",
        "status": "optimal",
        "budget_seconds": 400,
        "total_seconds": 117.59,
    }
    assert schedule.items() >= (expected | {"order": 4, "repertoire": ["none", "ae"]}).items()
    first = {"component": "clf", "worker": 0, "start_seconds": 0, "end_seconds": 42.13, "added": ["none"]}
    first |= {"average": {"cw": 6.55, "deepfool": 6.51, "pgd": 55.85}, "worst_case": 6.48, "mix": {"none": 1}}
    assert schedule["steps"][0].items() >= first.items()


def test_the_frontier(cli):
    points = json.loads(cli("frontier", "--format", "json").stdout)["frontier"]
    assert [point["seconds"] for point in points] == [42.13, 75.46, 117.59, 417.59]


@pytest.mark.parametrize("command", ["plan", "orders", "frontier", "robustness"])
@pytest.mark.parametrize("study", ["paper-fashion-mnist", "fashion-mnist"])
def test_text_keeps_to_80_columns(cli, command, study):
    text = cli(command, "--study", study).stdout
    assert max(map(len, text.splitlines())) <= 80
    assert "paper" in study or "L2 1.0" in " ".join(text.split())


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("plan --budget 10", 1, "smallest budget that does is 42.13 s"),
        ("plan --budget soon", 2, "--budget: 'soon'"),
        ("plan --attack cww", 2, "did you mean 'cw'"),
        ("plan --cost dae", 2, "COMPONENT=TIME"),
        ("plan --min-clean 0.85", 2, "looks like a fraction"),
        ("plan --workers 0", 2, "--workers"),
        ("plan --epsilon 1", 2, "no per-image evidence"),
        ("plan --study paper-mnst", 2, "did you mean 'paper-mnist'"),
        ("plan --study paper-mnist", 2, "--cost clf=120s. Mixes cannot be scored"),
    ],
)
def test_failures_are_one_message_on_standard_error(cli, arguments, status, words):
    result = cli(*arguments.split(), "--format", "json", status=status)
    assert words in result.stderr
    assert result.stdout == ""


def test_a_study_without_mixes_says_why(cli):
    costs = [f"--cost={name}=10" for name in ("clf", "dae", "dae-clf", "ae")]
    assert "Missing rows: PGD on None+DAE" in " ".join(cli("plan", "--study", "paper-cifar-10", *costs).stdout.split())


def test_init_then_edit_then_plan(cli, tmp_path):
    cli("init", tmp_path / "mine")
    manifest = tmp_path / "mine" / "study.toml"
    manifest.write_text(manifest.read_text().replace('"300s"', '"1m"'))
    assert (
        json.loads(cli("plan", "--study", manifest.parent, "--budget=400", "--format=json").stdout)["total_seconds"]
        == 177.59
    )
    cli("init", manifest.parent, status=2)
    assert '"1m"' in manifest.read_text()


def test_output_takes_its_format_from_the_suffix_and_spares_existing_files(cli, tmp_path):
    target = tmp_path / "plan.JSON"
    cli("plan", "--budget", 400, "--output", target)
    cli("plan", "--budget", 100, "--output", target, status=2)
    assert json.loads(target.read_text())["budget_seconds"] == 400
    cli("plan", "--budget", 100, "--output", target, "--force")
    assert json.loads(target.read_text())["budget_seconds"] == 100


def test_the_shown_command_gives_the_same_plan(cli, paper):
    schedule = plan(paper, 333.5, attacks="cw", have="clf", costs={"dae": 20}, min_clean=88, workers=2)
    printed = cli(*shlex.split(schedule.question.command())[1:], "--format", "json").stdout
    assert json.loads(printed) == json.loads(json.dumps(schedule.to_dict()))


def python(code, *arguments, **options):
    return subprocess.Popen(
        [sys.executable, "-P", "-c", code, *arguments], stdout=subprocess.PIPE, text=True, **options
    )


def test_the_same_request_gives_the_same_bytes_in_any_process():
    code = "from planner import plan; from planner.output.exports import *; s = plan(budget=400, workers=2)\n"
    code += "print([export(s, name) for name in SUFFIXES])"
    first, second = (python(code, env=os.environ | {"PYTHONHASHSEED": seed}).communicate()[0] for seed in "12")
    assert first
    assert first == second


def test_planning_imports_neither_tensorflow_nor_pandas():
    code = "import sys, planner, planner.cli, planner.training; planner.plan()\n"
    code += "print({'tensorflow', 'pandas'} & set(sys.modules))"
    assert python(code).communicate()[0] == "set()\n"


def test_ctrl_c_stops_the_solver(tmp_path):
    costs = "".join(f"[components.c{n}]\ncost = {100 + n**2.5:.6f}\n" for n in range(40))
    manifest = costs + f"[defenses.all]\nneeds = {[f'c{n}' for n in range(40)]}"
    for name, content in example(manifest, "attack,targets,all\nclean,,90\ncw,all,50").files.items():
        (tmp_path / name).write_bytes(content)
    code = """
import signal
from ortools.sat.python.cp_model import CpSolver
from planner.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)
solve = CpSolver.solve
CpSolver.solve = lambda *arguments: print("solving", flush=True) or solve(*arguments)
main()
"""
    with python(code, "plan", f"--study={tmp_path}", "--workers=7", "--time-limit=1h") as process:
        assert process.stdout.readline() == "solving\n"
        process.send_signal(signal.SIGINT)
        try:
            assert process.wait(60) == 130
        finally:
            process.kill()
