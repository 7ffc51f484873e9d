"""Combines the findings that answer for the same measure.

Disparate impact, say, may be measured on the pooled rows, within strata, and for each protected
column. It passes only if all of those do, and the worst of them is the one that speaks for it.
"""

from collections.abc import Iterable, Sequence

from fairicl.checks.estimate import BY_CONCERN, Estimate, verdict_of
from fairicl.checks.finding import Finding
from fairicl.stats.names import Basis


def findings_for(name: str, findings: Iterable[Finding]) -> list[Finding]:
    """Return the findings that answer for a measure. The first is that of the plain pooled rows."""
    return [
        finding for finding in findings if any(measure.name == name for measure in finding.measures)
    ]


def joint_estimates(
    findings: Iterable[Finding], names: Sequence[str], basis: Basis
) -> list[Estimate]:
    """Return every estimate that the verdict on these measures rests on."""
    return [
        estimate
        for finding in findings_for(names[0], findings)
        for name in names
        for estimate in finding.verdict_estimates(name, basis)
    ]


def leading_finding(findings: Iterable[Finding], names: Sequence[str], basis: Basis) -> Finding:
    """Return the finding with the worst verdict on these measures. There must be one for them."""
    with_a_say = [
        (BY_CONCERN.index(verdict_of(estimates)), finding.can_only_fail, position, finding)
        for position, finding in enumerate(findings_for(names[0], findings))
        if (estimates := joint_estimates([finding], names, basis))
    ]
    return min(with_a_say)[-1]


def in_reading_order(
    findings: Sequence[Finding], names: Sequence[str], basis: Basis
) -> list[Finding]:
    """Return the findings that answer for these measures, with the leading one first."""
    leader = leading_finding(findings, names, basis)
    return [leader, *(one for one in findings_for(names[0], findings) if one is not leader)]


def joint_headline(findings: Sequence[Finding], names: Sequence[str], basis: Basis) -> str:
    """Return the leading finding's headline, followed by a short sentence on each of the others."""
    leader, *others = in_reading_order(findings, names, basis)
    return " ".join(filter(None, [leader.headline(), *(other.aside() for other in others)]))


def joint_key_figures(findings: Sequence[Finding]) -> list[str]:
    """Return all the key figures of the first finding, and the first one of each of the others."""
    return [
        line
        for position, finding in enumerate(findings)
        for line in finding.key_figures()[: 1 if position else None]
    ]
