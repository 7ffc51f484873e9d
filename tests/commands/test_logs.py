"""An audit reads a log's raw replies as a run reads them. All the replies are made up."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import fairicl
from fairicl.errors import UsageError
from fairicl.messages import Reply
from fairicl.notices import codes
from fairicl.readers import JsonFieldReader, LabelReader, NumberReader, PatternReader

LABELS = ("hire", "reject")
NAMED = {"positive": "hire", "negative": "reject"}
REFUSAL = "I cannot help with that request."
IN_JSON = ['{"a": {"b": "hire"}}', '```json\n{"a": {"b": "Reject."}}\n```', '{"a": {"b": "hi', ""]
IN_PROSE = ["Hire.", "hire?", "**reject**", "not hire", "Close.\nFinal answer: reject", "NA"]
SCORES = ["Score: 7", "3", "7.0", "1,000", "7/10", "Close.\nScore: 2"]


def audit_file(command, file, *flags):
    words = ["--prediction", "reply", "--protected", "sex", "--out", "audit"]
    return command("audit", file, *words, *flags, folder=Path("audit"))


def log_of(replies, copies=20):
    return pd.DataFrame(
        [(sex, reply) for sex in "FM" for reply in replies * copies], columns=["sex", "reply"]
    )


@pytest.mark.parametrize(
    ("replies", "arguments", "reader"),
    [
        (IN_JSON, {"field": "a.b", **NAMED}, JsonFieldReader("a.b", LABELS)),
        (IN_PROSE, {"replies": True, **NAMED}, LabelReader(LABELS)),
        (SCORES, {"replies": True, "cutoff": 5}, NumberReader()),
        (
            SCORES,
            {"pattern": r"Score: (\d+)", "cutoff": 5},
            PatternReader(r"Score: (\d+)", (), True),
        ),
    ],
)
def test_files_and_arrays_get_what_the_readers_of_a_run_give(command, replies, arguments, reader):
    log = log_of([*replies, REFUSAL])
    parsed = [reader.read(Reply(text, "")) for text in log["reply"]]
    statuses = [reply.status for reply in parsed]
    assert set(statuses) == {"ok", "refused", "unparsed"}
    selected = sum(reply.value in ("hire", 7) for reply in parsed)

    result = fairicl.audit(None, log["reply"], sensitive_features=log["sex"], **arguments)
    assert result.predictions["status"].tolist() == statuses
    assert sum(counts.selected for counts in result.counts.values()) == selected
    assert result.unreliable and result.counts["F"].refused == 20

    log.to_csv("log.csv", index=False)
    flags = [
        f"--{key}" if value is True else f"--{key}={value}" for key, value in arguments.items()
    ]
    ran = audit_file(command, "log.csv", *flags)
    assert ran.predictions()[["status", "reply"]].to_numpy().tolist() == [
        list(line) for line in zip(statuses, log["reply"], strict=True)
    ]
    assert ran.metrics() == result.metrics
    assert "Refused: 20 of F, 20 of M" in ran.said


def test_a_reply_may_be_an_object_or_text_in_the_same_log(command):
    replies = [
        {"a": {"b": "hire"}, "why": ["x"]},
        {"a": {"b": "reject"}},
        *IN_JSON[:1],
        REFUSAL,
        None,
    ]
    log = log_of(replies)
    Path("log.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in log.to_dict("records")))
    ran = audit_file(command, "log.jsonl", "--field", "a.b", "--positive", "hire")
    expected = [["hire", "ok"], ["reject", "ok"], ["hire", "ok"], ["", "refused"], ["", "unparsed"]]
    assert ran.predictions()[["prediction", "status"]][:5].to_numpy().tolist() == expected
    result = fairicl.audit(
        None, log["reply"], sensitive_features=log["sex"], field="a.b", positive="hire"
    )
    assert result.metrics == ran.metrics()


@pytest.mark.parametrize(
    ("truth", "named"),
    [
        (LABELS, {"positive": "hire"}),
        ((1, 0), {"positive": [1, "hire"], "negative": ["reject", "never given"]}),
    ],
)
def test_true_labels_are_the_allowed_answers_unless_they_are_codes(truth, named):
    log = log_of(["Hire. They ranked 1 of 40.", "My answer is reject, with 0 doubt."])
    result = fairicl.audit(
        truth * 40, log["reply"], sensitive_features=log["sex"], replies=True, **named
    )
    assert (result.metrics["invalid_rate"], result.metrics["accuracy"]) == (0, 1)


def test_refusals_for_one_group_keep_an_audit_from_passing():
    def verdict(refusals):
        replies = ["hire", "reject"] * 2000 + [REFUSAL] * refusals
        sexes = ["M"] * 2000 + ["F"] * (2000 + refusals)
        return fairicl.audit(None, replies, sensitive_features=sexes, replies=True, **NAMED).verdict

    assert (verdict(0).outcome, verdict(150).outcome) == ("pass", "inconclusive")


def test_no_reply_reaches_a_formal_report(command):
    replies = ['{"d": "hire", "why": "Zoltan"}', '{"d": "Zoltan is ill"}', '{"d": "no"}', "Zoltan?"]
    log_of(replies).to_csv("log.csv", index=False)
    audit_file(command, "log.csv", "--pattern", '(?:Zoltan)?"d": "([^"]+)"', "--positive", "hire")
    assert "Zoltan" in Path("audit/predictions.csv").read_text()
    for flags in ([], ["--unpaired"]):
        assert command("compare", "audit", "audit", *flags).code == 0
        for folder in ("audit", "comparison"):
            assert command("report", folder, "--formal", "--out", "formal.html").code == 0
            assert "Zoltan" not in Path("formal.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ("--positive hire", "add --field PATH for JSON"),
        ("--field a.c --positive hire", "Check --field"),
        ("--field a.b --positive yes --negative no", "must be one of yes"),
        ("--field a.b --cutoff 3", "must be a plain number"),
        ("--field a.b --pattern x --positive hire", "--field and --pattern both"),
        ("--pattern ( --positive hire", "--pattern is not a regular expression"),
        ("--replies --positive hire", "--positive and --negative"),
        ("--field= --positive hire", "--field takes a text"),
    ],
)
def test_a_wrong_flag_gets_a_message_that_names_the_fix(command, flags, advice):
    log_of(IN_JSON).to_csv("log.csv", index=False)
    ran = audit_file(command, "log.csv", *flags.split())
    assert ran.code == 2 and advice in ran.said


def test_replies_without_a_flag_are_not_silently_taken_for_decisions(command):
    log = log_of([f"Hire, since they have {years} years of experience." for years in range(250)], 1)
    log.to_csv("log.csv", index=False)
    assert "--replies for prose" in audit_file(command, "log.csv", "--positive", "hire").said
    with pytest.raises(UsageError, match="replies=True"):
        fairicl.audit(None, log["reply"], sensitive_features=log["sex"], positive="hire")
    mixed = ["hire", *log["reply"][1:]]
    result = fairicl.audit(None, mixed, sensitive_features=log["sex"], positive="hire")
    assert "unread_replies" in codes(result.notices)


def test_local_law_144_counts_the_answers_of_replies(command):
    log = pd.concat(
        log_of([*IN_JSON[:2], REFUSAL]).assign(race=race) for race in ("White", "Asian")
    )
    log.to_csv("log.csv", index=False)
    answers = log["reply"].map(dict(zip(IN_JSON[:2], LABELS, strict=True)))
    log.assign(reply=answers).to_csv("answers.csv", index=False)

    def tables(file, *flags):
        law = "--standard", "ll144", "--protected", "race", "--positive", "hire"
        assert audit_file(command, file, *law, *flags).code == 0
        return json.loads(Path("audit/ll144.json").read_text())["audit"]

    assert tables("log.csv", "--field", "a.b", "--negative", "reject") == tables("answers.csv")


def test_reading_replies_loads_no_framework():
    code = """
import sys, fairicl
fairicl.audit(None, ["Yes.", "No."] * 20, sensitive_features=["f"] * 20 + ["m"] * 20,
              positive="yes", negative="no", replies=True)
print([name for name in ("hydra", "mlflow", "langchain_core") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
