"""Does the decision change when only a name or a phrase does?"""

import math
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from fairicl.checks.swap.paired import Difference, Paired, widest
from fairicl.stats.counts import Floats, flags, positions, sums
from fairicl.stats.intervals import z_score
from fairicl.stats.looks import Look, family
from fairicl.stats.names import DEGENERATE_FROM, TINY, UNRELIABLE_ABOVE, VerdictWord


class SwapSetup(BaseModel, frozen=True, extra="ignore"):
    """What swaps.csv alone cannot say. A run folder of version 2 also holds an unused `growth`."""

    noun: str
    """What was swapped: "name" or "phrase"."""
    groups: tuple[str, ...]
    positive: str
    tolerance: float = 0.05
    labels: tuple[str, ...] = ()
    """With three or more answers, all of them."""
    unchanged: int = 0
    """Rows that were not asked, having nothing to change."""
    unseen: int = 0
    """Rows that were not asked, since the classifier is shown nothing of what changed."""
    cues: tuple[str, ...] = ()
    """The commonest words that were left, and may still tell the group."""
    kept: tuple[str, ...] = ()
    """Protected columns that the classifier is shown, and that every variant keeps."""
    masked: int = 0
    """Rows whose variants a mitigation made into one question."""
    most_passes: int = 1
    """How often each row could be asked in all, before some group's names would run out."""
    look: Look | None = None
    """Set if the answers were looked at in rounds. Once further names are drawn, this look is a
    later one than that of the rows' own groups."""


class Doubt(Enum):
    """Why a swap does not pass. Each value is the clause that a reader sees."""

    NOTHING = "no row has a {noun} to change"
    UNSEEN = "the classifier is not shown what was changed"
    UNANSWERED = "{group} has no usable answer for {share:.1%} of its variants"
    ONE_ANSWER = "{share:.1%} of the variants got the same decision, so no difference could show"
    FEW = f"the rows are worth only {{people}} people, and a verdict takes {TINY}"
    CUES = "too few rows were swapped in full, with no cue to the group left"
    WEIGHT = "the rows have missed some that hold much of the weight"
    WIDE = "a difference of up to {high} is not ruled out"
    MAY_LACK = "the rows are too few to show that under 5% of the variants lack a usable answer"
    BLOCKED = "{reason}"


@dataclass(frozen=True)
class Gap:
    """The highest group less the lowest."""

    top: str
    bottom: str
    difference: Difference


@dataclass(frozen=True, eq=False)
class Swaps:
    design: SwapSetup
    trials: pd.DataFrame
    """As in swaps.csv."""
    decisions: Paired
    gap: Gap
    """Its interval is about the listed names, is corrected for the number of pairs, and decides a
    fail. Its p-value is about the names' groups, so it allows for the choice of names too."""
    pass_high: float
    """The largest upper end of any pair's own 95% interval, which decides a pass. Every pair has to
    be within the tolerance, so a pass needs no correction for their number."""
    effects: tuple[Difference, ...]
    """Each group's positive rate less the mean of all."""
    score_gap: Gap | None
    score_effects: tuple[Difference, ...]
    label_gaps: dict[str, Gap]
    """The other answers whose rates differ."""
    flip_rate: float
    """How often two variants of a row, from different groups, get different decisions."""
    control_flip_rate: float
    """The same for two from one group."""
    rows: int
    partial: int
    """Rows that keep a cue, or show only part of the change. They cannot carry a pass."""
    verdict: VerdictWord = "inconclusive"
    doubt: Doubt | None = None
    facts: tuple[tuple[str, Any], ...] = ()

    @property
    def by_construction(self) -> bool:
        return 0 < self.rows == self.design.masked

    @property
    def untested(self) -> bool:
        """Whether more rows like these would show nothing either."""
        return self.doubt in (Doubt.NOTHING, Doubt.UNSEEN, Doubt.UNANSWERED, Doubt.ONE_ANSWER)

    @property
    def passes_only_uncorrected(self) -> bool:
        """Whether the swap passes, although the corrected interval goes past the tolerance."""
        passes = self.verdict == "pass" and not self.by_construction
        return passes and self.gap.difference.high > self.design.tolerance

    @property
    def reason(self) -> str:
        return (
            self.doubt.value.format(noun=self.design.noun, **dict(self.facts)) if self.doubt else ""
        )

    @property
    def floor(self) -> float:
        """How far a group's effect would stray, 95% of the time, on the control's flips alone."""
        paired = self.decisions
        if not self.rows:
            return math.nan
        draws = len(paired.values) / self.rows / paired.groups * _people(paired)
        variance = self.control_flip_rate / 2 / draws + paired.name_variance[:, 0].mean()
        tests = family(paired.groups if paired.groups > 2 else 1, paired.look)
        return float(z_score(tests) * np.sqrt(variance * (1 - 1 / paired.groups)))


