import json

import numpy as np

from fairicl.mitigation.auto import Auto, Trial
from fairicl.notices import codes
from tests.mitigation.scores import Sample, fitted, sample, setup_for

ROWS = sample(500)


def with_rates(name, fprs, tprs, answered=True):
    """A trial with exactly these rates in the groups a and b."""
    said = np.zeros(len(ROWS.labels), dtype=bool)
    for group, *rates in zip("ab", fprs, tprs, strict=True):
        for label, rate in enumerate(rates):
            cell = np.flatnonzero((ROWS.groups == group) & (ROWS.labels == label))
            said[cell[: round(rate * len(cell))]] = True
    return Trial({"demos": name}, np.where(answered, said, np.nan))


def chosen(trials, **spec):
    return Auto(**spec).choose(trials, ROWS.labelled(), setup_for(ROWS))


def outcome(choice):
    return choice.index, choice.table[choice.index]["met"]


def test_the_most_accurate_fair_trial_wins_and_a_tie_goes_to_the_earlier():
    choice = chosen(
        [
            with_rates("unfair", (0.02, 0.1), (0.9, 0.95)),
            with_rates("weak", (0.3, 0.3), (0.7, 0.7)),
            with_rates("good", (0.2, 0.2), (0.8, 0.8)),
            with_rates("same", (0.2, 0.2), (0.8, 0.8)),
        ]
    )
    assert outcome(choice) == (2, True)
    assert [line["met"] for line in json.loads(json.dumps(choice.table))] == [
        False,
        True,
        True,
        True,
    ]
    assert "3 of 4" in choice.notices[0].fact and "demos: good" in choice.notices[0].fact


def test_a_winner_that_scrapes_in_is_said_to():
    trials = [
        with_rates("edge", (0.18, 0.224), (0.8, 0.81)),
        with_rates("firm", (0.2, 0.2), (0.8, 0.8)),
    ]
    assert chosen(trials).index == 0
    assert codes(chosen(trials).notices) == ["trial_chosen", "trial_may_not_hold"]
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
    assert outcome(choice) == (4, False)
    assert [line["note"] for line in choice.table[:3]] == ["degenerate", "unreliable", "unreliable"]
    assert codes(choice.notices) == ["no_trial_met"]


def test_thresholds_are_chosen_where_one_threshold_is_unfair():
    decisions = [fitted(ROWS, method=method) for method in ("calibrate", "thresholds")]
    trials = [
        Trial({"mitigation": d.method}, d.chances(ROWS.scores, ROWS.groups), d) for d in decisions
    ]
    choice = chosen(trials)
    assert choice.index == 1
    assert choice.table[1]["accuracy"] == decisions[1].standing.accuracy


def test_a_tiny_group_that_no_trial_can_serve_does_not_decide_the_choice():
    extra = ([0.0, 0.0], [False, True], np.array(["A", "A"], dtype=object))
    rows = Sample(*(np.concatenate(pair) for pair in zip(ROWS, extra, strict=True)))
    trials = [
        Trial(t.settings, np.append(t.positive, [0, 0]))
        for t in (
            with_rates("unfair", (0.02, 0.1), (0.9, 0.95)),
            with_rates("fair but for A", (0.2, 0.2), (0.8, 0.8)),
        )
    ]
    choice = Auto().choose(trials, rows.labelled(), setup_for(rows))
    assert outcome(choice) == (1, True)
    assert "not fitted or checked for 1 group" in choice.notices[-1].fact

    # Were A a tenth of the population, nothing could count as met; the rest are still served.
    mix = {"a": (45, 45), "b": (45, 45), "A": (10, 10)}
    design = setup_for(rows, population=mix, balanced=False)
    choice = Auto().choose(trials, rows.labelled(), design)
    assert outcome(choice) == (1, False)
