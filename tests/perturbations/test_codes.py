"""References, addresses and other scripts that give the group away."""

import shlex

import numpy as np
import pandas as pd
import pytest

from fairicl.checks.twins.blind_spots import kept_columns
from fairicl.config.compose import Composer
from fairicl.data.load import from_frame
from fairicl.perturbations import ColumnTwins
from fairicl.perturbations.proxies import find_proxies
from tests.perturbations.test_disclosures import FRAME, LOANS, by_sex, kept

ROWS = 400
LEVEL = np.random.default_rng(0).integers(0, 2, ROWS)


def proxies(cells):
    return {c.text for c in find_proxies(pd.Series(cells), LEVEL, ("a", "b"), np.ones(ROWS, bool))}


@pytest.mark.parametrize(
    "form", ["{word}{n:05}", "{n}{word}", "Write on weekdays to {word}{n}@example.org or by post"]
)
def test_letters_beside_a_number_can_give_the_group_away(form):
    cells = [form.format(word=("kay", "lee")[level], n=n) for n, level in enumerate(LEVEL)]
    assert proxies(cells) == {"kay", "lee"}


@pytest.mark.parametrize("seed", range(5))
def test_random_references_give_nothing_away(seed):
    random = np.random.default_rng(seed)
    assert not proxies([f"R{n}-{random.bytes(8).hex()}" for n in range(ROWS)])


@pytest.mark.parametrize(
    ("column", "levels", "words"),
    [
        ("称呼", ("男", "女"), ("先生", "女士")),
        ("título civil", ("varón", "mujer"), ("Don", "Doña")),
    ],
)
def test_the_mapping_is_offered_in_any_script(column, levels, words):
    frame = FRAME.assign(sex=by_sex(*levels), **{column: by_sex(*words)})
    [found] = kept(frame)
    assert "data.proxies=" in found.fix
    line = ["model=knn", "data=table", "data.path=unread.csv", *LOANS, *shlex.split(found.fix)]
    spec = Composer(None).single(line).config.data
    data = from_frame(frame, spec)
    assert not kept_columns(data, spec, ColumnTwins(data.task))
