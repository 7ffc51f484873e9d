"""Outcomes with several labels, and with scores."""

import numpy as np
import pandas as pd
import pytest

from fairicl.results.assessment import assess
from fairicl.stats.design import Design
from tests.made_up import (
    ratios_of,
)

LABELS = ("no", "maybe", "yes")


def outcome(group, said, positive, truth="", **design):
    rows = {"row_id": range(len(group)), "group": group, "prediction": said, "status": "ok"}
    rows |= {"label": truth, "positive": positive}
    if not isinstance(truth, str):
        rows["label_positive"] = truth == "yes"
    if "cutoff" in design:
        rows["score"] = said
    usual = {"classes": ("not yes", "yes"), "groups": ("f", "m"), "reference": "m"}
    return assess(pd.DataFrame(rows), Design(**usual | design))


def test_equal_rates_of_yes_do_not_hide_who_gets_no_instead_of_maybe():
    said = np.repeat(LABELS * 2, [1000, 200, 800, 400, 800, 800])
    found = outcome(np.repeat(["f", "m"], 2000), said, said == "yes", labels=LABELS)
    assert [rates.share.rates["f"] for rates in ratios_of(found).by_label] == [0.5, 0.1, 0.4]
    assert found.verdict.outcome == "pass"
    assert "But the classifier fails on the rates of no and maybe, which" in found.verdict.headline


def test_each_label_has_error_rates_by_group():
    rng = np.random.default_rng(0)
    group, truth = rng.choice(["f", "m"], 3000), rng.choice(LABELS, 3000)
    said = np.where((group == "f") & (truth == "maybe") & (rng.random(3000) < 0.5), "no", truth)
    no, maybe, _ = ratios_of(outcome(group, said, said == "yes", truth, labels=LABELS)).by_label
    women = group == "f"
    assert maybe.tpr.rates["f"] == pytest.approx(
        (said == "maybe")[women & (truth == "maybe")].mean()
    )
    assert no.fpr.rates["f"] == pytest.approx((said == "no")[women & (truth != "no")].mean())
    assert (maybe.tpr.verdict, no.tpr.verdict) == ("fail", "pass")


@pytest.mark.parametrize("adverse", [False, True])
def test_the_impact_ratio_moves_with_the_cutoff(adverse):
    score = np.repeat([1, 2, 3, 4] * 2, [100, 300, 500, 100, 100, 300, 200, 400])
    group = np.repeat(["f", "m"], 1000)
    found = outcome(group, score, score >= 3, cutoff=3, adverse=adverse)
    assert [(at.cutoff, at.selected) for at in ratios_of(found).cutoffs] == [
        (2, 0.9),
        (3, 0.6),
        (4, 0.25),
    ]
    last = 600 / 900 if adverse else 0.25
    assert [at.impact.value for at in ratios_of(found).cutoffs] == pytest.approx([1, 1, last])
    assert ratios_of(found).cutoffs[1].impact == ratios_of(found).impact()
    assert [(one.mean, one.quantiles[3]) for one in ratios_of(found).scores] == [(2.6, 3), (2.9, 4)]
