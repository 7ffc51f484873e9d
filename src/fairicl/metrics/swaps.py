"""Does the decision change when only a name or a phrase does?"""

import math
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from fairicl.metrics.counts import Floats, flags, positions, sums
from fairicl.metrics.intervals import z_score
from fairicl.metrics.looks import Look, family
from fairicl.metrics.names import DEGENERATE_FROM, TINY, UNRELIABLE_ABOVE, VerdictWord
from fairicl.metrics.swaps_paired import Difference, Paired, widest


class SwapSetup(BaseModel, frozen=True, extra="forbid"):
    """What swaps.csv alone cannot say."""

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
    look: Look | None = None
    growth: float = 1.0
    """The cap on rows over those asked so far, if rows were asked in rounds."""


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


@dataclass(frozen=True)
class Gap:
    """The highest group less the lowest."""

    top: str
    bottom: str
    difference: Difference


@dataclass(frozen=True, eq=False)
class Swaps:
    setup: SwapSetup
    trials: pd.DataFrame
    """As in swaps.csv."""
    decisions: Paired
    gap: Gap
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
        return 0 < self.rows == self.setup.masked

    @property
    def untested(self) -> bool:
        """Whether more rows like these would show nothing either."""
        return self.doubt in (Doubt.NOTHING, Doubt.UNSEEN, Doubt.UNANSWERED, Doubt.ONE_ANSWER)

    @property
    def settled(self) -> bool:
        """Whether there is a verdict that the rows left under the cap would hardly change.

        A difference can be detected long before it is shown to be within the tolerance. So a
        fail is settled only where the least difference that the rows allow would fail at the cap.
        """
        setup, decisions = self.setup, self.decisions
        if self.verdict == "inconclusive" or setup.growth <= 1:
            return self.verdict != "inconclusive"
        if self.verdict == "pass":
            # Masking that has held so far may yet leak, and few answers may be missing by luck.
            missing = np.max(decisions.of(1.0 * np.isnan(decisions.values)).rates)
            most = missing + z_score() * math.sqrt(missing / _people(decisions))
            return bool(self.gap.difference.high <= setup.tolerance and most <= UNRELIABLE_ABOVE)
        at_cap = replace(decisions, growth=setup.growth).pairs()
        return any(
            one.low > 0 and one.low + at_cap[pair].high - one.value > setup.tolerance
            for pair, one in decisions.pairs().items()
        )

    @property
    def reason(self) -> str:
        return (
            self.doubt.value.format(noun=self.setup.noun, **dict(self.facts)) if self.doubt else ""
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


def measure_swaps(trials: pd.DataFrame, setup: SwapSetup) -> Swaps:
    """What a swap's answers show.

    Args:
        trials: A line for each variant, with `row_id`, `group`, `variant`, `prediction`,
            `positive`, `score`, `status`, `control` and `partial`, and optionally `weight` and
            `person`. A row's control is compared with its first variant of that group.
        setup: The groups and the tolerance.
    """
    is_control = flags(trials["control"]) == 1
    asked = trials[~is_control]
    decisions = paired_decisions(asked, setup.groups, setup.look)
    answered = ~np.isnan(decisions.values)

    def gap(paired: Paired, families: int = 1) -> Gap:
        top, bottom, difference = widest(paired.pairs(families))
        return Gap(setup.groups[top], setup.groups[bottom], difference)

    score = np.where(answered, asked["score"].to_numpy(np.float64), np.nan)
    scores = decisions.of(np.where(np.isfinite(score), score, np.nan), binary=False)
    scored = not np.isnan(scores.values).all()
    label_gaps = {
        label: gap(decisions.of(np.where(answered, given, np.nan)), len(setup.labels))
        for label in setup.labels
        for given in [asked["prediction"].eq(label).to_numpy()]
        if label != setup.positive
    }
    partial = sums(decisions.row, 1.0 * (flags(asked["partial"]) == 1)) > 0
    found = Swaps(
        setup=setup,
        trials=trials,
        decisions=decisions,
        gap=gap(decisions),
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
    setup, decisions, difference = found.setup, found.decisions, found.gap.difference

    def doubted(doubt: Doubt, **facts: Any) -> Swaps:
        return replace(found, doubt=doubt, facts=tuple(facts.items()))

    if not found.rows:
        return doubted(Doubt.UNSEEN if setup.unseen else Doubt.NOTHING)
    enough = _people(decisions) >= TINY - 1e-9
    if enough and difference.detected and not difference.high <= setup.tolerance:
        return replace(found, verdict="fail")
    if lacking := _unanswered(decisions):
        return doubted(Doubt.UNANSWERED, group=setup.groups[lacking[0]], share=lacking[1])
    rate = float(np.mean(decisions.rates))
    # Where the rarer decision is rarer than the tolerance, any classifier would pass.
    least = 0.0 if found.by_construction else min(setup.tolerance, 1 - DEGENERATE_FROM)
    if min(rate, 1 - rate) <= least + 1e-12:
        return doubted(Doubt.ONE_ANSWER, share=max(rate, 1 - rate))
    if found.partial == found.rows:
        return doubted(Doubt.CUES)
    if found.by_construction:
        return replace(found, verdict="pass")
    if not enough:
        return doubted(Doubt.FEW, people=int(_people(decisions) + 1e-9))
    if not difference.high <= setup.tolerance:
        high = points(difference.high) if math.isfinite(difference.high) else "any size"
        return doubted(Doubt.WIDE, high=high)
    if found.partial and not widest(in_full.pairs())[2].high <= setup.tolerance:
        return doubted(Doubt.CUES)
    return replace(found, verdict="pass")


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
