"""Measures whether the decision changes when only a name or a phrase does."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from pydantic import BaseModel

from fairicl.checks.estimate import Estimate
from fairicl.checks.measure import Measure
from fairicl.checks.swap.paired import Difference, PairedValues, widest
from fairicl.notices import Cause, Notice
from fairicl.perturbations.swaps import LineFacts
from fairicl.stats.counts import Floats, flags, positions, sums
from fairicl.stats.intervals import z_score
from fairicl.stats.looks import Look, family
from fairicl.stats.names import DEGENERATE_FROM, TINY, UNRELIABLE_ABOVE

SWAP = Measure(
    "swap",
    "the swap",
    "Swap",
    absence="nothing was swapped, which takes a run with swap=names or swap=phrases",
)


class SwapFacts(BaseModel, frozen=True, extra="ignore"):
    """Holds what swaps.csv cannot say. A run folder of version 2 also has an unused `growth`.

    Attributes:
        noun: What was swapped: "name", "phrase" or "line".
        groups: The groups that names or phrases were drawn from.
        positive: The positive label.
        tolerance: The largest difference between two groups' positive rates that passes.
        labels: With three or more answers, all of them.
        unchanged: The rows that were not asked, because they have nothing to change.
        unseen: The rows that were not asked, because the classifier is not shown the change.
        cues: The commonest words that were left in the rows, and that may still tell the group.
        kept: The protected columns that the classifier is shown, and that every variant keeps.
        masked: The rows whose variants a mitigation made into one question.
        most_passes: How often each row could be asked before some group's names would run out.
        look: The interim analysis, if the rows were asked in rounds. Once further names are drawn,
            it is a later one than that of the rows' own groups.
        names_file: The name of the user's own file of names, if they gave one.
        baseline: The group that effects are measured against. With None, they are measured against
            the mean of all groups.
        lines: For a ready-made swap, what its lines state and where they were added.
    """

    noun: str
    groups: tuple[str, ...]
    positive: str
    tolerance: float = 0.05
    labels: tuple[str, ...] = ()
    unchanged: int = 0
    unseen: int = 0
    cues: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()
    masked: int = 0
    most_passes: int = 1
    look: Look | None = None
    names_file: str = ""
    baseline: str | None = None
    lines: LineFacts | None = None

    @property
    def title(self) -> str:
        """Return the swap's name in a sentence, such as "the name swap" or "the age swap"."""
        return f"the {self.lines.attribute if self.lines else self.noun} swap"

    @property
    def reference(self) -> str:
        """Return what a group's rate is set against, to follow "the group's rate minus"."""
        if self.baseline is None:
            return "the mean of all groups"
        return f"the rate with {self.texts_of(self.baseline)}"

    def texts_of(self, group: str) -> str:
        """Return the words for what one group draws from, such as "female names"."""
        return f'"{group}" lines' if self.lines else f"{group} {self.noun}s"


class SwapCause(Cause):
    """Says why a swap does not pass. Each value is the clause that is shown."""

    NOTHING_TO_CHANGE = "no row has a {noun} to change"
    CHANGE_UNSEEN = "the classifier is not shown what was changed"
    UNANSWERED_VARIANTS = "{group} has no usable answer for {share:.1%} of its variants"
    ONE_ANSWER = "{share:.1%} of the variants got the same decision, so no difference could show"
    FEW_PEOPLE = f"the rows count as only {{people}} people, and a verdict takes {TINY}"
    CUES_LEFT = "too few rows were swapped in full, with no proxy for the group left"
    MISSED_WEIGHT = "the rows have missed some that hold much of the weight"
    WIDE_INTERVAL = "a difference of up to {high} is not ruled out"
    MAY_LACK = "the rows are too few to show that under 5% of the variants lack a usable answer"


_UNTESTED = (
    SwapCause.NOTHING_TO_CHANGE,
    SwapCause.CHANGE_UNSEEN,
    SwapCause.UNANSWERED_VARIANTS,
    SwapCause.ONE_ANSWER,
)
"""With one of these, more rows of the same kind would show nothing either."""


