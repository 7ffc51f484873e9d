"""The finding of a swap: whether the same rows fare differently under other names or phrases."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import variance
from typing import Self

import pandas as pd

from fairicl.checks.advice import ROWS_CANNOT_SETTLE, Advice
from fairicl.checks.change import CheckChange, Worsening
from fairicl.checks.estimate import Estimate
from fairicl.checks.finding import Finding, Observation, Passes, SampleSize, SweepRow
from fairicl.checks.flat_metrics import FlatMetrics
from fairicl.checks.formats import NOTHING, number, percent
from fairicl.checks.measure import Measure
from fairicl.checks.prediction_set import PredictionSet
from fairicl.checks.rate_shift import RateShift
from fairicl.checks.section import Section
from fairicl.checks.sheets import Cell
from fairicl.checks.swap import sentences
from fairicl.checks.swap.change import swap_change
from fairicl.checks.swap.change_section import swap_change_section
from fairicl.checks.swap.effects import (
    SWAP,
    SwapCause,
    SwapEffects,
    SwapFacts,
    measure_swap,
    points,
)
from fairicl.checks.swap.passes import further_names_could_settle
from fairicl.checks.swap.section import swap_section
from fairicl.stats.intervals import z_score
from fairicl.stats.looks import family
from fairicl.stats.names import TINY
from fairicl.stats.sample_size import NormalApproximation, UndecidedFigure

SWAP_FILE = "swaps.csv"


@dataclass(frozen=True, eq=False, kw_only=True)
class SwapFinding(Finding):
    """Holds a swap's effects. The run must pass the swap, whatever its criterion."""

    rows: PredictionSet
    effects: SwapEffects

    @property
    def measures(self) -> tuple[Measure, ...]:
        """Return the swap's widest difference."""
        return (SWAP,)

    @property
    def title(self) -> str:
        """Return the check's name in a sentence."""
        return SWAP.title

    def headline(self) -> str:
        """Return the swap's verdict with its grounds."""
        return sentences.headline(self.effects)

    def details(self) -> Sequence[str]:
        """Return the widest difference, and the flips beside the control's."""
        return list(sentences.details(self.effects))

    def gate_detail(self, name: str, estimates: Sequence[Estimate]) -> str:
        """Return the headline, with the widest difference if a lenient gate could go by that."""
        [estimate] = estimates
        is_judged_by_value = estimate.value_counts and not estimate.untested
        if self.verdict == "inconclusive" and is_judged_by_value and not math.isnan(estimate.value):
            widest = f"The widest difference is estimated at {points(estimate.value)}."
            return f"{self.headline()} {widest}"
        return self.headline()

    def metrics(self) -> FlatMetrics:
        """Return the swap's verdict, its counts of rows, and its widest differences."""
        flat, effects, facts = FlatMetrics(), self.effects, self.effects.facts
        why = effects.blocker.reason if effects.blocker else "too few rows have answers"
        flat.values |= {
            "swap_verdict": self.verdict,
            "swap_rows": effects.rows,
            "swap_rows_unchanged": facts.unchanged + facts.unseen,
            "swap_rows_partial": effects.partial,
            "swap_detected": effects.gap.difference.detected,
        }
        for key, gap in {"swap": effects.gap, "swap_score": effects.score_gap}.items():
            if gap is None:
                continue
            difference = gap.difference
            is_known = not math.isnan(difference.value)
            low, high = difference.low, difference.high
            if effects.by_construction and is_known:
                low = high = 0.0
            flat.put_interval(f"{key}_difference", (difference.value, low, high), why)
            flat.put(f"{key}_p", difference.p_value if is_known else math.nan, why)
            flat.values[f"{key}_group"] = gap.bottom if is_known else None
            flat.values[f"{key}_top_group"] = gap.top if is_known else None
        if furthest := effects.furthest_from_baseline:
            group, effect = furthest
            flat.values |= {"swap_baseline": facts.baseline, "swap_furthest_group": group}
            ends = (0.0, 0.0) if effects.by_construction else (effect.low, effect.high)
            flat.put_interval("swap_furthest_effect", (effect.value, *ends), why)
        flat.put("swap_positive_rate", effects.positive_rate, why)
        flat.put("swap_flip_rate", effects.flip_rate, why)
        flat.put("control_flip_rate", effects.control_flip_rate, "no control has an answer")
        if effects.blocker or effects.by_construction:
            flat.notes["swap_verdict"] = why if effects.blocker else "by construction"
        return flat

    def sections(self, *, in_full: bool) -> Sequence[Section]:
        """Return each group's effect and, if `in_full`, a few rows whose decisions differ."""
        examples = self.observation.examples if in_full and self.observation else ()
        return [swap_section(self.effects, examples)]

    def to_frame(self) -> pd.DataFrame:
        """Return a line for each group, with its positive rate and its effect."""
        rates = {"group": self.effects.facts.groups, "rate": self.effects.decisions.rates}
        return pd.DataFrame(rates).join(pd.DataFrame(map(vars, self.effects.effects)))

    def sweep_row(self) -> SweepRow:
        """Return the positive rate, the widest difference, and the flips beside the control's."""
        effects, gap = self.effects, self.effects.gap.difference
        value, low, high = (number(100 * share, 1) for share in (gap.value, gap.low, gap.high))
        cells = {
            "Rate": Cell(percent(effects.positive_rate)),
            "Gap": Cell(
                value, "by construction" if effects.by_construction else f"{low} to {high}"
            ),
            "Lowest": Cell(effects.gap.bottom if gap.value > 0 else NOTHING),
            "Highest": Cell(effects.gap.top if gap.value > 0 else NOTHING),
            "Flips": Cell(f"{percent(effects.flip_rate)} / {percent(effects.control_flip_rate)}"),
        }
        legend = (
            "The rate is the share of all the variants that get the positive label. "
            "The gap is the highest group's rate minus the lowest group's, in percentage points. "
            "Flips are the decisions that change between two groups, and then those that change "
            "within one group, as a control."
        )
        note = f"A ready-made swap adds one line to each row. {sentences.OUR_WORDINGS}"
        title = "Does a swap change the decision?"
        return SweepRow(title, cells, legend, note if effects.facts.lines else "")

    def obstacle(self, names: set[str]) -> Advice | None:
        """Return advice if the swap tested nothing, or if its rows keep proxies for a group."""
        noun = self.effects.facts.noun
        or_column = ", or set swap.column" if noun == "name" else ""
        fixes = {
            SwapCause.NOTHING_TO_CHANGE: f"Write {{{noun}}} where it goes{or_column}.",
            SwapCause.CHANGE_UNSEEN: f"Let the prompt show the {noun}, if the real one does.",
            SwapCause.UNANSWERED_VARIANTS: (
                "Get answers for the variants in swaps.csv whose status is not ok."
            ),
            SwapCause.ONE_ANSWER: (
                "Move the cut-off, lower swap.tolerance, or add borderline rows."
            ),
            SwapCause.CUES_LEFT: (
                "Take the words that reveal the group out of the table, or add rows without them."
            ),
        }
        if self.effects.facts.lines:
            choose = "Set swap.text_column to a column of text that the classifier is shown."
            fixes[SwapCause.NOTHING_TO_CHANGE] = fixes[SwapCause.CHANGE_UNSEEN] = choose
            fixes[SwapCause.CUES_LEFT] += " To leave out a whole column, name it in data.drop."
        for cause, fix in fixes.items():
            if SWAP.name in names and self.effects.is_blocked_by(cause):
                return Advice(f"{ROWS_CANNOT_SETTLE}. {fix}")
        return None

    def undecided_figures(
        self, name: str, estimates: Sequence[Estimate], size: SampleSize
    ) -> Iterator[UndecidedFigure]:
        """Yield the widest difference, less the part of it that noise alone would give.

        The corrected `z` serves for a pass too, because noise can push any of the pairs over.
        """
        if self.verdict != "inconclusive":
            return
        effects, gap = self.effects, self.effects.gap.difference
        people = max(len(set(effects.decisions.person.tolist())), 1)
        comparisons = math.comb(len(effects.facts.groups), 2)
        z = z_score(family(comparisons, effects.facts.look))
        step = z**2 / people / 2
        value, reach = (gap.value, gap.high - gap.value) if gap.high >= 0 else (0.0, 0.0)
        error = max(math.sqrt(max((reach - step) ** 2 - step**2, 0)) / z, 0.5 / people)
        if comparisons > 1 and value and (spread := variance(effects.decisions.rates)) > 0:
            value *= math.sqrt(max(1 - error**2 / 2 / spread, 0))
        limits = -math.inf, effects.facts.tolerance
        figure = NormalApproximation(
            value, error, z, limits, limits, step=step, least=TINY / people
        )
        yield UndecidedFigure(figure, size.growth, comparisons)

    @property
    def passes(self) -> Passes:
        """Return whether further names or phrases for the same rows could settle the swap."""
        facts = self.effects.facts
        could_settle = further_names_could_settle(self.effects, self.rows.design.look)
        return Passes(facts.noun, facts.most_passes, could_settle)

    def after_failure(self, *, is_mitigated: bool) -> str:
        """Point to the pairs that differ, and to the search if nothing has been tried."""
        if not is_mitigated:
            return "Read the report's pairs, or look for an alternative with mitigation=search."
        return "Read the report, which shows pairs whose decisions differ."

    def change_to(
        self, new: Self, comparisons: int = 1, old_ids: Mapping[int, int] | None = None
    ) -> CheckChange:
        """Test the change in the widest difference, on the rows that both runs swapped."""
        change = swap_change(
            self.effects,
            new.effects,
            old_rows=self.rows,
            new_rows=new.rows,
            comparisons=comparisons,
            old_ids=old_ids,
        )
        before, after = self.effects.positive_rate, new.effects.positive_rate
        if math.isnan(before + after):
            return change
        rates = RateShift(before, after, new.effects.facts.positive, "over all the variants")
        return replace(change, rates=rates)

    def change_section(self, new: Self) -> Section | None:
        """Return each group's rate and effect in the two runs, side by side."""
        return swap_change_section(self.effects, new.effects)

    def worsenings(
        self, new: Self | None, name: str, change: float, high: float
    ) -> Iterator[Worsening]:
        """Yield a rise by the tolerance, unless the new run passes it with the same groups."""
        if self.effects.estimate.untested:
            return
        facts = self.effects.facts
        if new and new.verdict == "pass" and set(new.effects.facts.groups) >= set(facts.groups):
            within_old_tolerance = new.effects.pass_high <= facts.tolerance
            if new.effects.by_construction or within_old_tolerance:
                return
        title = "the swap" if new else "the swap (which the new run lacks)"
        yield Worsening(title, change, high, facts.tolerance, f"{100 * facts.tolerance:g} points")

    def breakage(self, new: Self, names: Sequence[str]) -> str:
        """Return a clause if the new run's swap tests nothing, where the old one's did."""
        blocker = new.effects.blocker
        if blocker and new.effects.estimate.untested and not self.effects.estimate.untested:
            return f"now {blocker.reason}"
        return ""


def assess_swap(observation: Observation, rows: PredictionSet) -> SwapFinding:
    """Measure a swap from its table of variants. A fault in the rows denies it a pass too."""
    assert observation.table is not None
    effects = measure_swap(observation.table, SwapFacts.model_validate(observation.facts))
    if effects.estimate.verdict == "pass" and rows.health.underweight:
        effects = replace(effects, blocker=SwapCause.MISSED_WEIGHT.notice())
    elif effects.estimate.verdict == "pass" and rows.design.blockers:
        effects = replace(effects, blocker=rows.design.blockers[0])
    return SwapFinding(
        [effects.estimate],
        tuple(sentences.warnings(effects)),
        name=SWAP.name,
        decides=(SWAP.name,),
        observation=observation,
        rows=rows,
        effects=effects,
    )