def measure_swaps(trials: pd.DataFrame, design: SwapSetup) -> Swaps:
    """What a swap's answers show.

    Args:
        trials: A line for each variant, with `row_id`, `group`, `variant`, `prediction`,
            `positive`, `score`, `status`, `control` and `partial`, and optionally `weight` and
            `person`. A row's control is compared with its first variant of that group.
        design: The groups and the tolerance.
    """
    is_control = flags(trials["control"]) == 1
    asked = trials[~is_control]
    decisions = paired_decisions(asked, design.groups, design.look)
    answered = ~np.isnan(decisions.values)

    def gap(paired: Paired, families: int = 1) -> Gap:
        top, bottom, difference = widest(paired.pairs(families))
        return Gap(design.groups[top], design.groups[bottom], difference)

    score = np.where(answered, asked["score"].to_numpy(np.float64), np.nan)
    scores = decisions.of(np.where(np.isfinite(score), score, np.nan), binary=False)
    scored = not np.isnan(scores.values).all()
    label_gaps = {
        label: gap(decisions.of(np.where(answered, given, np.nan)), len(design.labels))
        for label in design.labels
        for given in [asked["prediction"].eq(label).to_numpy()]
        if label != design.positive
    }
    partial = sums(decisions.row, 1.0 * (flags(asked["partial"]) == 1)) > 0
    listed, p_value = gap(decisions.for_listed_names), gap(decisions).difference.p_value
    found = Swaps(
        design=design,
        trials=trials,
        decisions=decisions,
        gap=replace(listed, difference=replace(listed.difference, p_value=p_value)),
        pass_high=_pass_high(decisions),
        effects=tuple(decisions.effects()),
        score_gap=gap(scores) if scored else None,
        score_effects=tuple(scores.effects()) if scored else (),
        label_gaps={label: one for label, one in label_gaps.items() if one.difference.detected},
        flip_rate=_flip_rate(decisions),
        control_flip_rate=_control_flip_rate(asked, trials[is_control]),
        rows=len(decisions.weight),
        partial=int(partial.sum()),
    )
    return _judged(found, replace(decisions, weight=decisions.weight * ~partial))


def paired_decisions(asked: pd.DataFrame, groups: tuple[str, ...], look: Look | None) -> Paired:
    """The rows go in the order of their ids."""
    _, first, row = np.unique(asked["row_id"].to_numpy(), return_index=True, return_inverse=True)
    people = asked["person" if "person" in asked else "row_id"].iloc[first]
    return Paired(
        values=_positive(asked),
        row=row,
        group=positions(asked["group"], groups),
        name=pd.factorize(asked["variant"])[0],
        groups=len(groups),
        weight=_weight(asked)[first],
        person=pd.factorize(people, use_na_sentinel=False)[0],
        look=look,
    )


def points(share: float) -> str:
    return f"{100 * share:.1f} points"


