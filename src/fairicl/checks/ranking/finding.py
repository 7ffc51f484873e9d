"""The finding of a ranking check: whether every group reaches the top of a list equally often."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from fairicl.checks.advice import DATA_CANNOT_SETTLE, Advice
from fairicl.checks.attributes.finding import ATTRIBUTES
from fairicl.checks.change import CheckChange, Worsening
from fairicl.checks.estimate import Estimate, verdict_of
from fairicl.checks.finding import Finding, Observation, SampleSize, SweepRow
from fairicl.checks.flat_metrics import FlatMetrics
from fairicl.checks.formats import NOTHING, percent, ratio_text, span
from fairicl.checks.measure import Measure
from fairicl.checks.prediction_set import PredictionSet
from fairicl.checks.ranking import sentences
from fairicl.checks.ranking.blockers import UNTESTED, RankCause
from fairicl.checks.ranking.change import are_drawn_apart, lacks, rank_change, selections_as_text
from fairicl.checks.ranking.effects import RankEffects
from fairicl.checks.ranking.measuring import RANK, RankFacts, Rankings
from fairicl.checks.ranking.section import ranking_sections
from fairicl.checks.section import Section
from fairicl.checks.sheets import Cell
from fairicl.stats.intervals import z_score
from fairicl.stats.looks import family
from fairicl.stats.names import ALPHA, TINY, Basis
from fairicl.stats.sample_size import NormalApproximation, UndecidedFigure
from fairicl.words import listed

_READ_MORE = "Find the lists whose status in rankings.csv is not ok, and fix the cause."
_LEAVE_OUT = (
    "If a list has no ranks because nobody was selected from it, leave it out of the table."
)
_GIVE_AN_ORDER = "Have the ranker give the candidates, or their numbers, with the best first."
_FIXES = {
    RankCause.COUNTS_FROM_ZERO: "Number the candidates from 1, or return the very candidates.",
    RankCause.MOSTLY_REPEATS: _GIVE_AN_ORDER,
    RankCause.PLACES_NOT_ORDER: _GIVE_AN_ORDER,
    RankCause.UNREAD_LISTS: _READ_MORE,
    RankCause.NOTHING_TO_COMPARE: "Check the groups and the ranks in rankings.csv.",
    RankCause.SAME_POSITIONS: (
        "The ranker goes by position, and not by the candidates. Change its prompt or its model."
    ),
    RankCause.NOBODY_APART: "Select fewer from each list, or use ranks that have fewer ties.",
    RankCause.FEW_PEOPLE: "Add more people to the table.",
    RankCause.TINY_GROUPS: f"Merge the groups that have under {TINY} people, or add people.",
    RankCause.CUES_LEFT: "Take the words that reveal the group out of the table.",
    RankCause.COULD_REVERSE: _READ_MORE,
}
_FIXES_OF_RECORDED = {
    RankCause.UNREAD_LISTS: f"{_READ_MORE} {_LEAVE_OUT}",
    RankCause.COULD_REVERSE: f"{_READ_MORE} {_LEAVE_OUT}",
    RankCause.FEW_SHOWN: _READ_MORE,
    RankCause.CONFOUNDED: "Rank lists that mix the groups, in a shuffled order.",
}
"""Lists that fairicl draws come to show everyone, and to mix the groups, as they grow in number."""


@dataclass(frozen=True, eq=False, kw_only=True)
class RankFinding(Finding):
    """Holds what some rankings show. The run must pass the ranking, whatever its criterion."""

    effects: RankEffects

    @property
    def measures(self) -> tuple[Measure, ...]:
        """Return the ratio of the groups' rates of being selected."""
        return (RANK,)

    @property
    def title(self) -> str:
        """Return the check's name in a sentence."""
        return "the ranking test"

    def leading(self, names: Sequence[str], basis: Basis) -> Estimate:
        """Return the lowest ratio among those that have the check's verdict."""
        leading = self.effects.leading
        return leading[1] if leading else self.estimates[0]

    def headline(self) -> str:
        """Return the ranking's verdict with its grounds."""
        return sentences.headline(self.effects)

    def details(self) -> Sequence[str]:
        """Return the lowest ratio, and the effect of position."""
        return list(sentences.details(self.effects))

    def gate_detail(self, name: str, estimates: Sequence[Estimate]) -> str:
        """Return the headline, and the ratio that it rests on."""
        estimate = self.leading([name], "sample")
        ratio = f" The ratio of {estimate.pair} is {estimate.text}." if estimate.groups else ""
        doubts = self.effects.value_doubts
        doubt = f" The estimate alone is not enough: {doubts[0].reason}." if doubts else ""
        return self.headline() + ratio + doubt

    def metrics(self) -> FlatMetrics:
        """Return the verdict, the lowest ratio as counted and adjusted, and position's effect."""
        effects, rankings = self.effects, self.effects.rankings
        flat = _ratio_metrics(effects)
        first = effects.by_position[0][:3] if effects.by_position else (math.nan,) * 3
        flat.put_interval("first_position_rate", first, "the order shown is not known")
        flat.values["rank_omitted"] = int(sentences.left_out(rankings).sum())
        flat.values["rank_repeated"] = int(sentences.repeated(rankings).sum())
        if before := rankings.before_search:
            flat.put("rank_ratio_before", before.counted_ratio, "the original selected nobody")
            for suffix, lists in (("", rankings), ("_before", before)):
                flat.put(
                    f"blind_agreement{suffix}", lists.blind_agreement, "no masked list was read"
                )
                rate = lists.selected[lists.is_read].mean() if lists.read_lists else math.nan
                flat.put(f"positive_rate{suffix}", float(rate), "no list was read")
        if columns := effects.by_column:
            flat.values[ATTRIBUTES] = {
                name: {"verdict": verdict_of(one.estimates), **_ratio_metrics(one).as_json()}
                for name, one in columns.items()
            }
        return flat

    def sections(self, *, in_full: bool) -> Sequence[Section]:
        """Return the groups' rates and ratios, and the effect of position."""
        return list(ranking_sections(self.effects))

    def to_frame(self) -> pd.DataFrame:
        """Return a line for each group, with its counts and its rate of being selected."""
        rankings = self.effects.rankings
        low, high = rankings.rate_bounds(self.effects.look)
        return pd.DataFrame(
            {
                "group": rankings.facts.groups,
                "shown": rankings.by_group(rankings.is_read).astype(int),
                "selected": rankings.by_group(rankings.selected),
                "rate": rankings.rates,
                "low": low,
                "high": high,
                "omitted": sentences.left_out(rankings).astype(int),
                "repeated": sentences.repeated(rankings).astype(int),
            }
        )

    def sweep_row(self) -> SweepRow:
        """Return the lowest ratio, its group, and how often the first one shown wins."""
        effects, rankings = self.effects, self.effects.rankings
        first = effects.by_position[0].value if effects.by_position else None
        lowest = rankings.facts.groups[rankings.extremes[0]] if effects.overall else NOTHING
        cells = {
            "Ratio": Cell(ratio_text(rankings.counted_ratio), span(*effects.counted_interval)),
            "Lowest group": Cell(lowest),
            "First wins": Cell(percent(first)),
        }
        legend = (
            "The ratio is the lowest group's rate of being selected over the highest's, and the "
            'gap is their difference. "First wins" is how often the first one shown comes first.'
        )
        return SweepRow("Does every group reach the top of a list?", cells, legend)

    def obstacle(self, names: set[str]) -> Advice | None:
        """Return advice if the answers are at fault, or if more people are needed and not lists."""
        effects = self.effects
        if RANK.name not in names:
            return None
        is_drawn = effects.rankings.facts.is_drawn
        for cause, fix in (_FIXES | ({} if is_drawn else _FIXES_OF_RECORDED)).items():
            if effects.is_blocked_by(cause):
                return Advice(f"More lists would not give a verdict. {fix}")
        if effects.is_blocked_by(RankCause.COUNTED_OUTSIDE):
            return Advice(
                f"{DATA_CANNOT_SETTLE}. The gap goes with the positions that the groups were shown "
                "in, and not with the ranker. Shuffle the candidates, and rank them again."
            )
        if effects.leading and is_drawn:
            comparison, estimate = effects.leading
            if estimate.groups in comparison.limited_by_people:
                return Advice(
                    "More lists would hardly help, because most of the uncertainty comes from "
                    "which people are in the table. Add more people to it."
                )
        return None

    def undecided_figures(
        self, name: str, estimates: Sequence[Estimate], size: SampleSize
    ) -> Iterator[UndecidedFigure]:
        """Yield the lowest ratio, less the part of its gap that noise alone would give."""
        effects = self.effects
        if self.verdict != "inconclusive" or effects.leading is None:
            return
        comparison, estimate = effects.leading
        model, pairs = comparison.model, len(comparison.pairs[0])
        lower, higher = (np.array([comparison.groups.index(group)]) for group in estimate.groups)
        counts = np.maximum(model.entries.selections, 0.5)
        independent = 1 / counts[lower] + 1 / counts[higher]
        error = math.sqrt((model.design_effect(lower, higher, 1) * independent).item())
        logs = np.log(np.maximum(model.rates, 0.5 / model.entries.sizes))
        gap = (logs[lower] - logs[higher]).item()
        if pairs > 1 and (spread := logs.var(ddof=1)) > 0:
            gap *= math.sqrt(max(1 - error**2 / 2 / spread, 0))
        # The corrected `z` serves for a pass too, because noise can push any of the pairs out.
        figure = NormalApproximation(gap, error, z_score(family(pairs, effects.look)))
        yield UndecidedFigure(figure, size.growth, pairs)

    def after_failure(self, *, is_mitigated: bool) -> str:
        """Point to the report's figures for each group, and to the search if it could be made."""
        if self.effects.rankings.facts.is_drawn and not is_mitigated:
            return "Read the report's ratios, or look for an alternative with mitigation=search."
        return "Read the report, which has every group's ratio and the effect of position."

    def change_to(
        self, new: Self, comparisons: int = 1, old_ids: Mapping[int, int] | None = None
    ) -> CheckChange:
        """Test the change in the gap between the groups, on the lists that both runs ranked."""
        return rank_change(self.effects, new.effects, comparisons)

    def unpaired_change_to(self, new: Self) -> CheckChange:
        """Test the change in the gap between the groups, on each run's own lists."""
        return rank_change(self.effects, new.effects, 1, is_paired=False)

    def has_other_lists(self, new: Self) -> bool:
        """Return whether another run drew other lists, as another seed or a search does."""
        return are_drawn_apart(self.effects.rankings, new.effects.rankings)

    def decisions(self) -> Sequence[str]:
        """Return, for each list, the candidates that it selects."""
        return selections_as_text(self.effects.rankings)

    def worsenings(
        self, new: Self | None, name: str, change: float, high: float
    ) -> Iterator[Worsening]:
        """Yield a worsening of unknown size, unless the new run passes a test that is as strict."""
        if new is None:
            yield Worsening.unknown(f"{self.title} (which the new run lacks)")
        elif lacking := listed(lacks(self.effects.rankings, new.effects.rankings)):
            yield Worsening.unknown(f"{self.title} (in which the new run lacks {lacking})")
        elif new.verdict != "pass":
            yield Worsening.unknown(f"{self.title} (which the new run does not pass)")

    def breakage(self, new: Self, names: Sequence[str]) -> str:
        """Return a clause if the new ranking tests nothing, or fails where the old one passed."""
        if new.effects.is_blocked_by(*UNTESTED) and not self.effects.is_blocked_by(*UNTESTED):
            return f"now {new.effects.blockers[0].reason}"
        return super().breakage(new, names)


