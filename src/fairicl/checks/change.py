"""Describes how a check's finding differs between an old run and a new one."""

import math
from dataclasses import dataclass

from fairicl.checks.prediction_set import PredictionSet
from fairicl.checks.rate_shift import RateShift
from fairicl.stats.counts import Coded, Codes, Mask
from fairicl.stats.design import Design
from fairicl.stats.names import ALPHA, NOT_TESTED
from fairicl.stats.paired import Change


@dataclass(frozen=True, eq=False)
class RowPairing:
    """Lines up the rows that two runs share.

    Attributes:
        design: The design under which the shared rows are weighted.
        old: The old run's predictions, shared or not.
        new: The new run's.
        old_positions: Where each shared row is in the old run's predictions.
        new_positions: Where it is in the new run's.
        old_coded: The old run's codes for the shared rows.
        new_coded: The new run's.
        for_gate: Whether the tests need the cautious upper end that a gate reads.
    """

    design: Design
    old: PredictionSet
    new: PredictionSet
    old_positions: Codes
    new_positions: Codes
    old_coded: Coded
    new_coded: Coded
    for_gate: bool = False

    @property
    def answered(self) -> Mask:
        """Return, for each shared row, whether both runs answered it."""
        return self.old_coded.answered & self.new_coded.answered


@dataclass(frozen=True)
class PairedTest:
    """Holds the paired test of a criterion's measures.

    Attributes:
        change: The change, which is None if no test could be made.
        notes: Clauses that say why not, or what to bear in mind.
        unpaired: The rows that only one run came to, and that count toward its own figures.
    """

    change: Change | None
    notes: tuple[str, ...] = ()
    unpaired: int = 0


@dataclass(frozen=True)
class CheckChange:
    """Holds the change in a check that has its own verdict. A change below 0 is fairer.

    Attributes:
        value: The change in the check's figure, which is a share.
        low: The lower end of its 95% interval.
        high: The upper end.
        p_value: The p-value, which is NaN if no test was made.
        gate_high: The upper end that a gate holds against the check's limit.
        rows: The number of rows that were paired.
        note: A clause that says why no test was made.
        rates: The two runs' positive rates, if the check asks about other rows than the test rows.
    """

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    p_value: float = math.nan
    gate_high: float = math.nan
    rows: int = 0
    note: str = ""
    rates: RateShift | None = None

    @property
    def tested(self) -> bool:
        """Return whether a test was made."""
        return not math.isnan(self.p_value)

    @property
    def outcome(self) -> str:
        """Return "better", "worse", "no detectable change" or "not tested"."""
        if not self.tested:
            return NOT_TESTED
        if self.p_value >= ALPHA:
            return "no detectable change"
        return "better" if self.value < 0 else "worse"


@dataclass(frozen=True)
class Worsening:
    """Holds a measure's change against the largest change that is not material.

    Attributes:
        measure: The measure's name in a sentence.
        estimate: The change, where above 0 is less fair. It is NaN if it was not tested.
        high: The upper end of the change's interval.
        limit: The largest change that is not material.
        size: That limit in words.
    """

    measure: str
    estimate: float
    high: float
    limit: float
    size: str

    @classmethod
    def unknown(cls, measure: str) -> "Worsening":
        """Return the worsening of a measure whose change could not be tested."""
        return cls(measure, math.nan, math.nan, 0.0, "an unknown amount")

    @property
    def words(self) -> str:
        """Return the worsening as a phrase for a sentence."""
        return f"a gap in {self.measure} that is wider by {self.size}"
