"""The charts of docs/results.md, from the bundled studies: python -m benchmarks.charts"""

from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.ticker import ScalarFormatter

from planner import load_study
from planner.norm import radius_text
from planner.output.charts.style import NEUTRAL, PALETTE
from planner.search.planning import frontier
from planner.search.problem import Problem
from planner.search.request import Request
from planner.study.folder import bundled_studies

from .studies import STUDIES

LINES = {"worst-case": "Attacked: at most", "certified": "Certified: at least"}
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
    end = 1.5 * max(points[-1].seconds for points in curves)
    for objective, points, colour in zip(objectives, curves, PALETTE, strict=False):
        seconds, scores = [point.seconds for point in points], [point.score for point in points]
        style = {"color": colour, "marker": "o", "markersize": 4, "markevery": list(range(len(points)))}
        axes.step([*seconds, end], [*scores, scores[-1]], where="post", label=LINES[objective], **style)
    for (label, percent), dashes in zip(RECORDS[name].items(), ("--", ":"), strict=False):
        axes.axhline(percent, color=NEUTRAL, linestyle=dashes, linewidth=1, label=label)
    threat = radius_text(study.norm, study.manifest.epsilon)
    axes.set(xscale="log", xlabel="Budget (s)", ylabel=f"Accuracy at {threat} (%)", xlim=(None, end))
    axes.xaxis.set_major_formatter(ScalarFormatter())
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(frameon=False, loc="outside lower center", ncols=2)
    figure.savefig(Path(__file__).parents[1] / "docs" / "charts" / f"{name}.png", dpi=110, metadata={"Software": None})


if __name__ == "__main__":
    for study_name in STUDIES.keys() & bundled_studies().keys():
        draw(study_name)
