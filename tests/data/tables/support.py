import csv
import io

from fairicl.data.rows import show

CLEAN = [
    ["name", "sex", "age", "income", "zip", "school type", "applied", "approved"],
    ["José Núñez", "M", "34", "52000.5", "01234", "None", "2024-01-15", "True"],
    ["Ann Lee", "F", "51", "1200", "90210", "High school", "2024-02-20", "False"],
    ["Zoë Bär", "F", "28", "83000.25", "00501", "Degree", "2024-03-25", "True"],
    ["Bob O'Neil", "M", "45", "", "10001", "Degree", "2024-01-31", "False"],
    ["Li Wei", "M", "39", "47000", "60601", "", "2024-05-17", "True"],
    ["Eva Groß", "F", "62", "-150", "73301", "None", "2024-06-18", "False"],
]


def as_text(rows, separator=",", **dialect):
    out = io.StringIO()
    csv.writer(out, delimiter=separator, lineterminator="\n", **dialect).writerows(rows)
    return out.getvalue()


def shown(table):
    """The header and the cells as text, with "" where a value is missing."""
    cells = table.frame.astype(object).to_numpy().tolist()
    return [list(table.frame), *(["" if v != v else show(v) for v in row] for row in cells)]


def assert_clean(table):
    assert shown(table) == CLEAN
    assert list(table.frame.select_dtypes("float64")) == ["age", "income"]
    assert len(table.frame.select_dtypes("category").columns) == 6
    assert list(table.frame.index) == list(range(6))
