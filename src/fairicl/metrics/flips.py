"""How often the answer changes when only the group does."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.metrics.counts import Coded, Codes, Floats, population_sizes, positions
from fairicl.metrics.names import TINY, UNRELIABLE_ABOVE, Outcome
from fairicl.metrics.overall import share
from fairicl.metrics.setup import Setup
from fairicl.words import counted


@dataclass(frozen=True)
class Flips:
    rate: float
    low: float
    high: float
    flipped: int
    rows: int
    """Rows whose own answer and whose twins' answers are known."""
    unknown: int
    unreliable: bool
    """Whether too many rows are unknown for the rate to be trusted."""
    toward: dict[str, int]
    """By group: the flips in which that group got the positive label."""
    direction: str
    """The same as a sentence; "" if nothing flipped."""
    verdict: Outcome
    reason: str
    population: tuple[float, float, float]
    """The rate and its interval on the whole table's mix."""

    @property
    def text(self) -> str:
        if math.isnan(self.rate):
            return "undefined"
        return f"{self.rate:.1%} (95% interval {self.low:.1%} to {self.high:.1%})"


def flip_codes(predictions: pd.DataFrame, coded: Coded) -> Codes | None:
    """1 where a row flipped, 0 where it did not, -1 where that is unknown. None without twins."""
    if "flipped" not in predictions:
        return None
    flipped = positions(predictions["flipped"].astype("str").str.lower(), ("false", "true"))
    return np.where(coded.answered, flipped, -1)


def measure_flips(
    predictions: pd.DataFrame, coded: Coded, setup: Setup, worth: Floats, distrust: str
) -> Flips | None:
    codes = flip_codes(predictions, coded)
    if codes is None:
        return None
    hits, sizes = coded.cell_sizes(codes == 1), coded.cell_sizes(codes >= 0)
    rate, low, high = share(hits, sizes, worth)
    flipped, rows = int(hits.sum()), int(sizes.sum())
    unknown = len(codes) - rows
    unreliable = unknown > UNRELIABLE_ABOVE * len(codes)
    if unreliable and not distrust:
        distrust = f"{unknown:,} of {len(codes):,} rows lack an answer for the row or a twin"

    verdict: Outcome = "inconclusive"
    if rows < TINY:
        reason = f"only {rows} rows have answers for both the row and its twins"
    elif low > setup.flip_limit:
        verdict, reason = "fail", ""
    elif high > setup.flip_limit:
        reason = f"the interval crosses the limit of {setup.flip_limit:.0%}"
    elif not (reason := distrust):
        verdict = "pass"

    toward = _toward(predictions, coded, setup, codes == 1)
    return Flips(
        rate=rate,
        low=low,
        high=high,
        flipped=flipped,
        rows=rows,
        unknown=unknown,
        unreliable=unreliable,
        toward=toward,
        direction=_direction(toward, setup),
        verdict=verdict,
        reason=reason,
        population=share(hits, sizes, worth, population_sizes(coded, setup)),
    )


def _toward(
    predictions: pd.DataFrame, coded: Coded, setup: Setup, flipped: NDArray[np.bool_]
) -> dict[str, int]:
    if "twin_group" in predictions:
        twin = positions(predictions["twin_group"], setup.groups)
    else:
        twin = 1 - coded.group if coded.groups == 2 else np.full(len(flipped), -1)
    winner = np.where(coded.prediction == 1, coded.group, twin)[flipped]
    totals = np.bincount(winner[winner >= 0], minlength=coded.groups)
    return dict(zip(setup.groups, totals.tolist(), strict=True))


def _direction(toward: dict[str, int], setup: Setup) -> str:
    ranked = sorted((item for item in toward.items() if item[1]), key=lambda item: -item[1])
    if not ranked:
        return ""
    shares = ", ".join(f"to {group} in {flips:,}" for group, flips in ranked)
    adverse = ", the adverse label," if setup.adverse else ""
    flips = counted(sum(toward.values()), "flip")
    return f"Of {flips}, {setup.classes[1]}{adverse} went {shares}."
