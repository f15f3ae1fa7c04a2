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


@pytest.mark.parametrize(
    "typed", ["soon", "", "-5", "1,500", "1:30", "nan", "inf", True, "1.200,5s", "1.2.3s", ".s", "1m 2..5s", "1.1.1w"]
)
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


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("symbol", ["→", "≤", "€", "é", "µ"])
def test_a_short_file_with_a_symbol_reads_as_it_was_written(encoding, symbol):
    symbol = symbol.encode(encoding, "replace").decode(encoding)
    study = parse_study(
        {
            "study.toml": f'name = "a {symbol} b"\ncomponents.a = {{}}\ndefenses.a.needs = "a"'.encode(encoding),
            "accuracy.csv": f"attack,targets,a\nclean,,90\ncw{symbol},a,10\n".encode(encoding),
        }
    )
    assert (study.name, study.attacks.labels) == (f"a {symbol} b", [f"cw{symbol}"])


def test_names_that_differ_only_in_case_are_ambiguous(tmp_path):
    (write_example(tmp_path) / "Accuracy.csv").write_text("")
    if len(list(tmp_path.iterdir())) < 3:
        pytest.skip("this file system ignores letter case")
    with pytest.raises(InputError, match=r"both Accuracy\.csv and accuracy\.csv"):
        load_study(tmp_path)


def test_a_copy_is_credited_as_one_and_keeps_its_comments(cli, tmp_path):
    cli("init", tmp_path / "mine")
    cli("init", tmp_path / "again", "--study", tmp_path / "mine")
    for copy in load_study(tmp_path / "mine"), load_study(tmp_path / "again"):
        assert copy.name == "Edited copy of paper-fashion-mnist"
        assert "source" not in copy.manifest.provenance
        assert "Gradient-based" in copy.manifest.provenance["original_source"]
        assert b"# Table IX adds Cascade" in copy.files["study.toml"]
        assert "the paper's attacks" not in plan(copy).held.basis.against


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_costs_are_replaced_however_the_manifest_is_typed(encoding):
    typed = 'NAME = "Mine"\r\nprovenance = {source = "me"}\r\n[Components]\r\nClf = {Cost = 1}\r\nb.cost = 2\r\n'
    typed += '[defenses.a]\r\nneeds = "clf"'
    study = parse_study({"study.toml": typed.encode(encoding), "accuracy.csv": b"attack,targets,a\nclean,,90\nx,a,10"})
    edited = parse_study(files_with_costs(study, {"Clf": 7, "b": 8}))
    assert [entry.cost for entry in edited.manifest.components.values()] == [7, 8]
    assert edited.name == "Edited copy of Mine"
