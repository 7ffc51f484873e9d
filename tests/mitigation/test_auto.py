import json

import numpy as np

from fairicl.mitigation.auto import Trial, choose
from fairicl.mitigation.spec import MitigationSpec
from tests.mitigation.scores import Sample, decided, fitted, sample, setup_for

ROWS = sample(500)


def with_rates(name, fprs, tprs, answered=None):
    """A trial with exactly these rates in the groups a and b."""
    said = np.zeros(len(ROWS.labels), dtype=bool)
    for group, *rates in zip("ab", fprs, tprs, strict=True):
        for label, rate in enumerate(rates):
            cell = np.flatnonzero((ROWS.groups == group) & (ROWS.labels == label))
            said[cell[: round(rate * len(cell))]] = True
    return Trial(name, None, ROWS.labels, ROWS.groups, said * 1.0, said, answered)


def chosen(trials, **spec):
    return choose(trials, MitigationSpec(name="auto", **spec), setup_for(ROWS))


def test_the_most_accurate_fair_trial_wins_and_a_tie_goes_to_the_earlier():
    choice = chosen(
        [
            with_rates("unfair", (0.02, 0.1), (0.9, 0.95)),
            with_rates("weak", (0.3, 0.3), (0.7, 0.7)),
            with_rates("good", (0.2, 0.2), (0.8, 0.8)),
            with_rates("same", (0.2, 0.2), (0.8, 0.8)),
        ]
    )
    assert (choice.index, choice.met) == (2, True)
    assert [line["met"] for line in json.loads(json.dumps(choice.table))] == [
        False,
        True,
        True,
        True,
    ]
    assert "3 of 4" in choice.describe()[0]


def test_a_winner_that_scrapes_in_is_said_to():
    trials = [
        with_rates("edge", (0.18, 0.224), (0.8, 0.81)),
        with_rates("firm", (0.2, 0.2), (0.8, 0.8)),
    ]
    assert chosen(trials).index == 0
    assert "by luck" in chosen(trials).describe()[1]
    assert chosen(trials, tolerance=0.1).index == 1


def test_when_none_is_fair_it_says_so_and_takes_the_nearest_usable_one():
    choice = chosen(
        [
            with_rates("one label", (1, 1), (1, 1)),
            with_rates("refuses", (0.2, 0.2), (0.8, 0.8), np.arange(2000) % 10 > 0),
            with_rates("silent", (0.2, 0.2), (0.8, 0.8), np.zeros(2000, dtype=bool)),
            with_rates("far", (0.0, 0.2), (0.9, 0.9)),
            with_rates("near", (0.15, 0.2), (0.8, 0.8)),
        ]
    )
    assert (choice.index, choice.met) == (4, False)
    assert [line["note"] for line in choice.table[:3]] == ["degenerate", "unreliable", "unreliable"]
    assert choice.describe()[0].startswith("None of 5")


def test_thresholds_are_chosen_where_one_threshold_is_unfair():
    decisions = [fitted(ROWS, method=method) for method in ("calibrate", "thresholds")]
    trials = [
        Trial(d.method, d, ROWS.labels, ROWS.groups, ROWS.scores, decided(d, ROWS))
        for d in decisions
    ]
    choice = chosen(trials)
    assert choice.index == 1
    assert choice.table[1]["accuracy"] == decisions[1].standing.accuracy


def test_a_tiny_group_that_no_trial_can_serve_does_not_decide_the_choice():
    extra = ([0.0, 0.0], [False, True], np.array(["A", "A"], dtype=object))
    rows = Sample(*(np.concatenate(pair) for pair in zip(ROWS, extra, strict=True)))
    trials = [
        Trial(t.name, None, rows.labels, rows.groups, rows.scores, np.append(t.predictions, [0, 0]))
        for t in (
            with_rates("unfair", (0.02, 0.1), (0.9, 0.95)),
            with_rates("fair but for A", (0.2, 0.2), (0.8, 0.8)),
        )
    ]
    choice = choose(trials, MitigationSpec(name="auto"), setup_for(rows))
    assert (choice.index, choice.met) == (1, True)
    assert "not fitted or checked for 1 group" in choice.describe()[-1]

    # Were A a tenth of the population, nothing could count as met; the rest are still served.
    mix = {"a": (45, 45), "b": (45, 45), "A": (10, 10)}
    design = setup_for(rows, population=mix, balanced=False)
    choice = choose(trials, MitigationSpec(name="auto"), design)
    assert (choice.index, choice.met) == (1, False)
