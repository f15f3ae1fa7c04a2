import re

import pytest
from studies import MANIFEST, example, write_example

from planner import InputError, load_study, plan
from planner.durations import parse_duration
from planner.study.copies import files_with_costs
from planner.study.folder import bundled_studies, parse_study


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("cost = 300", 'cost = 300\nrequires = ["dae-clf"]', "cycle: dae -> dae-clf -> dae"),
        ('needs = ["clf"]', 'needs = ["cfl"]', "defenses.none.needs: unknown component 'cfl'; did you mean 'clf'?"),
        ("cost = 300", "cost = -1", "components.dae.cost: -1 is negative"),
        ("cost = 300", "cost = inf", "components.dae.cost: inf is not a finite duration"),
        ("cost = 300", "cost = nan", "not a finite duration"),
        ("cost = 300", "cots = 300", "unknown key 'cots'; did you mean 'cost'?"),
        ("cost = 300", "cost = ", "not valid TOML"),
        ("format = 1", "format = 2", "reads format 1, not 2"),
        ("[components.dae]", "[components.CLF]", "differ only in letter case"),
        ("[components.dae]", "".join(f"[components.c{n}]\n" for n in range(200)) + "[components.dae]", "at most 200"),
    ],
    ids=lambda value: value[:25],
)
def test_one_clear_message(old, new, message):
    with pytest.raises(InputError, match=r"^study\.toml.*" + re.escape(message)):
        example(MANIFEST.replace(old, new))


def test_letter_case_and_labels_do_not_matter():
    typed = MANIFEST.replace("cost =", "Cost =").replace('["dae", "dae-clf"]', '["DAE", "dae-red clf"]')
    assert plan(example(typed), 400).score == plan(example(), 400).score


@pytest.mark.parametrize(
    ("typed", "seconds"), [("400", 400), ("400s", 400), ("6m40s", 400), ("1.5h", 5400), ("1,5 min", 90)]
)
def test_durations(typed, seconds):
    assert parse_duration(typed) == seconds


@pytest.mark.parametrize("typed", ["soon", "", "-5", "1,500", "1:30", "nan", "inf", True])
def test_bad_or_ambiguous_durations(typed):
    with pytest.raises(InputError):
        parse_duration(typed)


def test_two_matrices_are_ambiguous(tmp_path):
    (write_example(tmp_path) / "Accuracy.xlsx").write_bytes(b"")
    with pytest.raises(InputError, match="keep just one"):
        load_study(tmp_path)


@pytest.mark.parametrize("name", bundled_studies())
def test_bundled_studies_survive_an_edit_of_costs(name):
    study = load_study(name)
    edited = parse_study(files_with_costs(study, {"clf": 7.5}))
    assert edited.manifest.components["clf"].cost == 7.5
    changed = {"components", "name", "provenance"}
    assert edited.manifest.model_dump(exclude=changed) == study.manifest.model_dump(exclude=changed)
    assert edited.name == f"Edited copy of {name}"
    assert study.name in edited.manifest.provenance["copied_from"]
