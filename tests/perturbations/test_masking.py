"""`fairicl.mask` gives the very text that a run's masking gave. Names are made up."""

import subprocess
import sys

import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from langchain_core.prompts import PromptTemplate

import fairicl
from fairicl.data.load import from_frame
from fairicl.data.spec import DataSpec
from fairicl.perturbations.names import redacted

NAMES = ["Ann Reed", "Dr. Robert (Bob) Khan", "de la Cruz, Ana", "R Tamsen", "Sukarno", "N/A", ""]
WORDS = [
    *("Ann", "Ms Reed", "Bob", "Robert K", "Ana de la Cruz", "Rita Tamsen", "Sukarno", "{name}"),
    *("she", "His", "Mr", "Sex: female", "ann.reed@example.com", "https://example.com/ann"),
    *("knows SQL", ".", "\n", "  ", "N/A", "{years}"),
]
TEXTS = st.lists(st.sampled_from(WORDS), max_size=8).map(" ".join)
ROWS = st.fixed_dictionaries(
    {"Name": st.sampled_from(NAMES), "cv": TEXTS, "gender": st.sampled_from(["F", "male", "?"])}
)


@settings(max_examples=25, deadline=None, derandomize=True, phases=[Phase.generate])
@given(st.lists(ROWS, min_size=8, max_size=8))
def test_rows_and_texts_are_masked_as_in_a_run(drawn):
    rows = [{"Name": "Bo Ek", "cv": "Bo is here", "gender": "M"}, *drawn]
    frame = pd.DataFrame(rows).assign(team=[*"ababababa"])
    spec = DataSpec(name="made up", protected="team", positive="Y", verbatim=True, checks=False)
    in_run = redacted(from_frame(frame, spec).rows, "name")
    for row, texts in zip(rows, in_run.texts(), strict=True):
        expected = dict(zip(in_run.features, texts, strict=True))
        expected.pop("team")
        assert fairicl.mask(row, require_name=False) == expected
        assert fairicl.mask(row["cv"], name=row["Name"], require_name=False) == expected["cv"]


def test_a_chain_masks_before_its_template_and_changes_no_input():
    row = {"who": "Ann Reed", "cv": "Ms Reed led her team.", "years": 4, "note": None}
    chain = fairicl.masking(column="who") | PromptTemplate.from_template("{cv} {years} {note}")
    assert chain.invoke(row).to_string() == "[title] [name] led [pronoun] team. 4 None"
    assert row["who"] == "Ann Reed"
    assert fairicl.mask({"cv": "Ann is here"}, name="Ann Reed") == {"cv": "[name] is here"}


@pytest.mark.parametrize(
    ("given_", "name", "fix"),
    [
        ("Ann is here", None, "name="),
        ("Ann is here", " ", "name="),
        ({"cv": "Ann is here"}, None, "column="),
        *(({"name": cell, "cv": "x"}, None, "Fill it in") for cell in (None, "", "N/A", "-", 7)),
        ({"name": "Ann Reed"}, "Bo Ek", "Leave out name="),
        (["Ann is here"], "Ann Reed", "as a dict"),
    ],
)
def test_a_name_that_cannot_be_masked_is_an_error(given_, name, fix):
    with pytest.raises(fairicl.UsageError, match=fix):
        fairicl.mask(given_, name=name)


def test_masking_imports_no_large_library():
    code = (
        "import sys, fairicl; fairicl.mask('Ann', name='Ann Reed'); "
        "print({'pandas', 'numpy', 'pyarrow', 'pydantic', 'langchain_core'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
