"""Workbooks and uploads with more than one candidate for the matrix."""

import io
import re
import zipfile
from pathlib import Path

import openpyxl
import pytest
from studies import MANIFEST, MATRIX, example

from planner import InputError
from planner.study.uploads import Upload, uploaded_study, with_uploads

OLD = MATRIX.replace("8.8", "55.5")
SAVED_BY_LIBREOFFICE = Path(__file__).parents[1] / "fixtures" / "libreoffice.xlsx"


def workbook(sheets, hidden=(), **cells):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    for name, text in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for line in text.splitlines():
            sheet.append([float(cell) if cell[:1].isdigit() else cell or None for cell in line.split(",")])
    for place, value in cells.items():
        sheet[place] = value
    book.save(content := io.BytesIO())
    return content.getvalue()


def figures(content):
    matrix = example(matrix=content, name="accuracy.xlsx").matrix
    return matrix.rows, matrix.clean.tolist(), matrix.values.tolist()


def test_the_only_visible_matrix_is_read():
    content = workbook({"backup": OLD, "results": MATRIX}, hidden=["backup"], F3="check this")
    assert figures(content) == figures(MATRIX)


def test_libreoffice_reads_like_openpyxl():
    """It has a hidden backup, a merged title, a remark, a formula, and fractions shown as percentages."""
    assert b"LibreOffice" in zipfile.ZipFile(SAVED_BY_LIBREOFFICE).read("docProps/app.xml")
    assert figures(SAVED_BY_LIBREOFFICE.read_bytes()) == figures(workbook({"results": MATRIX}))


@pytest.mark.parametrize(
    ("sheets", "options", "message"),
    [
        ({"old": OLD, "new": MATRIX}, {}, "the sheets 'old', 'new' each hold such a table"),
        ({"old": OLD, "new": MATRIX[3:]}, {"hidden": ["old"]}, "only the hidden sheet 'old'"),
        ({"S": MATRIX}, {"D4": "#DIV/0!"}, "sheet 'S', row 4, column hl: '#DIV/0!' is not a number"),
        ({"S": MATRIX}, {"E4": 12.5}, "sheet 'S', row 4: 12.5 stands in column 5, which has no header"),
    ],
)
def test_a_refusal_names_the_sheet(sheets, options, message):
    with pytest.raises(InputError, match=r"^accuracy\.xlsx.*" + re.escape(message)):
        figures(workbook(sheets, **options))


def uploads(held=(), **files):
    return with_uploads(dict(held), [Upload(name, text.encode("latin-1")) for name, text in files.items()])


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return {"mine.zip": content.getvalue().decode("latin-1")}


def test_renamed_uploads_are_told_apart():
    log = "attack,targets,images,all_fooled\ncw,none,1,1"
    files = {"My Study.TOML": MANIFEST, "r (2).csv": MATRIX, "attacks (1).csv": log, "recipe (1).toml": "seed = 1"}
    study = uploaded_study(uploads(**files))
    assert (study.name, study.recipe, study.files["attacks.csv"]) == ("Example", {"seed": 1}, log.encode())


def test_a_later_matrix_replaces_the_earlier_whatever_its_format():
    held = uploads(**{"study.toml": MANIFEST, "a.csv": OLD})
    study = uploaded_study(uploads(held, **{"b.tsv": MATRIX.replace(",", "\t")}))
    assert study.matrix.values[1, 1] == 8.8


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.csv": MATRIX, "b.xlsx": ""}, "both a.csv and b.xlsx"),
        (zipped({"accuracy.csv": MATRIX, "old/accuracy.csv": OLD}), "mine.zip/accuracy.csv and mine.zip/old/"),
        (zipped({"s/study.toml": MANIFEST, "s/accuracy.csv": OLD + "x"}), "mine.zip/s/accuracy.csv, row 6"),
        (zipped({"photo.png": ""}), "mine.zip: it holds no study.toml"),
    ],
)
def test_an_upload_is_never_chosen_in_silence(files, message):
    with pytest.raises(InputError, match=re.escape(message)):
        uploaded_study(uploads(**files))


def test_names_that_a_workbook_holds_as_numbers():
    manifest = MANIFEST.replace("defenses.hl", "defenses.2")
    study = example(manifest, workbook({"S": MATRIX.replace("hl", "2")}), "accuracy.xlsx")
    assert (study.matrix.rows, study.matrix.values[1, 1]) == ([("cw", 1), ("cw", 2), ("cw", 3)], 8.8)
