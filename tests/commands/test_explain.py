"""`explain=true`, `fairicl audit --explain` and the same from Python."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairicl
from benchmarks.explanations import people
from fairicl.cli.main import main
from fairicl.errors import UsageError
from fairicl.reporting import tracking_store
from fairicl.reporting.run_folder import read_run
from tests.made_up import ratios_of

HOSTILE = "=SUM(<b>1</b>)"


@pytest.fixture
def frame():
    return people(400, np.random.default_rng(0))[["sex", "income"]]


def test_an_audit_is_stored_and_a_later_one_that_declines_leaves_no_table(frame, capsys):
    hired = np.where(frame.income > 0.3, "hire", "reject")
    table = frame.assign(hired=hired, score=frame.income).rename(columns={"income": HOSTILE})
    table.loc[:9, "sex"] = None
    table.to_csv("people.csv", index=False)
    audit = "audit people.csv --prediction hired --positive hire --protected sex"
    assert main([*audit.split(), "--explain"]) == 0
    assert f"in points: {HOSTILE}" in " ".join(capsys.readouterr().out.split())
    lines = pd.read_csv("audit/explanation.csv")
    assert lines.column.tolist() == [f"'{HOSTILE}", "sex"]
    rates = ratios_of(read_run("audit").result).parity("di").rates
    assert lines.gap[0] == pytest.approx(rates["m"] - rates["f"])
    assert lines.contribution.sum() + lines.unexplained[0] == pytest.approx(lines.gap[0])

    assert main(["report", "audit", "--out", "again.html"]) == 0
    page = Path("again.html").read_text()
    assert "Where the gap comes from" in page and "cannot know which columns" in page
    assert "=SUM(&lt;b&gt;" in page and HOSTILE not in page and "--feature" in page

    assert main([*audit.split(), "--feature", "hired"]) == 2
    table[:60].to_csv("people.csv", index=False)
    assert main([*audit.split(), "--explain", "--feature", HOSTILE]) == 0
    said = " ".join(capsys.readouterr().out.split())
    assert "is not explained" in said
    assert "Audit more rows." in said
    assert not Path("audit/explanation.csv").exists()


def test_what_follows_from_the_decision_is_not_blamed_for_it(frame):
    hired = frame.income > 0.3
    after = {"reason": np.where(hired, None, "low pay"), "offer": hired * (1 + frame.index % 9)}
    found = fairicl.audit(
        None, hired, sensitive_features=frame.sex, features=frame.assign(**after)
    ).explanation
    assert found.left_out == {"reason": "output", "offer": "output"}
    assert [one.column for one in found.contributions if one.detected] == ["income"]


def test_from_python_the_label_is_not_blamed_and_the_group_can_be(frame):
    frame = frame.set_axis(frame.index[::-1]).assign(paid=frame.income.to_numpy() > 0)
    hired = frame.income > np.where(frame.sex == "m", 0, 1)
    given = {"sensitive_features": frame.sex, "positive": True}
    result = fairicl.audit(frame.paid.tolist(), hired, features=frame[["income", "paid"]], **given)
    assert {one.column for one in result.explanation.contributions} == {"sex", "income"}
    assert "account for most of it" in repr(result)
    with pytest.raises(UsageError, match="features= a DataFrame"):
        fairicl.audit(None, hired, explain=True, **given)
    with pytest.raises(UsageError, match="features has 5"):
        fairicl.audit(None, hired, features=frame[:5], **given)


@pytest.mark.usefixtures("mlflow_store")
def test_a_run_blames_only_what_the_classifier_was_shown_and_asks_nothing_more(frame):
    calls = []

    def decide(row):
        calls.append(row)
        return "yes" if row["income"] > 0.3 else "no"

    table = frame.assign(copy=frame.income, who=np.arange(400) // 2)
    unseen = ["data.hide_protected=true", "data.drop=[copy]", "data.id=who"]
    given = {"protected": "sex", "positive": "yes", "overrides": unseen}
    result = fairicl.evaluate(decide, table, explain=True, **given)
    assert [one.column for one in result.explanation.contributions] == ["income"]
    assert len(calls) == 400
    client = tracking_store.open_client()
    [run] = client.search_runs([client.get_experiment_by_name("fairicl").experiment_id])
    assert run.data.metrics["explanation_fidelity"] > 0.9
    assert "explanation.csv" in [file.path for file in client.list_artifacts(run.info.run_id)]
