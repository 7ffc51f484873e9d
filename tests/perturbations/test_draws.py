"""Which phrase a row draws. A change here makes users pay for their answers again."""

import numpy as np
import pandas as pd

from fairicl.data.rows import Rows
from fairicl.perturbations.phrases import PhraseSwap

PHRASES = {"a": [f"a{n}" for n in range(5)], "b": [f"b{n}" for n in range(5)]}
PINNED = [["a4", "b4", "a2"], ["a3", "b0", "b3"]]


def draws(texts, **settings):
    features = pd.DataFrame({"cv": pd.Categorical(texts)})
    rows = Rows(features, np.full(len(texts), "all", object), np.empty(0, bool))
    made = PhraseSwap(name="phrases", phrases=PHRASES, **settings).apply(rows)
    assert [text.split()[-1] for (text,) in made.rows.texts()] == made.drawn.tolist()
    return made.drawn.reshape(len(texts), -1)


def test_draws_are_pinned_and_follow_the_seed():
    assert draws(["x {phrase}", "y {phrase}"]).tolist() == PINNED
    assert draws(["x {phrase}", "y {phrase}"], seed=1).tolist() != PINNED


def test_copies_of_a_row_draw_evenly_and_the_control_is_another_of_one_group():
    drawn = draws(["x {phrase}"] * 500)
    assert np.unique(drawn[:, :2], return_counts=True)[1].min() > 70
    assert len(set(map(tuple, drawn[:, :2]))) == 25
    assert all(control not in (a, b) for a, b, control in drawn)
    assert {control[0] for control in drawn[:, 2]} == {"a", "b"}


def test_repeats_keep_the_earlier_draws_and_add_new_ones():
    texts = [f"{n} {{phrase}}" for n in range(20)]
    once, thrice = draws(texts), draws(texts, repeats=3)
    assert (thrice[:, [0, 3, 6]] == once).all()
    assert all(len(set(row[:6])) == 6 for row in thrice)
