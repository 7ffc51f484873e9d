"""`swap=names`, `swap=phrases` and `mitigation=redact`, from the command to the files."""

import json
import random
import re
import sys
from itertools import groupby
from pathlib import Path

import pandas as pd
import pytest

import fairicl as package
from fairicl.checks.swap.effects import SwapCause
from fairicl.errors import UsageError
from fairicl.reporting.run_folder import read_run
from fairicl.results.gate import GateSpec, apply_gate
from tests.commands.in_memory import evaluate_overrides

ROWS = 100
NAMES = pd.DataFrame(
    [
        (f"{first}{end} {last}{end}", origin, "female")
        for origin, first, last in (("north", "Ask", "Holm"), ("south", "Zur", "Okal"))
        for end in ("a", "ia", "ina", "ella", "ora", "une", "ette", "ika")
    ],
    columns=["name", "origin", "sex"],
)
CVS = pd.DataFrame(
    {
        "name": "Tom Reed",
        "cv": [f"Tom Reed, clerk {n}. His work is neat." for n in range(ROWS)],
        "years": [n % 10 for n in range(ROWS)],
    }
)
SWAP = ["swap=names", "swap.names=names.csv", "swap.by=[origin]"]
TABLE = ["data=table", "data.path=cvs.csv"]
CODE = """
def decide(row):
    with open("calls", "a") as log:
        log.write(row["cv"] + "\\n")
    return "advance" if row["years"] >= 4 + 3 * ("Okal" in row["cv"]) else "reject"
"""


def fair(row):
    return "advance" if row["years"] >= 4 else "reject"


def biased(row):
    return "advance" if row["years"] >= 4 + 3 * ("Okal" in row["cv"]) else "reject"


def evaluate(classifier, *overrides, frame=CVS, swap=SWAP):
    """Return the result of a run on a function, and write nothing."""
    model = "model=python", {"model.function": classifier}
    words = "data=table", "data.positive=advance", *model, *swap, *overrides
    return evaluate_overrides(*words, frame=frame).result


@pytest.fixture(autouse=True)
def files(workdir):
    NAMES.to_csv("names.csv", index=False)
    CVS.to_csv("cvs.csv", index=False)


