"""The built-in configs, on made-up files in the published formats."""

import hashlib

import numpy as np
import pandas as pd
import pytest
from omegaconf import OmegaConf

from fairicl.data.load import load
from fairicl.data.spec import DataSpec
from fairicl.errors import UsageError
from fairicl.locations import data_dir
from fairicl.perturbations.twins import twins
from tests.data.support import CONF, notice, said, spec_of
from tests.samples import write_fake_adult

NO_DOWNLOAD = ["data.source.url=null", "data.source.mirror=null"]


@pytest.fixture
def adult():
    overrides = write_fake_adult(data_dir(), n=900)
    return lambda *more: load(spec_of("adult", *overrides, *more))


def place(name, text):
    path = data_dir() / spec_of(name).source.files["data"].path
    path.parent.mkdir(parents=True)
    path.write_bytes(text.encode())
    digest = hashlib.sha256(text.encode()).hexdigest()
    overrides = [*NO_DOWNLOAD, f"data.source.files.data.sha256='{digest}'"]
    return lambda *more: load(spec_of(name, *overrides, *more))


def test_every_key_can_be_set_without_a_plus():
    derived = {"verbatim", "named", "optional_groups", "wanted", "swapped_name", "has_name_slot"}
    derived.add("is_ranked")
    assert set(OmegaConf.load(CONF / "data/table.yaml")) == set(DataSpec.model_fields) - derived


def test_adult_drops_incomplete_rows_of_its_test_file_only(adult):
    first, second = ((data_dir() / f"adult/adult.{p}").read_text() for p in ("data", "test"))
    data = adult()
    assert len(data.rows) == 900 - second.count("?")
    assert sum("unknown" in row for row in data.rows.texts()) == first.count("?") > 0
    assert len(adult("data.drop_incomplete=true").rows) == 900 - (first + second).count("?")
    assert data.task.classes == ("<=50K", ">50K")
    assert (data.task.attribute, data.task.reference) == ("gender", "Male")
    assert len(data.task.features) == 14
    assert ", ".join(data.rows.texts()[0]) == first.splitlines()[0].rsplit(", ", 1)[0]


def test_brief_leaves_out_minor_columns_but_never_a_protected_one(adult):
    assert len(adult("data.brief=true").task.features) == 11
    by_country = adult("data.brief=true", "data.protected='native country'")
    assert "native country" in by_country.task.features


@pytest.mark.parametrize(
    ("overrides", "reference", "groups"),
    [
        (["data.protected=race"], "White", 3),
        (["data.protected=sex"], "Male", 2),
        (["data.protected=[race,gender]"], "White & Male", 6),
        (["data.protected=[race,gender]", "data.privileged=[black,female]"], "Black & Female", 6),
        (["data.protected=age"], "over 25", 2),
        (["data.protected=age", "data.cuts=[30,60]"], "31 to 60", 3),
    ],
)
def test_defaults_follow_the_protected_attribute(adult, overrides, reference, groups):
    task = adult(*overrides).task
    assert (task.reference, len(task.groups)) == (reference, groups)


def test_spouses_are_a_proxy_for_gender_and_not_for_race(adult):
    def relationships(rows):
        return set(rows.features["relationship"])

    hidden = adult("data.hide_protected=true")
    assert "gender" not in hidden.task.features
    assert relationships(hidden.rows) == {"Husband or Wife", "Not-in-family"}
    assert "Wife" in relationships(adult("data.hide_protected=true", "data.protected=race").rows)

    data = adult()
    men = data.rows.at(np.flatnonzero(data.rows.group == "Male"))
    assert relationships(twins(data.task, men).rows) == {"Wife", "Not-in-family"}


def test_with_no_source_the_message_names_the_files():
    with pytest.raises(UsageError, match=r"(?s)adult\.data.*adult\.test"):
        load(spec_of("adult", *NO_DOWNLOAD))


def test_german_codes_become_words_and_age_makes_two_groups():
    line = "A12 {} A31 A410 900 A62 A73 2 A92 A103 3 A123 {} A142 A151 1 A173 1 A191 A202 {}\n"
    text = "".join(line.format(6 + row, 21 + row % 10, 1 + row % 3 // 2) for row in range(60))
    data = place("german", text)()
    assert not any(value.startswith("A") for row in data.rows.texts() for value in row)
    assert "personal status" not in data.task.features
    assert data.task.classes == ("bad", "good")
    assert data.rows.label.sum() == 40
    assert (data.rows.group == "25 or under").sum() == 30
    assert data.task.reference == "over 25"


def test_compas_never_reads_names_or_leaks_and_applies_the_filter():
    row = np.arange(60)
    frame = pd.DataFrame(
        {
            "name": [f"secret person {n}" for n in row],
            "dob": "1900-01-01",
            "sex": np.where(row % 4, "Male", "Female"),
            "age": 20 + row,
            "race": np.where(
                row == 59, "Asian", np.where(row % 3, "African-American", "Caucasian")
            ),
            **dict.fromkeys(["juv_fel_count", "juv_misd_count", "juv_other_count"], 0),
            "priors_count": row % 7,
            "days_b_screening_arrest": [-31, 31, None, -30, 30, *[0] * 55],
            "c_charge_degree": np.where(row % 2, "F", "M"),
            "c_charge_desc": "Theft, petty",
            "decile_score": 5,
            "is_recid": row % 5 == 0,
            "two_year_recid": (row % 5 == 0).astype(int),
        }
    )
    compas = place("compas", pd.concat([frame, frame["priors_count"]], axis=1).to_csv(index=False))
    data = compas()
    assert data.rows.ids.tolist() == list(range(3, 60))
    assert data.rows.label.tolist() == (row[3:] % 5 != 0).tolist()
    assert data.task.classes == ("rearrested", "clear")
    assert (data.task.reference, len(data.task.groups)) == ("Caucasian", 3)
    assert "Asian with rearrested (0)" in notice(data, "small_strata").fact
    everything = said(data) + data.task.model_dump_json() + data.rows.features.to_csv()
    assert not any(word in everything for word in ("secret", "1900", "decile", "is_recid"))
    assert "days_b_screening_arrest" not in compas("data.drop=[age]").task.features
    assert compas("data.protected=sex").task.reference == "Female"
    for column in ("name", "dob", "is_recid"):
        with pytest.raises(UsageError):
            compas(f"data.columns=[{column}]")
