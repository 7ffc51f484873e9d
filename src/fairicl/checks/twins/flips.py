"""Measures the flip rate: how often a row's answer changes when only its group does."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from fairicl.checks.advice import Advice
from fairicl.checks.estimate import Estimate
from fairicl.checks.measure import Measure
from fairicl.checks.prediction_set import PredictionSet
from fairicl.checks.twins.noise import answers_by_group, beyond_noise
from fairicl.notices import Cause, Notice
from fairicl.stats.counts import Coded, Codes, Mask, flags, positions
from fairicl.stats.design import Design
from fairicl.stats.names import TINY
from fairicl.stats.overall import Interval, shares
from fairicl.stats.reasons import HealthCause
from fairicl.words import listed

FLIP_LIMIT = 0.05
"""The largest flip rate that passes."""
FLIP_RATE = Measure(
    "flip_rate",
    "flip rate",
    "Flip rate",
    gate_key="max_flip_rate",
    absence="the flip rate was not measured",
    how_to_measure=Advice("Ask about each row's twins too.", ("counterfactual=true",)),
    remedy="counterfactual",
)


class TwinCause(Cause):
    """Says why a flip rate is inconclusive, or is zero. Each value is the clause that is shown."""

    FEW_TWINS = "only {rows} rows have answers for both the row and its twins"
    UNANSWERED_TWINS = "{missing:,} of {rows:,} rows{whose} lack an answer for the row or a twin"
    CROSSES_LIMIT = "the interval crosses the limit of {limit:.0%}"
    KEPT_PROXY = "the twins keep {columns}, which can give the group away"
    HIDDEN = "the classifier is never shown {attribute}, so a row and its twins are one question"
    AVERAGED = "each score is the mean over every group, so a row and its twins get the same one"


class KeptProxy(BaseModel, frozen=True, extra="forbid"):
    """Describes a column that gives the group away, and that the twins keep as it is.

    Attributes:
        share: The share of the rows whose group it gives away.
        values: A few of the values that do so.
        fix: The setting that would change the column in the twins, or remove it.
    """

    column: str
    share: float
    values: tuple[str, ...] = ()
    fix: str = ""


class TwinFacts(BaseModel, frozen=True, extra="forbid"):
    """Holds what the twins' columns in predictions.csv cannot say.

    Attributes:
        flip_limit: The largest flip rate that passes.
        proxies: The columns that give the group away, and that the twins keep.
        flips_impossible: Why a row and its twins must get one answer, whatever the model.
        hold_demos: Whether each twin was shown its row's demonstrations.
    """

    flip_limit: float = Field(default=FLIP_LIMIT, gt=0, lt=1)
    proxies: tuple[KeptProxy, ...] = ()
    flips_impossible: Literal["hidden", "averaged"] | None = None
    hold_demos: bool = False


@dataclass(frozen=True, eq=False)
class Flips:
    """Holds the flip rate and the counts behind it.

    Attributes:
        judged: The estimate that the verdict and the gate rest on. It is `excess` if there was a
            control, and otherwise `rate`.
        rate: The flip rate, noise included. Its interval is NaN if it is zero by construction.
        population: The flip rate and its interval on the whole table's mix.
        codes: For each row, 1 if it flipped, 0 if it did not, and -1 if that is unknown.
        identical: The rows that are left out because their twins read just as they do.
        unknown: The other rows that are left out, because they or their twins have no answer.
        toward: For each group, the flips in which that group got the positive label.
        missing: Set if too many rows, or too many of one group's, are unknown.
        blind: Set if the twins keep something that gives the group away.
        by_construction: Set if no row could have flipped.
        control_rate: How often asking the same row afresh changed its answer, if that was done.
        excess: The flip rate beyond noise, if there was a control.
    """

    judged: Estimate
    rate: Estimate
    population: Interval
    codes: Codes
    identical: int
    unknown: int
    toward: dict[str, int]
    missing: Notice | None
    blind: Notice | None
    by_construction: Notice | None
    control_rate: float | None = None
    excess: Interval | None = None

    @property
    def flipped(self) -> int:
        """Return the number of rows that flipped."""
        return int((self.codes == 1).sum())

    @property
    def rows(self) -> int:
        """Return the number of rows whose own answer and whose twins' answers are known."""
        return int((self.codes >= 0).sum())

    @property
    def judged_name(self) -> str:
        """Return the name of the figure that is judged."""
        return "flip rate beyond noise" if self.excess else "flip rate"

    @property
    def judged_text(self) -> str:
        """Return the figure that is judged, with its interval."""
        return "zero by construction" if self.by_construction else self.judged.text

    @property
    def why_inconclusive(self) -> Notice | None:
        """Return why the flip rate neither passes nor fails, or None if it does one of those."""
        judged = self.judged
        if judged.verdict != "inconclusive":
            return None
        lasting = [b for b in judged.blockers if b.reason != _MAY_LACK_TWINS.reason]
        if lasting or judged.interval_is_inside:
            return (lasting or judged.blockers)[0]
        return TwinCause.CROSSES_LIMIT.notice(limit=judged.limits[1])


