import bz2
import csv

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from fairicl.data.tables import ReadOptions, find_column, read_table
from fairicl.data.tables.source import MAX_BYTES, MAX_CELL_LENGTH, MAX_COLUMNS
from fairicl.errors import UsageError
from fairicl.notices import codes
from tests.data.tables.support import CLEAN, as_text, assert_clean, shown

CSV = as_text(CLEAN)
HEADER, *LINES = CSV.splitlines(keepends=True)
FRAME = pd.DataFrame(CLEAN[1:], columns=CLEAN[0])


def aligned(justify, gap):
    widths = [max(map(len, column)) for column in zip(*CLEAN, strict=True)]
    return "".join(gap.join(map(justify, row, widths)) + "\n" for row in CLEAN)


SAVED = {
    "clean": CSV,
    "tabs": as_text(CLEAN, "\t"),
    "pipes": as_text(CLEAN, "|"),
    "decimal commas": as_text(CLEAN, ";").replace(".", ","),
    "all quoted": as_text(CLEAN, ";", quoting=csv.QUOTE_ALL),
    "spaces before quotes": as_text(CLEAN, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "stray spaces": CSV.replace(",", " ,\xa0"),
    "tabs after commas": CSV.replace(",", ",\t"),
    "declared separator": "sep=~\n" + as_text(CLEAN, "~"),
    "windows": CSV.replace("\n", "\r\n") + "\x1a",
    "old mac": CSV.replace("\n", "\r"),
    "no last line end": CSV.rstrip(),
    "title": "Loans, by branch\nMarch 2024\n\n" + CSV,
    "padded title": "Loans,,,,,,,\nMade on,2024-03-01,,,,,,\n,,,,,,,\n" + CSV,
    "many comments": "# a remark\n" * 40 + CSV,
    "many blank lines": "\n" * 199 + CSV,
    "blank rows": "\n" + HEADER + "\n" + "  \n,,,,,,,\n".join(LINES) + "\n\n",
    "footnote": CSV + "\nSource: the bank\n",
    "totals": CSV + "Total,,259,183050.75,,,,\n",
    "joined files": HEADER + "".join(LINES[:3]) + "\ufeff" + HEADER + "".join(LINES[3:]),
    "empty columns": as_text([["", *row[:2], "", *row[2:], ""] for row in CLEAN]),
    "rows end in a comma": HEADER + "".join(LINES).replace("\n", ",\n"),
    "one row ends in a comma": HEADER + "".join(LINES).replace("\n", ",\n", 1),
    "header ends in a comma": CSV.replace("\n", ",\n", 1),
    "row numbers": FRAME.to_csv(),
    "line break in a cell": CSV.replace("Ann Lee", '"Ann\nLee"'),
    "code fence": f"```csv\n{CSV}```\n",
    "markdown": "".join(f"| {' | '.join(row)} |\n" for row in [CLEAN[0], ["---"] * 8, *CLEAN[1:]]),
    "NUL and colour": CSV.replace("Lee", "\x1b[32mLee\x1b[0m\0"),
    "full width": CSV.replace("34", "\uff13\uff14"),
    "loose accents": CSV.replace("é", "e\u0301"),
    "guarded codes": CSV.replace("01234", '="01234"'),
    "quoted and spaced": as_text([[c or "NA" for c in row] for row in CLEAN], " "),
    "left-aligned": aligned(str.ljust, "  "),
    "right-aligned": aligned(str.rjust, " "),
    "aligned under a title": "Loans made in March 2024\n\n" + aligned(str.ljust, "   "),
    "aligned and ruled": aligned(str.ljust, "  ").replace("\n", "\n-----  ---\n", 1),
    "printed frame": FRAME.to_string(),
    **{name: CSV.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")},
}


@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_clean_table(read, form):
    assert_clean(read(SAVED[form]))


def test_a_clean_file_needs_no_remarks_and_is_left_alone(read, tmp_path):
    table = read(CSV)
    assert (table.notes, table.warnings) == ((), ())
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [CSV.encode()]


@pytest.mark.parametrize(
    ("form", "code"),
    [
        ("totals", "totals_skipped"),
        ("joined files", "repeated_header_skipped"),
        ("row numbers", "row_numbers_skipped"),
        ("decimal commas", "decimal_comma"),
    ],
)
def test_what_was_skipped_is_noted(read, form, code):
    assert codes(read(SAVED[form]).notes) == [code]


@pytest.mark.parametrize(
    ("form", "code", "fact", "private"),
    [
        ("title", "title_skipped", "2 lines above the header on line 4", "Loans"),
        ("footnote", "footnotes_skipped", "1 line", "Source: the bank"),
        ("cp1252", "encoding_guessed", "cp1252", "José"),
        ("cp1252", "encoding_guessed", "cp1252", "table.csv"),
    ],
)
def test_a_notice_keeps_the_files_text_out_of_its_fact(read, form, code, fact, private):
    table = read(SAVED[form])
    [notice] = table.notes + table.warnings
    assert notice.code == code and fact in notice.fact
    assert private in notice.private and private not in notice.fact


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", "£500 £1200 £35000 £7 x"),
        ("cp1252", "500€ €1200 35000€ x"),
        ("utf-8", "ệệệ ✅✅✅ ░▒▓ ∑∂√"),
        ("cp1252", "São João não à Ørsted €5 garçon"),
    ],
)
def test_unicode_and_windows_1252_need_no_setting(read, encoding, words):
    rows = [["id", "word"], *([str(n), word] for n, word in enumerate(words.split()))]
    assert shown(read(as_text(rows).encode(encoding))) == rows


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1251", "Москва мужчина женщина одобрено отказано высшее образование"),
        ("cp1250", "Łódź mężczyzna kobieta wyższe średnie Wrocław małżeństwo"),
        ("cp932", "東京都 男性 女性 承認されました 大学を卒業 会社員です"),
        ("cp1253", "Αθήνα άνδρας γυναίκα εγκρίθηκε πτυχίο Θεσσαλονίκη"),
    ],
)
def test_other_code_pages_reach_a_model_only_if_they_are_stated(read, encoding, words):
    rows = [["id", "word"], *([str(n), word] for n, word in enumerate(words.split()))]
    content = as_text(rows).encode(encoding)
    with pytest.raises(UsageError, match=r"data\.encoding="):
        read(content).guesses.check_text(["word"], "the model")
    table = read(content, encoding=encoding)
    assert (shown(table), table.guesses.text, table.warnings) == (rows, {}, ())


