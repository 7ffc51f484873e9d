"""Files whose decimal mark or encoding is a guess. All the rows are made up."""

import pandas as pd
import pytest

from fairicl.data.load import load
from fairicl.data.prediction_file import read_predictions
from fairicl.data.spec import DataSpec
from fairicl.data.tables import ReadOptions
from fairicl.errors import UsageError
from fairicl.perturbations.name_list import load_names

AUDIT = {"label": None, "prediction": "hired", "positive": "Y", "protected": ["sex"]}


@pytest.fixture
def path(tmp_path):
    columns = {
        "sex": ["F", "F", "M", "M"],
        "hired": ["Y", "N", "Y", "N"],
        "grade": ["4,250", "1,875", "4,250", "4,250"],
        "mixed": ["2", "1,875", "3", "1,125"],
    }
    pd.concat([pd.DataFrame(columns)] * 5).to_csv(tmp_path / "t.csv", index=False)
    return tmp_path / "t.csv"


@pytest.mark.parametrize(
    ("keys", "effect"),
    [
        ({"prediction": "grade", "cutoff": 3}, "the decisions"),
        ({"protected": ["grade"], "cuts": [3]}, "the groups"),
        ({"weight": "mixed"}, "the weights"),
        ({"score": "mixed"}, "the order of the scores"),
    ],
)
def test_an_audit_stops_where_the_decimal_mark_matters(path, keys, effect):
    with pytest.raises(UsageError, match=f"reading changes {effect}. Set --decimal point"):
        read_predictions(path, **AUDIT | keys)
    found = read_predictions(path, **AUDIT | keys, options=ReadOptions(decimal="comma"))
    assert len(found.predictions) == 20


def test_a_stated_decimal_comma_gives_the_right_decisions(path):
    keys = AUDIT | {"prediction": "grade", "cutoff": 3}
    rows = read_predictions(path, **keys, options=ReadOptions(decimal="comma")).predictions
    rates = (rows["prediction"] == "3 or more").groupby(rows["group"]).mean()
    assert rates.to_dict() == {"F": 0.5, "M": 1}


@pytest.mark.parametrize(
    "keys",
    [{}, {"weight": "grade"}, {"score": "grade"}, {"prediction": "grade", "cutoff": 1}],
)
def test_an_audit_goes_on_where_both_readings_agree(path, keys):
    assert len(read_predictions(path, **AUDIT | keys).predictions) == 20


@pytest.mark.parametrize(
    ("keys", "effect"),
    [
        ({"label": "grade", "positive": None, "label_cut": 3}, "the labels"),
        ({"protected": "band", "rename": {"grade": "band"}, "cuts": [3]}, "the groups"),
        ({"weight": "mixed"}, "the weights"),
        ({"where": {"mixed": {"min": 1.5}}}, "which rows data.where keeps"),
    ],
)
def test_a_run_stops_where_the_decimal_mark_matters(path, keys, effect):
    keys = {"path": path, "label": "hired", "positive": "Y", "protected": "sex"} | keys
    with pytest.raises(UsageError, match=f"reading changes {effect}. Set data.decimal=point"):
        load(DataSpec(**keys))
    assert len(load(DataSpec(**keys, decimal="comma")).rows) in (15, 20)


def test_a_test_file_is_checked_too(path, tmp_path):
    pool = pd.read_csv(path).assign(grade=[4.25, 1.5] * 10)
    pool.drop(columns="mixed").to_csv(tmp_path / "pool.csv", index=False)
    keys = {"label": "grade", "label_cut": 3, "protected": "sex"}
    with pytest.raises(UsageError, match=r"t\.csv: '4,250' in column 'grade'"):
        load(DataSpec(path=tmp_path / "pool.csv", test_path=path, **keys))


def test_a_list_of_names_needs_its_encoding_unless_it_is_unicode(tmp_path):
    text = "name,sex\nJosé Peña,male\nRaúl Díaz,male\nInés Ríos,female\nZoë Marín,female\n"
    file = tmp_path / "names.csv"
    file.write_bytes(text.encode("cp1252"))
    with pytest.raises(UsageError, match=r"holds 'José'.* set swap\.encoding=cp1252"):
        load_names(str(file), ["sex"])
    stated = load_names(str(file), ["sex"], "cp1252")
    assert stated["male"][0].full == "José Peña"
    file.write_bytes(text.encode())
    assert load_names(str(file), ["sex"], "cp1252") == stated
