"""Whether a rule or a mitigation changed the swap effect, against the run without it."""

from collections.abc import Sequence

from fairicl.checks.swap.change import SwapChange, swap_change
from fairicl.checks.swap.effects import Swaps
from fairicl.comparison.pairing import apart_from
from fairicl.comparison.study import Entry
from fairicl.results.record import RunRecord

_REMEDIES = ("fairness", "mitigation")


def swap_effects(entries: Sequence[Entry]) -> dict[Entry, tuple[Entry, SwapChange]]:
    """Each run's baseline and change. The tests against one baseline are one family."""
    swapped = {e: e.record.result for e in entries if e.record.result and swaps_of(e.record)}
    baselines = {entry: found for entry in swapped if (found := _baseline(entry, list(swapped)))}
    families = list(baselines.values())
    return {
        entry: (baseline, swap_change(swapped[baseline], swapped[entry], families.count(baseline)))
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
