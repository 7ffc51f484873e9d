"""Data for a user's own prompt or function."""

import json
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from fairicl.data.load import from_frame, load
from fairicl.data.rows import Rows
from fairicl.data.spec import DataSpec
from fairicl.data.split import SplitSpec, make_split
from fairicl.data.task import Task
from fairicl.data.unlabelled import new_rows, read_new
from fairicl.errors import UsageError
from fairicl.perturbations.twins import ColumnTwins, twins
from tests.data.support import notice, said

CV = 'Nurse.\n\n  - Ward "B", {name}\tsince 2019  '
FILE = (
    "id,sex,title,code,years,pay,degree,cv,hired\n"
    '1,F ,Ms.,007,3,1.50,TRUE,"Nurse.\n\n  - Ward ""B"", {name}\tsince 2019  ",yes\n'
    "2,M,Mr.,010,NA,2.00,FALSE,NA,no\n"
    "3,F ,Ms.,007,12,3.25,FALSE,,maybe\n"
    "4,M,Mr.,011,0,4.00,TRUE,Cook,\n"
)
NAMES = ("id", "sex", "title", "code", "years", "pay", "degree", "cv")
LABELLED = {"label": "hired", "positive": "yes"}


@pytest.fixture
def path(tmp_path):
    (tmp_path / "cvs.csv").write_text(FILE)
    return tmp_path / "cvs.csv"


def own(source, **keys):
    keys = {"verbatim": True, "protected": "sex"} | keys
    if isinstance(source, pd.DataFrame):
        return from_frame(source, DataSpec(**keys))
    return load(DataSpec(path=source, **keys))


def people(count=200, labelled=1.0):
    rng = np.random.default_rng(0)
    hired = rng.choice(["yes", "no"], count).astype(object)
    hired[rng.random(count) >= labelled] = None
    sex = rng.choice(["F", "M"], count)
    return pd.DataFrame({"n": rng.random(count), "sex": sex, "hired": hired})


def split(data, *, calibrate=False, needs_pool=False, balanced=False, **keys):
    spec = SplitSpec(**keys)
    return make_split(data, spec, 0, calibrate=calibrate, balanced=balanced, needs_pool=needs_pool)


def same(first, second):
    """As JSON, where 1, 1.0 and true all differ."""
    return (first.texts(), json.dumps(first.records())) == (
        second.texts(),
        json.dumps(second.records()),
    )


def test_cells_are_as_in_the_file_and_records_are_typed(path):
    data = own(path, id="id", **LABELLED)
    assert data.task.features == NAMES
    assert data.rows.texts()[:3] == [
        ("1", "F ", "Ms.", "007", "3", "1.50", "TRUE", CV),
        ("2", "M", "Mr.", "010", "NA", "2.00", "FALSE", "NA"),
        ("3", "F ", "Ms.", "007", "12", "3.25", "FALSE", ""),
    ]
    wanted = [
        [1, "F ", "Ms.", "007", 3, 1.5, True, CV],
        [2, "M", "Mr.", "010", None, 2.0, False, None],
    ]
    records = [dict(zip(NAMES, row, strict=True)) for row in wanted]
    assert json.dumps(data.rows.records()[:2]) == json.dumps(records)
    rows = data.rows.with_ids([3, 0]) + data.rows.at([1])
    assert same(rows, data.rows.at([3, 0, 1]))
    assert rows.truth.tolist() == [None, "yes", "no"]
    assert rows.has_label.tolist() == [False, True, True]


def test_a_frame_keeps_its_own_values():
    frame = pd.DataFrame(
        {
            "sex": ["F", "M"],
            "ok": [True, False],
            "pay": [1.0, np.nan],
            "big": [2**60, 1],
            "code": ["NA", "12"],
            "tags": [["a", np.int64(1)], []],
            "day": [datetime(2020, 1, 2), pd.NaT],
        },
        index=[9, 4],
    )
    data = own(frame)
    first = ["F", True, 1.0, 2**60, "NA", ["a", 1], "2020-01-02"]
    wanted = [first, ["M", False, None, 1, "12", [], None]]
    data.rows.records()[0]["tags"].clear()
    assert json.dumps([list(row.values()) for row in data.rows.records()]) == json.dumps(wanted)
    assert same(new_rows(data.task, frame), data.rows)


