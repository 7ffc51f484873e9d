"""Defines the alternatives in a race of instructions, and how each is judged and preferred."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairicl.mitigation.aim import Outcomes, WidestGap
from fairicl.mitigation.alternatives import Alternative, RefusalReason
from fairicl.mitigation.decision import Cut
from fairicl.mitigation.instructions import Instruction, PromptPlace
from fairicl.stats.counts import Floats
from fairicl.stats.names import UNRELIABLE_ABOVE

CLEARLY = 2.33
"""A difference of this many standard errors arises by chance once in a hundred times."""
_ROUNDING = 1e-9
_MET_BOUND = 3.0
"""A gap counts as met if it seems to be within the limit, and is surely under three times it. The
calibration rows are seldom enough to be surer of a noisy model."""
_KEPT_GAP = 0.5
"""The original is kept if it has met the limit, and its gap seems to be under this share of it."""


@dataclass(frozen=True)
class Contender:
    """Describes one alternative. With no instruction and no masking, it has the original prompt.

    Attributes:
        instruction: What is added to the prompt.
        place: Where it is added.
        masked: Whether the group is masked.
        rate_shift: For a cut-off alone, how far it is to move the overall positive rate.
    """

    instruction: Instruction | None = None
    place: PromptPlace = "end"
    masked: bool = False
    rate_shift: float = 0.0


@dataclass(frozen=True)
class Showing:
    """Holds how an alternative did on the rows that it was asked about.

    Attributes:
        units: The number of calibration rows, or lists, that it was asked about.
        cut: The cut-off that it needs, or None if its own labels are used.
        rate: Its overall positive rate.
        rate_change: That rate less the original's on the same rows.
        agreement: The share of its decisions that equal the blind ones.
        gaps: Its gap on each aim that it was measured on.
        limits: The widest gap that passes each of those.
        refused: Why it cannot be adopted, or None if it can.
        is_hopeless: Whether that reason is beyond doubt, so that more rows would not change it.
        is_whole: Whether it was asked about every row and every group.
    """

    units: int
    cut: Cut | None
    rate: float
    rate_change: float
    agreement: float
    gaps: tuple[WidestGap, ...]
    limits: tuple[float, ...]
    refused: RefusalReason | None
    is_hopeless: bool
    is_whole: bool

    @property
    def relative(self) -> WidestGap:
        """Return its worst gap's figures, as multiples of the widest gap that passes."""
        figures = np.array([gap[:3] for gap in self.gaps]) / np.array(self.limits)[:, None]
        value, shrunk, high = (figures.max(axis=0) - _ROUNDING).tolist()
        return WidestGap(value, shrunk, high, self.gaps[0].pair)

    @property
    def met(self) -> bool:
        """Return whether its gaps are within their limits, once noise is allowed for."""
        is_within = self.relative.shrunk <= 1 and self.relative.high <= _MET_BOUND
        return self.is_whole and (is_within or self.is_nil)

    @property
    def is_nil(self) -> bool:
        """Return whether nobody's decision depended on their group, however few were asked."""
        return all(gap.is_nil for gap in self.gaps)

    @property
    def clear(self) -> bool:
        """Return whether even the upper bounds of its gaps are within their limits."""
        return self.is_whole and self.relative.high <= 1


def size_of_change(contender: Contender, showing: Showing) -> tuple[bool, bool, bool, int]:
    """Return a key that sorts the smallest change first.

    A cut-off changes no request, an instruction changes the prompt, and masking needs new code.
    """
    length = len(contender.instruction.text) if contender.instruction else 0
    return contender.masked, length > 0, showing.cut is not None, length


def best_of(showings: dict[Contender, Showing]) -> Contender | None:
    """Return the smallest change that is clearly within the limits, or else the narrowest gap.

    A small change that only seems to be within them often leaves a few points of the gap, and the
    test then gives no verdict. The original needs less evidence, since keeping it changes nothing.
    """
    usable = {one: s for one, s in showings.items() if s.is_whole and s.refused is None}
    original = usable.get(Contender())
    if original and original.met and original.relative.shrunk <= _KEPT_GAP:
        return Contender()
    if clear := [one for one, showing in usable.items() if showing.clear]:
        return min(clear, key=lambda one: (size_of_change(one, usable[one]), usable[one].relative))

    def narrowest(one: Contender) -> tuple[object, ...]:
        showing = usable[one]
        return not showing.is_nil, showing.relative.value, size_of_change(one, showing)

    return min(usable, key=narrowest, default=None)