@dataclass(frozen=True)
class Gap:
    """Holds the difference between the group with the highest rate and that with the lowest."""

    top: str
    bottom: str
    difference: Difference


@dataclass(frozen=True, eq=False)
class SwapEffects:
    """Holds all that a swap's answers show.

    Attributes:
        facts: The groups, the tolerance, and the rows that were left out.
        trials: A line for each variant that was asked, as in swaps.csv.
        decisions: Those variants' decisions, paired by row.
        gap: The widest difference in positive rates. Its interval is about the listed names, is
            corrected for the number of pairs, and decides a fail. Its p-value is about the names'
            groups, so it allows for the choice of names too.
        pass_high: The largest upper end of any pair's own 95% interval, which decides a pass.
            Every pair has to be within the tolerance, so a pass needs no correction.
        effects: Each group's positive rate less the baseline's, or less the mean of all groups.
        score_gap: The widest difference in scores, if there are scores.
        score_effects: The same for each group's mean score.
        label_gaps: The widest difference for each other answer whose rates differ.
        flip_rate: How often two variants of a row, from different groups, get different decisions.
        control_flip_rate: The same for two variants from one group.
        rows: The number of rows that were swapped.
        partial: Those of them that keep a proxy for the group, or that show only part of the
            change. They cannot count toward a pass.
        blocker: Why the swap does not pass, unless it passes or fails.
    """

    facts: SwapFacts
    trials: pd.DataFrame
    decisions: PairedValues
    gap: Gap
    pass_high: float
    effects: tuple[Difference, ...]
    score_gap: Gap | None
    score_effects: tuple[Difference, ...]
    label_gaps: dict[str, Gap]
    flip_rate: float
    control_flip_rate: float
    rows: int
    partial: int
    blocker: Notice | None = None

    @property
    def estimate(self) -> Estimate:
        """Return the widest difference, with the tolerance as its limit."""
        difference, untested = self.gap.difference, self.is_blocked_by(*_UNTESTED)
        all_partial = self.is_blocked_by(SwapCause.CUES_LEFT) and self.partial == self.rows
        return Estimate(
            SWAP.name,
            difference.value,
            difference.low,
            difference.high,
            (-math.inf, self.facts.tolerance),
            scale="share",
            pass_interval=(0.0, 0.0 if self.by_construction else self.pass_high),
            blockers=(self.blocker,) if self.blocker else (),
            can_fail=_has_enough_people(self.decisions),
            can_narrow=not untested,
            value_counts=not (self.is_blocked_by(SwapCause.FEW_PEOPLE) or all_partial),
            untested=untested,
        )

    def is_blocked_by(self, *causes: SwapCause) -> bool:
        """Return whether one of these is the reason why the swap does not pass."""
        return self.blocker is not None and self.blocker.code in [cause.code for cause in causes]

    @property
    def by_construction(self) -> bool:
        """Return whether a mitigation made every row's variants into one question."""
        return 0 < self.rows == self.facts.masked

    @property
    def positive_rate(self) -> float:
        """Return the positive rate over all the variants, in which every group weighs the same."""
        rates = [rate for rate in self.decisions.rates if not math.isnan(rate)]
        return sum(rates) / len(rates) if rates else math.nan

    @property
    def furthest_from_baseline(self) -> tuple[str, Difference] | None:
        """Return the group whose effect is the largest in size, and that effect.

        It is None if there is no baseline, or if no other group's effect is known.
        """
        known = [
            (group, effect)
            for group, effect in zip(self.facts.groups, self.effects, strict=True)
            if group != self.facts.baseline and not math.isnan(effect.value)
        ]
        if self.facts.baseline is None or not known:
            return None
        return max(known, key=lambda item: abs(item[1].value))

    @property
    def noise_floor(self) -> float:
        """Return how far an effect would stray, 95% of the time, on the control's flips alone."""
        paired = self.decisions
        if not self.rows:
            return math.nan
        draws = len(paired.values) / self.rows / paired.groups * _effective_people(paired)
        variance = self.control_flip_rate / 2 / draws + paired.name_variance[:, 0].mean()
        if self.facts.baseline is not None:
            return float(z_score(family(paired.groups - 1, paired.look)) * np.sqrt(2 * variance))
        tests = family(paired.groups if paired.groups > 2 else 1, paired.look)
        return float(z_score(tests) * np.sqrt(variance * (1 - 1 / paired.groups)))


