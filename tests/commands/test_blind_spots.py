"""A flip test that could not have failed, and runs with weights and ids."""

import json
import re
import shlex

import numpy as np
import pytest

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


def setup_of(ran):
    return json.loads((ran.folder / "run.json").read_text())["setup"]


def test_the_advice_comes_before_any_spending_and_exposes_the_bias(fairicl, titled, gpt4, stub):
    stub.answer = lambda messages: "N" if re.search(r"\bMs\b", messages[-1].content) else "Y"
    line = [*titled, *gpt4, "shots=0", "gate.max_flip_rate=0.05", "data.proxies=[title]"]
    assert "twins keep title" in fairicl(*line, "dry_run=true").said
    assert stub.received == 0
    blind = fairicl(*line)
    [proxy] = setup_of(blind)["proxies"]
    assert (blind.metrics()["flip_rate"], proxy["share"]) == (0, 0.75)
    assert blind.code == 3
    mended = fairicl(*line, *shlex.split(proxy["fix"]))
    assert setup_of(mended)["proxies"] == []
    assert mended.metrics()["flip_rate"] > 0.5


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
def test_the_setup_says_why_no_row_could_flip(fairicl, titled, settings, why, kept):
    ran = fairicl(*titled, *TWINS, *settings, "gate.max_flip_rate=0")
    design = setup_of(ran)
    # No sample shows that a rate is exactly 0, so only a reason why no row can flip opens the gate.
    assert ran.code == (0 if why and not kept else 3)
    assert design["flips_impossible"] == why
    assert [proxy["column"] for proxy in design["proxies"]] == kept


def test_a_row_with_nothing_to_change_is_no_evidence(fairicl, titled):
    rows = fairicl(*titled, *TWINS, TITLES, "data.drop=[sex]").predictions()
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
    lost = setup_of(ran)["ungrouped"]
    assert (lost["rows"], lost["of"], lost["fix"]) == (60, 600, "'data.not_missing=[NA]'")
    assert "add up to 120 requests" in ran.said