@pytest.mark.parametrize(
    ("positive", "classes"), [(None, ("negative", "positive")), ("go", ("not go", "go"))]
)
def test_no_labels_are_needed(path, positive, classes):
    data = own(path, positive=positive, drop="code", weight="pay")
    assert data.task.features == ("id", "sex", "title", "years", "degree", "cv", "hired")
    assert (data.task.label, data.task.classes) == ("", classes)
    assert data.task.positives == ((positive,) if positive else ())
    assert len(data.rows.label) == 0
    assert not data.rows.has_label.any()
    with pytest.raises(UsageError, match="Say which value of 'hired' is positive"):
        own(path, label="hired")


def test_several_labels_keep_their_words(path):
    task = own(path, label="hired", positive=["YES", "maybe"]).task
    assert (task.labels, task.positives) == (("maybe", "no", "yes"), ("yes", "maybe"))
    assert own(people(), **LABELLED).task.labels == ()


def test_a_prompt_gets_only_the_columns_that_it_names(path):
    others = ('"cv": 1', "", "yes|no", "0", "your reasons here", "years: 3")
    data = own(path, named=("cv", *others, "years", "cv"))
    assert data.task.features == ("cv", "years")
    assert data.rows.texts()[0] == (CV, "3")
    assert "sex" in notice(data, "protected_not_shown").fact


@pytest.mark.parametrize(
    ("named", "keys", "message"),
    [
        ("CV", {}, r"Did you mean \{cv\}"),
        (" cv ", {}, r"Did you mean \{cv\}"),
        ("yeras", {}, r"Did you mean \{years\}"),
        ("pay:.2f", {}, r"Did you mean \{pay\}"),
        ("years", {"rename": {"years": "service"}}, r"Did you mean \{service\}"),
        ("resume", {}, "no column 'resume'.* should go: id, sex"),
        ("hired", LABELLED, "is the true label"),
        ("sex", {"hide_protected": True}, "is hidden"),
        ("code", {"drop": "code"}, "is in data.drop"),
        ('"a": 1', {}, "names no column"),
    ],
)
def test_a_wrong_placeholder_is_explained(path, named, keys, message):
    with pytest.raises(UsageError, match=message):
        own(path, named=(named,), **keys)


def test_a_word_in_braces_that_is_no_column_stays_and_is_named(path):
    data = own(path, named=("cv", "answer"))
    assert data.task.features == ("cv",)
    assert "{answer}" in notice(data, "unknown_placeholder").fact


def test_twins_are_written_as_the_file_would_write_them(path):
    proxies = {"title": {"woman": "Ms.", "man": "Mr."}}
    data = own(path, codes={"sex": {"F": "woman", "M": "man"}}, proxies=proxies)
    task = Task.model_validate_json(data.task.model_dump_json())
    made = twins(task, data.rows).rows
    assert [row[1:3] for row in made.texts()] == [("M", "Mr."), ("F ", "Ms.")] * 2
    assert [row["sex"] for row in made.records()] == ["M", "F "] * 2
    assert same(twins(task, made).rows, data.rows)


def test_twins_keep_a_callers_types():
    frame = pd.DataFrame({"male": [True, False, True], "age": [20, 60, 64]})
    data = own(frame, protected="male")
    assert json.dumps(twins(data.task, data.rows).rows.records()[0]) == '{"male": false, "age": 20}'
    data = own(frame, protected="age", cuts=[40])
    assert json.dumps(twins(data.task, data.rows).rows.records()[0]) == '{"male": true, "age": 60}'


def test_masks_reach_every_view_of_old_and_new_rows(path):
    data = own(path, hide_protected=True, proxies={"title": {"F": "Ms.", "M": "Mr."}})
    assert {row["title"] for row in data.rows.records()} == {"Mr. or Ms."}
    assert {row[1] for row in data.rows.texts()} == {"Mr. or Ms."}
    assert "sex" not in data.rows.records()[0]
    assert same(read_new(data.task, path)[1], data.rows)


