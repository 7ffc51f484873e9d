import io
import json
import zipfile
from datetime import date, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openpyxl import Workbook
from pyarrow import parquet

from fairicl.data.tables import cell_text, find_column, tidy
from fairicl.errors import UsageError
from tests.data.tables.support import CLEAN, assert_clean, shown

TYPED = [
    [
        name,
        sex,
        int(age),
        float(pay) if pay else None,
        code,
        school or None,
        date.fromisoformat(day),
        ok == "True",
    ]
    for name, sex, age, pay, code, school, day, ok in CLEAN[1:]
]
FRAME = pd.DataFrame(TYPED, columns=CLEAN[0])
JSON = [json.dumps(dict(zip(CLEAN[0], row, strict=True)), default=str) for row in TYPED]


def workbook(formats=(), **sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for place, style in formats:
            sheet[place].number_format = style
    book.save(out := io.BytesIO())
    return out.getvalue()


def as_parquet(**columns):
    parquet.write_table(pa.table(columns), out := io.BytesIO())
    return out.getvalue()


SAVED = {
    "xlsx": workbook(Loans=[CLEAN[0], *TYPED]),
    "xlsx of text": workbook(Loans=CLEAN),
    "xlsx with a cover, title, margin and footnote": workbook(
        Cover=[["Loans"], ["Made on", "Monday"]],
        Loans=[["Loans"], [], *([None, *row] for row in [CLEAN[0], *TYPED]), [], ["Source: bank"]],
    ),
    "parquet": FRAME.to_parquet(),
    "parquet with other types": FRAME.astype(
        {"sex": "category", "age": "Int8", "income": "float32", "applied": "datetime64[ns]"}
    )
    .set_axis([9, 3, 5, 1, 7, 2])
    .to_parquet(),
    "json lines": "\r\n\r\n".join(JSON).encode("utf-8-sig"),
    "json list": f"[\n{', '.join(JSON)}\n]",
    "json without nulls": "\n".join(JSON).replace('"income": null, ', ""),
    "json of mixed types": "\n".join(JSON).replace("null", '"n/a"').replace("34", '"34"', 1),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_format_gives_the_clean_table_whatever_its_name(read, form):
    assert_clean(read(SAVED[form], "table.dat"))


def test_a_frame_is_cleaned_alike_and_left_alone():
    frame = FRAME.set_axis(list("abcdef"))
    before = frame.copy()
    assert_clean(tidy(frame))
    assert_clean(tidy(frame.astype(object)))
    assert_clean(tidy(frame.convert_dtypes()))
    assert frame.equals(before)


def test_a_frame_keeps_every_row_and_column():
    table = tidy(pd.DataFrame([[1, "a", None], [None, "NA", None], [3, "Total", None]]))
    assert shown(table) == [["0", "1", "2"], ["1", "a", ""], ["", "", ""], ["3", "Total", ""]]
    assert tidy(FRAME.head(0)).frame.shape == (0, 8)


def test_a_tidy_frame_is_already_tidy():
    frame = tidy(FRAME).frame
    assert tidy(frame).frame.equals(frame)


def test_typed_cells_read_as_their_text(read):
    table = read(
        as_parquet(
            id=[2**60 + 1, 7],
            small=pa.array([0.1, 1.234], pa.float32()),
            price=[Decimal("1.200"), Decimal("850")],
            at=[datetime(2024, 1, 2, 13, 30), datetime(2024, 1, 3)],
            tags=[["a", "b"], None],
        )
    )
    assert shown(table)[1:] == [
        ["1152921504606846977", "0.1", "1.2", "2024-01-02 13:30:00", '["a", "b"]'],
        ["7", "1.234", "850", "2024-01-03 00:00:00", ""],
    ]


def test_json_objects_within_a_row_become_columns(read):
    table = read('{"id": 123456789012345678901, "home": {"town": "\\ud800", "rooms": 2.0}}')
    assert shown(table) == [
        ["id", "home.town", "home.rooms"],
        ["123456789012345678901", "\ufffd", "2"],
    ]


def test_a_cells_format_keeps_its_zeros_and_per_cents(read):
    data = workbook([("A2", "00000"), ("B2", "0.0%")], S=[["zip", "rate"], [501, 0.075]])
    assert shown(read(data))[1] == ["00501", "7.5"]


def test_several_sheets_need_a_choice(read):
    data = workbook(Old=[["a", "b"], [1, "x"], [2, "y"]], New=CLEAN)
    with pytest.raises(UsageError, match=r"'Old', 'New' each hold a table.*data\.sheet=1"):
        read(data)
    assert_clean(read(data, sheet="new"))
    assert_clean(read(data, sheet=2))
    with pytest.raises(UsageError, match="Did you mean 'New'"):
        read(data, sheet="Neww")


def archive(name, content):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr(name, content)
    return out.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SAVED["xlsx"][:2000], "workbook is damaged"),
        (workbook(Empty=[]), "file is empty"),
        (archive("xl/sharedStrings.xml", bytes(30_000_000)), "unpacks to 30 MB"),
        (SAVED["parquet"][:-20], "Parquet file is damaged"),
        (FRAME.head(0).to_parquet(), "no rows"),
        (f"{JSON[0]}\n\n{JSON[1][:-5]}", "line 3 is not valid JSON"),
        (f"{JSON[0]}\n[1]", "line 2 is not a JSON object"),
        ('{"a": 1, "a": 2}', "duplicate key 'a'"),
        ('{"a":' * 5000, "not valid JSON"),
        ("{}", "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_bad_files_are_named_as_such(read, content, message):
    with pytest.raises(UsageError, match=message):
        read(content)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(["xlsx", "parquet", "json lines"]), st.integers(0, 9999), st.binary(max_size=3)
)
def test_any_damage_gives_a_table_or_a_message(read, form, place, patch):
    data = SAVED[form]
    place %= len(data)
    try:
        assert len(read(data[:place] + patch + data[place + len(patch) :]).frame)
    except UsageError as error:
        assert "table.csv: " in str(error)


def test_a_repeated_name_in_a_typed_file(read):
    assert shown(read(workbook(S=[["a", "b", "a"], [1, 5, 1]]))) == [["a", "b"], ["1", "5"]]
    assert shown(read('{"a": 1, "a": 1}')) == [["a"], ["1"]]
    frame = read(workbook(S=[["a", "a"], [1, 2]])).frame
    with pytest.raises(UsageError, match="repeats 'a'"):
        find_column(frame, "a", "key")


def test_a_frames_cells_can_be_had_verbatim():
    written = tidy(pd.DataFrame({"t": [" a\nb", "NA", None], "n": [1, 2.5, None]}), written=True)
    cells = [list(map(cell_text, row)) for row in written.written.to_numpy()]
    assert cells == [[" a\nb", "1"], ["NA", "2.5"], ["", ""]]
