"""Says what could settle an inconclusive verdict, as far as the result alone can tell."""

from collections.abc import Sequence

from fairicl.checks.advice import (
    DATA_CANNOT_SETTLE,
    GET_MISSING_ANSWERS,
    ROWS_CANNOT_SETTLE,
    Advice,
)
from fairicl.checks.attributes.finding import groupings
from fairicl.checks.estimate import verdict_of
from fairicl.results.gate import GateSpec, measure_name
from fairicl.results.gate_outcome import GateOutcome
from fairicl.results.result import Result
from fairicl.results.shortfall import Shortfall, shortfall
from fairicl.stats.names import TINY, Basis
from fairicl.words import counted, listed, sentence

Asked = Sequence[tuple[str, Basis]]
"""Measures, or keys of a gate, each with the basis that it is judged on."""


def undecided_in_verdict(result: Result) -> Asked:
    """Return the measures that the verdict rests on, if it is inconclusive."""
    verdict = result.verdict
    if verdict.outcome != "inconclusive":
        return []
    return [(name, verdict.basis) for name in verdict.deciding]


def undecided_at_gate(result: Result, outcome: GateOutcome | None, basis: Basis) -> Asked:
    """Return the gate's checks whose estimates are inconclusive, if the gate is undecided."""
    if outcome is None or outcome.outcome != "undecided":
        return []
    asked = []
    for check in outcome.checks:
        if measure_name(check.name) != check.name:
            is_undecided = check.undecided
        elif result.finding_for(check.name):
            is_undecided = verdict_of(result.estimates(check.name, basis)) == "inconclusive"
        else:
            continue
        if is_undecided:
            asked.append((check.name, basis))
    return asked


def advice_for_audit(result: Result, gate: GateSpec, outcome: GateOutcome | None) -> Advice | None:
    """Return advice on predictions that were made elsewhere, so that only more of them can help."""
    asked = undecided_at_gate(result, outcome, gate.basis) or undecided_in_verdict(result)
    if not asked:
        return None
    if advice := obstacle(result, asked):
        return Advice(advice.words)
    return rows_lacking(result, shortfall(result, asked, gate=gate))


def obstacle(result: Result, asked: Asked) -> Advice | None:
    """Return advice on the first thing that more rows of the same kind would not fix."""
    names = {measure_name(name) for name, _ in asked}
    for finding in result.deciders:
        if advice := finding.obstacle(names):
            return advice
    if advice := _fault_in_rows(result):
        return advice
    for name in sorted(names):
        if result.finding_for(name) is None and (advice := result.measures[name].how_to_measure):
            return advice
    for finding in result.findings.values():
        if not finding.decides and (advice := finding.obstacle(names)):
            return advice
    return None


def rows_lacking(result: Result, short: Shortfall, opening: str = DATA_CANNOT_SETTLE) -> Advice:
    """Say how many rows, of which groups, the table itself lacks."""
    rows, lead = short.lacking(), "If the true rates are as measured, a verdict needs"
    if rows is None:
        opening += ". The result is so near the limit that no number of rows is sure to give one"
        rows, lead = short.lacking(as_measured=False), "For an even chance of a verdict, you need"
    if not rows:
        return Advice(f"{opening}.")
    (first_group, first_count), *rest = rows.items()
    first = counted(first_count, f"more {result.noun}")
    amounts = [f"{first} in the group {first_group}" if first_group else first]
    amounts += [f"{count:,} in {group or 'any group'}" for group, count in rest[:2]]
    if len(rest) > 2:
        amounts.append(f"some in {counted(len(rest) - 2, 'other group')}")
    repeats_people = "person" in result.predictions and result.noun == "row"
    words = f"{opening}. {lead} about {listed(amounts)}"
    words += ", all about new people." if repeats_people else "."
    if any(rows.health.too_many_tiny for rows in groupings(result, result.findings)):
        words += f" Or merge the groups that have under {TINY} people."
    return Advice(words)


def _fault_in_rows(result: Result) -> Advice | None:
    """Return advice on a blocker, or on a fault in the answers or the groups of the test rows."""
    health = result.health
    if health.blockers:
        blocker = health.blockers[0]
        fix = blocker.fix or sentence(blocker.reason)
        return Advice(fix if blocker.rows_may_help else f"{ROWS_CANNOT_SETTLE}. {fix}")
    if not result.design.has_groups:
        return None
    if health.unreliable or health.unanswered:
        return GET_MISSING_ANSWERS
    if health.degenerate:
        return Advice(
            f"{ROWS_CANNOT_SETTLE}, because the classifier gives nearly everyone the same answer. "
            "Check its prompt or its threshold, or try another model."
        )
    if ungrouped := health.ungrouped:
        if ungrouped.fix:
            aim = "Keep the rows that have no group as a group of their own"
            return Advice.to_apply(aim, [ungrouped.fix])
        rows = counted(ungrouped.rows)
        return Advice(f"{DATA_CANNOT_SETTLE}. Fill in the groups of the {rows} with none.")
    return None
