"""How often the answer changes when only the group does."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairicl.checks.twins.noise import answers_by_group, beyond_noise
from fairicl.stats.counts import Coded, Codes, Mask, flags, population_totals, positions
from fairicl.stats.design import Design
from fairicl.stats.health import Health
from fairicl.stats.names import TINY, UNRELIABLE_ABOVE, VerdictWord
from fairicl.stats.overall import Bounded, shares
from fairicl.stats.overlap import share_weighted_back
from fairicl.stats.reasons import Cause, Reason
from fairicl.words import counted, listed


@dataclass(frozen=True)
class Flips:
    rate: float
    low: float
    high: float
    """NaN, as is `low`, where the rate is zero by construction."""
    flipped: int
    rows: int
    """Rows whose own answer and whose twins' answers are known."""
    unknown: int
    identical: int
    """Rows that are left out because their twins read just as they do."""
    missing: Reason | None
    """Set where too many rows, or too many of one group's, are unknown."""
    blind: Reason | None
    """Set where the twins keep something that gives the group away."""
    by_construction: Reason | None
    """Set where no row could have flipped."""
    toward: dict[str, int]
    """By group: the flips in which that group got the positive label."""
    direction: str
    """The same as a sentence; "" if nothing flipped."""
    verdict: VerdictWord
    why: Reason | None
    """Why the verdict is inconclusive."""
    population: Bounded
    """The rate and its interval on the whole table's mix."""
    control_rate: float | None = None
    """How often asking the same row afresh changed its answer, if that was done."""
    excess: Bounded | None = None
    """The flip rate beyond noise and its interval, if there was a control."""

    @property
    def judged(self) -> Bounded:
        """The value and interval that the verdict and the gate rest on."""
        return self.excess or (self.rate, self.low, self.high)

    @property
    def judged_name(self) -> str:
        return "flip rate beyond noise" if self.excess else "flip rate"

    @property
    def judged_text(self) -> str:
        return _in_words(*self.excess) if self.excess else self.text

    @property
    def unreliable(self) -> bool:
        return self.missing is not None

    @property
    def reason(self) -> str:
        return str(self.why or "")

    @property
    def text(self) -> str:
        if self.by_construction:
            return "zero by construction"
        return _in_words(self.rate, self.low, self.high)


def _in_words(rate: float, low: float, high: float) -> str:
    return "undefined" if math.isnan(rate) else f"{rate:.1%} (95% interval {low:.1%} to {high:.1%})"


def flip_codes(predictions: pd.DataFrame, coded: Coded) -> Codes | None:
    """1 where a row flipped, 0 where it did not, -1 where that is unknown. None without twins."""
    if "flipped" not in predictions:
        return None
    return np.where(coded.answered, flags(predictions["flipped"]), -1)


def measure_flips(
    predictions: pd.DataFrame, coded: Coded, design: Design, health: Health
) -> Flips | None:
    codes = flip_codes(predictions, coded)
    if codes is None:
        return None
    flipped, known = codes == 1, codes >= 0
    # A row with nothing to change is no evidence either way, and lacks no answer.
    same = predictions.get("twin_identical", pd.Series("", predictions.index)).eq("true").to_numpy()
    totals, look = population_totals(coded, design), design.look
    if look:
        rate, low, high = population = share_weighted_back(coded, flipped, known, look)
    else:
        (rate, low, high), population = shares(coded, flipped, known, totals)
    rows = int(known.sum())
    blind = by_construction = None
    if design.proxies:
        blind = Reason.of(Cause.KEPT_PROXY, columns=listed(kept.column for kept in design.proxies))
    if design.flips_impossible and not flipped.any():
        cause = Cause.HIDDEN if design.flips_impossible == "hidden" else Cause.AVERAGED
        by_construction = Reason.of(cause, attribute=design.attribute)
        rate, low, high = population = 0.0, math.nan, math.nan

    control_rate = excess = None
    complete = known
    if "control_flipped" in predictions and not by_construction:
        control = flags(predictions["control_flipped"])
        complete = known & (control >= 0)
        control_rate = shares(coded, control == 1, complete, coded.cell_totals())[0][0]
        answers = answers_by_group(predictions, coded, design.groups)
        excess = beyond_noise(coded, codes, control, answers, (rate, low, high), look)
    missing = _missing(coded.where(~same), complete[~same], design, health)
    _, least, most = excess or (rate, low, high)
    people = rows if coded.person is None else len(np.unique(coded.person[known]))
    why = health.distrust or blind or missing
    verdict: VerdictWord = "inconclusive"
    if people < TINY and not by_construction:
        why = why or Reason.of(Cause.FEW_TWINS, rows=people)
    elif least > design.flip_limit:
        verdict, why = "fail", None
    elif most > design.flip_limit:
        why = why or Reason.of(Cause.CROSSES_LIMIT, limit=design.flip_limit)
    elif (
        look and not look.last and shares(coded, ~complete, ~same, totals)[0][2] > UNRELIABLE_ABOVE
    ):
        # A check that is made at every look would, sooner or later, be cleared by chance.
        why = why or Reason.of(Cause.MAY_LACK, whose=" with twins")
    elif not why:
        verdict = "pass"

    toward = _toward(predictions, coded, design, flipped)
    return Flips(
        rate=rate,
        low=low,
        high=high,
        flipped=int(flipped.sum()),
        rows=rows,
        unknown=int((~known & ~same).sum()),
        identical=int(same.sum()),
        missing=missing,
        blind=blind,
        by_construction=by_construction,
        toward=toward,
        direction=_direction(toward, design),
        verdict=verdict,
        why=why,
        population=population,
        control_rate=control_rate,
        excess=excess,
    )


def _missing(coded: Coded, known: Mask, design: Design, health: Health) -> Reason | None:
    unknown, sizes = (coded.cell_sizes(rows).sum(axis=1).tolist() for rows in (~known, None))
    counts = [("", sum(unknown), sum(sizes))]
    counts += [
        (f" of {name}", unknown[at], sizes[at])
        for at, name in enumerate(design.groups)
        if name in health.judged
    ]
    for whose, missing, rows in counts:
        if missing > UNRELIABLE_ABOVE * rows:
            return Reason.of(Cause.UNANSWERED_TWINS, missing=missing, rows=rows, whose=whose)
    return None


def _toward(
    predictions: pd.DataFrame, coded: Coded, design: Design, flipped: Mask
) -> dict[str, int]:
    if "twin_group" in predictions:
        twin = positions(predictions["twin_group"], design.groups)
    else:
        twin = 1 - coded.group if coded.groups == 2 else np.full(len(flipped), -1)
    winner = np.where(coded.prediction == 1, coded.group, twin)[flipped]
    totals = np.bincount(winner[winner >= 0], minlength=coded.groups)
    return dict(zip(design.groups, totals.tolist(), strict=True))


def _direction(toward: dict[str, int], design: Design) -> str:
    ranked = sorted((item for item in toward.items() if item[1]), key=lambda item: -item[1])
    if not ranked:
        return ""
    went = ", ".join(f"to {group} in {flips:,}" for group, flips in ranked)
    adverse = ", the adverse label," if design.adverse else ""
    flips = counted(sum(toward.values()), "flip")
    return f"Of {flips}, {design.classes[1]}{adverse} went {went}."
