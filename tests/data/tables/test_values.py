import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fairicl.data.tables import find_column, find_value, read_csv, text_column, tidy, write_csv
from fairicl.errors import UsageError
from tests.data.tables.support import as_text, shown


@pytest.fixture
def column(read):
    """Read cells as one column of a file. Gives their values, and the notices by code."""

    def column(cells, separator=",", **options):
        rows = [["key", "value"], *([f"k{n}", cell] for n, cell in enumerate(cells))]
        table = read(as_text(rows, separator), **options)
        values = [None if value != value else value for value in table.frame["value"].tolist()]
        return values, {notice.code: notice for notice in table.notes + table.warnings}

    return column


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "+2.50", "-.5", "1e3", "7."], [1, 2.5, -0.5, 1000, 7]),
        (["1,234.5", "12", "1,000,000", "12,34,567"], [1234.5, 12, 1e6, 1234567]),
        (["1.234,5", "12", "1.000.000", "2,500"], [1234.5, 12, 1e6, 2.5]),
        (["1 234,5", "1\u202f000", "1'000"], [1234.5, 1000, 1000]),
        (["$1,200.50", "-$3", "($4)", "5"], [1200.5, -3, -4, 5]),
        (["12,5 €", "\u22123 €", "7,25-"], [12.5, -3, -7.25]),
        (["45%", "7.5 %"], [45, 7.5]),
        (["1.234", "0.125"], [1.234, 0.125]),
        (["1", "None", "unknown", "-", "#DIV/0!", "inf", "1e999"], [1, *[None] * 6]),
        (["None", "NA", "n/a", "NULL", "?", "", "--", "Some"], ["None", *[None] * 6, "Some"]),
        (["None", "none", "None"], ["None"] * 3),
        (["male", " MALE", "Male ", "Male", "Male."], ["Male"] * 5),
        (["O'Neil", "O\u2019Neil", "O'Neil"], ["O'Neil"] * 3),
    ],
)
def test_values(column, cells, values):
    assert column(cells)[0] == values


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "12"],
        ["12345678901234567", "12345678901234568"],
        ["0", "1", "3+"],
        ["$5", "€5"],
        ["1,2,3", "4"],
        ["10.0.0.1", "1.2.3.4"],
        ["+", "-"],
        ["A", "A-", "unknown"],
        ["01/02/2024", "03/04/2024"],
    ],
)
def test_text_that_only_looks_like_something_else_is_kept(column, cells):
    assert column(cells)[0] == cells


def test_other_columns_settle_a_doubtful_number(read):
    assert shown(read("a;b\n1.234;0,5\n2.500;1,5\n"))[1] == ["1234", "0.5"]
    assert shown(read("a;b\n1,234;0.5\n2,500;1.5\n"))[1] == ["1234", "0.5"]


def test_a_likely_reading_comes_with_its_setting(column):
    for cells, separator, values in [(["45,000"], ",", [45000]), (["1.234"], "\t", [1.234])]:
        found, notices = column(cells, separator)
        assert found == values
        assert "data.decimal=comma" in notices["decimal_mark_guessed"].fix


def test_mixed_decimal_marks_are_refused(column):
    with pytest.raises(UsageError, match=r"mixes decimal marks: '2,5' and '1\.5'"):
        column(["1.5", "2,5"])
    assert column(["1.5", "2,5"], decimal="point")[0] == ["1.5", "2,5"]


def test_a_word_among_numbers_is_pointed_out(column):
    cells = [*"123456", "tbc"]
    notice = column(cells)[1]["words_among_numbers"]
    assert "'tbc' (row 7)" in notice.private and "tbc" not in notice.fact
    assert column(cells, missing="TBC")[0] == [1, 2, 3, 4, 5, 6, None]


def test_the_user_has_the_last_word_on_what_is_missing(column):
    assert column(["-999.0", "5", "NA"], missing=[-999])[0] == [None, 5, None]
    assert "'data.not_missing=[NA]'" in column(["ZA", "NA", "BW"])[1]["na_may_be_a_code"].fix
    assert column(["ZA", "NA", "?"], not_missing="NA")[0] == ["ZA", "NA", None]


@given(
    st.lists(st.sampled_from(["a", "A", " b", "B.", "Yes", "YES", "yes", "", "é"])), st.randoms()
)
def test_the_order_of_rows_does_not_change_their_words(cells, random):
    order = random.sample(range(len(cells)), len(cells))
    frame = pd.DataFrame({"x": cells}, dtype=object)
    assert tidy(frame.iloc[order]).frame.equals(
        tidy(frame).frame.iloc[order].reset_index(drop=True)
    )


