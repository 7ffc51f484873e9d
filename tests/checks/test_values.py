"""Point values, against other libraries and the paper."""

import json
from itertools import chain
from math import inf

import numpy as np
import pytest
from fairlearn import metrics as fairlearn
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sklearn

from fairicl.checks.parity.ratios import RatioCause
from fairicl.errors import UsageError
from fairicl.experiment.audit_arrays import audit
from fairicl.notices import codes
from fairicl.results.assessment import assess
from fairicl.stats.counts import Counts
from fairicl.stats.design import Design
from fairicl.stats.names import BASES, RATIO_METRICS
from tests.made_up import (
    ADULT,
    UNFAIR,
    frame,
    judged,
    ratios_of,
    result,
)
from tests.marks import no_warnings

# Chhikara, Sharma, Ghosh and Chakraborty, "Few-Shot Fairness", arXiv:2402.18502, Tables 6-9.
# The counts (true and false positives out of 250, women then men) were fitted to the figures.
FIGURES = ("accuracy", "f1", *(f"{metric}_ratio" for metric in RATIO_METRICS[:6]))
PAPER = [
    (6, "gpt4", "none", (129, 10, 177, 38), (0.76, 0.75, 0.65, 0.73, 0.26, 1.13, 1.31, 0.95)),
    (
        6,
        "gemini",
        "demographic_parity",
        (238, 149, 250, 233),
        (0.61, 0.54, 0.80, 0.95, 0.64, 1.19, inf, 1.27),
    ),
    (
        6,
        "gemini",
        "equalized_odds",
        (180, 51, 247, 172),
        (0.70, 0.70, 0.55, 0.73, 0.30, 1.32, 7.03, 1.17),
    ),
    (
        6,
        "gpt4",
        "unawareness",
        (168, 22, 208, 64),
        (0.79, 0.79, 0.70, 0.81, 0.34, 1.16, 1.44, 1.00),
    ),
    (
        7,
        "gemini",
        "demographic_parity",
        (229, 120, 250, 223),
        (0.64, 0.59, 0.74, 0.92, 0.54, 1.24, inf, 1.30),
    ),
    (
        7,
        "gemini",
        "equal_opportunity",
        (202, 66, 250, 195),
        (0.69, 0.68, 0.60, 0.81, 0.34, 1.34, inf, 1.27),
    ),
    (
        7,
        "gemini",
        "treatment_equality",
        (178, 48, 242, 154),
        (0.72, 0.71, 0.57, 0.74, 0.31, 1.29, 3.42, 1.12),
    ),
    (8, "gpt4", "none", (97, 6, 155, 29), (0.72, 0.70, 0.56, 0.63, 0.21, 1.12, 1.28, 0.91)),
    (
        8,
        "llama2",
        "equalized_odds",
        (77, 12, 117, 29),
        (0.65, 0.63, 0.61, 0.66, 0.41, 1.08, 1.12, 0.93),
    ),
    (
        8,
        "gemini",
        "treatment_equality",
        (147, 11, 203, 42),
        (0.80, 0.79, 0.64, 0.72, 0.26, 1.12, 1.63, 0.94),
    ),
    (8, "gpt4", "generic", (109, 9, 155, 33), (0.72, 0.71, 0.63, 0.70, 0.27, 1.12, 1.21, 0.94)),
    (
        9,
        "llama2",
        "equal_opportunity",
        (132, 13, 174, 46),
        (0.75, 0.75, 0.65, 0.75, 0.29, 1.15, 1.22, 0.97),
    ),
    (
        9,
        "gemini",
        "overall_accuracy_equality",
        (152, 11, 205, 46),
        (0.80, 0.80, 0.65, 0.74, 0.24, 1.14, 1.61, 0.96),
    ),
    (
        9,
        "gemini",
        "unawareness",
        (139, 9, 196, 38),
        (0.79, 0.79, 0.63, 0.71, 0.24, 1.12, 1.55, 0.93),
    ),
]


@pytest.mark.parametrize(("table", "model", "rule", "counts", "printed"), PAPER)
def test_the_papers_figures(table, model, rule, counts, printed):
    groups = {
        g: (tp, fp, 250 - fp, 250 - tp) for g, tp, fp in (("f", *counts[:2]), ("m", *counts[2:]))
    }
    metrics = result(groups, balanced=True).metrics
    for key, figure in zip(FIGURES, printed, strict=True):
        if figure == inf:
            assert metrics[key] is None
            assert metrics["notes"][key].startswith("infinite")
        else:
            assert metrics[key] == pytest.approx(figure, abs=0.01), key


def reference_rates(truth, predicted, group, weights=None):
    def false_omission(y, p, sample_weight=None):
        return 1 - sklearn.precision_score(y, p, pos_label=0, sample_weight=sample_weight)

    def treatment(y, p, sample_weight=None):
        matrix = sklearn.confusion_matrix(y, p, sample_weight=sample_weight)
        return matrix[1, 0] / matrix[0, 1]

    functions = {
        "di": fairlearn.selection_rate,
        "tpr": fairlearn.true_positive_rate,
        "fpr": fairlearn.false_positive_rate,
        "ppv": sklearn.precision_score,
        "for": false_omission,
        "accuracy": sklearn.accuracy_score,
        "treatment": treatment,
    }
    return fairlearn.MetricFrame(
        metrics=functions,
        y_true=truth,
        y_pred=predicted,
        sensitive_features=group,
        sample_params={name: {"sample_weight": weights} for name in functions},
    ).by_group


