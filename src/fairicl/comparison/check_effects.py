"""Tests whether a rule or a mitigation changed a check's own figure, against the run without it."""

from collections.abc import Sequence
from typing import NamedTuple

from fairicl.checks.change import CheckChange
from fairicl.checks.finding import Finding
from fairicl.comparison.pairing import choose_baselines
from fairicl.comparison.study import Entry

_REMEDIES = ("fairness", "mitigation")


class CheckEffect(NamedTuple):
    """Holds the change in a check's figure from a plainer run to a run with a remedy."""

    baseline: Entry
    change: CheckChange


def deciding_findings(entries: Sequence[Entry]) -> dict[str, dict[Entry, Finding]]:
    """Return the finished runs' findings that have a verdict of their own, by check and run."""
    findings: dict[str, dict[Entry, Finding]] = {}
    for entry in entries:
        if entry.record.result and entry.record.finished:
            for finding in entry.record.result.deciders:
                findings.setdefault(finding.name, {})[entry] = finding
    return findings


def check_effects(findings: dict[Entry, Finding]) -> dict[Entry, CheckEffect]:
    """Compare each run with the plainest run that is the same but for its rule or mitigation.

    The tests against one baseline are one family, and are corrected for their number.
    """
    entries = list(findings)
    settings = [entry.record.info.settings_and_data for entry in entries]
    remedies = [
        {(key, run[key]) for key in _REMEDIES if run.get(key, "none") != "none"} for run in settings
    ]

    def preference(run: int, candidate: int) -> float | None:
        return len(remedies[candidate]) if remedies[candidate] < remedies[run] else None

    # A mitigation may take some rows to be fitted on. The rows that both runs tested are paired.
    baselines = choose_baselines(settings, (*_REMEDIES, "rule", "split"), preference)
    effects = {}
    for entry, position in zip(entries, baselines, strict=True):
        if position is not None:
            baseline = entries[position]
            change = findings[baseline].change_to(findings[entry], baselines.count(position))
            effects[entry] = CheckEffect(baseline, change)
    return effects
