"""`harden` against each of its families alone, and against a plain script: python -m benchmarks.hardening FOLDER

FOLDER holds the tasks of `benchmarks.untuned`. Every run gets one core and the same time, two runs at once, and those
that have finished are not repeated. Further arguments name folders of `harden`, whose forecasts are checked too.
"""

import json
import math
import queue
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from planner import plan
from planner.scoring.forecast import AHEAD, forecast
from planner.search.curves import learning_curves

from .harness import report

SECONDS, IMAGES = 120, 2000
TASKS = {"photos": ("l2", 0.5), "vehicles": ("linf", 4 / 255), "digits": ("linf", 0.1)}
FAMILIES = "conv-small", "conv-medium", "dense"
PLANNER = Path(sys.executable).with_name("planner")


def held(folder: Path, task: str, option: str, cores: queue.Queue[int]) -> float:
    def run(*words: object) -> None:
        subprocess.run(["taskset", "-c", *map(str, (core, *words))], check=True, capture_output=True)

    (norm, radius), data, model = TASKS[task], folder / f"{task}.npz", folder / f"{task}.keras"
    made, result = folder / f"{task}-{option}", folder / f"{task}-{option}.json"
    if not result.exists():
        core, threat = cores.get(), ("--data", data, "--norm", norm, "--epsilon", radius)
        try:
            if option == "script":
                made = made.with_suffix(".keras")
                run(sys.executable, "-m", "benchmarks.one_step", data, norm, radius, SECONDS, made)
                run(PLANNER, "evaluate", made, *threat, "--inputs", "0..1", "--images", IMAGES, "--output", result)
            else:
                own = ("--classifier", model, "--inputs", "0..1") if model.exists() else ()
                only = () if option == "harden" else ("--family", option)
                run(PLANNER, "harden", *threat, *own, *only, "--budget", SECONDS, "--output", made)
                run(PLANNER, "verify", made, "--trust", "--images", IMAGES, "--output", result)
        finally:
            cores.put(core)
    return json.loads(result.read_text())["threats"][0]["worst_case"]


def compare(folder: Path) -> None:
    cores: queue.Queue[int] = queue.Queue()
    for core in 0, 1:
        cores.put(core)
    options = {
        task: ["harden", "script", *FAMILIES, *["fine-tuned"] * (folder / f"{task}.keras").exists()] for task in TASKS
    }
    with ThreadPoolExecutor(cores.qsize()) as pool:
        runs = {task: {name: pool.submit(held, folder, task, name, cores) for name in options[task]} for task in TASKS}
        for task, futures in runs.items():
            scores = {name: future.result() for name, future in futures.items()}
            ours, script = scores.pop("harden"), scores.pop("script")
            note = f"{ours:.1f} against " + ", ".join(f"{name} {score:.1f}" for name, score in scores.items())
            report(f"{task}: points under the best family", max(scores.values()) - ours, most=1.5, note=note)
            report(f"{task}: points over the script", ours - script, least=0, note=f"{ours:.1f} against {script:.1f}")


def check_forecast(folder: Path) -> None:
    """The longest curve's end, from its snapshots up to the one nearest to a quarter of that time."""
    curve = max(learning_curves(plan(folder).question), key=lambda curve: curve.seconds[-1])
    last = curve.seconds[-1]
    known = 1 + min(range(len(curve.seconds)), key=lambda n: abs(math.log(AHEAD * curve.seconds[n] / last)))
    ahead, reached = forecast(curve.seconds[:known], curve.scores[:known], last).score, max(curve.scores)
    note = f"{ahead:.1f} from {curve.seconds[known - 1]:.0f} s, and {reached:.1f} after {last:.0f} s"
    report(f"{folder.name}: the forecast's error", abs(ahead - reached), most=2.5, note=note)


if __name__ == "__main__":
    compare(Path(sys.argv[1]))
    for name in sys.argv[2:]:
        check_forecast(Path(name))
