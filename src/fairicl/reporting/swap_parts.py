"""What the terminal and the page say about a swap."""

import math
from dataclasses import dataclass

from fairicl.checks.sheets import Cell, Sheet, Tone
from fairicl.checks.swap.effects import Swaps
from fairicl.checks.swap.paired import Difference
from fairicl.reporting.formats import NOTHING, percent, signed
from fairicl.results.record import RunRecord


@dataclass(frozen=True)
class PointAxis:
    """A linear scale around no difference. Positions are percentages."""

    reach: float

    @classmethod
    def around(cls, swaps: Swaps) -> "PointAxis":
        ends = [abs(end) for one in swaps.effects for end in (one.low, one.high)]
        widest = max((end for end in (*ends, swaps.floor) if not math.isnan(end)), default=0.0)
        return cls.reaching(widest)

    @classmethod
    def reaching(cls, widest: float) -> "PointAxis":
        return cls(next(r for r in (0.05, 0.1, 0.2, 0.4, 0.6, 1.0) if min(widest, 1) <= r))

    def __call__(self, difference: float) -> float:
        return round(50 + 50 * difference / self.reach, 1)

    @property
    def ticks(self) -> list[float]:
        return [self.reach * step for step in (-1, -0.5, 0, 0.5, 1)]


def tone(effect: Difference, swaps: Swaps) -> Tone:
    return "fail" if effect.detected and swaps.verdict == "fail" else ""


def in_points(difference: Difference) -> Cell:
    value, low, high = (
        signed(100 * x, 1) for x in (difference.value, difference.low, difference.high)
    )
    return Cell(value, "" if NOTHING in (low, high) else f"{low} to {high}")


def groups_sheet(swaps: Swaps) -> Sheet:
    """Lowest first."""
    design, rates = swaps.design, swaps.decisions.rates
    rows = []
    for at in order(swaps):
        effect = in_points(swaps.effects[at])
        row = [Cell(design.groups[at]), Cell(percent(rates[at]))]
        row += [Cell(effect.text, tone=tone(swaps.effects[at], swaps)), Cell(effect.aside)]
        if swaps.score_effects:
            score = swaps.score_effects[at]
            row.append(Cell(signed(score.value, 3) + " *" * score.detected))
        rows.append(row)
    note = "An effect is the group's rate less the mean of all groups, in points."
    if any(score.detected for score in swaps.score_effects):
        note += " * marks a score effect that is not chance."
    return Sheet(
        f"How often the same rows get {design.positive}, by the {design.noun}'s group",
        ("", "Rate", "Effect", "95% interval", *["Score effect"] * bool(swaps.score_effects)),
        rows,
        notes=[note],
    )


def order(swaps: Swaps) -> list[int]:
    rates = swaps.decisions.rates
    return sorted(range(len(rates)), key=lambda at: -1 if math.isnan(rates[at]) else rates[at])


def swap_step(record: RunRecord) -> str | None:
    """What to do next, or None where the run's verdict is that of its real groups."""
    result = record.result
    if result is None or (swaps := result.swaps) is None:
        return None
    if result.design.has_groups and (
        swaps.verdict == "pass" or swaps.verdict != result.verdict.outcome
    ):
        return None
    noun = swaps.design.noun
    if swaps.verdict == "fail":
        plain = record.info.settings.get("mitigation", "none") == "none"
        if noun == "name" and plain and "mitigation" not in record.info.swept:
            return "Read the report's pairs, or test masking: --multirun mitigation=none,redact"
        return "Read the report, which shows pairs whose decisions differ."
    return "" if record.info.gate else "To keep it so in CI, add 'gate.metrics=[swap]'"
