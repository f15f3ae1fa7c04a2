import csv
import json
from pathlib import Path

import numpy as np
import pytest
from studies import big_files, example

from planner import load_study
from planner.scoring.robustness import robustness
from planner.sets import members

FIXTURES = Path(__file__).parents[1] / "fixtures"
PRINTED = list(csv.DictReader((FIXTURES / "printed-robustness.csv").read_text().splitlines()))


def rows_of(study):
    return [row for found in robustness(study, study.attacks.ids) for row in found.records(study.defenses)]


@pytest.fixture
def as_printed(paper):
    return example(paper.files["study.toml"].decode(), (FIXTURES / "table-iv-as-printed.csv").read_text())


@pytest.mark.parametrize(("table", "count"), [("III", 15), ("IV", 31), ("V", 31), ("VI", 31), ("VII", 15)])
def test_printed_values(table, count, paper, as_printed):
    study = {"III": load_study("paper-cifar-10"), "IV": as_printed, "VII": load_study("paper-mnist")}.get(table, paper)
    ours = {(row["attack"], "+".join(row["targets"])): row for row in rows_of(study)}
    printed = [line for line in PRINTED if line["table"] == table]
    assert len(printed) == count
    for line in printed:
        row = ours[line["attack"], line["targets"]]
        for column, value in (row["via"] | {"lower_bound": row["lower_bound"]}).items():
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
    [row] = rows_of(example(matrix="attack,targets,none,hl\nclean,,91,87\ncw,none,91,80"))
    assert (row["via"], row["lower_bound"]) == ({"none": None, "hl": None}, None)


def test_with_many_defenses_the_text_names_the_best_replacement_and_json_has_all(cli, tmp_path):
    for name, content in big_files(5, 30, 60).items():
        (tmp_path / name).write_bytes(content)
    first = json.loads(cli("robustness", "--study", tmp_path, "--format=json").stdout)["rows"][0]
    best = max(first["via"], key=lambda name: first["via"][name] or -np.inf)
    assert len(first["via"]) == 30
    assert f" d0 {best} {first['lower_bound']:.2f} " in " ".join(cli("robustness", "--study", tmp_path).stdout.split())