def test_one_late_line_in_another_encoding_makes_the_whole_file_a_guess(read):
    table = read((CSV + LINES[1] * 5000).encode() + "Åsa,F,1,2,3,x,y,True\n".encode("cp1252"))
    assert "encoding_guessed" in codes(table.warnings)
    assert "name" in table.guesses.text


@pytest.mark.parametrize(
    "content",
    [
        "name;pay\nLee, Ann;1,5\nWei, Li;2,5\n",
        "Loans, by branch\n\nname;pay\nLee, Ann;1,5\nWei, Li;2,5\n",
        "name\tpay\nLee, Ann\t1,5\nWei, Li\t2,5\n",
        "name|pay\nLee, Ann|1,5\nWei, Li|2,5\n",
        "name      pay\nLee, Ann  1,5\nWei, Li   2,5\n",
    ],
)
def test_commas_in_every_row_do_not_hide_the_separator(read, content):
    assert shown(read(content)) == [["name", "pay"], ["Lee, Ann", "1.5"], ["Wei, Li", "2.5"]]


@pytest.mark.parametrize(
    "rows",
    [
        [["a", "b"], ["x", "y"]],
        [["name", "town"], ["Ann", "Rome"], ["Bo", "Oslo"], ["Cy", "Bern"]],
        [["0", "1", "2", "y"], ["5", "1", "7", "a"], ["3", "4", "1", "b"]],
        [["score"], ["1"], ["2"]],
        [["x", "y", "z"], ["1", "2", "3"], ["4", "5", "6"]],
        [["id", "2023", "2024", "sex"], ["a", "5", "7", "F"], ["b", "3", "1", "M"]],
        [["sex", "b", "c", "d"], ["F", "", "", ""], ["M", "", "", "x"], ["F", "", "", ""]],
        [["a", "tags"], ["1", "x;y;z"], ["2", "x;y;w"]],
        [["a", "quote"], ["1", 'he said "no", twice'], ["2", "5' 11\""]],
    ],
)
def test_odd_but_regular_tables(read, rows):
    assert shown(read(as_text(rows))) == rows


