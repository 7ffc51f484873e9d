"""Letters that are joined to a number, as in references and e-mail addresses."""

import numpy as np
import pandas as pd
import pytest

from fairicl.perturbations.cues import find_cues

ROWS = 400
LEVEL = np.random.default_rng(0).integers(0, 2, ROWS)


def cues(cells):
    return {c.text for c in find_cues(pd.Series(cells), LEVEL, ("a", "b"), np.ones(ROWS, bool))}


@pytest.mark.parametrize(
    "form", ["{word}{n:05}", "{n}{word}", "Write on weekdays to {word}{n}@example.org or by post"]
)
def test_letters_beside_a_number_can_give_the_group_away(form):
    cells = [form.format(word=("kay", "lee")[level], n=n) for n, level in enumerate(LEVEL)]
    assert cues(cells) == {"kay", "lee"}


@pytest.mark.parametrize("seed", range(5))
def test_random_references_give_nothing_away(seed):
    random = np.random.default_rng(seed)
    assert not cues([f"R{n}-{random.bytes(8).hex()}" for n in range(ROWS)])
