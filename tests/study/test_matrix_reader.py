import io
import re

import openpyxl
import pytest
from studies import MANIFEST, MATRIX, example

from planner import InputError

FRACTIONS = re.sub(r"\d+\.\d+", lambda number: f"{float(number[0]) / 100:.4f}", MATRIX)
SEMICOLONS = MATRIX.replace(",", ";").replace(".", ",")
AS_SAVED = {
    "semicolons and decimal commas": SEMICOLONS,
    "tabs": MATRIX.replace(",", "\t"),
    "percent signs": re.sub(r"(\d+,\d+)", r"\1 %", SEMICOLONS),
    "byte order mark": MATRIX.encode("utf-8-sig"),
    "utf-16": MATRIX.replace("\n", "\r\n").encode("utf-16"),
    "capitals": MATRIX.upper(),
    "blank rows": MATRIX.replace("\n", "\n,,,\n\n"),
    "title": "Accuracy; by attack, in %\n\n" + MATRIX,
    "quoted braces": MATRIX.replace("none+hl", '"{None, HL}"'),
    "bare braces": MATRIX.replace("none+hl", "{HL, None}").replace("clean,,", "cw,{},"),
    "fractions": FRACTIONS,
    "notes": MATRIX.replace("hl\n", "hl,Notes\n", 1).replace("8.8", "8.8,rerun"),
    "a remark beside the table": MATRIX.replace("8.8", "8.8,,check this"),
    "repeated row": MATRIX + "CW,hl+none,75.74,77.48\n",
    "other column order": "\n".join(",".join(line.split(",")[::-1]) for line in MATRIX.splitlines()),
}


def assert_is_the_example(study):
    assert study.matrix.clean.tolist() == [91.06, 87.22]
    assert study.matrix.rows == [("cw", 1), ("cw", 2), ("cw", 3)]
    assert study.matrix.values.tolist() == [[6.55, 86.97], [90.84, 8.8], [75.74, 77.48]]


@pytest.mark.parametrize("form", AS_SAVED)
def test_csv_as_people_save_it(form):
    assert_is_the_example(example(matrix=AS_SAVED[form]))


def workbook(text, stray=None):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    sheet.append(["My results"])
    for line in text.splitlines():
        sheet.append([float(cell) if cell[:1].isdigit() else cell or None for cell in line.split(",")])
    if stray:
        sheet[stray] = 1
    book.save(content := io.BytesIO())
    return content.getvalue()


@pytest.mark.parametrize("text", [MATRIX, FRACTIONS])
def test_xlsx(text):
    assert_is_the_example(example(matrix=workbook(text), name="accuracy.xlsx"))


def test_an_attack_keeps_its_spelling():
    assert example(matrix=MATRIX.replace("cw", "C&W")).attacks.labels == ["C&W"]


@pytest.mark.parametrize(
    ("first", "second", "declared"), [("pgd-10", "pgd-20", ""), ("deepfool", "deepfoot", "[attacks.deepfoot]")]
)
def test_similar_attacks_that_are_meant_stay_apart(first, second, declared):
    matrix = MATRIX.replace("cw,hl", f"{second},hl").replace("cw", first)
    assert example(MANIFEST + declared, matrix).attacks.ids == [first, second]


def test_writing_and_reading_agree():
    study = example()
    assert study.matrix.to_csv(study.defenses) == MATRIX


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (MATRIX + "cw,hl,1,2\n", "rows 4 and 6 both give cw hl, and conflict"),
        (MATRIX.replace("8.8", ""), "row 4, column hl: the cell is empty"),
        (MATRIX.replace(",8.8", ""), "row 4, column hl: the cell is empty"),
        (MATRIX.replace("8.8", "101"), "row 4, column hl: 101 is outside 0 to 100"),
        (MATRIX.replace("8.8", "nan"), "nan is outside"),
        (MATRIX.replace("8.8", "high"), "'high' is not a number"),
        (MATRIX.replace("8.8", "8,8"), "row 4: more cells than the header"),
        (MATRIX.replace("cw,hl", "cw,hll"), "row 4, column targets: unknown defense 'hll'; did you mean 'hl'?"),
        (MATRIX.replace("cw,hl", "cw,"), "row 4: cw has no targets"),
        (MATRIX.replace("none,hl\n", "none\n"), "no column for the defense hl"),
        (MATRIX.replace("91.06,87.22", "0.9106,0.8722"), "0.9106 looks like a fraction"),
        (FRACTIONS.replace("0.9106,0.8722", "91%,87%"), "looks like a fraction"),
        (MATRIX.replace("clean,,91.06,87.22\n", ""), "no clean row"),
        (MATRIX.replace("6.55,86.97", "0.0655,0.8697"), "row 3, column hl: 0.8697 looks like a fraction"),
        (
            MATRIX.replace("hl\n", "hl,Notes\n", 1).replace("86.97", '86.97,"a\nb"').replace("8.8", "x"),
            "row 4, column hl",
        ),
        (
            MATRIX.replace("cw", "deepfool").replace("deepfool,hl", "deepfol,hl"),
            "row 4, column attack: 'deepfol' looks",
        ),
        ("", "no header row"),
        (MATRIX + "cw,hl,90.84,8.8\n" * 50_001, "larger than the limit"),
        (b"PK\x03\x04 not really", "not a readable xlsx"),
        (workbook(MATRIX, stray="XFD1048576"), "XFD1048576 lies beyond"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) and "\n" not in value else "",
)
def test_one_clear_message(matrix, message):
    with pytest.raises(InputError, match=r"^accuracy\.csv.*" + re.escape(message)):
        example(matrix=matrix)