def test_a_title_as_wide_as_the_table(read):
    assert shown(read("Loans, March\n\nsex,age\nF,30\nM,41\nF,52\n"))[0] == ["sex", "age"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "file is empty"),
        (b"\xef\xbb\xbf \n\n", "file is empty"),
        (",,\n,,\n", "file is empty"),
        (HEADER, "a header but no rows"),
        (bytes(range(256)), "binary"),
        (CSV.encode() * 99 + bytes(4096), "binary"),
        (bz2.compress(CSV.encode()), "unpack it first"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", r"old \.xls"),
        ("<!DOCTYPE html><p>Sign in</p>", "web page"),
        (HEADER + "\n\n", "a header but no rows"),
        (HEADER + LINES[0].replace("\n", ",\n") * 300 + LINES[0][:-1] + ",x\n", "ragged: line 302"),
        (CSV.replace("\n", "\r") + "Al,M\r", "ragged: line 8 "),
        (CSV + LINES[0] * 500 + '"Al,M,1,2,3,x,y,True\n' + LINES[0], "line 508 opens a quote"),
        (CSV + "Al,M,3\n", "ragged: line 8 has 3 cells and the header has 8"),
        (CSV + "Al", "ragged: line 8 has 1 cell "),
        ("T\n\n" + CSV.replace("Ann Lee", "Lee, Ann"), "ragged: line 5 has 9 cells"),
        (CSV.replace("name,", ""), "ragged: line 2 has 8 cells and the header has 7"),
        (CSV + LINES[0] * 500 + "Al,M\n" + LINES[0], "ragged: line 508"),
        ("a b c\n1 x 3\n4 y\n7 x 9\n1 y 2\n5 x 5\n", "ragged: line 3"),
        (CSV.replace("1200,90210,High school,2024-02-20,", '1,2,3,4,"'), "line 3 opens a quote"),
        (CSV.replace("Ann", '"Ann').replace("Wei", 'Wei"'), "line 3 opens a quote"),
        (CSV + LINES[0] * 500 + 'Al,M,1,2,3,x,y,"True', "line 508 opens a quote"),
        (CSV.encode() + LINES[1].encode() * 999 + bytes(256), "failed copy"),
        (CSV.encode("utf-16")[:-1], "cut short"),
        (f"a,b\n1,{'x' * (MAX_CELL_LENGTH + 1)}\n", "longer than the limit"),
        (f"a,b\n1,{'x' * (MAX_CELL_LENGTH * 3)}\n", "line 2 has a cell longer"),
        (",".join(f"c{n}" for n in range(MAX_COLUMNS + 1)) + "\n", "2,001 columns"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 60 else "",
)
def test_bad_files_are_named_as_such(read, content, message):
    with pytest.raises(UsageError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "key", "value", "first"),
    [
        ("a;b,c\nx;y,z\n", "separator", "semicolon", ["x", "y,z"]),
        ("F,30\nM,41\nF,52\n", "header_row", 0, ["F", "30"]),
        ("18,65\n3,41\n7,52\n", "header_row", 1, ["3", "41"]),
        ("a;b\nx;1.234\ny;2.500\n", "decimal", "comma", ["x", "1234"]),
        ("a;b\nx;1,234\ny;2,500\n", "decimal", "comma", ["x", "1.234"]),
        ("a,b\nx,1.200\ny,850\n", "decimal", "point", ["x", "1.2"]),
    ],
)
def test_a_doubt_names_the_setting_that_settles_it(read, content, key, value, first):
    with pytest.raises(UsageError, match=f"data.{key}={value}"):
        read(content)
    assert shown(read(content, **{key: value}))[1] == first


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("sex,hired", "F,hired\nM,rejected\nM,pending\n"),
        ("age,approved", "30,approved\n41,denied\n"),
        ("gender,white,selected", "F,white,selected\nM,other,rejected\n"),
    ],
)
def test_a_header_may_share_words_with_the_values_under_it(read, header, rows):
    table = read(f"{header}\n{rows * 10}")
    assert (list(table.frame), len(table.frame)) == (header.split(","), 10 * rows.count("\n"))
    with pytest.raises(UsageError, match="no header was found"):
        read((rows + rows.replace("F", "X").replace("30", "31")) * 10)


def test_commands_word_settings_as_flags(tmp_path):
    (tmp_path / "t.csv").write_text("F,30\nM,41\nF,52\n")
    with pytest.raises(UsageError, match="--header-row 0"):
        read_table(tmp_path / "t.csv", key_format="--{} {}")


def test_wrong_settings(read):
    with pytest.raises(UsageError, match="not utf-8 text"):
        read(CSV.encode("cp1252"), encoding="utf-8")
    with pytest.raises(UsageError, match="past the end"):
        read(CSV, header_row=99)
    for options in ({"separator": "ab"}, {"encoding": "base64"}, {"decimal": ";"}):
        with pytest.raises(ValidationError):
            ReadOptions(**options)


def test_paths_that_hold_no_table(tmp_path):
    with (tmp_path / "loans.csv").open("wb") as sparse:
        sparse.truncate(MAX_BYTES + 1)
    for name, message in [
        ("loans.csv", "limit is 2,000 MB"),
        ("loan.csv", "'loans.csv'"),
        ("", "folder"),
    ]:
        with pytest.raises(UsageError, match=message):
            read_table(tmp_path / name)


PIECES = st.sampled_from(
    [*'\n\n\n,,,;\t|" 01.-a{}[]:é\r\0', "NA", "  ", "1,234", "sep=", "Total", "$"]
)
FUZZ = settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])