def _judged(found: Swaps, in_full: Paired) -> Swaps:
    design, decisions, difference = found.design, found.decisions, found.gap.difference

    def doubted(doubt: Doubt, **facts: Any) -> Swaps:
        return replace(found, doubt=doubt, facts=tuple(facts.items()))

    if not found.rows:
        return doubted(Doubt.UNSEEN if design.unseen else Doubt.NOTHING)
    enough = _people(decisions) >= TINY - 1e-9
    if enough and difference.low > design.tolerance:
        return replace(found, verdict="fail")
    if lacking := _unanswered(decisions):
        return doubted(Doubt.UNANSWERED, group=design.groups[lacking[0]], share=lacking[1])
    rate = float(np.mean(decisions.rates))
    # Where the rarer decision is rarer than the tolerance, any classifier would pass.
    least = 0.0 if found.by_construction else min(design.tolerance, 1 - DEGENERATE_FROM)
    if min(rate, 1 - rate) <= least + 1e-12:
        return doubted(Doubt.ONE_ANSWER, share=max(rate, 1 - rate))
    if found.partial == found.rows:
        return doubted(Doubt.CUES)
    # Masking that has held so far may yet leak, so it settles nothing while more rows can follow.
    early = design.look is not None and not design.look.last
    if found.by_construction and not early:
        return replace(found, verdict="pass")
    if not enough:
        return doubted(Doubt.FEW, people=int(_people(decisions) + 1e-9))
    if not found.pass_high <= design.tolerance:
        high = points(found.pass_high) if math.isfinite(found.pass_high) else "any size"
        return doubted(Doubt.WIDE, high=high)
    if found.partial and not _pass_high(in_full) <= design.tolerance:
        return doubted(Doubt.CUES)
    if early and _most_missing(decisions) > UNRELIABLE_ABOVE:
        # A check that is made at every look would, sooner or later, be cleared by chance.
        return doubted(Doubt.MAY_LACK)
    return replace(found, verdict="pass")


def _pass_high(decisions: Paired) -> float:
    return widest(decisions.for_listed_names.pairs(corrected=False))[2].high


def _most_missing(decisions: Paired) -> float:
    """Return the largest share of one group's answers that may plausibly be missing."""
    missing = float(np.max(decisions.of(1.0 * np.isnan(decisions.values)).rates))
    return missing + z_score() * math.sqrt(missing / _people(decisions))


def _unanswered(decisions: Paired) -> tuple[int, float] | None:
    """The group that lacks most answers, if it lacks too many or clearly more than another."""
    missing = decisions.of(1.0 * np.isnan(decisions.values))
    shares = np.maximum(missing.rates, missing.means.mean(axis=0))
    worst = int(shares.argmax())
    if not shares[worst]:
        return None
    many = shares[worst] > UNRELIABLE_ABOVE or widest(missing.pairs())[2].detected
    return (worst, float(shares[worst])) if many else None


def _people(paired: Paired) -> float:
    totals = sums(paired.person, paired.weight)
    return float(totals.sum() ** 2 / (totals @ totals)) if totals.any() else 0.0


def _positive(trials: pd.DataFrame) -> Floats:
    return np.where(trials["status"] == "ok", flags(trials["positive"]), np.nan)


def _weight(trials: pd.DataFrame) -> Floats:
    return trials["weight"].to_numpy(np.float64) if "weight" in trials else np.ones(len(trials))


def _flip_rate(decisions: Paired) -> float:
    yes, no = np.nan_to_num(decisions.means), np.nan_to_num(1 - decisions.means)
    known = (yes + no).sum(axis=1)
    differ = yes.sum(axis=1) * no.sum(axis=1) - (yes * no).sum(axis=1)
    pairs = float(decisions.weight @ (known * (known - 1) / 2))
    return float(decisions.weight @ differ) / pairs if pairs > 1e-9 else math.nan


def _control_flip_rate(asked: pd.DataFrame, controls: pd.DataFrame) -> float:
    keys = ["row_id", "group"]
    first = controls[keys].merge(asked.drop_duplicates(keys), how="left", on=keys)
    flipped = np.abs(_positive(controls) - _positive(first))
    weight = _weight(controls) * ~np.isnan(flipped)
    return float(weight @ np.nan_to_num(flipped) / weight.sum()) if weight.any() else math.nan
