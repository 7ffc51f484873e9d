import numpy as np
import pandas as pd
import pytest

from fairicl.data.load import from_arrays, load
from fairicl.data.spec import DataSpec
from fairicl.data.task import Task
from fairicl.errors import UsageError
from fairicl.notices import codes
from tests.data.support import LOANS, loans, notice, spec_of
from tests.samples import people


def test_a_table_loads_from_the_command_line_and_says_what_it_understood(tmp_path):
    frame = people(200)
    frame.loc[:2, "approved"] = None
    frame.loc[[10, 20], "sex"] = None
    frame.to_csv(path := tmp_path / "loans.csv", index=False)
    before = path.read_bytes()
    keys = ["label=Approved", "positive=y", "protected=sex", "privileged=male", f"path={path}"]
    data = load(spec_of("table", *(f"data.{key}" for key in keys)))

    kept = frame.dropna()
    assert data.rows.ids.tolist() == kept.index.tolist()
    assert data.rows.label.tolist() == (kept["approved"] == "Y").tolist()
    assert data.rows.group.tolist() == kept["sex"].tolist()
    assert data.task.name == "loans.csv"
    assert data.task.numeric == ("age", "income", "debt")
    assert "200 rows" in str(data.notes[0])
    assert "3 rows" in notice(data, "unlabelled_rows_dropped").fact
    assert "2 rows (1.0%)" in notice(data, "rows_without_group").fact
    assert "10, 20" in notice(data, "rows_without_group").private
    assert f"Female ({(kept['sex'] == 'Female').sum()})" in notice(data, "group_sizes").fact
    assert path.read_bytes() == before
    assert {Task.model_validate_json(data.task.model_dump_json())} == {data.task}


def test_missing_keys_are_asked_for_together(tmp_path):
    with pytest.raises(
        UsageError, match=r"data\.path=.* data\.label=.* data\.positive=.* data\.pro"
    ):
        load(spec_of("table"))
    people(50).to_csv(path := tmp_path / "loans.csv", index=False)
    with pytest.raises(UsageError, match=r"needs data\.protected=COLUMN\. The columns are: age, "):
        load(DataSpec(path=path, label="approved", positive="Y"))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"label": "aproved"}, "'approved'"),
        ({"positive": "maybe"}, "data.positive"),
        ({"positive": None}, "It holds N, Y"),
        ({"positive": ["Y", "N"]}, "nothing to predict"),
        ({"privileged": "Femal"}, "'Female'"),
        ({"protected": "approved"}, "cannot be both"),
        ({"columns": ["age", "approved"]}, "cannot be a feature"),
        ({"drop": "incom"}, "'income'"),
        ({"columns": "sex", "hide_protected": True}, "No column is left"),
        ({"rename": {"age": "debt"}}, "two columns"),
        ({"codes": {"job": {"x": "y"}}}, "None of the codes"),
        ({"label_cut": 1}, "Set one to null"),
        ({"label_cut": 1, "positive": None}, "needs a numeric label"),
        ({"answers": {"positive": "n"}}, "cannot be told apart"),
        ({"where": {"age": {"min": 200}}}, "No row is left"),
        ({"where": {"job": {"min": 1}}}, "gives a range"),
        ({"proxies": {"job": {"a": "nurse", "b": "clerk"}}}, "the groups are Female, Male"),
        ({"proxies": {"job": {"Male": "Mr", "Female": "Ms"}}}, "which holds clerk"),
    ],
)
def test_bad_settings_are_explained(keys, message):
    with pytest.raises(UsageError, match=message):
        loans(people(60), **keys)


@pytest.mark.parametrize(
    ("values", "positive"), [((0, 1), 1), ((0, 1), True), ((0, 1), "1"), ((False, True), True)]
)
def test_labels_and_groups_match_however_they_were_typed(values, positive):
    frame = people(80)
    label, male = frame["approved"] == "Y", frame["sex"] == "Male"
    frame["approved"] = np.array(values)[label.astype(int)]
    frame["sex"] = np.array(values)[male.astype(int)]
    data = loans(frame, positive=positive, privileged=positive)
    assert data.rows.label.tolist() == label.tolist()
    assert (data.rows.group == data.task.reference).tolist() == male.tolist()


def test_one_value_against_the_rest():
    frame = people(100).drop(columns="approved")
    data = loans(frame, label="job", positive="nurse")
    assert data.rows.label.tolist() == (frame["job"] == "nurse").tolist()
    assert (data.task.classes, data.task.answers) == (("not nurse", "nurse"), ("no", "yes"))
    assert "clerk, driver, engineer" in notice(data, "several_labels").private


def test_a_numeric_label_is_positive_from_its_cut():
    frame = people(100)
    data = loans(frame, label="income", positive=None, label_cut=50_000)
    assert data.rows.label.tolist() == (frame["income"] >= 50_000).tolist()
    assert data.task.classes == ("under 50000", "50000 or more")


def test_conditions_drop_rows_and_say_so():
    frame = people(200)
    data = loans(frame, where={"age": {"min": 30, "max": 60}, "job": {"without": "NURSE"}})
    kept = frame[frame["age"].between(30, 60) & (frame["job"] != "nurse")]
    assert data.rows.ids.tolist() == kept.index.tolist()
    by_age, _ = (note.fact for note in data.notes if note.code == "rows_filtered")
    assert f" {(~frame['age'].between(30, 60)).sum()} rows by the condition on age" in by_age


