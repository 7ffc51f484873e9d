"""Shows the overall positive rate and the precision beside the outcome of a comparison."""

import math
from collections.abc import Iterable, Iterator, Sequence

from fairicl.checks.formats import NOTHING, percent, percentage
from fairicl.checks.rate_shift import LARGE_SHIFT_WORDS, RateShift, caveat
from fairicl.checks.section import change_tone
from fairicl.checks.sheets import Cell, Tone
from fairicl.words import sentence

RATE_COLUMNS = ("Positive rate, %", "Precision, %")
"""The names of the columns that `rate_cells` fills."""
OutcomeAndShift = tuple[str, RateShift | None]
"""The outcome of a comparison, such as "better", and how the rate moved in it."""


def outcome_cell(outcome: str, shift: RateShift | None, qualifier: str = "") -> Cell:
    """Return a cell with an outcome. "better" is not left to stand alone if the rate moved far."""
    but = f", but rate {shift.points:+.0f}" if shift and caveat(outcome, shift) else ""
    return Cell(outcome + qualifier + but, tone=outcome_tone(outcome, shift))


def outcome_tone(outcome: str, shift: RateShift | None) -> Tone:
    """Return an outcome's colour. "better" loses that of a pass if the rate moved far."""
    return "inconclusive" if caveat(outcome, shift) else change_tone(outcome)


def shift_sentences(shifts: Iterable[RateShift], already_said: RateShift | None) -> Iterator[str]:
    """Yield sentences on how each positive rate moved, and how the precision did."""
    for shift in shifts:
        if shift != already_said:
            yield sentence(shift.clause)
        if shift.precisions:
            before, after = ("undefined" if math.isnan(p) else percent(p) for p in shift.precisions)
            yield sentence(f"the precision went from {before} to {after} {shift.place}".rstrip())


def rate_cells(shift: RateShift | None) -> list[Cell]:
    """Return a cell with the positive rate before and after, and one with the precision."""
    pairs = ((shift.before, shift.after), shift.precisions) if shift else (None, None)
    return [Cell(" → ".join(map(percentage, pair)) if pair else NOTHING) for pair in pairs]


def unused_rate_columns(outcomes: Sequence[OutcomeAndShift]) -> Sequence[str]:
    """Return those of `RATE_COLUMNS` in which no line of a table has a figure."""
    shifts = [shift for _, shift in outcomes if shift]
    if not shifts:
        return RATE_COLUMNS
    return () if any(shift.precisions for shift in shifts) else RATE_COLUMNS[1:]


def rate_notes(outcomes: Sequence[OutcomeAndShift]) -> list[str]:
    """Return notes on what a table's rates are over, and on why a large move matters."""
    notes = []
    shifts = [shift for _, shift in outcomes if shift]
    if any(shift.place for shift in shifts):
        places = dict.fromkeys(shift.place or "as sampled" for shift in shifts)
        figures = "The positive rate is"
        if any(shift.precisions for shift in shifts):
            figures = "The positive rate and the precision are"
        same = ", as each verdict is" if len(places) > 1 else ""
        notes.append(f"{figures} {' or '.join(places)}{same}.")
    return notes + large_shift_notes(outcomes)


def large_shift_notes(outcomes: Iterable[OutcomeAndShift]) -> list[str]:
    """Return a note that explains "but rate +33", if any of a table's outcomes has such words."""
    if not count_caveats(outcomes):
        return []
    return [
        f'"But rate" marks where the overall positive rate moved {LARGE_SHIFT_WORDS}. A gap also '
        "closes when nearly everyone gets the same answer."
    ]


def count_caveats(outcomes: Iterable[OutcomeAndShift]) -> int:
    """Return how many of the outcomes are "better" although the rate moved far."""
    return sum(bool(caveat(outcome, shift)) for outcome, shift in outcomes)


def caveat_for_several(outcomes: Sequence[OutcomeAndShift]) -> str:
    """Return ", but ..." for a sentence that calls several runs better, if any moved the rate."""
    better = [(outcome, shift) for outcome, shift in outcomes if outcome == "better"]
    if len(better) == 1:
        return caveat(*better[0])
    if moved := count_caveats(better):
        return f", but in {moved} of those the overall positive rate moved {LARGE_SHIFT_WORDS}"
    return ""
