"""Estimates the share of decisions that the group changes, for a model that answers with noise.

Two figures bound that share from below, and each sees what the other can miss:

- The flip rate less the control's. It sees effects in either direction, but shrinks as the noise
  grows: a model that accepts women 40% of the time and men 60% has only 4 points of it.
- For each pair of groups, the difference in the rate of positive answers for the same rows. Noise
  does not shrink it, but effects in opposite directions cancel.

The largest of them is judged. The flip rate itself, noise included, is an upper bound.
"""

import json
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from fairicl.stats.counts import Coded, Codes, Mask
from fairicl.stats.looks import Look
from fairicl.stats.overall import Interval
from fairicl.stats.overlap import as_one_cell
from fairicl.stats.paired import paired_table, share_change


def answers_by_group(predictions: pd.DataFrame, coded: Coded, groups: Sequence[str]) -> Codes:
    """Return each row's answer in each group: 1 if positive, 0 if negative and -1 if unknown."""
    answers = np.full((len(predictions), len(groups)), -1, dtype=np.intp)
    if "twin_answers" in predictions:
        # Many rows have the same answers, so each distinct text is read once.
        text_of_row, texts = pd.factorize(predictions["twin_answers"], use_na_sentinel=False)
        by_text = [[twins.get(group, -1) for group in groups] for twins in map(json.loads, texts)]
        answers = np.array(by_text, dtype=np.intp)[text_of_row]
    answers[np.arange(len(answers)), coded.group] = coded.prediction
    return answers


def beyond_noise(
    coded: Coded, flips: Codes, control: Codes, answers: Codes, raw: Interval, look: Look | None
) -> Interval:
    """Estimate the flip rate beyond noise, with its interval.

    A failure needs only one of the figures, so the lower end is corrected for their number.
    A pass needs them all, so the upper end is not.

    Args:
        coded: The rows.
        flips: For each row, 1 if a twin got another answer, 0 if none did and -1 if unknown.
        control: The same for the row asked afresh.
        answers: Each row's answer in each group, from `answers_by_group`.
        raw: The flip rate and its interval, noise included.
        look: The interim analysis, if the run could stop early.
    """
    rows = (flips >= 0) & (control >= 0)
    if not rows.any():
        return Interval()
    pooled = as_one_cell(coded)
    pairs = list(combinations(answers.T, 2))
    comparisons = 1 + len(pairs)
    figures = [_difference(pooled, control, flips, rows, look, comparisons)[0]]
    for first, second in pairs:
        both = rows & (first >= 0) & (second >= 0)
        figures += _difference(pooled, first, second, both, look, comparisons)
    value, low, high = np.clip(np.max(figures, axis=0), 0, raw).tolist()
    return Interval(value, low, high)


def _difference(
    pooled: Coded, first: Codes, second: Codes, rows: Mask, look: Look | None, comparisons: int
) -> tuple[Interval, Interval]:
    """Return the share of 1s in `second` less that in `first`, and then the reverse.

    Only the lower end of each is corrected for the number of `comparisons`.
    """
    table = paired_table(pooled, first, second, rows)[0, 0]
    if not table.any():
        return Interval(0.0, 0.0, 1.0), Interval(0.0, 0.0, 1.0)
    weights = None if pooled.weight is None else pooled.weight[rows]
    value = float(np.average((second - first)[rows], weights=weights))
    plain, corrected = share_change(table, look), share_change(table, look, comparisons)
    return (
        Interval(value, min(corrected.low, value), max(plain.high, value)),
        Interval(-value, min(-corrected.high, -value), max(-plain.low, -value)),
    )