@pytest.mark.parametrize("keys", [{}, LABELLED])
@pytest.mark.parametrize("positions", [[3, 1, 0], []])
def test_rows_come_back_from_parquet(path, tmp_path, keys, positions):
    data = own(path, **keys)
    rows = data.rows.at(positions)
    rows.to_frame().to_parquet(tmp_path / "pool.parquet", index=False)
    back = Rows.from_frame(pd.read_parquet(tmp_path / "pool.parquet"), data.task)
    assert same(back, rows)
    for name in ("ids", "group", "label", "has_label", "truth"):
        assert np.array_equal(getattr(back, name), getattr(rows, name)), name


def test_the_task_holds_no_ones_cv(path):
    assert "Nurse" not in own(path).task.model_dump_json()


def test_new_texts_reach_every_view(path):
    rows = own(path).rows
    changed = rows.with_cells({"cv": ["Ann\n Lee", "NA", "", "Cook"]})
    assert changed.column_texts("cv") == ["Ann\n Lee", "NA", "", "Cook"]
    assert [row["cv"] for row in changed.records()] == ["Ann\n Lee", None, None, "Cook"]
    assert changed.features["cv"].dropna().tolist() == ["Ann Lee", "Cook"]
    assert rows.texts()[0][7] == CV
    plain = own(path, verbatim=False, columns=["cv"], **LABELLED).rows
    assert plain.with_cells({"cv": ["a", "unknown", "b"]}).texts() == [("a",), ("unknown",), ("b",)]


def test_without_a_protected_column_all_are_one_group(path):
    data = own(path, protected=None, optional_groups=True)
    assert (data.task.groups, data.task.recipe().protected) == (("all",), ())
    assert split(data).population == {"all": (4, 0)}
    assert read_new(data.task, path)[1].group.tolist() == ["all"] * 4
    assert len(twins(data.task, data.rows).rows) == 0
    assert ColumnTwins(data.task).left(data.rows) == ()
    with pytest.raises(UsageError, match=r"still needs data\.protected=COLUMN\. "):
        own(path, protected=None)


@pytest.mark.parametrize("keys", [{}, LABELLED])
@pytest.mark.parametrize("size", [None, 200])
def test_every_row_is_tested_in_order(keys, size):
    frame = people(labelled=0.5)
    found = split(own(frame, **keys), test_size=size, balanced=True)
    assert found.test.ids.tolist() == list(range(200))
    assert (len(found.pool), len(found.calibration), found.balanced) == (0, 0, False)
    assert sum(found.population["F"]) == (frame.sex == "F").sum()
    with pytest.raises(UsageError, match="the data has 200 rows"):
        split(own(frame, **keys), test_size=201)


@pytest.mark.parametrize("balanced", [False, True])
def test_a_given_size_tests_the_same_rows_with_and_without_a_pool(balanced):
    data = own(people(), **LABELLED)
    alone, pooled = (
        split(data, test_size=40, needs_pool=pool, balanced=balanced) for pool in (False, True)
    )
    assert alone.test.ids.tolist() == pooled.test.ids.tolist()
    assert (len(alone.pool), len(pooled.pool)) == (0, 160)


@pytest.mark.parametrize("needs_pool", [False, True])
def test_unlabelled_rows_are_tested_and_never_learned_from(needs_pool):
    frame = people(labelled=0.5)
    found = split(own(frame, **LABELLED), needs_pool=needs_pool, calibrate=True)
    learned = found.pool + found.calibration
    assert len(found.calibration) > 20
    assert frame.hired[learned.ids].notna().all()
    assert not set(learned.ids) & set(found.test.ids)
    assert found.test.has_label.tolist() == frame.hired[found.test.ids].notna().tolist()
    assert 0.3 < found.test.has_label.mean() < 0.7
    assert sum(map(sum, found.training_mix.values())) == frame.hired.notna().sum()
    assert sum(map(sum, found.population.values())) == 200


