"""Words such as "pending", which may be no decision. All the rows are made up."""

import pandas as pd
import pytest

import fairicl as package
from tests.commands.in_memory import evaluate_overrides

AUDIT = "audit t.csv --prediction status --positive hired --protected sex --out out"
GATED = [*AUDIT.split(), "--gate-metrics", "di"]
QUEUED = {
    "F": {"hired": 500, "rejected": 500},
    "M": {"hired": 500, "rejected": 100, "pending": 400},
}


def applicants(counts):
    rows = [(sex, word) for sex in counts for word, n in counts[sex].items() for _ in range(n)]
    return pd.DataFrame(rows, columns=["sex", "status"])


def audit(counts, **options):
    rows = applicants(counts)
    return package.audit(
        None, rows["status"], sensitive_features=rows["sex"], positive="hired", **options
    )


def test_a_queue_in_one_group_closes_the_gate_until_its_word_is_named(command):
    applicants(QUEUED).to_csv("t.csv", index=False)
    unnamed = command(*GATED)
    assert unnamed.code == 3
    assert "--missing pending" in unnamed.said and "--negative pending" in unnamed.said
    assert command(*GATED, "--negative", "pending").code == 0
    left_out = command(*GATED, "--missing", "pending")
    assert left_out.code == 3 and "The impact ratio is 0.60" in left_out.said


@pytest.mark.parametrize(
    ("women", "men", "verdict"),
    [
        ({"rejected": 300, "pending": 200}, {"rejected": 295, "pending": 205}, "pass"),
        ({"rejected": 500}, {"rejected": 497, "pending": 3}, "pass"),
        ({"No": 500}, {"not selected": 500}, "pass"),
        ({"turned down": 500}, {"turned down": 500}, "pass"),
        ({"rejected": 500}, {"rejected": 400, "declined": 100}, "inconclusive"),
        ({"abgelehnt": 500}, {"abgelehnt": 400, "offen": 100}, "inconclusive"),
        ({"no": 500}, {"no": 440} | {f"stage {n}": 3 for n in range(20)}, "inconclusive"),
    ],
)
def test_only_a_word_that_could_hide_a_gap_withholds_a_pass(women, men, verdict):
    assert (
        audit({"F": {"hired": 500} | women, "M": {"hired": 500} | men}).verdict.outcome == verdict
    )


def test_a_fail_stays_a_fail():
    assert audit(QUEUED | {"F": {"hired": 200, "rejected": 800}}).verdict.outcome == "fail"


def test_a_classifier_whose_third_answer_differs_by_group_does_not_pass():
    def verdict(*overrides):
        model = "model=python", {"model.function": lambda row: row["status"]}
        words = "data=table", "data.protected=sex", "data.positive=hired", *model, *overrides
        rows = applicants(QUEUED)[::2].reset_index()
        return evaluate_overrides(*words, frame=rows).result.verdict.outcome

    assert verdict() == "inconclusive"
    assert verdict("reply.labels=[hired,rejected,pending]") == "pass"