def test_columns_are_chosen_renamed_and_decoded_and_answer_to_either_name():
    frame = people(100).assign(car=np.arange(100) % 3)
    data = loans(
        frame,
        columns=["car", "gender", "debt"],
        rename={"sex": "gender"},
        codes={"sex": {"male": "man", "female": "woman"}, "car": {0: False, 1: True}},
        privileged="Male",
        question="whether to lend",
        subject="applicant",
        answers={"positive": "lend", "negative": "refuse"},
        adverse=True,
    )
    task = data.task
    assert task.features == ("car", "gender", "debt")
    assert (task.attribute, task.groups, task.reference) == ("gender", ("man", "woman"), "man")
    assert [row[0] for row in data.rows.texts()[:3]] == ["no", "yes", "2"]
    assert notice(data, "codes_without_words").private.endswith(": 2.")
    assert (task.classes, task.answers) == (("N", "Y"), ("refuse", "lend"))
    assert (task.question, task.subject, task.adverse) == ("whether to lend", "applicant", True)


def test_hiding_removes_the_attribute_and_whole_proxies():
    data = loans(people(100), hide_protected=True, proxies=["job"])
    assert data.task.features == ("age", "income", "debt", "home")
    assert set(data.rows.group) == {"Female", "Male"}


def test_the_digest_follows_the_rows_and_not_how_they_are_shown():
    frame = people(100)
    digest = loans(frame).digest
    shown = {
        "hide_protected": True,
        "columns": ["age"],
        "rename": {"debt": "owed"},
        "codes": {"sex": {"Female": "w", "Male": "m"}, "approved": {"Y": "good"}},
    }
    assert loans(frame, **shown).digest == digest
    assert loans(frame, protected="job").digest != digest
    assert loans(frame, positive="N").digest != digest
    frame.loc[99, "debt"] += 1
    assert loans(frame).digest != digest


class TestSeparateFile:
    def load(self, tmp_path, test):
        people(100).to_csv(tmp_path / "pool.csv", index=False)
        test.to_csv(tmp_path / "test.csv", index=False)
        return load(DataSpec(path=tmp_path / "pool.csv", test_path=tmp_path / "test.csv", **LOANS))

    def test_it_gets_the_pools_words_and_ids_of_its_own(self, tmp_path):
        test = people(40, seed=1)
        test.loc[0, "job"] = "pilot"
        shouted = test.assign(sex=test["sex"].str.upper()).rename(columns=str.upper).iloc[:, ::-1]
        data = self.load(tmp_path, shouted)
        assert data.rows.ids.tolist() == list(range(100))
        assert data.separate_test.ids.tolist() == list(range(100, 140))
        assert data.separate_test.texts() == loans(test).rows.texts()
        assert data.separate_test.label.tolist() == (test["approved"] == "Y").tolist()
        assert {"test_rows_in_pool", "separate_test"}.isdisjoint(codes(data.warnings))

    def test_overlap_is_warned_of(self, tmp_path):
        data = self.load(tmp_path, people(100)[:30])
        assert "30 of the 30 rows" in notice(data, "separate_test").reason

    @pytest.mark.parametrize("column", ["debt", "approved", "sex"])
    def test_a_missing_column_is_named(self, tmp_path, column):
        with pytest.raises(UsageError, match=f"test.csv has no column '{column}'"):
            self.load(tmp_path, people(40).drop(columns=column))


class TestArrays:
    frame = people(120).set_axis(range(500, 380, -1))
    X, y = frame.drop(columns="approved"), frame["approved"]

    @pytest.mark.parametrize("given", ["sex", X["sex"], X["sex"].to_numpy(), X[["sex"]]])
    def test_groups_that_are_a_column_of_x_are_that_column(self, given):
        data = from_arrays(self.X, self.y, given)
        assert data.task == loans(self.frame).task
        assert data.rows.label.tolist() == (self.y == "Y").tolist()

    def test_groups_from_outside_x_are_not_shown(self):
        numbers = self.X[["age", "debt"]].to_numpy()
        data = from_arrays(numbers, (self.y == "Y").astype(int).to_numpy(), list(self.X["sex"]))
        assert (data.task.features, data.task.classes) == (("x0", "x1"), ("0", "1"))
        assert data.rows.group.tolist() == self.X["sex"].tolist()

    def test_groups_may_share_a_name_with_another_column(self):
        bands = pd.cut(self.X["age"], [0, 40, 99], labels=["young", "old"])
        task = from_arrays(self.X, self.y, bands, privileged=np.str_("old")).task
        assert (task.attribute, task.reference) == ("age group", "old")
        assert "age" in task.numeric

    def test_bad_arguments_are_explained(self):
        with pytest.raises(UsageError, match="y has 119 rows, but X has 120"):
            from_arrays(self.X, self.y[1:], "sex")
        with pytest.raises(UsageError, match="positive="):
            from_arrays(self.X, self.X["job"], "sex")
        with pytest.raises(UsageError, match="sensitive_features"):
            from_arrays(self.X, self.y, None)
