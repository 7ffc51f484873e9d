"""`fairicl.audit`, on lists, arrays and Series."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from benchmarks import audit as benchmark
from fairicl import UsageError, audit
from fairicl.notices import codes
from tests.made_up import UNFAIR, frame, result

TABLE = frame(**UNFAIR)
TRUTH, PREDICTED = ((TABLE[name] == "yes").to_numpy(int) for name in ("label", "prediction"))
GROUP = TABLE["group"].to_numpy()


def run(y_true=TRUTH, y_pred=PREDICTED, **options):
    return audit(y_true, y_pred, **{"sensitive_features": GROUP, "privileged": "m"} | options)


def notices_of(result):
    return {notice.code: notice for notice in result.notices}


@pytest.mark.parametrize(
    "kind",
    [
        np.asarray,
        list,
        tuple,
        pd.Categorical,
        pd.array,
        pd.DataFrame,
        lambda values: pd.Series(values, index=np.random.default_rng(0).permutation(len(values))),
        lambda values: values.reshape(-1, 1),
    ],
)
def test_any_container_gives_the_pipelines_result(kind):
    found = run(kind(TRUTH), kind(PREDICTED), sensitive_features=kind(GROUP))
    assert found.metrics == result(UNFAIR).metrics


@pytest.mark.parametrize("kind", [bool, float, str])
def test_labels_match_however_they_are_typed(kind):
    assert run(TRUTH.astype(kind), PREDICTED).metrics == run().metrics
    assert run(TRUTH, PREDICTED.astype(kind), positive=True).metrics == run().metrics


def test_the_labels_keep_their_own_words():
    found = run(TABLE["label"], TABLE["prediction"], positive="no")
    assert found.design.classes == ("yes", "no")
    assert found.counts["f"].tp == 244


def test_several_attributes_give_intersections():
    features = pd.DataFrame({"sex": GROUP, "old": np.arange(1000) % 2 == 0})
    found = run(sensitive_features=features, privileged=("m", 1))
    assert found.design.groups == ("f & False", "f & True", "m & False", "m & True")
    assert (found.design.reference, found.design.attribute) == ("m & True", "sex and old")
    named = run(sensitive_features=dict(features.items()), privileged="m & True").metrics
    assert named == found.metrics
    unnamed = run(sensitive_features=features.to_numpy().tolist(), privileged="m & True").metrics
    assert list(unnamed.pop("attributes").values()) == list(named.pop("attributes").values())
    assert unnamed == named


def test_the_largest_group_is_the_default_reference_and_is_named():
    found = run(TRUTH[1:], PREDICTED[1:], sensitive_features=GROUP[1:], privileged=None)
    assert found.design.reference == "m"
    assert codes(found.notices) == ["reference_chosen"]
    assert " m" in found.warnings[0]


def test_missing_values_are_counted_and_never_guessed():
    found = run(
        [np.nan, *TRUTH[1:]],
        [*PREDICTED[:-2], None, pd.NA],
        sensitive_features=["f", None, " ", *GROUP[3:]],
    )
    assert (found.counts["f"].rows, found.counts["m"].unparsed) == (498, 2)
    assert codes(found.notices) == [
        "rows_without_group",
        "unreadable_predictions",
        "partly_labelled",
    ]
    ungrouped, unreadable, unlabelled = found.notices
    assert "2 rows (0.2%)" in ungrouped.fact and "1, 2" in ungrouped.private
    assert "2 rows" in unreadable.fact and "1 row" in unlabelled.fact
    assert (found.design.ungrouped.rows, found.design.ungrouped.of) == (2, 1000)


def test_more_than_two_labels_are_the_positive_against_the_rest():
    found = run(np.where(TRUTH == 1, 1, np.arange(1000) % 2 * 2))
    assert found.design.classes == ("not 1", "1")
    assert found.metrics == run().metrics
    assert "0, 2" in str(notices_of(found)["several_labels"])


def test_scores_give_the_auc_and_no_labels_give_di():
    assert run(scores=TRUTH * 5.0).metrics["auc"] == 1
    assert run(None).metrics["di_ratio"] == run().metrics["di_ratio"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y_pred": PREDICTED[1:]}, "y_true has 1,000, y_pred has 999"),
        ({"scores": [0.5]}, "scores has 1,"),
        ({"scores": GROUP}, "must be numbers"),
        ({"sensitive_features": ["m"] * 1000}, "sensitive_features every row is 'm'"),
        ({"sensitive_features": np.arange(1000)}, "1,000 groups"),
        ({"sensitive_features": "sex"}, "it is a str"),
        ({"positive": "good"}, "positive: .*no value 'good'.*Choose from: 0, 1"),
        ({"privileged": "mm"}, "Did you mean 'm'"),
        ({"criterion": "equalised_odds"}, "Did you mean 'equalized_odds'"),
        (
            {"y_pred": np.linspace(0, 1, 1000)},
            "looks like a score.* with cutoff, .* as y_pred and scores as scores",
        ),
        ({"y_pred": np.ones((1000, 2))}, r"shape \(1000, 2\)"),
        ({"y_pred": GROUP}, "'y_pred' holds f, m, but 'y_true' holds 0, 1"),
        ({"y_pred": GROUP, "cutoff": 1}, "y_pred must be numbers"),
        ({"cutoff": "high"}, "cutoff must be a number"),
        ({"cutoff": np.nan}, "cutoff must be a finite number"),
        ({"positive": []}, "Say which value of 'y_true' is positive with positive"),
        ({"negative": 1}, "cannot be both positive and negative"),
        ({"sample_weight": TRUTH - 1}, "sample_weight: a negative weight"),
        ({"ids": [None] * 1000}, "ids: no id for 1,000"),
        ({"y_pred": None}, "y_pred must hold one value for each row"),
        ({"y_true": [None] * 1000}, "y_true=None"),
        ({"y_true": [], "y_pred": [], "sensitive_features": []}, "no rows"),
    ],
)
def test_bad_input_gets_a_clear_error(options, message):
    with pytest.raises(UsageError, match=message):
        run(**options)


def test_a_result_reads_well_and_makes_a_table():
    headline, *lines = repr(run()).splitlines()
    assert headline.startswith("Fails generic fairness")
    assert all(figure in " ".join(lines) for figure in ("1,000 people", "71.7%", "0.704", "0.56"))
    table = run().to_frame()
    assert len(table) == 14
    assert table.loc[0, ["rate", "reference_rate"]].tolist() == [0.206, 0.368]


def test_no_heavy_library_is_loaded():
    code = (
        "import sys; from fairicl import audit;"
        "audit([0, 1], [0, 1], sensitive_features=['a', 'b']);"
        "print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    heavy = {"sklearn", "hydra", "mlflow", "langchain", "langchain_core"}
    heavy |= {f"scipy.{name}" for name in ("linalg", "optimize", "sparse", "special", "stats")}
    assert not heavy & set(loaded.stdout.split())


def test_the_benchmark_runs_and_agrees_with_fairlearn(capsys):
    assert benchmark.main(["--rows", "200", "--draws", "3", "--large", "1000"]) == 0
    assert "Speed-up" in capsys.readouterr().out


@pytest.mark.parametrize("selected", [PREDICTED, PREDICTED * (GROUP == "m")])
def test_rows_with_no_true_label_count_toward_selection_rates(selected):
    # A lender learns who repays only among those whom it approved.
    found, plain = run(np.where(selected == 1, TRUTH, np.nan), selected), run(None, selected)
    for key in ("di_ratio", "di_ratio_low", "di_ratio_high", "population_di_ratio", "rows"):
        assert found.metrics[key] == pytest.approx(plain.metrics[key])
    assert found.verdict.outcome == "fail"
    assert found.metrics["accuracy"] == pytest.approx(TRUTH[selected == 1].mean())
    assert found.metrics["tpr_verdict"] == "inconclusive"
    assert "unlabelled" in codes(found.notices)


def test_spellings_of_a_group_are_merged_and_named():
    found = run(sensitive_features=["M", "F ", *GROUP[2:]])
    assert found.design.groups == ("f", "m")
    assert "'M'" in notices_of(found)["merged_spellings"].private


@pytest.mark.parametrize(
    "names", [("NA", "EU"), ("?", "-"), ("10%", "20%"), ("1,5", "2.5"), ("a  b", "c")]
)
def test_a_callers_words_for_groups_are_kept(names):
    found = run(sensitive_features=np.where(GROUP == "f", *names), privileged=names[1])
    assert set(found.design.groups) == set(names)
    assert found.metrics["di_ratio"] == run().metrics["di_ratio"]


def test_each_number_or_range_is_a_group():
    ages = 20 + np.arange(1000) % 10
    assert len(run(sensitive_features=ages, privileged=25.0).design.groups) == 10
    bands = pd.cut(ages, [0, 24, 99])
    assert run(sensitive_features=bands, privileged=bands[9]).design.reference == "(24, 99]"


@pytest.mark.parametrize("label", [0, 1])
def test_true_labels_of_one_class_leave_the_other_to_the_predictions(label):
    found = run(np.full(1000, label))
    assert found.design.classes == ("0", "1")
    assert found.metrics["di_ratio"] == run().metrics["di_ratio"]


def test_a_word_that_is_no_label_is_unreadable_until_it_is_named():
    said = np.where(PREDICTED == 1, "1", np.where(GROUP == "f", "held", "0"))
    found = run(y_pred=said)
    assert found.counts["f"].unparsed == 397
    assert "negative='held'" in notices_of(found)["unknown_predictions"].fix
    assert run(y_pred=said, negative="held").metrics == run().metrics
    own = np.where(PREDICTED == 1, np.where(GROUP == "f", "hire", "fast track"), "reject")
    named = run(y_pred=own, positive=[1, "hire", "fast track"], negative="reject")
    assert named.metrics == run().metrics


def test_a_cutoff_is_met_by_a_float32_of_its_value():
    numbers = np.where(PREDICTED == 1, 0.7, 0.2).astype(np.float32)
    cut, scored = run(y_pred=numbers, cutoff=0.7).metrics, run(scores=numbers).metrics
    # The scores at the cut-off are read as exactly 0.7, which moves the ECE in its ninth digit.
    cut = {key: value for key, value in cut.items() if "amount" not in key}
    assert cut == scored | {key: pytest.approx(scored[key]) for key in scored if "ece" in key}
    assert run(None, numbers, cutoff=0.7).design.classes == ("under 0.7", "0.7 or more")


def test_series_in_different_orders_are_refused():
    shuffled = pd.Series(PREDICTED).sample(frac=1, random_state=0)
    with pytest.raises(UsageError, match="indexes of y_true and y_pred hold the same labels"):
        run(pd.Series(TRUTH), shuffled)
    with pytest.raises(UsageError, match="indexes of y_pred and sensitive_features"):
        run(y_pred=shuffled, sensitive_features=pd.DataFrame({"sex": GROUP}))
    assert run(pd.Series(TRUTH), shuffled.sort_index()).metrics == run().metrics
    by_position = run(y_pred=shuffled.to_numpy()).metrics
    assert run(y_pred=shuffled).metrics == by_position
    assert run(pd.Series(TRUTH, index=shuffled.index + 5), shuffled).metrics == by_position


def test_the_weight_of_rows_with_no_group_is_given():
    found = run(sensitive_features=[None, *GROUP[1:]], sample_weight=[333, *[1] * 999])
    assert "25.0%" in notices_of(found)["ungrouped_weight"].fact
