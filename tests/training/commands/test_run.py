import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from recipes import start, wait_until
from studies import write_example

from planner import plan
from planner.output.exports import export
from planner.training import load_defenses

pytestmark = pytest.mark.slow

# With these costs the plan is AE and then its adversarial stage, however fast this machine is.
COSTS = {"clf": 900, "ae": 5, "adv-ae-1": 5}


def record(folder):
    return json.loads((folder / "run.json").read_text())


def steps(folder):
    return [step["component"] for step in record(folder)["steps"]]


@pytest.fixture
def schedule(measured):
    return plan(measured, 300, costs=COSTS).to_dict()


def test_it_reuses_what_measure_trained(cli, schedule, tmp_path):
    cli("run", "-", "--output", tmp_path, "--budget", "1s", input=json.dumps(schedule))
    assert (record(tmp_path)["mix"], steps(tmp_path)) == (schedule["mix"], [])
    assert list(load_defenses(tmp_path)) == ["ae", "adv-ae-1"]
    other = json.dumps(schedule | {"budget_seconds": 1})
    assert "another schedule" in cli("run", "-", "--output", tmp_path, input=other, status=2).stderr


def test_kill_9_loses_no_finished_step(cli, schedule, tmp_path):
    schedule["run"]["recipe"]["training"]["adv_ae"][0]["epochs"] = 60
    (tmp_path / "schedule.json").write_text(json.dumps(schedule))
    folder = tmp_path / "run"
    arguments = "run", tmp_path / "schedule.json", "--output", folder, "--no-reuse"
    with start(*arguments, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: (folder / "run.json").exists() and record(folder)["mix"], process)
    assert record(folder)["mix"] == {"ae": 1}
    first = record(folder)["steps"][0]
    assert "Planned (s)  Actual (s)" in cli(*arguments).stdout
    assert (steps(folder), record(folder)["steps"][0]) == (["ae", "adv-ae-1"], first)
    assert record(folder)["mix"] == schedule["mix"]


def test_a_step_that_would_overrun_is_dropped_and_a_hopeless_budget_is_explained(cli, schedule, tmp_path):
    schedule["run"]["recipe"]["training"]["adv_ae"][0]["epochs"] = 10_000
    schedule["run"]["options"] = [option for option in schedule["run"]["options"] if list(option["mix"]) == ["ae"]]
    run = "run", "-", "--output", tmp_path, "--no-reuse", "--budget"
    assert "; pass --budget" in cli(*run, "0.01s", input=json.dumps(schedule), status=1).stderr
    assert "Cut short" in cli(*run, "100s", input=json.dumps(schedule)).stdout
    assert (steps(tmp_path), record(tmp_path)["mix"]) == (["ae"], {"ae": 1})


def test_the_shell_script_trains_independent_steps_at_once(measured, tmp_path):
    recipe = json.dumps(plan(measured).to_dict()["run"]["recipe"])
    both = plan(budget=400, attacks="cw", objective="average", workers=2)
    script = export(both, "shell").replace('"recipe": "paper"', f'"recipe": {recipe}')
    (tmp_path / "train.sh").write_text(script)
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(["sh", "train.sh", "my run"], cwd=tmp_path, env=os.environ | path, check=True)
    assert sorted(steps(tmp_path / "my run")) == ["ae", "clf"]
    assert record(tmp_path / "my run")["mix"] == {"none": 0.5, "ae": 0.5}


def test_schedules_that_cannot_run_are_refused(cli, schedule, tmp_path):
    def refusal(content):
        return cli("run", "-", "--output", tmp_path / "run", input=json.dumps(content), status=2).stderr

    assert "hand-written" in refusal(plan(write_example(tmp_path / "mine")).to_dict())
    assert "mix" in refusal(schedule | {"mix": {"ae": 0.2}})
    (tmp_path / "code.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    schedule["run"]["recipe"]["code"] = str(tmp_path / "code.py")
    assert "--trust" in refusal(schedule)
    assert not (tmp_path / "ran").exists()


def test_verify_uses_other_images_and_gates(cli, deployed):
    found = json.loads(cli("verify", deployed, "--images", 30, "--format", "json").stdout)
    assert (found["images"], found["epsilon"], found["mix"]) == (30, 1.0, {"none": 0.25, "ae": 0.75})
    assert found["retries"] <= found["worst_case"] < found["clean"]
    assert "below the required 99%" in cli("verify", deployed, "--images", 30, "--require", 99, status=1).stderr
