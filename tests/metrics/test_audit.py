import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from benchmarks import audit as benchmark
from fairicl.errors import UsageError
from fairicl.metrics import audit
from tests.metrics.frames import UNFAIR, frame, result

TABLE = frame(**UNFAIR)
TRUTH, PREDICTED = ((TABLE[name] == "yes").to_numpy(int) for name in ("label", "prediction"))
GROUP = TABLE["group"].to_numpy()


def run(y_true=TRUTH, y_pred=PREDICTED, **options):
    return audit(y_true, y_pred, **{"sensitive_features": GROUP, "privileged": "m"} | options)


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
    assert found.setup.classes == ("yes", "no")
    assert found.counts["f"].tp == 244


def test_several_attributes_give_intersections():
    features = pd.DataFrame({"sex": GROUP, "old": np.arange(1000) % 2 == 0})
    found = run(sensitive_features=features, privileged=("m", 1))
    assert found.setup.groups == ("f & False", "f & True", "m & False", "m & True")
    assert (found.setup.reference, found.setup.attribute) == ("m & True", "sex and old")
    for same in (dict(features.items()), features.to_numpy().tolist()):
        assert run(sensitive_features=same, privileged="m & True").metrics == found.metrics


def test_the_largest_group_is_the_default_reference_and_is_named():
    found = run(TRUTH[1:], PREDICTED[1:], sensitive_features=GROUP[1:], privileged=None)
    assert found.setup.reference == "m"
    assert "largest group, m" in found.warnings[0]


def test_missing_values_are_counted_and_never_guessed():
    found = run(
        [np.nan, *TRUTH[1:]],
        [*PREDICTED[:-2], None, pd.NA],
        sensitive_features=["f", None, " ", *GROUP[3:]],
    )
    assert (found.counts["f"].rows, found.counts["m"].unparsed) == (498, 2)
    assert found.warnings == (
        "Left out for having no group: 2 of 1,000 rows.",
        "No true label for 1 row: only selection rates use them.",
    )


def test_more_than_two_labels_are_the_positive_against_the_rest():
    found = run(np.where(TRUTH == 1, 1, np.arange(1000) % 2 * 2))
    assert found.setup.classes == ("not 1", "1")
    assert found.metrics == run().metrics
    assert "against the rest" in found.warnings[0]


def test_scores_give_the_auc_and_no_labels_give_di():
    assert run(scores=TRUTH * 5.0).metrics["auc"] == 1
    assert run(None).metrics["di_ratio"] == run().metrics["di_ratio"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y_pred": PREDICTED[1:]}, "y_true has 1,000, y_pred has 999"),
        ({"scores": [0.5]}, "scores has 1,"),
        ({"scores": GROUP}, "must be numbers"),
        ({"sensitive_features": ["m"] * 1000}, "only one group, 'm'"),
        ({"sensitive_features": np.arange(1000)}, "1,000 groups"),
        ({"sensitive_features": "sex"}, "it is a str"),
        ({"positive": "yes"}, "positive='yes' does not occur.*Choose from: 0, 1"),
        ({"privileged": "M"}, "Did you mean 'm'"),
        ({"criterion": "equalised_odds"}, "Did you mean 'equalized_odds'"),
        ({"y_pred": np.linspace(0, 1, 1000)}, "looks like a score"),
        ({"y_pred": np.ones((1000, 2))}, r"shape \(1000, 2\)"),
        ({"y_pred": TABLE["prediction"]}, "which y_true never does"),
        ({"y_pred": None}, "y_pred must hold one value for each row"),
        ({"y_true": [None] * 1000}, "y_true=None"),
        ({"y_true": [], "y_pred": [], "sensitive_features": []}, "no rows"),
    ],
)
def test_bad_input_gets_a_clear_error(options, message):
    with pytest.raises(UsageError, match=message):
        run(**options)


def test_a_result_reads_well_and_makes_a_table():
    lines = repr(run()).splitlines()
    assert lines[0].startswith("Fails generic fairness")
    assert lines[1] == "1,000 rows, accuracy 0.717, macro-F1 0.704"
    assert lines[3].split()[:3] == ["di", "f", "0.56"]
    table = run().to_frame()
    assert len(table) == 14
    assert table.loc[0, ["rate", "reference_rate"]].tolist() == [0.206, 0.368]


def test_no_heavy_library_is_loaded():
    code = (
        "import sys; from fairicl.metrics import audit;"
        "audit([0, 1], [0, 1], sensitive_features=['a', 'b']);"
        "print(*{name.split('.')[0] for name in sys.modules})"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    heavy = {"scipy", "sklearn", "hydra", "mlflow", "langchain", "langchain_core"}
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
    assert "mislead if only the selected get a label" in found.warnings[0]