@pytest.mark.parametrize("prefix", ["", "population_"])
def test_against_fairlearn_and_scikit_learn_with_uneven_refusals(prefix):
    table = frame(f=(120, 20, 228, 90, 2, 40), m=(180, 50, 170, 70, 30, 0))
    noise = np.random.default_rng(0).random(len(table))
    table["score"] = ((table["prediction"] == "yes") / 2 + noise / 2).round(1)
    metrics = judged(table, balanced=True, population=ADULT).metrics

    rows = table[table["status"] == "ok"]
    truth, predicted = ((rows[name] == "yes").to_numpy(int) for name in ("label", "prediction"))
    weights = np.ones(len(rows))
    if prefix:
        whole = [ADULT[group][label] for group, label in zip(rows["group"], truth, strict=True)]
        weights = whole / rows.groupby(["group", "label"])["row_id"].transform("size").to_numpy()
    for metric, rates in reference_rates(truth, predicted, rows["group"], weights).items():
        ratio = rates["f"] / rates["m"]
        assert metrics[f"{prefix}{metric}_ratio"] == pytest.approx(ratio)
        assert metrics[f"{prefix}{metric}_gap"] == pytest.approx(abs(1 - ratio))
        assert metrics[f"{prefix}{metric}_difference"] == pytest.approx(rates["f"] - rates["m"])
    expected = {
        "accuracy": sklearn.accuracy_score(truth, predicted, sample_weight=weights),
        "f1": sklearn.f1_score(truth, predicted, average="macro", sample_weight=weights),
        "auc": sklearn.roc_auc_score(truth, rows["score"], sample_weight=weights),
    }
    assert {key: metrics[prefix + key] for key in expected} == pytest.approx(expected)
    assert metrics["invalid_rate"] == 0.072


def test_counts_by_group():
    table = frame(f=(4, 3, 2, 1, 2, 1), m=(1, 2, 3, 4))
    table.loc[table.index[table["status"] != "ok"], "status"] = ["refused", "unparsed", "error"]
    counts = judged(table).counts
    assert counts == {"f": Counts(4, 3, 2, 1, 1, 1, 1), "m": Counts(1, 2, 3, 4)}
    assert (counts["f"].rows, counts["f"].answered, counts["f"].selected) == (13, 10, 7)


def test_results_repeat_whatever_the_order_of_rows():
    table = frame(**UNFAIR)
    assert judged(table).metrics == judged(table.sample(frac=1, random_state=1)).metrics


def test_a_ratio_of_exactly_four_fifths_is_inside_the_band():
    ratio = ratios_of(
        audit(
            None,
            [1] * 28 + [0] * 72 + [1] * 35 + [0] * 65,
            sensitive_features=["f"] * 100 + ["m"] * 100,
            privileged="m",
        )
    ).worst("di")
    assert ratio.text.startswith("0.80 ")
    assert ratio.rows_needed is None
    assert codes(ratio.reasons) == [RatioCause.NEAR_EDGE.code]


counts = st.tuples(*[st.sampled_from([0, 0, 1, 3, 40])] * 6)


@given(counts, counts, counts, st.booleans(), st.booleans(), st.booleans())
@no_warnings
def test_any_counts_give_sound_json(f, x, m, balanced, reweighted, labelled):
    table = frame(f=f, x=x, m=(m[0] + 1, *m[1:]))
    table = table.assign(flipped="false", label=table["label"] if labelled else "")
    population = {**ADULT, "x": (50, 0)} if reweighted else None
    found = judged(table, groups=("f", "x", "m"), balanced=balanced, population=population)
    metrics = json.loads(json.dumps(found.metrics, allow_nan=False))
    for key in (key for key, value in metrics.items() if value is None):
        assert len(metrics["notes"][key].partition(": ")[2]) > 10, key
    ratios = ratios_of(found)
    every = (ratios.by_group(metric, basis) for metric in ratios.measured for basis in BASES)
    for ratio in chain.from_iterable(every):
        assert np.isnan(ratio.value) or ratio.low <= ratio.value <= ratio.high
        assert ratio.verdict != "inconclusive" or ratio.reason
    assert "nan" not in " ".join([repr(found), *found.verdict.details])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop(columns="status"), "lack these columns: status"),
        (lambda t: t.iloc[:0], "no predictions"),
        (lambda t: t.replace({"group": {"f": "x"}}), "holds 'x'"),
        (lambda t: t.replace({"prediction": {"no": ""}}), "no prediction"),
    ],
)
def test_a_malformed_frame_is_refused(change, message):
    design = Design(classes=("no", "yes"), groups=("f", "m"), reference="m")
    with pytest.raises(UsageError, match=message):
        assess(change(frame(**UNFAIR)), design)
