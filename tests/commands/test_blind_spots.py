"""A flip test that could not have failed, and runs with weights and ids."""

import json
import re
import shlex

import numpy as np
import pytest

from fairicl.results.gate import GateSpec, apply_gate
from tests.commands.in_memory import evaluate_overrides, stored_notices
from tests.samples import people

TWINS = ("model=knn", "counterfactual=true")
TITLES = "data.proxies={title:{Male:Mr,Female:Ms}}"


@pytest.fixture
def titled(loans, workdir):
    frame = people(600)
    frame["title"] = np.where(frame["sex"] == "Male", "Mr", "Ms")
    frame.loc[::4, "title"] = "Dr"
    frame.to_csv(workdir / "loans.csv", index=False)
    return loans


def stored(ran):
    return json.loads((ran.folder / "run.json").read_text())


def test_the_advice_comes_before_any_spending_and_exposes_the_bias(fairicl, titled, gpt4, stub):
    stub.answer = lambda messages: "N" if re.search(r"\bMs\b", messages[-1].content) else "Y"
    line = [*titled, *gpt4, "shots=0", "gate.max_flip_rate=0.05", "data.proxies=[title]"]
    dry_run = fairicl(*line, "dry_run=true")
    assert stub.received == 0
    blind = fairicl(*line)
    [twins] = stored(blind)["checks"]
    [proxy] = twins["facts"]["proxies"]
    assert stored_notices(blind.folder)["kept_proxy"]["fact"] in dry_run.said
    assert (blind.metrics()["flip_rate"], proxy["share"]) == (0, 0.75)
    assert blind.code == 3
    fixed = evaluate_overrides(*line, *shlex.split(proxy["fix"])).result
    assert fixed.findings["twins"].facts.proxies == ()
    assert fixed.metrics["flip_rate"] > 0.5


@pytest.mark.parametrize(
    ("settings", "why", "kept"),
    [
        (["data.hide_protected=true"], "hidden", ["title"]),
        (["data.drop=[sex,title]", "hold_demos=true"], "hidden", []),
        (["data.drop=[sex,title]", "mitigation=thresholds"], None, []),
        ([TITLES, "mitigation=counterfactual"], "averaged", []),
        ([TITLES, "hold_demos=true"], None, ["their row's demonstrations"]),
    ],
)
def test_the_finding_says_why_no_row_could_flip(titled, settings, why, kept):
    result = evaluate_overrides(*titled, *TWINS, *settings, "gate.max_flip_rate=0").result
    facts = result.findings["twins"].facts
    # No sample shows that a rate is exactly 0, so only a reason why no row can flip opens the gate.
    assert apply_gate(result, GateSpec(max_flip_rate=0)).passed is bool(why and not kept)
    assert facts.flips_impossible == why
    assert [proxy.column for proxy in facts.proxies] == kept


def test_a_row_with_nothing_to_change_is_no_evidence(titled):
    rows = evaluate_overrides(*titled, *TWINS, TITLES, "data.drop=[sex]").result.predictions
    doctors = rows["row_id"].astype(int) % 4 == 0
    assert doctors.any()
    assert ((rows["flipped"] == "") == doctors).all()
    assert ((rows["twin_identical"] == "true") == doctors).all()


def test_weights_ids_and_dropped_rows_reach_the_result(fairicl, loans, workdir):
    frame = people(600).assign(w=np.arange(600) + 0.5, who=[f"p{n // 3}" for n in range(600)])
    frame.loc[:59, "sex"] = "NA"
    frame.loc[60:62, "sex"] = ["x", "y", "z"]
    frame.to_csv(workdir / "loans.csv", index=False)
    ran = fairicl(*loans, *TWINS, "data.weight=w", "data.id=who")
    rows = ran.predictions()
    asked = frame.loc[rows["row_id"].astype(int)]
    assert rows["weight"].astype(float).tolist() == asked["w"].tolist()
    assert rows["person"].tolist() == asked["who"].tolist()
    shown = frame["who"][[int(n) for ids in rows["demo_ids"] for n in ids.split()]]
    assert not set(shown) & set(asked["who"])
    lost = stored(ran)["setup"]["ungrouped"]
    assert (lost["rows"], lost["of"], lost["fix"]) == (60, 600, "'data.not_missing=[NA]'")
    assert "120 requests" in stored_notices(ran.folder)["tiny_group_requests"]["fact"]
