import csv
from pathlib import Path

import numpy as np
import pytest
from studies import example

from planner import load_study
from planner.scoring.robustness import robustness
from planner.sets import members

FIXTURES = Path(__file__).parents[1] / "fixtures"
PRINTED = list(csv.DictReader((FIXTURES / "printed-robustness.csv").read_text().splitlines()))


@pytest.fixture
def as_printed(paper):
    return example(paper.files["study.toml"].decode(), (FIXTURES / "table-iv-as-printed.csv").read_text())


@pytest.mark.parametrize(("table", "count"), [("III", 15), ("IV", 31), ("V", 31), ("VI", 31), ("VII", 15)])
def test_printed_values(table, count, paper, as_printed):
    study = {"III": load_study("paper-cifar-10"), "IV": as_printed, "VII": load_study("paper-mnist")}.get(table, paper)
    ours = {(row.attack, "+".join(row.targets)): row for row in robustness(study, study.attacks.ids)}
    printed = [line for line in PRINTED if line["table"] == table]
    assert len(printed) == count
    for line in printed:
        row = ours[line["attack"], line["targets"]]
        for column, value in (row.via | {"lower_bound": row.lower_bound}).items():
            assert value == (pytest.approx(float(line[column]), abs=0.0051) if line[column] else None)


def test_relabelling_table_iv_makes_the_targets_the_hardest_hit(paper, as_printed):
    def rows_that_make_sense(matrix):
        drop = {
            targets: matrix.clean - v
            for (attack, targets), v in zip(matrix.rows, matrix.values, strict=True)
            if attack == "pgd"
        }
        alone = np.array([drop[1 << index][index] for index in range(5)])
        sets = [targets for targets in drop if targets.bit_count() in (2, 3)]
        return sum(sorted(np.argsort(-drop[t] / alone)[: t.bit_count()]) == members(t) for t in sets)

    assert (rows_that_make_sense(as_printed.matrix), rows_that_make_sense(paper.matrix)) == (2, 20)


def test_an_attack_that_does_no_harm_has_no_robustness():
    [row] = robustness(example(matrix="attack,targets,none,hl\nclean,,91,87\ncw,none,91,80"), ["cw"])
    assert (row.via, row.lower_bound) == ({"none": None, "hl": None}, None)
