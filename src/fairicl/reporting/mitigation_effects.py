"""Says what a run's mitigation changed, in sentences and in tables."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from fairicl.checks.built_in import BUILT_IN_MEASURES
from fairicl.checks.formats import number, p_value, percent, span
from fairicl.checks.sheets import Cell, Sheet
from fairicl.reporting.paired_tests import accuracy_change
from fairicl.reporting.run_facts import estimate_cell
from fairicl.results.record import RunRecord
from fairicl.results.result import Result
from fairicl.stats.counts import Counts
from fairicl.stats.names import PLACES
from fairicl.words import counted, listed

_LARGE_SELECTION_SHIFT = 0.1
_EFFECTS = {
    "better": "the mitigation made the decisions fairer",
    "worse": "the mitigation made the decisions less fair",
    "no detectable change": "the mitigation made no detectable change",
}
_UNTESTED = "the mitigation's effect was not tested"


def before_after_sheet(record: RunRecord) -> Sheet | None:
    """Return a table of a run's figures without and with its mitigation, if both are known."""
    before, after = record.unmitigated, record.result
    if before is None or after is None:
        return None
    accuracies = {"Accuracy": "accuracy"}
    if _population_accuracies(record):
        accuracies["Accuracy, population"] = "population_accuracy"
    rows = [
        [Cell(title), _accuracy_cell(before, key), _accuracy_cell(after, key)]
        for title, key in accuracies.items()
    ]
    # The intersections come last, after the protected columns that have to pass.
    for finding in sorted(after.findings.values(), key=lambda finding: finding.can_only_fail):
        if unmitigated := before.findings.get(finding.name):
            for title, old, new in finding.before_after_lines(unmitigated):
                rows.append([Cell(title), estimate_cell(old), estimate_cell(new)])
    return Sheet("", ("", "Before", "After"), rows)


def _accuracy_cell(result: Result, key: str) -> Cell:
    value, low, high = (result.metrics[key + end] for end in ("", "_low", "_high"))
    return Cell(number(value, 3), span(low, high, 3))


def _population_accuracies(record: RunRecord) -> list[float]:
    """Return the population's accuracy before and after, if the test set was balanced."""
    if not (record.unmitigated and record.result and record.result.design.balanced):
        return []
    both = [result.metrics["population_accuracy"] for result in (record.unmitigated, record.result)]
    return [] if None in both else both


def selection_shift(record: RunRecord, unmitigated: Result | None = None) -> str:
    """Return a sentence if a mitigation greatly changed how many unlabelled rows are selected.

    Without true labels there is no accuracy to show that a mitigation passes by saying yes to
    nearly everyone. `unmitigated` serves where the run has no decisions from before its mitigation.
    """
    unmitigated = record.unmitigated or unmitigated
    if unmitigated is None or record.result is None or record.result.labelled:
        return ""
    before, after = (
        Counts.total(result.counts.values()).selection_rate or 0.0
        for result in (unmitigated, record.result)
    )
    if abs(after - before) < _LARGE_SELECTION_SHIFT:
        return ""
    return (
        f"With the mitigation {after:.1%} of the rows get {record.result.design.classes[1]}, "
        f"against {before:.1%} without it."
    )


def effect_sentences(record: RunRecord) -> list[str]:
    """Return sentences on how the mitigation changed fairness and accuracy on the same rows."""
    sentences = [shift] if (shift := selection_shift(record)) else []
    if not record.mitigation_tests:
        return sentences
    for test, _, after in record.mitigation_tests:
        measures = [BUILT_IN_MEASURES[name] for name in test.metrics]
        if measures[0].is_group_rate:
            titles = listed(measure.short_title for measure in measures) + after.design.scope
            same = counted(test.rows, record.result.noun if record.result else "row")
            words = f"On the same {same}, {_EFFECTS.get(test.outcome, _UNTESTED)}, "
            words += f"going by {titles} {PLACES[record.fitted_on]}"
            if test.tested:
                words += f" ({p_value(test.p_adjusted, named=True)})"
            sentences.append(f"{words}. Note that {test.note}." if test.note else f"{words}.")
    if math.isfinite(test.accuracy_change):
        change = accuracy_change(test)
        words = f"The mitigation changed accuracy by {change.text} points"
        words += f" (95% interval {change.aside})"
        if both := _population_accuracies(record):
            words += f" {PLACES['sample']}, and from {percent(both[0])} to {percent(both[1])}"
            words += f" {PLACES['population']}"
        sentences.append(f"{words}.")
    return sentences


def trials_sheet(trials: Sequence[Mapping[str, Any]]) -> Sheet:
    """Return a table of what a mitigation tried on the calibration rows, with its choice marked."""
    keys = list(dict.fromkeys(key for trial in trials for key in trial))
    keys = [key for key in keys if any(trial.get(key) not in ("", None) for trial in trials)]
    keys.sort(key=lambda key: key != "name")
    rows = [
        [
            Cell(_trial_text(trial.get(key)), tone="marked" if trial.get("chosen") else "")
            for key in keys
        ]
        for trial in trials
    ]
    note = "These figures are from the calibration rows. Only the chosen trial was then tested."
    if "chance" in keys:
        note += " Chance is the estimated chance that a trial meets the criterion on new rows."
    return Sheet("", list(map(_trial_column, keys)), rows, notes=(note,))


def _trial_column(key: str) -> str:
    """Return the column name for a key of a trial, such as "TPR" for "tpr_ratio"."""
    name = key.removesuffix("_ratio")
    if name != key and name in BUILT_IN_MEASURES:
        return BUILT_IN_MEASURES[name].short_title
    return key.capitalize()


def _trial_text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return number(value, 3) if isinstance(value, float | None) else str(value)
