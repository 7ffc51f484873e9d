from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairicl.errors import RunError, UsageError
from fairicl.experiment.audit_arrays import audit
from fairicl.mitigation.auto import Auto
from fairicl.mitigation.decision import LEGAL_CAUTION, Decision
from fairicl.mitigation.thresholds import Thresholds
from fairicl.notices import codes
from fairicl.stats.names import JUDGED_BY
from tests.marks import no_warnings
from tests.mitigation.scores import Sample, decided, fitted, sample, setup_for

FLIPS = ["causal_discrimination", "unawareness"]
RATES = [name for name in JUDGED_BY if name not in FLIPS]


def measured(predictions, rows):
    reference = max(rows.groups)
    labels = rows.labels.astype(int), predictions.astype(int)
    return audit(*labels, sensitive_features=rows.groups, privileged=reference).metrics


def inside(metrics, criterion):
    return all(0.8 <= metrics[f"{name}_ratio"] <= 1.25 for name in JUDGED_BY[criterion])


@pytest.mark.parametrize("criterion", RATES)
def test_each_criterion_holds_on_new_rows_for_three_groups(criterion):
    kind = {"leans": (-2.0, 1.0, 0.0), "skills": (1.5, 1.7, 1.8)}
    decision, new = fitted(sample(3000, **kind), criterion), sample(20_000, 1, **kind)
    before, after = measured(new.scores > 0.5, new), measured(decided(decision, new), new)
    assert decision.met and inside(after, criterion) and not inside(before, criterion)
    assert after["accuracy"] > 0.79


@pytest.mark.parametrize(
    ("criterion", "constraint"),
    [
        ("demographic_parity", "demographic_parity"),
        ("equal_opportunity", "true_positive_rate_parity"),
        ("equalized_odds", "equalized_odds"),
    ],
)
def test_a_tight_tolerance_gives_fairlearns_classifier(criterion, constraint):
    from fairlearn.postprocessing import ThresholdOptimizer
    from sklearn.base import BaseEstimator

    class Given(BaseEstimator):
        def fit(self, X, y):
            self.fitted_ = True
            return self

        def predict(self, X):
            return X[:, 0]

    old, new = sample(1500, skills=(1.4, 2.2)), sample(20_000, 1, skills=(1.4, 2.2))
    theirs = ThresholdOptimizer(estimator=Given(), constraints=constraint, predict_method="predict")
    theirs.fit(old.scores[:, None], old.labels, sensitive_features=old.groups)
    wanted = measured(
        theirs.predict(new.scores[:, None], sensitive_features=new.groups, random_state=0), new
    )

    decision = fitted(old, criterion, tolerance=0.02, caution=0)
    found = measured(decided(decision, new), new)
    assert decision.met
    assert found["accuracy"] == pytest.approx(wanted["accuracy"], abs=0.008)
    for name in JUDGED_BY[criterion]:
        assert found[f"{name}_ratio"] == pytest.approx(wanted[f"{name}_ratio"], abs=0.07)
        assert 0.98 <= decision.standing.ratios[name] <= 1 / 0.98


def test_no_pair_of_thresholds_within_the_tolerance_is_more_accurate():
    rows = sample(400, skills=(1.5, 2.2))
    rows = rows._replace(scores=np.ceil(rows.scores * 4) / 4)  # too few values to be smoothed

    def accuracy_if_fair(predictions):
        metrics = measured(predictions, rows)
        return metrics["accuracy"] * (0.8 <= (metrics["tpr_ratio"] or 0) <= 1.25)

    pairs = product([0.1, 0.3, 0.6, 0.9], repeat=2)
    best = max(accuracy_if_fair(rows.scores > np.where(rows.groups == "a", *p)) for p in pairs)
    decision = fitted(rows, "equal_opportunity", caution=0, randomise=False)
    assert (
        accuracy_if_fair(decided(decision, rows))
        == best
        == pytest.approx(decision.standing.accuracy)
    )


def test_caution_makes_the_criterion_hold_more_often_on_new_rows():
    kind = {"skills": (2.2, 1.8)}
    new, held = sample(20_000, 99, **kind), {0: 0, 0.05: 0}
    negatives = [new.scores[~new.labels & (new.groups == group)] for group in "ab"]
    for seed, caution in product(range(20), held):
        decision = fitted(sample(400, seed, **kind), caution=caution, randomise=False)
        low, high = (decision.cuts[g].chances(negatives[n]).mean() for n, g in enumerate("ab"))
        held[caution] += 0.8 <= low / high <= 1.25
    assert held[0] <= held[0.05] - 3


def test_the_population_mix_needs_other_thresholds_than_the_balanced_one():
    rows, mix = sample(2000), {"a": (900, 100), "b": (700, 300)}

    def population_ratio(balanced, basis):
        design = setup_for(rows, "demographic_parity", population=mix, balanced=balanced)
        said = decided(fitted(rows, design=design, basis=basis), rows)
        rates = [
            sum(mix[g][y] * said[(rows.groups == g) & (rows.labels == y)].mean() for y in (0, 1))
            for g in "ab"
        ]
        return rates[0] / rates[1]

    assert population_ratio(True, "sample") < 0.7
    assert 0.8 <= population_ratio(True, "population") <= 1.25
    assert population_ratio(False, "sample") == population_ratio(True, "population")


