import csv
import io
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deqlab.core.errors import InputError
from deqlab.tasks.table.file import read_table

HEADER = ["x", "notes", "y", "label"]


def table(count=300):
    return [[str(row), "seen", str(2 * row), "ab"[row % 2]] for row in range(count)]


def read_text(text, known="label"):
    """Return each row's cells by its number."""
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "t.csv").write_text(text, "utf-8")
        frame = read_table(Path(folder) / "t.csv", known, "utf-8")
    return dict(zip(frame.index, frame.to_numpy().tolist(), strict=True))


def read(rows, header=HEADER, known="label"):
    return read_text("".join(",".join(row) + "\n" for row in [header, *rows]), known)


@pytest.mark.parametrize("column", [0, 1, 3])
@pytest.mark.parametrize(
    "marks",
    [{50: '"', 170: '"'}, {50: '"', 51: '"'}, {50: '"'}, {50: '"big', 60: '5"'}, {50: '"big', 60: '"a, b"'}],
    ids=["ditto marks", "adjacent", "one", "inches", "closed by a quoted cell"],
)
def test_stray_quote_marks_swallow_no_rows(marks, column):
    rows = table()
    for row, mark in marks.items():
        rows[row][column] = mark
    with pytest.raises(InputError, match=r"row 52\b.*quote mark"):
        read(rows)


def test_text_after_a_closing_quote_is_refused_in_a_row_but_not_in_a_title():
    assert read_text('"Best" survey\nx,label\n1,a\n') == {3: ["1", "a"]}
    with pytest.raises(InputError, match=r"row 3\b.*quote mark"):
        read_text('x,label\n1,a\n"Best" pizza,b\n')


def test_ditto_marks_are_found_among_notes_of_several_lines():
    rows = [[*row[:1], '"one\ntwo"', *row[2:]] for row in table(20)] + table(20)
    assert len(read(rows)) == 40
    rows[25][1] = rows[30][1] = '"'
    with pytest.raises(InputError, match=r"row 27\b.*quote mark"):
        read(rows)


def test_quoted_text_stays_even_where_a_few_notes_have_as_many_commas_as_a_row():
    notes = ["good\nreally, really", '"', "one\ntwo\nthree", "a\nb", '5" wide']
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([["label", "text"], *(["a", note] for note in notes)])
    assert [row[1] for row in read_text(text.getvalue()).values()] == notes


@given(st.integers(0, 9), st.integers(0, 3), st.sampled_from(HEADER), st.booleans())
def test_a_row_that_lacks_any_cell_is_refused(row, column, known, trailing_delimiter):
    rows = [[*cells, ""] if trailing_delimiter else cells for cells in table(10)]
    del rows[row][column]
    with pytest.raises(InputError, match=rf"row {row + 2}\b.*cells"):
        read(rows, known=known)


def test_an_unquoted_delimiter_cannot_hide_behind_a_blank_last_cell():
    rows = table(10)
    rows[3].append("")
    assert read(rows)[5] == table()[3]
    rows[3], rows[7][3] = ["3", "seen", " twice", "6", ""], ""
    with pytest.raises(InputError, match=r"row 5\b.*5 cells"):
        read(rows, known="x")


@pytest.mark.parametrize("known", ["x", "label"])
def test_a_footnote_is_a_row_without_values(known):
    assert read([*table(3), ["Source: our survey"]], known=known)[5] == [""] * 4


def test_the_advice_for_rs_header_gives_the_right_columns():
    rows = [[f'"{number}"', *row] for number, row in enumerate(table(5), 1)]
    with pytest.raises(InputError, match=r"write\.table.*at the start of the header"):
        read(rows)
    assert list(read(rows, ["", *HEADER]).values()) == table(5)


def test_a_class_named_like_its_column_is_not_the_header():
    rows = [[str(row), "1", "2", ["ham", "spam"][row % 2]] for row in range(4)]
    assert list(read(rows, ["", "x", "y", "spam"], "spam").values()) == [row[1:] for row in rows]
    with pytest.raises(InputError, match=r"write\.table"):
        read(rows, ["x", "y", "spam"], "spam")
