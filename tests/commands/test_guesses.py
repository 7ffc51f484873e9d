"""What a classifier is given from a file whose encoding or decimal mark is a guess. All made up."""

from pathlib import Path

import pandas as pd
import pytest

from fairicl.classifiers.context import RunContext
from fairicl.config.compose import Composer
from fairicl.errors import UsageError
from fairicl.experiment.run import Experiment

TABLE = "data=table data.path=t.csv data.label=hired data.positive=Y data.protected=sex"
OWN = "model=gpt4 prompt=own prompt.file=prompt.txt fairness=none"


def write(name, encoding="utf-8", **columns):
    plain = {"sex": ["F", "M"] * 30, "years": range(60), "hired": ["Y", "Y", "N"] * 20}
    pd.DataFrame(plain | columns).to_csv(name, index=False, encoding=encoding)


def prepare(line, shown="years"):
    Path("prompt.txt").write_text(f"Hire? {{{shown}}} {{rule}}")
    config = Composer(None).single(f"{TABLE} data.checks=false {line}".split()).config
    return Experiment.prepare(config, RunContext(config.spending))


@pytest.mark.parametrize(
    ("line", "shown", "reader"),
    [
        ("model=gpt4", "", "the model"),
        (OWN, "sex", "the model"),
        (f"{OWN} fairness=demographic_parity", "years", "the model"),
        ("model=python model.function=builtins:len", "", "the model"),
        ("model=knn retriever=openai", "", "the embedder"),
    ],
)
def test_text_in_a_guessed_encoding_is_given_to_no_model(line, shown, reader):
    write("t.csv", "cp1252", sex=["féminin", "masculin"] * 30)
    with pytest.raises(UsageError, match=rf"'féminin', which {reader} .* data\.encoding=cp1252"):
        prepare(line, shown)
    assert "féminin" in prepare(f"{line} data.encoding=cp1252", shown).data.task.groups


@pytest.mark.parametrize("line", ["model=knn", OWN])
def test_a_run_that_sends_none_of_that_text_goes_on_and_names_the_encoding(line):
    write("t.csv", "cp1252", sex=["féminin", "masculin"] * 30)
    warnings = " ".join(map(str, prepare(line).data.warnings))
    assert "read as cp1252" in warnings and "data.encoding" in warnings


def test_a_test_file_needs_its_encoding_too():
    write("t.csv", town=["Lyon", "Paris"] * 30)
    write("new.csv", "cp1252", town=["Orléans", "Paris"] * 30)
    with pytest.raises(UsageError, match=r"new\.csv is not Unicode.*'Orléans'"):
        prepare("model=gpt4 data.test_path=new.csv")


@pytest.mark.parametrize(
    ("line", "cells", "stops"),
    [
        ("model=gpt4", ["3,750", "2,125"], True),
        ("model=python model.function=builtins:len", ["3,750", "2,125"], True),
        ("model=knn", ["3", "2,125"], True),
        ("model=knn", ["3,750", "2,125"], False),
        (OWN, ["3", "2,125"], False),
        ("model=gpt4", ["$3,750", "$2,125"], False),
        ("model=gpt4", ["850", "1,200"], False),
    ],
)
def test_an_ambiguous_number_reaches_no_classifier_that_it_could_mislead(line, cells, stops):
    write("t.csv", grade=cells * 30)
    if stops:
        with pytest.raises(UsageError, match=r"column 'grade' .* data\.decimal=comma"):
            prepare(line, "grade")
    else:
        assert "grade" in prepare(line, "grade").data.task.numeric


@pytest.mark.parametrize(
    ("encoding", "cells", "cause", "flag"),
    [
        ("cp1252", {"town": ["Orléans", "Paris"] * 30}, "'Orléans'", "--encoding cp1252"),
        ("utf-8", {"years": ["3,750", "2,125"] * 30}, "'3,750'", "--decimal comma"),
    ],
)
def test_predict_checks_the_new_file(fairicl, command, encoding, cells, cause, flag):
    towns = {"town": ["Lyon", "Paris"] * 30}
    write("t.csv", **towns)
    write("new.csv", encoding, **towns | cells)
    Path("screen.py").write_text("def decide(row):\n    return 'Y' if row['years'] > 3 else 'N'\n")
    run = fairicl(*TABLE.split(), "model=python", "model.function=screen:decide")
    refused = command("predict", run.folder, "new.csv")
    assert refused.code == 2 and cause in refused.said and flag in refused.said
    assert command("predict", run.folder, "new.csv", *flag.split()).code == 0


def test_predict_names_a_category_that_is_coded_differently(fairicl, command):
    write("t.csv", owner=["yes", "no", "no"] * 20)
    run = fairicl(*TABLE.split(), "model=knn", "data.checks=false", "split.test_size=8")
    assert "Warning" not in command("predict", run.folder, "t.csv").said
    write("new.csv", owner=["J", "NO", "no"] * 20)
    said = command("predict", run.folder, "new.csv").said
    assert "'owner' has a value in 20 rows" in said
    assert "'J', where the run's table had only 'no', 'yes'" in said
