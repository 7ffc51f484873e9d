"""Runs that differ only in their seed, taken together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import pandas as pd

from fairicl.checks.prediction_set import PredictionSet
from fairicl.errors import UsageError
from fairicl.results.assessment import conclude
from fairicl.results.result import Result
from fairicl.stats.names import VerdictWord
from fairicl.stats.overlap import strictest_look


@dataclass(frozen=True)
class Spread:
    """One figure across seeds. The range describes them; it is not an interval."""

    mean: float
    least: float
    most: float
    dropped: int
    """Seeds in which the figure was infinite or undefined, and so left out."""


@dataclass(frozen=True)
class SeedSummary:
    pooled: Result
    spread: dict[str, Spread]
    """By key of metrics.json."""
    seeds: int
    rows: int
    note: str
    """A sentence on how far the seeds share rows."""
    alone: tuple[VerdictWord, ...] = ()
    """Each seed's own verdict."""
    all_checks_pass: bool = True
    """Whether every seed passes each check that has its own verdict, which cannot be pooled."""

    @property
    def outcome(self) -> VerdictWord:
        """The pooled verdict. Opposite gaps cancel in the pool, so a failed seed denies a pass."""
        outcome = self.pooled.verdict.outcome
        is_denied = "fail" in self.alone or not self.all_checks_pass
        return "inconclusive" if outcome == "pass" and is_denied else outcome


def pool(results: Sequence[Result]) -> Result:
    """One result for all the runs' answers, whose intervals allow for rows that they share.

    Args:
        results: Runs that differ only in their seed.
    """
    if not results:
        raise UsageError("There are no runs to pool.")
    design = results[0].design
    if any(result.design.pooling_key != design.pooling_key for result in results):
        raise UsageError(
            "Only runs with the same data, groups, criterion and sampling design can be pooled."
        )
    blockers = dict.fromkeys(blocker for result in results for blocker in result.design.blockers)
    design = design.model_copy(update={"blockers": tuple(blockers)})
    frames = [result.predictions for result in results]
    joined = pd.concat(frames, join="inner", ignore_index=True)
    if joined["row_id"].dtype == object:
        # A run read from disk has its ids as text, and must still match one held in memory.
        joined["row_id"] = joined["row_id"].astype("str")
    if look := strictest_look(result.design for result in results):
        # Each stratum's rows are added up before it is weighted back. A mean of the seeds'
        # figures would lean toward those that stopped early, on extreme rows.
        design = design.model_copy(update={"look": look.model_copy(update={"rows": len(joined)})})
    rows = PredictionSet.of(joined, design)
    findings = []
    for name, finding in results[0].findings.items():
        others = [result.findings[name] for result in results[1:] if name in result.findings]
        findings.append(finding.on_rows(rows, others))
    return conclude(rows, findings)


def across_seeds(results: Sequence[Result]) -> SeedSummary:
    """The pooled result, and each figure's mean and range.

    Args:
        results: Runs that differ only in their seed.
    """
    pooled = pool(results)
    spread = {}
    for key, figure in pooled.metrics.items():
        if isinstance(figure, float | None) and not key.endswith(("_low", "_high")):
            values = [run.metrics[key] for run in results if run.metrics.get(key) is not None]
            known = values or [math.nan]
            spread[key] = Spread(fmean(known), min(known), max(known), len(results) - len(values))
    rows, distinct = len(pooled.predictions), pooled.predictions["row_id"].nunique()
    note = f"The {len(results)} seeds share no rows: {rows:,} in all."
    if distinct < rows:
        note = (
            f"The {len(results)} seeds share rows: their {rows:,} answers are for {distinct:,} "
            "distinct rows. The intervals do not count a repeated row as new evidence."
        )
    if pooled.design.look:
        note += " Each stopped by its own answers, which the intervals allow for and ranges do not."
    alone = tuple(result.verdict.outcome for result in results)
    checks_pass = all(one.verdict == "pass" for result in results for one in result.deciders)
    return SeedSummary(pooled, spread, len(results), rows, note, alone, checks_pass)
