"""Pools and summarises runs that differ only in their seed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import pandas as pd

from fairicl.checks.finding import OPENINGS
from fairicl.checks.prediction_set import PredictionSet
from fairicl.errors import UsageError
from fairicl.results.assessment import conclude
from fairicl.results.result import Result
from fairicl.stats.names import VerdictWord, combine
from fairicl.stats.overlap import strictest_look


@dataclass(frozen=True)
class Spread:
    """Holds the mean and the range of one figure across seeds. The range is not an interval.

    `dropped` counts the seeds that are left out because their figure is infinite or undefined.
    """

    mean: float
    least: float
    most: float
    dropped: int


@dataclass(frozen=True)
class SeedSummary:
    """Holds what several seeds of one run show together.

    Attributes:
        pooled: The result of all the seeds' answers.
        spread: Each figure's mean and range, by its key in metrics.json.
        seeds: The number of seeds.
        rows: The number of their answers, with a row counted once for each seed that has it.
        note: Sentences on how far the seeds share rows.
        alone: Each seed's own verdict.
    """

    pooled: Result
    spread: dict[str, Spread]
    seeds: int
    rows: int
    note: str
    alone: tuple[VerdictWord, ...] = ()

    @property
    def outcome(self) -> VerdictWord:
        """Return the pooled verdict, or "inconclusive" if a single seed stands against a pass.

        Opposite gaps cancel in the pool, so a seed that fails alone denies a pass.
        """
        outcome = self.pooled.verdict.outcome
        return "inconclusive" if outcome == "pass" and "fail" in self.alone else outcome


def pool(results: Sequence[Result]) -> Result:
    """Return one result for all the runs' answers, whose intervals allow for shared rows.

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
    return _with_unpooled_checks(conclude(rows, findings), results)


def _with_unpooled_checks(pooled: Result, results: Sequence[Result]) -> Result:
    """Return a pooled result whose verdict allows for the checks that decide but cannot be pooled.

    Such a check passes if it passes in every run, and fails if it fails in every run.
    """
    deciders = [finding for result in results for finding in result.deciders]
    verdict = pooled.verdict
    for name, title in {finding.name: finding.title for finding in deciders}.items():
        verdicts = [finding.verdict for finding in deciders if finding.name == name]
        passed = verdicts.count("pass")
        if name not in pooled.findings and passed < len(results):
            own: VerdictWord = "fail" if verdicts.count("fail") == len(results) else "inconclusive"
            headline = f"{OPENINGS[own]} {title}: {passed} of the {len(results)} runs pass it."
            outcome = combine([verdict.outcome, own])
            verdict = replace(verdict, outcome=outcome, headline=f"{headline} {verdict.headline}")
    return replace(pooled, verdict=verdict, metrics=pooled.metrics | {"verdict": verdict.outcome})


def across_seeds(results: Sequence[Result]) -> SeedSummary:
    """Return the pooled result of several seeds, and each figure's mean and range.

    Args:
        results: Runs that differ only in their seed.
    """
    pooled = pool(results)
    spread = {
        key: _spread(key, results)
        for key, figure in pooled.metrics.items()
        if isinstance(figure, float | None) and not key.endswith(("_low", "_high"))
    }
    return SeedSummary(
        pooled=pooled,
        spread=spread,
        seeds=len(results),
        rows=len(pooled.predictions),
        note=_shared_rows_note(pooled, len(results)),
        alone=tuple(result.verdict.outcome for result in results),
    )


def _spread(key: str, results: Sequence[Result]) -> Spread:
    """Return the mean and the range of one figure of metrics.json, over the runs that define it."""
    values = [result.metrics[key] for result in results if result.metrics.get(key) is not None]
    if not values:
        return Spread(math.nan, math.nan, math.nan, dropped=len(results))
    return Spread(fmean(values), min(values), max(values), dropped=len(results) - len(values))


def _shared_rows_note(pooled: Result, seeds: int) -> str:
    """Return sentences that say whether the seeds share rows, and whether they stopped early."""
    rows, distinct = len(pooled.predictions), pooled.predictions["row_id"].nunique()
    if distinct < rows:
        note = (
            f"The {seeds} seeds share rows: their {rows:,} answers are for {distinct:,} "
            "distinct rows. The intervals do not count a repeated row as new evidence."
        )
    else:
        note = f"The {seeds} seeds share no rows: {rows:,} in all."
    if pooled.design.look:
        note += " Each stopped by its own answers, which the intervals allow for and ranges do not."
    return note