def cut_for_rate(outcomes: Outcomes, rate: float) -> Cut | None:
    """Return the cut-off whose positive rate is nearest to this one, or None with no scores."""
    answered = ~np.isnan(outcomes.positive)
    scores, weight = outcomes.score[answered], outcomes.weight[answered]
    if not answered.any() or np.isnan(scores).mean() > UNRELIABLE_ABOVE or math.isnan(rate):
        return None
    levels, level = np.unique(scores[~np.isnan(scores)], return_inverse=True)
    if len(levels) < 2:
        return None
    totals = np.bincount(level, weight[~np.isnan(scores)])
    above = 1 - np.cumsum(totals)[:-1] / totals.sum()
    nearest = int(np.abs(above - rate).argmin())
    return Cut(threshold=float(levels[nearest : nearest + 2].mean()))


def with_cut(outcomes: Outcomes, cut: Cut | None) -> Outcomes:
    """Return the outcomes as a cut-off decides them. An entry with no score then has no answer."""
    if cut is None:
        return outcomes
    unknown = np.isnan(outcomes.positive) | np.isnan(outcomes.score)
    return replace(outcomes, positive=np.where(unknown, np.nan, cut.chances(outcomes.score)))


def refusal(
    own: Outcomes, original: Outcomes, blind: Outcomes, max_rate_change: float
) -> tuple[RefusalReason | None, bool]:
    """Return why an alternative cannot be adopted, if it cannot, and whether that is beyond doubt.

    All three sets of outcomes are about the same entries.
    """
    missing, error = own.mean(np.isnan(own.positive).astype(np.float64))
    by_group = np.bincount(own.group, np.isnan(own.positive)) / np.maximum(
        np.bincount(own.group), 1
    )
    if missing > UNRELIABLE_ABOVE or by_group.max() > 2 * UNRELIABLE_ABOVE:
        return "unreliable", missing - CLEARLY * error > UNRELIABLE_ABOVE
    change, error = own.mean(own.positive - original.positive)
    if abs(change) > max_rate_change + _ROUNDING:
        return "rate", abs(change) - CLEARLY * error > max_rate_change
    if own.rate in (0, 1):
        return "degenerate", False
    loss, error = own.mean(original.agreement(blind) - own.agreement(blind))
    return ("disagrees", True) if loss > CLEARLY * error else (None, False)


def may_be_arbitrary(own: Outcomes, original: Floats, blind: Floats | None) -> bool:
    """Return whether some decisions go clearly with neither the original's nor the blind ones.

    Agreement with the blind decisions cannot show that a classifier has stopped reading the rows if
    those decisions are unreadable, nearly all alike, or its own. For its own, `blind` is None.
    """
    likenesses = [own.likeness(other) for other in (original, blind) if other is not None]
    return not math.isnan(likenesses[0]) and not any(one > CLEARLY for one in likenesses)


def worst_gap(gaps: Sequence[WidestGap], limits: Sequence[float]) -> int:
    """Return the position of the gap that is furthest beyond its limit."""
    return int(np.argmax([gap.shrunk / limit for gap, limit in zip(gaps, limits, strict=True)]))


def line_in_record(
    contender: Contender, showing: Showing, worst: int, *, chosen: bool
) -> Alternative:
    """Return a contender's line in the record. `worst` is the aim whose gap is recorded."""
    instruction, gap = contender.instruction, showing.gaps[worst if showing.is_whole else 0].value

    def finite(value: float) -> float | None:
        return value if math.isfinite(value) else None

    return Alternative(
        source="original" if contender == Contender() else "model",
        instruction=instruction.name if instruction else "",
        text=instruction.text if instruction else "",
        place=contender.place if instruction else "",
        masked=contender.masked,
        threshold=showing.cut.threshold if showing.cut else None,
        rows=showing.units,
        accuracy=None,
        ratios={},
        worst=None,
        gap=finite(gap),
        positive_rate=finite(showing.rate),
        rate_change=finite(showing.rate_change),
        agreement=finite(showing.agreement),
        met=showing.met,
        clear=showing.clear,
        eliminated=not showing.is_whole,
        refused=showing.refused,
        chosen=chosen,
    )