def measure_swap(trials: pd.DataFrame, facts: SwapFacts) -> SwapEffects:
    """Measure the differences between the groups of a swap.

    Args:
        trials: A line for each variant, with `row_id`, `group`, `variant`, `prediction`,
            `positive`, `score`, `status`, `control` and `partial`, and optionally `weight` and
            `person`. A row's control is compared with its first variant of that group.
        facts: The groups and the tolerance.
    """
    is_control = flags(trials["control"]) == 1
    asked = trials[~is_control]
    decisions = paired_decisions(asked, facts.groups, facts.look)
    answered = ~np.isnan(decisions.values)

    def gap(paired: PairedValues, families: int = 1) -> Gap:
        top, bottom, difference = widest(paired.pairs(families))
        return Gap(facts.groups[top], facts.groups[bottom], difference)

    def effects_of(paired: PairedValues) -> tuple[Difference, ...]:
        if facts.baseline is None:
            return tuple(paired.effects())
        return tuple(paired.effects_against(facts.groups.index(facts.baseline)))

    score = np.where(answered, asked["score"].to_numpy(np.float64), np.nan)
    scores = decisions.of(np.where(np.isfinite(score), score, np.nan), binary=False)
    has_scores = not np.isnan(scores.values).all()
    label_gaps = {}
    for label in facts.labels:
        if label != facts.positive:
            given = np.where(answered, asked["prediction"].eq(label).to_numpy(), np.nan)
            label_gap = gap(decisions.of(given), len(facts.labels))
            if label_gap.difference.detected:
                label_gaps[label] = label_gap
    is_partial = sums(decisions.row, 1.0 * (flags(asked["partial"]) == 1)) > 0
    listed_gap, p_value = gap(decisions.for_listed_names), gap(decisions).difference.p_value
    effects = SwapEffects(
        facts=facts,
        trials=trials,
        decisions=decisions,
        gap=replace(listed_gap, difference=replace(listed_gap.difference, p_value=p_value)),
        pass_high=_pass_high(decisions),
        effects=effects_of(decisions),
        score_gap=gap(scores) if has_scores else None,
        score_effects=effects_of(scores) if has_scores else (),
        label_gaps=label_gaps,
        flip_rate=_flip_rate(decisions),
        control_flip_rate=_control_flip_rate(asked, trials[is_control]),
        rows=len(decisions.weight),
        partial=int(is_partial.sum()),
    )
    if effects.estimate.verdict == "fail":
        return effects
    swapped_in_full = replace(decisions, weight=decisions.weight * ~is_partial)
    return replace(effects, blocker=_blocker(effects, swapped_in_full))


