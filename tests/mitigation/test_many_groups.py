from itertools import product

import numpy as np
import pytest

from fairicl.errors import UsageError
from fairicl.experiment.audit_arrays import audit
from fairicl.mitigation.auto import Auto, Trial
from fairicl.mitigation.thresholds import Thresholds
from fairicl.stats.names import JUDGED_BY
from tests.mitigation.scores import Sample, decided, fitted, sample, setup_for

APART = {"leans": (-1.0, 1.0, 0.0), "skills": (1.0, 3.0, 2.0)}


def widest(said, rows, metric, weights=None):
    """The lowest group's rate over the highest's, counted afresh."""
    among = {"di": rows.labels | True, "tpr": rows.labels, "fpr": ~rows.labels}[metric]
    weights = np.ones(len(said)) if weights is None else weights
    cells = [among & (rows.groups == group) for group in set(rows.groups)]
    rates = [np.average(said[cell], weights=weights[cell]) for cell in cells]
    return min(rates) / max(rates) if max(rates) else 1.0


def with_tiny(rows, names, size=2):
    """More groups of `size` rows, whose scores say the opposite of their labels."""
    labels = np.resize([False, True], size * len(names))
    extra = (1.0 - labels, labels, np.repeat(np.array(names, dtype=object), size))
    return Sample(*(np.concatenate(pair) for pair in zip(rows, extra, strict=True)))


@pytest.mark.parametrize("criterion", ["demographic_parity", "equal_opportunity", "generic"])
def test_groups_on_either_side_of_the_reference_are_fitted_to_each_other(criterion):
    rows = sample(400, **APART)
    mix = {"a": (80, 20), "b": (40, 60), "c": (60, 40)} if criterion[0] == "d" else None
    design = setup_for(rows, criterion, population=mix, balanced=False)
    decision = fitted(rows, design=design, caution=0, tolerance=0.1)
    said = decision.chances(rows.scores, rows.groups)
    cells = zip(rows.groups, rows.labels.tolist(), strict=True)
    weights = np.array([mix[group][label] for group, label in cells]) if mix else None
    assert decision.met
    for metric in JUDGED_BY[criterion]:
        ratio = widest(said, rows, metric, weights)
        assert ratio >= 0.9 - 1e-8 and ratio == pytest.approx(decision.standing.ratios[metric])


@pytest.mark.parametrize("criterion", ["equal_opportunity", "equalized_odds"])
@pytest.mark.parametrize("seed", range(3))
def test_no_three_thresholds_within_the_tolerance_are_more_accurate(criterion, seed):
    rows = sample(200, seed, leans=(-0.2, 0.2, 0.0), skills=(1.2, 1.6, 1.4))
    rows = rows._replace(scores=np.ceil(rows.scores * 4) / 4)  # too few values to be smoothed
    code = np.unique(rows.groups, return_inverse=True)[1]

    def accuracy_if_fair(said):
        fair = all(widest(said, rows, metric) >= 0.6 for metric in JUDGED_BY[criterion])
        return (said == rows.labels).mean() * fair

    triples = product([0.1, 0.3, 0.6, 0.9], repeat=3)
    best = max(accuracy_if_fair(rows.scores > np.array(three)[code]) for three in triples)
    decision = fitted(rows, criterion, tolerance=0.4, caution=0, randomise=False)
    assert accuracy_if_fair(decided(decision, rows)) == best > 0.6


def test_the_choice_of_reference_changes_nothing():
    rows = sample(150, leans=(-1, 1, 0, 0.5, -0.5, 0.2), skills=(1.5, 2, 1.8, 1.6, 2.1, 1.7))
    one, other = (fitted(rows, design=setup_for(rows, reference=name)) for name in "af")
    assert one.met and other.met
    assert one.standing.accuracy == pytest.approx(other.standing.accuracy, abs=0.005)


