"""Decides which of a result's ratios are searched for a failure that pooling hides."""

from fairicl.checks.attributes.finding import groupings
from fairicl.checks.estimate import verdict_of
from fairicl.checks.strata.hidden import hidden_failure
from fairicl.checks.strata.ratios import stratified_metrics
from fairicl.data.factors import FactorColumns
from fairicl.notices import Notice
from fairicl.results.gate import GateSpec
from fairicl.results.result import Result


def hidden_failures(result: Result, columns: FactorColumns, gate: GateSpec) -> list[Notice]:
    """Return a blocker if the verdict or the gate might pass a ratio that fails within a column."""
    if not result.design.has_criterion:
        return []
    in_verdict = () if result.verdict.outcome == "fail" else result.verdict.deciding
    metrics = [
        name
        for name in stratified_metrics(labelled=result.labelled)
        if name in (*in_verdict, *gate.metrics) and verdict_of(result.estimates(name)) != "fail"
    ]
    blocker = hidden_failure(groupings(result, result.findings), metrics, columns)
    return [blocker] if blocker else []