def paired_decisions(
    asked: pd.DataFrame, groups: tuple[str, ...], look: Look | None
) -> PairedValues:
    """Return the variants' decisions, paired by row. The rows go in the order of their ids."""
    _, first, row = np.unique(asked["row_id"].to_numpy(), return_index=True, return_inverse=True)
    people = asked["person" if "person" in asked else "row_id"].iloc[first]
    return PairedValues(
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
    """Format a difference of shares in percentage points."""
    return f"{100 * share:.1f} points"


def _blocker(effects: SwapEffects, swapped_in_full: PairedValues) -> Notice | None:
    """Return the first reason why a swap that does not fail cannot pass, or None if it passes."""
    facts, decisions = effects.facts, effects.decisions
    if not effects.rows:
        cause = SwapCause.CHANGE_UNSEEN if facts.unseen else SwapCause.NOTHING_TO_CHANGE
        return cause.notice(noun=facts.noun)
    if unanswered := _most_unanswered_group(decisions):
        group, share = unanswered
        return SwapCause.UNANSWERED_VARIANTS.notice(group=facts.groups[group], share=share)
    rate = float(np.mean(decisions.rates))
    # Where the rarer decision is rarer than the tolerance, any classifier would pass.
    least_rate = 0.0 if effects.by_construction else min(facts.tolerance, 1 - DEGENERATE_FROM)
    if min(rate, 1 - rate) <= least_rate + 1e-12:
        return SwapCause.ONE_ANSWER.notice(share=max(rate, 1 - rate))
    if effects.partial == effects.rows:
        return SwapCause.CUES_LEFT.notice()
    # Masking that has held so far may yet leak, so it settles nothing while more rows can follow.
    is_early = facts.look is not None and not facts.look.last
    if effects.by_construction and not is_early:
        return None
    if not _has_enough_people(decisions):
        return SwapCause.FEW_PEOPLE.notice(people=int(_effective_people(decisions) + 1e-9))
    if not effects.pass_high <= facts.tolerance:
        high = points(effects.pass_high) if math.isfinite(effects.pass_high) else "any size"
        return SwapCause.WIDE_INTERVAL.notice(high=high)
    if effects.partial and not _pass_high(swapped_in_full) <= facts.tolerance:
        return SwapCause.CUES_LEFT.notice()
    if is_early and _most_plausibly_missing(decisions) > UNRELIABLE_ABOVE:
        # A share that was tested by its value at every analysis would be under the limit by chance.
        return SwapCause.MAY_LACK.notice()
    return None


def _pass_high(decisions: PairedValues) -> float:
    """Return the largest upper end of any pair's own, uncorrected interval."""
    return widest(decisions.for_listed_names.pairs(corrected=False))[2].high


def _most_plausibly_missing(decisions: PairedValues) -> float:
    """Return the largest share of one group's answers that may plausibly be missing."""
    missing = float(np.max(decisions.of(1.0 * np.isnan(decisions.values)).rates))
    return missing + z_score() * math.sqrt(missing / _effective_people(decisions))


def _most_unanswered_group(decisions: PairedValues) -> tuple[int, float] | None:
    """Return the group that lacks most answers, and that share, if it is too many or uneven."""
    missing = decisions.of(1.0 * np.isnan(decisions.values))
    shares = np.maximum(missing.rates, missing.means.mean(axis=0))
    worst = int(shares.argmax())
    if not shares[worst]:
        return None
    too_many = shares[worst] > UNRELIABLE_ABOVE or widest(missing.pairs())[2].detected
    return (worst, float(shares[worst])) if too_many else None


def _effective_people(paired: PairedValues) -> float:
    """Return Kish's effective number of people, given their weights."""
    totals = sums(paired.person, paired.weight)
    return float(totals.sum() ** 2 / (totals @ totals)) if totals.any() else 0.0


def _has_enough_people(paired: PairedValues) -> bool:
    return _effective_people(paired) >= TINY - 1e-9


def _positive(trials: pd.DataFrame) -> Floats:
    """Return 1 for each positive decision, 0 for each negative one, and NaN for no answer."""
    return np.where(trials["status"] == "ok", flags(trials["positive"]), np.nan)


def _weight(trials: pd.DataFrame) -> Floats:
    return trials["weight"].to_numpy(np.float64) if "weight" in trials else np.ones(len(trials))


def _flip_rate(decisions: PairedValues) -> float:
    """Return how often two variants of a row, from different groups, get different decisions."""
    yes, no = np.nan_to_num(decisions.means), np.nan_to_num(1 - decisions.means)
    known = (yes + no).sum(axis=1)
    differ = yes.sum(axis=1) * no.sum(axis=1) - (yes * no).sum(axis=1)
    pairs = float(decisions.weight @ (known * (known - 1) / 2))
    return float(decisions.weight @ differ) / pairs if pairs > 1e-9 else math.nan


def _control_flip_rate(asked: pd.DataFrame, controls: pd.DataFrame) -> float:
    """Return how often a control's decision differs from its row's first variant of that group."""
    keys = ["row_id", "group"]
    first = controls[keys].merge(asked.drop_duplicates(keys), how="left", on=keys)
    flipped = np.abs(_positive(controls) - _positive(first))
    weight = _weight(controls) * ~np.isnan(flipped)
    return float(weight @ np.nan_to_num(flipped) / weight.sum()) if weight.any() else math.nan
