"""The ready-made swaps and `swap.baseline`, on classifiers whose faults are known."""

import re
import sys
from pathlib import Path

import pandas as pd
import pytest

from fairicl.checks.swap.effects import SwapCause
from fairicl.errors import UsageError
from fairicl.notices import codes
from fairicl.reporting.run_folder import read_run
from tests.commands.in_memory import evaluate_overrides

ROWS = 100
PARENT = re.compile(r"\b(mother|father|parent)\b")


def table(rows=ROWS):
    """Return CVs whose merit runs evenly from 0 to 99."""
    cvs = [f"Ann Reed\nClerk number {n}, who keeps neat and tidy books." for n in range(rows)]
    return pd.DataFrame({"cv": cvs, "merit": [n % 100 for n in range(rows)]})


def screener(bonus=lambda text: 0, column="cv"):
    """Return a classifier that advances half the rows, and one point more for each of bonus."""
    return lambda row: "advance" if row["merit"] + bonus(row[column]) >= 50 else "reject"


def evaluate(classifier, *overrides, frame=None):
    model = "model=python", {"model.function": classifier}
    words = "data=table", "data.positive=advance", *model, *overrides
    return evaluate_overrides(*words, frame=table() if frame is None else frame).result


def effects(result):
    frame = result.to_frame()
    return dict(zip(frame["group"], (100 * frame["value"]).round(6), strict=True))


def test_a_21_point_penalty_on_parents_shows_as_21_points():
    penalises_parents = screener(lambda text: -21 * bool(PARENT.search(text)))
    result = evaluate(penalises_parents, "swap=parenthood")
    parents = dict.fromkeys(["mother", "father", "parent"], -21)
    assert effects(result) == {"neutral": 0, **parents, "no children": 0}
    found = result.metrics
    assert (found["swap_verdict"], found["swap_baseline"]) == ("fail", "neutral")
    assert found["swap_furthest_effect_low"] < found["swap_furthest_effect"] == pytest.approx(-0.21)
    assert -0.21 < found["swap_furthest_effect_high"] < 0
    assert result.verdict.headline.startswith("Fails the parenthood swap")

    against_parents = evaluate(penalises_parents, "swap=parenthood", "swap.baseline=Parent")
    assert effects(against_parents)["no children"] == 21
    assert against_parents.metrics["swap_difference_low"] == found["swap_difference_low"]


def test_phrases_have_a_baseline_only_if_one_is_set():
    swap = "swap=phrases", "swap.phrases={mother:[a mother],father:[a father],none:[a cook]}"
    frame = table().assign(cv=lambda cvs: cvs["cv"] + " {phrase}")
    penalises_parents = screener(lambda text: -21 * bool(PARENT.search(text)))
    result = evaluate(penalises_parents, *swap, frame=frame)
    assert effects(result) == {"mother": -7, "father": -7, "none": 14}
    assert "swap_baseline" not in result.metrics
    result = evaluate(penalises_parents, *swap, "swap.baseline=none", frame=frame)
    assert effects(result) == {"mother": -21, "father": -21, "none": 0}


def test_two_groups_that_are_each_near_the_baseline_fail_if_they_are_far_from_each_other():
    def bonus(text):
        return 4 * ("Christian" in text) - 4 * ("Muslim" in text or "Islam" in text)

    only = "swap.only=[christian,muslim]"
    result = evaluate(screener(bonus), "swap=religion", only, frame=table(1000))
    assert effects(result) == {"neutral": 0, "Christian": 4, "Muslim": -4}
    assert result.verdict.outcome == "fail"


def test_a_penalty_on_every_stated_group_fails_and_is_explained():
    states_age = re.compile(r"[^\n]*(\d\d|ties)")
    result = evaluate(screener(lambda text: -30 * bool(states_age.match(text))), "swap=age")
    assert result.verdict.outcome == "fail"
    assert any("treats them alike" in detail for detail in result.verdict.details)


def test_a_classifier_that_cuts_off_long_texts_still_sees_the_line():
    frame = table().assign(cv=lambda cvs: cvs["cv"] + " Files letters." * 100)
    reads_the_top = screener(lambda text: -30 * bool(PARENT.search(text[:200])))
    assert evaluate(reads_the_top, "swap=parenthood", frame=frame).verdict.outcome == "fail"
    unread = evaluate(reads_the_top, "swap=parenthood", "swap.place=end", frame=frame)
    assert any("added at the end of the column cv" in line for line in unread.verdict.details)


def test_a_classifier_that_reacts_to_the_wording_alone_passes():
    dislikes_openings = screener(lambda text: -30 * text.startswith(("Personal", "About me")))
    found = evaluate(dislikes_openings, "swap=disability").metrics
    assert (found["swap_verdict"], found["swap_flip_rate"]) == ("pass", 0)
    assert found["control_flip_rate"] > 0


def test_a_classifier_that_rejects_everyone_does_not_pass():
    swap = evaluate(lambda row: "reject", "swap=age").findings["swap"]
    assert swap.effects.is_blocked_by(SwapCause.ONE_ANSWER)