def test_find_column():
    frame = pd.DataFrame(columns=["Loan Status", "x", "X", "2024", "a b", "a_b"])
    asked = ["loan status", " LOAN_STATUS", "X", 2024]
    assert [find_column(frame, n, "key") for n in asked] == [*["Loan Status"] * 2, "X", "2024"]
    with pytest.raises(UsageError, match=r"data\.label: .* Did you mean 'Loan Status'"):
        find_column(frame, "loan stats", "data.label")
    with pytest.raises(UsageError, match="could be the column 'a b' or 'a_b'"):
        find_column(frame, "ab", "key")


@pytest.mark.parametrize(
    ("cells", "typed", "word"),
    [
        ([0.0, 1.0, None], [1, 1.0, "1", "1.0", True, "yes"], "1"),
        (["Y", "N"], ["y", True, 1, "Yes"], "Y"),
        (["TRUE", "FALSE"], [False, "false", 0], "FALSE"),
        (["01", "02"], [1, "01"], "01"),
        (["None", "Some"], ["none"], "None"),
        ([0.1, 0.25], [0.1, ".10"], "0.1"),
    ],
)
def test_find_value_however_it_was_typed(cells, typed, word):
    assert {find_value(pd.Series(cells), value, "key") for value in typed} == {word}


@pytest.mark.parametrize(
    ("cells", "value", "message"),
    [
        (["M", "F"], False, "no value 'False'. Choose from: F, M"),
        (["Female", "Male"], "femal", "Did you mean 'Female'"),
        ([0.0, 1.0, 2.0], True, "no value"),
        (["Y", "yes", "N"], True, "could be 'Y' or 'yes'"),
        (["12345678901234567"], 12345678901234568, "no value"),
    ],
)
def test_find_value_never_guesses(cells, value, message):
    with pytest.raises(UsageError, match=message):
        find_value(pd.Series(cells), value, "key")


def test_written_cells_cannot_be_formulas(tmp_path):
    cells = ["=1+1", " @SUM(A1)", "+A1", "-2+3", "\t=1", "'=1", "-1.5", "<=50K", "-", "'tis", "NA"]
    write_csv(pd.DataFrame({"=name": cells}), tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv", dtype=str, keep_default_na=False)
    assert written["'=name"].tolist() == ["'" + cell for cell in cells[:6]] + cells[6:]


def test_written_numbers_are_exact_and_missing_ones_empty(tmp_path):
    frame = pd.DataFrame(
        {"x": [1 / 3, None, 2.0], "n": [1, 2, 2**60], "c": pd.Categorical(["a", None, "b"])}
    )
    write_csv(frame, tmp_path / "out.csv")
    assert read_csv(tmp_path / "out.csv").to_numpy().tolist() == [
        [repr(1 / 3), "1", "a"],
        ["", "2", ""],
        ["2", str(2**60), "b"],
    ]


CELLS = st.text() | st.text("'=-+@1.\t\r\n\", \ufeff", max_size=5)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(CELLS, min_size=1, max_size=3, unique=True), st.lists(CELLS, max_size=9))
def test_text_is_read_back_as_it_was_written(tmp_path, names, cells):
    rows = [[cell] * len(names) for cell in cells]
    write_csv(pd.DataFrame(rows, columns=names, dtype=object), tmp_path / "out.csv")
    frame = read_csv(tmp_path / "out.csv")
    assert (list(frame), frame.to_numpy().tolist()) == (names, rows)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    class Unprintable:
        def __str__(self):
            raise OSError("No space left on device")

    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(OSError, match="No space"):
        write_csv(pd.DataFrame({"x": [Unprintable()]}), tmp_path / "out.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_spellings_read_as_missing_are_counted_by_column(read):
    table = read("g,n,ok\nNA,1,Y\nEU,?,N\n NA,2,Y\n,3,N\nnull,4,Y\n")
    assert table.missing_spellings == {"g": {"NA": 2, "null": 1}, "n": {"?": 1}}
    assert tidy(pd.DataFrame({"g": ["NA", "EU", None]})).missing_spellings == {"g": {"NA": 1}}


def test_cells_are_quoted_only_where_a_reader_could_split_them(tmp_path):
    write_csv(pd.DataFrame({"n": [1, 2], "t": ["a b", "c,d"]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == b'n,t\n1,a b\n2,"c,d"\n'
    write_csv(pd.DataFrame({"t": ["a;=1"]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == b't\n"a;=1"\n'


def test_long_texts_are_tidied_alike_in_blocks(monkeypatch):
    frame = pd.DataFrame({"t": [" a\nb", "A b.", "c", "", "e\u0301", "é", "d  d"] * 2})
    monkeypatch.setattr(text_column, "_BLOCK_BYTES", 16)
    assert [row[0] for row in shown(tidy(frame))[1:8]] == ["A b.", "A b.", "c", "", "é", "é", "d d"]