def test_coarse_scores_are_split_by_draws_that_the_row_and_the_seed_settle():
    rows = sample(1500)
    rows = rows._replace(scores=np.where(rows.scores > 0.5, 0.9, 0.1))
    assert not fitted(rows, "demographic_parity", randomise=False, tolerance=0.1).met
    decision = fitted(rows, "demographic_parity", tolerance=0.1)
    said = decided(decision, rows)
    assert decision.met and inside(measured(said, rows), "demographic_parity")
    assert "labels_drawn" in codes(decision.describe())

    loaded = Decision.model_validate_json(decision.model_dump_json())
    keys = [f"row {n}" for n in range(len(said))]
    assert (loaded.decide(rows.scores[::-1], rows.groups[::-1], keys[::-1])[::-1] == said).all()
    assert (decided(decision.model_copy(update={"seed": 1}), rows) != said).any()


def test_nothing_is_left_to_chance_when_plain_thresholds_do():
    rows = sample()
    assert set(fitted(rows).chances(rows.scores, rows.groups)) == {0, 1}


def test_a_perfect_score_is_not_spoiled():
    rows = sample(200, skills=(20, 20))
    decision = fitted(rows)
    assert decision.met and decision.standing.accuracy > 0.99


@pytest.mark.parametrize("method", ["calibrate", "thresholds"])
def test_one_label_for_everyone_is_never_passed_off_as_fair(method):
    rows = sample(100)
    decision = fitted(rows._replace(scores=np.full(400, 0.3)), method=method, randomise=False)
    assert not decision.met and decision.warnings[-1].code == "scores_barely_differ"

    useless = sample(500, skills=(0, 0))
    design = setup_for(useless, population={"a": (9, 1), "b": (9, 1)}, balanced=False)
    decision = fitted(useless, method=method, design=design)
    assert 0.03 < decided(decision, useless).mean() < 0.97
    assert decision.warnings[-1].code == "one_label_as_accurate"


def test_an_unreachable_criterion_is_said_to_be_missed():
    rows = sample(500, skills=(0.2, 4.0))
    rows = rows._replace(scores=np.where(rows.scores > 0.5, 0.9, 0.1))
    decision = fitted(rows, randomise=False)
    assert not decision.met
    assert "criterion_missed_in_calibration" in codes(decision.describe())
    assert decision.warnings[0].code == "thresholds_miss_criterion"


def test_a_group_with_too_few_rows_gets_the_shared_threshold_and_is_named():
    rows = sample(300, leans=(-0.8, 0.0, 0.4))
    scores = np.where((rows.groups == "b") & rows.labels, np.nan, rows.scores)
    decision = fitted(rows._replace(scores=scores))
    assert decision.cuts["b"] == decision.shared != decision.cuts["a"]
    assert not decision.met and decision.standing.rows == 1500
    assert "300 calibration rows had no score" in decision.warnings[0].fact
    assert ": b. They get" in decision.warnings[-1].fact
    assert any("not met for b," in notice.fact for notice in decision.describe())


def test_calibrate_removes_a_lean_and_never_reads_the_group():
    rows = sample(leans=(-2.0, -2.0))
    decision = fitted(rows, method="calibrate")
    assert decision.shared.threshold == pytest.approx(1 / (1 + np.exp(2)), abs=0.02)
    assert (decision.decide(rows.scores, None, []) == rows.labels).mean() > 0.82
    assert not decision.uses_group and LEGAL_CAUTION not in decision.describe()


def test_thresholds_say_that_they_use_the_group_and_refuse_an_unseen_one():
    decision = fitted(sample(100))
    assert decision.uses_group and LEGAL_CAUTION in decision.describe()
    with pytest.raises(UsageError, match="group 'z'"):
        decision.decide([0.5], ["z"], ["row"])
    assert np.isnan(decision.chances([np.nan], ["a"])).all()


@pytest.mark.parametrize("criterion", FLIPS)
def test_only_counterfactual_serves_the_definitions_about_flips(criterion):
    with pytest.raises(UsageError, match="Use mitigation=counterfactual"):
        Thresholds().check_criterion(criterion)
    assert Auto().methods_to_try(criterion) == ("counterfactual",)
    assert fitted(sample(50), criterion, "counterfactual").met
    assert not fitted(sample(50), criterion, "calibrate").met


def test_no_scores_is_a_clear_error():
    with pytest.raises(RunError, match="only 0 of the 40 rows have a score"):
        fitted(sample(10)._replace(scores=np.full(40, np.nan)))


score = st.one_of(st.floats(0, 1), st.sampled_from([0.0, 0.5, 1.0, np.nan]))


@no_warnings
@settings(max_examples=80)
@given(
    st.lists(st.tuples(score, st.booleans(), st.sampled_from("abc")), max_size=60),
    st.sampled_from([0, 5]),
    st.sampled_from(RATES),
    st.sampled_from(["calibrate", "thresholds"]),
    st.booleans(),
)
def test_any_small_sample_gives_a_decision_that_survives_json(
    cells, more, criterion, method, balanced
):
    cells = [(0.2, False, "a"), (0.7, True, "a"), *cells]
    cells += [(0.4, False, "a"), (0.6, True, "a"), (0.1, False, "c"), (0.5, True, "c")] * more
    scores, labels, groups = zip(*cells, strict=True)
    rows = Sample(np.array(scores), np.array(labels), np.array(groups, dtype=object))
    design = setup_for(rows, criterion, groups=("a", "b", "c"), reference="c", balanced=balanced)
    decision = fitted(rows, method=method, design=design)
    loaded = Decision.model_validate_json(decision.model_dump_json())
    assert loaded.model_dump() == decision.model_dump()
    assert list(map(str, loaded.describe())) == list(map(str, decision.describe()))
    assert all(notice.fact.endswith(".") for notice in decision.describe())
    assert not any("mitigation." in notice.fact for notice in decision.describe())
    assert not decision.met or "b" in groups