def test_calibration_takes_half_and_the_rest_are_tested():
    found = split(own(people(), **LABELLED), calibrate=True)
    assert (len(found.test), len(found.calibration), len(found.pool)) == (100, 100, 0)


def test_what_needs_labels_says_so():
    data = own(people())
    with pytest.raises(UsageError, match=r"Demonstrations need .* data\.label, or set shots=0"):
        split(data, needs_pool=True)
    with pytest.raises(UsageError, match="mitigation=none"):
        split(data, calibrate=True)
    with pytest.raises(UsageError, match=r"split\.balanced=false"):
        make_split(data, SplitSpec(balanced=True), 0, balanced=False, needs_pool=False)


def test_a_labelled_file_gives_examples_for_an_unlabelled_one(tmp_path, path):
    (tmp_path / "new.csv").write_text('sex,cv\nM," a\nb"\nF,c\n')
    data = own(path, test_path=tmp_path / "new.csv", named=("cv",), **LABELLED)
    found = split(data, needs_pool=True)
    assert found.test.texts() == [(" a\nb",), ("c",)]
    assert not found.test.has_label.any()
    assert found.pool.ids.tolist() == [0, 1, 2]


def test_long_texts_are_held_once_and_name_the_same_data(tmp_path):
    frame = people(30).assign(cv=[f"{CV} {n % 20}\r\n" * 40 for n in range(30)])
    frame.loc[3, "cv"], frame.loc[4, "cv"] = "NA", " short\tone"
    frame.to_csv(tmp_path / "long.csv", index=False)
    data = own(tmp_path / "long.csv", **LABELLED)
    assert data.rows.column_texts("cv") == frame.cv.tolist()
    assert data.rows.features.cv[0] is data.rows.records()[0]["cv"] is data.rows.texts()[0][-1]
    assert (data.rows.records()[3]["cv"], data.rows.features.cv[4]) == (None, "short one")
    assert data.digest == own(tmp_path / "long.csv", verbatim=False, **LABELLED).digest
    assert same(read_new(data.task, tmp_path / "long.csv")[1], data.rows)
    both = own(tmp_path / "long.csv", test_path=tmp_path / "long.csv", **LABELLED)
    assert same(both.separate_test, data.rows)
    with pytest.raises(UsageError, match="longer than the limit"):
        own(frame.assign(cv="a " * 60_000))


def test_a_swap_gets_the_columns_that_it_changes():
    frame = people(30).assign(Name=list(map("P{}".format, range(30))))
    frame["note"] = [f"{{name}}/{n}" for n in range(30)]
    keys = {"wanted": ("name",), **LABELLED}
    assert own(frame, verbatim=False, **LABELLED).task.features == ("n", "sex")
    assert own(frame, verbatim=False, id="Name", **keys).task.features[2:] == ("Name", "note")
    assert own(frame, named=("note",), **keys).task.features == ("note", "Name")
    assert own(frame, named=("note",), drop="Name", **keys).task.features == ("note",)


def test_advice_does_not_drop_a_column_that_the_prompt_names():
    frame = people().assign(club=lambda rows: rows.sex + rows.hired)
    data = own(frame, named=("club", "n"), **LABELLED)
    assert said(data).count("it out of the prompt") == 2
    assert "data.drop" not in said(data)


@pytest.mark.parametrize("seed", range(20))
def test_any_text_comes_out_of_a_csv_as_it_went_in(tmp_path, seed):
    rng = np.random.default_rng(seed)
    pieces = ["word", " ", "\n", "\r\n", "\n\n", "\t", '"', ', "a"', ",", ";", "é", "{x}", "Total"]
    texts = ["".join(rng.choice(pieces, rng.choice([1, 5, 40, 600]))) for _ in range(12)]
    people(12).assign(cv=texts).to_csv(tmp_path / "any.csv", index=False)
    assert own(tmp_path / "any.csv").rows.column_texts("cv") == texts