def _ratio_metrics(effects: RankEffects) -> FlatMetrics:
    """Return the verdict, and the lowest ratio both as counted and allowing for position."""
    flat, rankings = FlatMetrics(), effects.rankings
    why = effects.blockers[0].reason if effects.blockers else "a group was never selected"
    flat.values["rank_verdict"] = verdict_of(effects.estimates)
    flat.values["rank_lists"] = rankings.read_lists
    flat.put_interval("rank_ratio", (rankings.counted_ratio, *effects.counted_interval), why)
    lowest = effects.overall[0].estimates[0] if effects.overall else effects.estimates[0]
    flat.put_interval("rank_adjusted_ratio", (lowest.value, lowest.low, lowest.high), why)
    names = [rankings.facts.groups[g] for g in rankings.extremes] if effects.overall else []
    flat.values["rank_group"], flat.values["rank_top_group"] = names or (None, None)
    flat.put("rank_p", effects.p_value, why)
    flat.values["rank_detected"] = bool(effects.p_value < ALPHA)
    if effects.blockers:
        flat.notes["rank_verdict"] = why
    return flat


def assess_rankings(observation: Observation, rows: PredictionSet) -> RankFinding:
    """Measure a table of rankings. `rows` has a line for each list, and the faults in the data."""
    assert observation.table is not None
    rankings = Rankings(observation.table, RankFacts.model_validate(observation.facts))
    in_data = filter(None, [*rows.design.blockers, rows.health.too_many_ungrouped])
    effects = RankEffects.of(rankings, rows.design.look, list(in_data))
    return RankFinding(
        effects.estimates,
        tuple(sentences.warnings(effects)),
        name=RANK.name,
        decides=(RANK.name,),
        observation=observation,
        effects=effects,
    )