@FUZZ
@given(
    st.binary() | st.lists(PIECES, max_size=60).map("".join),
    st.sampled_from([{}, {}, {"separator": " "}, {"header_row": 0}, {"header_row": 2}]),
)
def test_any_bytes_give_a_table_or_a_message(read, content, options):
    try:
        frame = read(content, **options).frame
    except UsageError as error:
        assert "table.csv: " in str(error)
    else:
        assert frame.size and frame.columns.is_unique
        assert set(map(str, frame.dtypes)) <= {"float64", "category"}


WORDS = st.builds(
    "w{}{}".format, st.text("abz,;|\"'", max_size=4), st.sampled_from(["", " a", " xyz"])
)


@settings(FUZZ, max_examples=60)
@given(
    st.lists(st.tuples(WORDS, st.integers(-999, 10**9), WORDS), min_size=1),
    st.sampled_from(",;\t|"),
)
def test_what_a_csv_writer_wrote_is_read_back(read, cells, separator):
    rows = [["first", "count", "last"], *([a, str(n), b] for a, n, b in cells)]
    assert shown(read(as_text(rows, separator))) == rows


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_the_encoding_is_named(read, encoding):
    assert read(CSV.encode(encoding)).origin.endswith(f"table.csv ({encoding})")


def test_the_setting_overrides_the_detected_encoding(read):
    table = read("town,n\nPlzeň,1\nPraha,2\n".encode("cp1250"), encoding="windows-1250")
    assert (shown(table)[1][0], table.warnings) == ("Plzeň", ())
    assert table.origin.endswith("(cp1250)")


def test_identical_copies_of_a_column_are_read_once(read):
    table = read("sex,note,ok, note\nF,a,Y,a\nM,b,N,b\nM,b,Y,b\n")
    assert shown(table)[:2] == [["sex", "note", "ok"], ["F", "a", "Y"]]
    assert find_column(table.frame, "note", "--label") == "note"


def test_copies_that_differ_are_an_error_only_when_named(read):
    frame = read("age,sex, age\n1,F,2\n3,M,3\n").frame
    assert find_column(frame, "sex", "--protected") == "sex"
    with pytest.raises(UsageError, match=r"repeats 'Age'.* age_column_1 or age_column_3"):
        find_column(frame, "Age", "--protected")
    assert frame[find_column(frame, "age_column_3", "--protected")].tolist() == [2, 3]


@settings(FUZZ, max_examples=30)
@given(st.lists(st.sampled_from(["\n", ",\n", ",,\r\n", "\n\n", "\n \n", "\n,\n"]), max_size=9))
def test_uneven_rows_keep_their_order(read, ends):
    ends = ["\n"] * 3 + ends
    lines = "".join(f'{n},"a\nb",F{end}' for n, end in enumerate(ends))
    assert read("n,text,sex\n" + lines).frame["n"].tolist() == list(range(len(ends)))


TEXTS = {
    "a Markdown table": "Ann\n" + "| skill | years |\n" * 250 + "end",
    "semicolons and tabs": "a;b;c\n" * 30 + "d\te\n" * 30,
    "aligned words": "Python  five  years\n" * 40,
    "as many commas as a row": "Ann Lee\nPython, SQL, Java\nRome",
    "a last line like a footnote": "Ann Lee\n\nReferences on request",
    "quotes and Windows line ends": '  Said, "no"\r\n\r\n\t"then", "yes"; \r\n',
}


@pytest.mark.parametrize("form", TEXTS)
@pytest.mark.parametrize(("separator", "title"), [(",", ""), (";", "CVs\n\n"), ("\t", "")])
def test_cells_can_be_had_verbatim(tmp_path, form, separator, title):
    rows = [[" NA", "007", TEXTS[form]], ["f ", "1.50", TEXTS[form] + "!"], ["F", "", TEXTS[form]]]
    text = as_text([["sex", "code", "cv"], rows[0], ["", "", ""], *rows[1:]], separator)
    (tmp_path / "cvs.csv").write_bytes((title + text).encode())
    table = read_table(tmp_path / "cvs.csv", written=True)
    assert table.written.to_numpy().tolist() == rows
    assert list(table.written) == list(table.frame) == ["sex", "code", "cv"]
    assert table.written.index.equals(table.frame.index)


@pytest.mark.parametrize("form", TEXTS)
def test_one_column_of_long_texts(read, form):
    cells = [f"{n} {TEXTS[form]}" for n in "abc"]
    table = read(as_text([["cv"], *([cell] for cell in cells)]))
    assert table.frame["cv"].tolist() == [" ".join(cell.split()) for cell in cells]
