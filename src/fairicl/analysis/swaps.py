"""Whether a rule or a mitigation changed the swap effect, against the run without it."""

from collections.abc import Sequence
from dataclasses import dataclass

from fairicl.analysis.pairing import apart_from
from fairicl.analysis.runs import RunRecord
from fairicl.analysis.study import Entry
from fairicl.metrics.names import NOT_TESTED, TINY
from fairicl.metrics.swaps import Swaps, paired_decisions
from fairicl.metrics.swaps_paired import Difference, widest_change

_REMEDIES = ("fairness", "mitigation")


@dataclass(frozen=True)
class SwapEffect:
    baseline: Entry
    change: Difference | None
    """In the widest difference between two groups, so below zero is fairer."""
    note: str = ""
    """Why there is no test."""

    @property
    def outcome(self) -> str:
        if self.change is None:
            return NOT_TESTED
        if not self.change.detected:
            return "no detectable change"
        return "better" if self.change.value < 0 else "worse"


def swap_effects(entries: Sequence[Entry]) -> dict[Entry, SwapEffect]:
    """For each swap run that has a baseline. The tests against one baseline are one family."""
    swapped = {entry: swaps for entry in entries if (swaps := swaps_of(entry.record))}
    baselines = {entry: found for entry in swapped if (found := _baseline(entry, list(swapped)))}
    families = list(baselines.values())
    return {
        entry: _effect(baseline, swapped[baseline], swapped[entry], families.count(baseline))
        for entry, baseline in baselines.items()
    }


def swaps_of(record: RunRecord) -> Swaps | None:
    return record.result.swaps if record.result and record.finished else None


def _baseline(entry: Entry, entries: Sequence[Entry]) -> Entry | None:
    """The plainest run that is this one less its rule, its mitigation or both."""

    def remedies(one: Entry) -> set[tuple[str, str]]:
        settings = one.record.info.settings
        return {(key, settings[key]) for key in _REMEDIES if settings.get(key, "none") != "none"}

    def rest(one: Entry) -> tuple[str, str]:
        info = one.record.info
        # A mitigation may take some rows to be fitted on. The rows that both tested are paired.
        return apart_from(info.settings, *_REMEDIES, "rule", "split"), info.data_digest

    plainer = [
        one for one in entries if remedies(one) < remedies(entry) and rest(one) == rest(entry)
    ]
    return min(plainer, key=lambda one: len(remedies(one)), default=None)


def _effect(baseline: Entry, before: Swaps, after: Swaps, tests: int) -> SwapEffect:
    # Rejecting everyone, or refusing one group, is no way to close a gap.
    for whose, swaps in (("in its baseline, ", before), ("", after)):
        if swaps.untested:
            return SwapEffect(baseline, None, whose + swaps.reason)
    shared = set(before.trials["row_id"]) & set(after.trials["row_id"])
    if len(shared) < TINY:
        return SwapEffect(baseline, None, f"it shares under {TINY} rows with its baseline")
    old, new = (
        paired_decisions(
            trials[trials["row_id"].isin(shared) & (trials["control"] == "false")],
            before.setup.groups,
        )
        for trials in (before.trials, after.trials)
    )
    return SwapEffect(baseline, widest_change(old, new, tests))
