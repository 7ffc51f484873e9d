import numpy as np
import pytest

from fairicl.data.load import from_arrays
from fairicl.data.task import Task
from fairicl.data.unlabelled import new_rows, read_new
from fairicl.errors import UsageError
from tests.data.support import loans
from tests.samples import people

RECIPE = {
    "protected": ["sex", "age"],
    "cuts": [40],
    "rename": {"debt": "owed"},
    "codes": {"car": {0: "none", 1: "one", 2: "two", 3: "three"}, "sex": {"Male": "man"}},
    "proxies": {"title": {"Male": "Mr", "Female": "Ms"}},
}


@pytest.fixture
def frame():
    frame = people(60).assign(car=np.arange(60) % 3, floor=["1", "2", "top"] * 20)
    frame["title"] = np.where(frame["sex"] == "Male", "Mr", "Ms")
    frame.loc[0, ["debt", "job"]] = None
    return frame


@pytest.mark.parametrize("hidden", [False, True])
def test_a_saved_task_prepares_a_file_as_it_did_its_own_rows(frame, tmp_path, hidden):
    data = loans(frame, hide_protected=hidden, **RECIPE)
    task = Task.model_validate_json(data.task.model_dump_json())
    messy = frame.drop(columns="approved").assign(extra=1).iloc[:, ::-1]
    for column in ("sex", "job", "title"):
        messy[column] = messy[column].str.upper()
    messy.rename(columns=str.title).to_csv(tmp_path / "new.csv", sep=";", index=False)

    as_read, rows = read_new(task, tmp_path / "new.csv")
    assert "Extra" in as_read
    assert rows.texts() == data.rows.texts()
    assert rows.group.tolist() == data.rows.group.tolist()
    assert len(rows.label) == 0
    # Alone, a row has empty columns, and text that looks like numbers.
    for position in range(3):
        alone = new_rows(task, frame.iloc[[position]])
        assert alone.texts() == data.rows.at([position]).texts()
        assert alone.features.dtypes.map(str).equals(data.rows.features.dtypes.map(str))


def test_values_that_the_table_never_had_pass_through(frame):
    task = loans(frame, **RECIPE).task
    [row] = new_rows(task, frame[:1].assign(car=3, job="pilot")).texts()
    assert {"three", "pilot"} <= set(row)


def test_groups_may_come_apart_from_the_rows(frame):
    numbers = frame[["age", "debt"]].to_numpy(dtype=float)
    data = from_arrays(numbers, frame["approved"], frame["sex"])
    rows = new_rows(data.task, numbers, frame["sex"].to_numpy())
    assert rows.texts() == data.rows.texts()
    assert rows.group.tolist() == frame["sex"].tolist()
    with pytest.raises(UsageError, match="no column 'sex'"):
        new_rows(data.task, numbers)
    assert set(new_rows(data.task, numbers, need_group=False).group) == {"unknown"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.rename(columns={"income": "incomes"}), "no column 'income'.*'incomes'"),
        (lambda f: f.assign(sex="Robot"), "Row 1 .* 'Robot', a group that .* never seen"),
        (lambda f: f.assign(sex=["Male", None] * 30), "missing for 30 rows, first in row 2"),
        (lambda f: f.assign(age="old"), "'age' should hold numbers.*'old'"),
    ],
)
def test_bad_rows_are_explained(frame, change, message):
    with pytest.raises(UsageError, match=message):
        new_rows(loans(frame).task, change(frame))