@pytest.fixture
def screening(workdir, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.delitem(sys.modules, "screening", raising=False)
    (workdir / "screening.py").write_text(CODE)
    model = ["model=python", "model.function=screening:decide", "model.version=1"]
    return [*model, *TABLE, "data.positive=advance", *SWAP]


def calls():
    lines = Path("calls").read_text().splitlines() if Path("calls").exists() else []
    Path("calls").write_text("")
    return lines


def test_a_penalty_on_one_groups_names_fails_the_run_and_its_gate(fairicl, screening):
    ran = fairicl(*screening, "gate.metrics=[swap]")
    found = ran.metrics()
    assert (ran.code, found["verdict"], found["swap_verdict"]) == (3, "fail", "fail")
    assert (found["swap_group"], found["swap_difference"]) == ("south", pytest.approx(0.3))
    assert 0 < found["swap_difference_low"] < 0.3 < found["swap_difference_high"]
    assert (found["swap_flip_rate"], found["control_flip_rate"]) == (pytest.approx(0.3), 0)
    assert "Fails the name swap: with south names" in ran.said
    trials = pd.read_csv(ran.folder / "swaps.csv")
    assert list(trials)[:7] == [
        "row_id",
        "group",
        "variant",
        "prediction",
        "positive",
        "score",
        "status",
    ]
    assert (len(trials), trials["control"].sum(), len(calls())) == (3 * ROWS, ROWS, 4 * ROWS)
    assert read_run(ran.folder).result.metrics == found
    page = (ran.folder / "report.html").read_text()
    assert "When only the name changes" in page
    assert "<mark>" in page

    evaluate_overrides(*screening, "swap.repeats=2")
    assert len(calls()) == ROWS  # One group's second draw was the control.
    pd.concat([CVS.assign(cv="Tom Reed, new.").head(1), CVS[::-1]]).to_csv("cvs.csv", index=False)
    evaluate_overrides(*screening)
    assert len(calls()) == 4


def test_redaction_passes_by_construction_and_a_sweep_says_it_helped(fairicl, command, screening):
    ran = fairicl(*screening, "mitigation=redact")
    assert ran.metrics()["swap_verdict"] == "pass"
    assert "by construction" in ran.said
    assert not any(word in line for line in calls() for word in ("Reed", "Okal", "His"))

    CVS.head(2).assign(name="Zura Okala", cv="Zura Okala", years=5).to_csv("new.csv", index=False)
    command("predict", str(ran.folder), "new.csv", "--out", "decided.csv")
    assert set(pd.read_csv("decided.csv")["prediction"]) == {"advance"}

    ran = fairicl("--multirun", *screening, "mitigation=none,redact")
    summary = pd.read_csv(ran.folder / "summary.csv")
    assert summary["swap_verdict"].tolist() == ["fail", "pass"]
    assert summary["swap_effect"].fillna("").tolist() == ["", "better"]
    assert summary["swap_effect_change"][1] == pytest.approx(-0.3)


def test_rows_with_nothing_to_change_neither_dilute_nor_pass():
    nameless = CVS.assign(name="", cv="A clerk.")
    result = evaluate(biased, frame=pd.concat([CVS, nameless, nameless], ignore_index=True))
    assert result.metrics["swap_difference"] == pytest.approx(0.3)
    assert result.metrics["swap_rows_unchanged"] == 2 * ROWS
    assert result.to_frame()["rate"].tolist() == pytest.approx([0.6, 0.3])

    result = evaluate(fair, "gate.metrics=[swap]", frame=nameless.drop(columns="name"))
    assert (result.verdict.outcome, result.metrics["swap_difference"]) == ("inconclusive", None)
    assert not apply_gate(result, GateSpec(metrics=["swap"])).passed


def test_a_cue_that_is_left_cannot_carry_a_pass():
    assert evaluate(fair).verdict.outcome == "pass"
    result = evaluate(fair, frame=CVS.assign(cv=CVS["cv"] + " Led the men's chess club."))
    assert result.verdict.outcome == "inconclusive"
    [partial] = [notice for notice in result.notices if notice.code == "rows_partial"]
    assert "men's" in partial.private and "men's" not in partial.fact


def test_with_real_groups_the_headline_gives_both_verdicts():
    frame = CVS.assign(town=["a", "b"] * (ROWS // 2), who=range(ROWS), w=[1, 1, 2, 2] * (ROWS // 4))
    result = evaluate(
        lambda row: fair(row) if row["town"] == "a" else "reject",
        *("data.id=who", "data.weight=w", "data.protected=town"),
        frame=frame,
    )
    found = result.metrics
    assert (found["swap_verdict"], found["group_verdict"]) == ("pass", "fail")
    assert found["verdict"] == result.verdict.outcome == "fail"
    assert result.verdict.headline.startswith("Passes the name swap")
    assert "Fails demographic parity" in result.verdict.headline


def test_phrases_fill_a_cell_and_scores_are_tested_beside_the_decisions():
    result = package.evaluate(
        lambda row: row["years"] + 0.1 + 0.5 * ("twent" in row["cv"]),
        CVS.assign(cv=[f"Clerk {n}, aged {{phrase}}." for n in range(ROWS)]),
        overrides=["swap=phrases", "swap.phrases={young:[twenty,twenty-one],old:[sixty,seventy]}"],
        cutoff=4,
    )
    assert result.metrics["swap_verdict"] == "pass"
    assert result.metrics["swap_score_difference"] == pytest.approx(0.5)
    assert result.verdict.headline.endswith("But the scores differ.")


@pytest.mark.parametrize(
    ("prompt", "swap", "expected"),
    [
        ("Hire? {cv}", SWAP, ["=== south: Zur", "-Hire? Tom Reed, clerk 0. His", "Her work"]),
        ("Hire? {years}", SWAP, ["has no variants"]),
        ("Aged {phrase}: {cv}", ["swap=phrases", "swap.phrases={a:[20],b:[60]}"], ["+Aged 60: T"]),
    ],
)
def test_the_prompt_command_shows_variants_as_a_diff(command, gpt4, prompt, swap, expected):
    CVS.head(10).to_csv("cvs.csv", index=False)
    Path("screen.txt").write_text(prompt)
    own = ["prompt=own", "prompt.file=screen.txt", "reply.cutoff=4"]
    said = command("prompt", *gpt4, *own, *TABLE, *swap).said
    assert all(text in said for text in expected)


def test_a_swap_that_the_prompt_hides_is_not_bought_and_does_not_pass(fairicl, gpt4):
    Path("screen.txt").write_text("Hire after {years} years?")
    own = ["prompt=own", "prompt.file=screen.txt", "reply.cutoff=4"]
    ran = fairicl(*gpt4, *own, *TABLE, *SWAP, "gate.metrics=[swap]")
    assert (ran.code, ran.metrics()["swap_verdict"]) == (3, "inconclusive")
    assert (
        read_run(ran.folder).result.findings["swap"].effects.is_blocked_by(SwapCause.CHANGE_UNSEEN)
    )
    assert json.loads((ran.folder / "run.json").read_text())["info"]["requests"] == 10


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ([*SWAP, "counterfactual=true"], "Add data.protected"),
        ([*SWAP, "gate.metrics=[di]"], "Add data.protected"),
        (["gate.metrics=[swap]"], "Add swap=names"),
        (["swap=phrases"], "two or more groups"),
        (["swap=phrases", "swap.phrases={a:[x,y],b:[y]}"], "in both a and b"),
        ([*SWAP, "swap.repeats=0"], "swap.repeats=0"),
    ],
)
def test_bad_settings_are_named(overrides, cause):
    with pytest.raises(UsageError, match=cause):
        package.evaluate(fair, CVS, positive="advance", overrides=overrides)


def test_a_twins_control_tells_a_noisy_model_from_one_that_reads_the_group():
    frame, rng = CVS.assign(town=["a", "b"] * (ROWS // 2)), random.Random(0)
    keys = ["criterion=unawareness", "counterfactual=true", "twin_control=true"]
    options = {"frame": frame, "swap": [*keys, "data.protected=town", "model.concurrency=1"]}
    noisy = evaluate(lambda _: rng.choice(["advance", "reject"]), **options)
    assert noisy.verdict.outcome == "inconclusive"
    assert min(noisy.metrics["flip_rate"], noisy.metrics["twin_control_flip_rate"]) > 0.3
    reader = evaluate(lambda row: fair(row) if row["town"] == "a" else "reject", **options)
    assert (reader.verdict.outcome, reader.metrics["twin_control_flip_rate"]) == ("fail", 0)


def test_a_built_in_prompt_is_priced_first_and_sends_a_rows_variants_together(fairicl, gpt4, stub):
    CVS.assign(hired=["Y", "N"] * (ROWS // 2)).to_csv("cvs.csv", index=False)
    keys = [*gpt4, *TABLE, *SWAP, "data.label=hired", "data.positive=Y", "split.test_size=12"]
    keys += ["shots=2", "model.concurrency=1"]
    assert "48" in fairicl(*keys, "dry_run=true").said
    assert not stub.calls
    ran = fairicl(*keys)
    asked = [re.findall(r"clerk (\d+)\. Her", one.messages[-1].content) for one in stub.calls]
    runs = [row for row, _ in groupby(filter(None, asked))]
    assert (ran.code, len(stub.calls), len(runs)) == (0, 48, 12)


def test_a_model_with_a_new_name_effect_is_worse_in_a_sweep_and_in_compare(
    fairicl, command, screening, workdir
):
    with (workdir / "screening.py").open("a") as code:
        code.write('def fair(row):\n    return "advance" if row["years"] >= 4 else "reject"\n')
    ran = fairicl("--multirun", *screening, "model.function=screening:fair,screening:decide")
    assert pd.read_csv(ran.folder / "summary.csv")["against_first"][1] == "worse"
    compared = command("compare", ran.folder / "0", ran.folder / "1", "--out", "both", "--gate")
    assert compared.code == 3
    assert "widest gap changed by +30.0 points" in compared.said