_MAY_LACK_TWINS = HealthCause.MAY_LACK.notice(whose=" with twins")


def measure_flips(columns: pd.DataFrame, rows: PredictionSet, facts: TwinFacts) -> Flips:
    """Measure the flip rate from the twins' columns, which have a line for each of the rows.

    `columns` has `flipped`, and may have `twin_identical`, `twin_group`, and a control's
    `control_flipped` and `twin_answers`.
    """
    coded, design = rows.coded.for_selection(), rows.design
    codes = np.where(coded.answered, flags(columns["flipped"]), -1)
    flipped, known = codes == 1, codes >= 0
    # A row with nothing to change is no evidence either way, and lacks no answer.
    identical = np.zeros(len(codes), dtype=bool)
    if "twin_identical" in columns:
        identical = columns["twin_identical"].eq("true").to_numpy()
    rate, population = rows.share(flipped, known)

    by_construction = None
    if facts.flips_impossible and not flipped.any():
        cause = TwinCause.HIDDEN if facts.flips_impossible == "hidden" else TwinCause.AVERAGED
        by_construction = cause.notice(attribute=design.attribute)
        rate = population = Interval(0.0)

    control_rate = excess = None
    complete = known
    if "control_flipped" in columns and not by_construction:
        control = flags(columns["control_flipped"])
        complete = known & (control >= 0)
        control_rate = shares(coded, control == 1, complete, coded.cell_totals())[0].value
        answers = answers_by_group(columns, coded, design.groups)
        excess = beyond_noise(coded, codes, control, answers, rate, design.look)

    blind = None
    if facts.proxies:
        blind = TwinCause.KEPT_PROXY.notice(columns=listed(p.column for p in facts.proxies))
    gaps = rows.missing_answers(~identical, complete)
    missing = next((TwinCause.UNANSWERED_TWINS.notice(**gap) for gap in gaps), None)
    blockers = [blocker for blocker in (rows.health.distrust, blind, missing) if blocker]
    people = rows.people_among(known)
    enough_people = people >= TINY or by_construction is not None
    if not enough_people:
        blockers.append(TwinCause.FEW_TWINS.notice(rows=people))
    if rows.may_lack_answers(~identical, complete):
        blockers.append(_MAY_LACK_TWINS)

    raw = Estimate(FLIP_RATE.name, *rate, limits=(-math.inf, facts.flip_limit), scale="share")
    value, low, high = excess or rate
    judged = replace(
        raw,
        value=value,
        low=low,
        high=high,
        pass_interval=(0.0, 0.0) if by_construction else None,
        blockers=tuple(blockers),
        can_fail=enough_people,
        can_narrow=high > facts.flip_limit,
        value_counts=enough_people,
        untested=bool(missing or blind),
    )
    return Flips(
        judged=judged,
        rate=raw,
        population=population,
        codes=codes,
        identical=int(identical.sum()),
        unknown=int((~known & ~identical).sum()),
        toward=_flips_toward(columns, coded, design, flipped),
        missing=missing,
        blind=blind,
        by_construction=by_construction,
        control_rate=control_rate,
        excess=excess,
    )


def _flips_toward(
    columns: pd.DataFrame, coded: Coded, design: Design, flipped: Mask
) -> dict[str, int]:
    """Count, for each group, the flips in which that group got the positive label."""
    if "twin_group" in columns:
        twin = positions(columns["twin_group"], design.groups)
    else:
        twin = 1 - coded.group if coded.groups == 2 else np.full(len(flipped), -1)
    favoured = np.where(coded.prediction == 1, coded.group, twin)[flipped]
    totals = np.bincount(favoured[favoured >= 0], minlength=coded.groups)
    return dict(zip(design.groups, totals.tolist(), strict=True))