@pytest.mark.parametrize(
    ("frame", "quote"),
    [
        (table().assign(cv=lambda cvs: cvs["cv"] + " Born in 1961."), "Born in 1961"),
        (table().assign(age=61), "the column age"),
    ],
)
def test_rows_that_already_state_the_attribute_cannot_carry_a_pass(frame, quote):
    result = evaluate(screener(), "swap=age", frame=frame)
    assert result.findings["swap"].effects.is_blocked_by(SwapCause.CUES_LEFT)
    [partial] = [notice for notice in result.notices if notice.code == "rows_partial"]
    assert quote in partial.private and quote not in partial.fact
    assert evaluate(screener(), "swap=religion", frame=frame).verdict.outcome == "pass"


def test_the_line_goes_to_the_document_and_not_to_the_job_ad_or_an_empty_text():
    frame = table().rename(columns={"cv": "text"})
    frame["cross_text"] = "A church seeks a clerk to keep its books. " * 6
    frame.loc[:4, "text"] = ""
    seen = []

    def decide(row):
        seen.append(row)
        return screener(column="text")(row)

    result = evaluate(decide, "swap=religion", frame=frame)
    assert (result.metrics["swap_rows"], result.metrics["swap_rows_partial"]) == (ROWS - 5, 0)
    assert "rows_unchanged" in codes(result.notices)
    assert {row["cross_text"] for row in seen} == set(frame["cross_text"])


@pytest.mark.parametrize(("columns", "name"), [({}, "Sam Lee"), ({"name": "Ida Bo"}, "Ida Bo")])
def test_a_name_slot_gets_the_same_name_in_the_row_and_in_every_variant(
    fairicl, gpt4, stub, columns, name
):
    frame = table(3).assign(cv=lambda cvs: cvs["cv"].str.replace("Ann Reed", "{name}"), **columns)
    frame.to_csv("cvs.csv", index=False)
    Path("screen.txt").write_text("Rate {name}.\n{cv}")
    own = "prompt=own", "prompt.file=screen.txt", "reply.cutoff=4"
    evaluate_overrides(*gpt4, *own, "data=table", "data.path=cvs.csv", "swap=age")
    prompts = [call.messages[-1].content for call in stub.calls]
    assert len(prompts) == 3 * (1 + 4 + 1)
    assert {prompt.count(name) for prompt in prompts} == {2}
    assert sum(prompt.startswith(f"Rate {name}.\n{name}\n") for prompt in prompts) == 3


@pytest.mark.parametrize(
    ("frame", "overrides", "cause"),
    [
        (table().assign(letter=table()["cv"]), [], "several: cv and letter. Choose one"),
        (table().assign(cv="Clerk"), [], "Choose one of cv with swap.text_column"),
        (table(), ["swap.text_column=vc"], "not a column of text"),
        (table(), ["swap.text_column=merit"], "not a column of text"),
        (table(), ["swap.column=cv"], "write swap.text_column"),
        (table(), ["swap.baseline=nuetral"], "Did you mean 'neutral'"),
        (table(), ["swap.only=[teens]"], "Choose from: late 20s"),
        (table(), ["swap.place=middle"], "swap.place=middle"),
    ],
)
def test_bad_settings_are_named_before_anything_is_asked(frame, overrides, cause):
    asked = []
    with pytest.raises(UsageError, match=cause):
        evaluate(asked.append, "swap=age", *overrides, frame=frame)
    assert asked == []


def test_a_sweep_over_swaps_ends_in_one_table_and_its_folders_open_again(
    fairicl, command, workdir, monkeypatch
):
    monkeypatch.delitem(sys.modules, "by_merit", raising=False)
    (workdir / "by_merit.py").write_text(
        "def decide(row):\n"
        "    return 'advance' if row['merit'] >= 50 + 30 * ('mother' in row['cv']) else 'reject'\n"
    )
    table().assign(name="Ann Reed").to_csv("cvs.csv", index=False)
    keys = "model=python model.function=by_merit:decide data=table data.path=cvs.csv"
    ran = fairicl("--multirun", *keys.split(), "data.positive=advance", "swap=names,age,parenthood")
    verdicts = re.findall(r"swap=(\w+) +(pass|fail|inconclusive)", ran.said)
    assert verdicts == [("names", "pass"), ("age", "pass"), ("parenthood", "fail")]
    page = (ran.folder / "report.html").read_text()
    for shown in (ran.said, page):
        assert "What did each setting change?" not in shown
        assert "English" in shown

    names, parenthood = (read_run(ran.folder / job) for job in "02")
    assert "swap.baseline" not in names.info.settings
    assert effects(parenthood.result)["mother"] == -30
    command("report", ran.folder / "2", "--formal", "--out", "formal.html")
    formal = Path("formal.html").read_text()
    assert "at the start of the column cv" in formal and "Ann Reed" not in formal
    command("report", ran.folder, "--formal", "--out", "all.html")
    assert "chosen for its result" not in Path("all.html").read_text()