def test_auto_does_not_count_a_trial_that_is_fair_only_to_the_reference():
    rows = sample(100, **APART)

    def selecting(name, **tprs):
        place = np.zeros(len(rows.labels))
        for group, label in product("abc", (False, True)):
            place[(rows.groups == group) & (rows.labels == label)] = np.arange(100) / 100
        said = place < np.where(rows.labels, [tprs[group] for group in rows.groups], 0.1)
        return Trial({"demos": name}, said * 1.0)

    trials = [selecting("apart", a=0.66, b=0.96, c=0.8), selecting("near", a=0.7, b=0.7, c=0.7)]
    choice = Auto().choose(trials, rows.labelled(), setup_for(rows, "equal_opportunity"))
    assert [line["met"] for line in choice.table] == [False, True] and choice.index == 1
    assert choice.table[0]["tpr_ratio"] == pytest.approx(0.66 / 0.96)


@pytest.mark.parametrize("reference", ["b", "tiny 0"])
def test_tiny_groups_neither_move_the_thresholds_nor_stop_them(reference):
    plain = sample(300)
    rows = with_tiny(plain, ["tiny 0", "tiny 1", "tiny 2"])
    alone, decision = fitted(plain), fitted(rows, design=setup_for(rows, reference=reference))
    assert decision.met and "3 groups with under 10" in decision.warnings[0].fact
    assert decision.cuts["tiny 0"] == decision.shared
    for group in "ab":
        assert decision.cuts[group].threshold == pytest.approx(alone.cuts[group].threshold)
    assert decision.shared.threshold == pytest.approx(alone.shared.threshold, abs=0.02)


def test_a_criterion_is_not_met_when_many_rows_are_in_tiny_groups():
    rows = with_tiny(sample(100), [f"tiny {n}" for n in range(12)], size=8)
    decision = fitted(rows, design=setup_for(rows, reference="b"))
    assert not decision.met and min(decision.standing.ratios.values()) >= 0.8
    assert len(decision.standing.missed) == 12 and len(decision.describe()) < 10


def test_a_large_group_with_a_rare_label_is_still_brought_to_parity():
    rows = sample(200, leans=(-2.0, 0.0, 0.3))
    rare = (rows.groups == "a") & rows.labels
    rows = Sample(*(column[~rare | (rare.cumsum() <= 3)] for column in rows))
    decision = fitted(rows, design=setup_for(rows, "demographic_parity", balanced=False))
    assert decision.met and widest(decided(decision, rows), rows, "di") >= 0.8


@pytest.mark.parametrize("criterion", [c for c in JUDGED_BY if "flip_rate" not in JUDGED_BY[c]])
def test_the_fit_and_the_audit_mean_the_same_by_each_ratio(criterion):
    rows = sample(60)
    decision = fitted(rows, criterion, "calibrate")
    labels = rows.labels.astype(int), decided(decision, rows).astype(int)
    metrics = audit(*labels, sensitive_features=rows.groups, privileged="b").metrics
    for metric, ratio in decision.standing.ratios.items():
        assert ratio == pytest.approx(metrics[f"{metric}_ratio"])


def weighted(rows, weights=None, people=None):
    design = setup_for(rows, "demographic_parity", balanced=False)
    return Thresholds(randomise=False).fit_scores(
        rows.scores, rows.labelled(weights, people), design, seed=0
    )


def test_weighted_rows_are_fitted_by_their_weights():
    rows = sample(800)
    weights = np.where((rows.groups == "a") & (rows.scores < 0.2), 5.0, 1.0)
    assert widest(decided(weighted(rows), rows), rows, "di", weights) < 0.6
    decision = weighted(rows, weights)
    ratio = widest(decided(decision, rows), rows, "di", weights)
    assert decision.met and ratio >= 0.8
    found = decision.standing.ratios["di"]
    assert min(found, 1 / found) == pytest.approx(ratio)
    assert weighted(rows, weights * 1e6).cuts == decision.cuts
    with pytest.raises(UsageError, match="one weight"):
        weighted(rows, -weights)


def test_a_persons_repeated_rows_add_no_confidence():
    rows = sample(15)
    copies = Sample(*(np.tile(column, 40) for column in rows))
    assert weighted(copies).standing.chance > 0.9
    assert weighted(copies, people=np.tile(np.arange(60), 40)).standing.chance < 0.6
