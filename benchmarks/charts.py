"""The charts of docs/results.md, from the bundled studies: python -m benchmarks.charts"""

from pathlib import Path

import matplotlib.pyplot as plt

from planner import load_study
from planner.norm import radius_text
from planner.output.charts.style import NEUTRAL, PALETTE
from planner.search.curves import learning_curves
from planner.search.planning import frontier
from planner.search.problem import Problem
from planner.search.request import Request
from planner.study.folder import bundled_studies

from .studies import STUDIES

LINES = {"worst-case": "Attacked: at most", "certified": "Certified: at least"}
BUDGETS = 6, 12, 25, 50, 100, 200, 400, 800, 1600
RECORDS = {
    "fashion-mnist": {"Published, certified by smoothing": 67.8},
    "mnist": {"Published, certified by smoothing": 82.5},
    "cifar-10": {"Published, attacked": 67.7, "Published, certified by smoothing": 58.8},
    "fashion-mnist-linf": {"Published, certified": 79.2},
    "cifar-10-linf": {"Published, attacked": 52.5},
}


def draw(name: str) -> None:
    study = load_study(name)
    assert study.evidence and study.manifest.epsilon
    figure, axes = plt.subplots(figsize=(6.4, 3.6), layout="constrained")
    objectives = list(LINES) if study.evidence.certified else ["worst-case"]
    curves = [frontier(Problem(study, Request(objective=objective))) for objective in objectives]
    snapshots = learning_curves(Problem(study, Request()).question)
    end = 1.3 * max(*(points[-1].seconds for points in curves), *(curve.seconds[-1] for curve in snapshots), 0)
    for objective, points, colour in zip(objectives, curves, PALETTE, strict=False):
        seconds, scores = [point.seconds for point in points], [point.score for point in points]
        style = {"color": colour, "marker": "o", "markersize": 4, "markevery": list(range(len(points)))}
        axes.step([*seconds, end], [*scores, scores[-1]], where="post", label=LINES[objective], **style)
    for (label, percent), dashes in zip(RECORDS[name].items(), ("--", ":"), strict=False):
        axes.axhline(percent, color=NEUTRAL, linestyle=dashes, linewidth=1, label=label)
    if snapshots:
        dots = [(seconds, score) for c in snapshots for seconds, score in zip(c.seconds, c.scores, strict=True)]
        axes.set_ylim(axes.get_ylim())  # The weakest would squeeze the lines together.
        axes.scatter(*zip(*dots, strict=True), s=9, color=NEUTRAL, zorder=1, label="Other snapshots, attacked")
    threat = radius_text(study.norm, study.manifest.epsilon)
    axes.set(xscale="log", xlabel="Budget (s)", ylabel=f"Accuracy at {threat} (%)", xlim=(None, end))
    axes.set_xticks(ticks := [seconds for seconds in BUDGETS if seconds < end], [f"{tick:,}" for tick in ticks])
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(frameon=False, loc="outside lower center", ncols=2)
    figure.savefig(Path(__file__).parents[1] / "docs" / "charts" / f"{name}.png", dpi=110, metadata={"Software": None})


if __name__ == "__main__":
    for study_name in STUDIES.keys() & bundled_studies().keys():
        draw(study_name)
