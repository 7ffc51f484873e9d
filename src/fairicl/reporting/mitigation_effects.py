"""Says what a run's mitigation changed, in sentences and in tables."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from fairicl.checks.built_in import BUILT_IN_MEASURES
from fairicl.checks.formats import number, p_value, percent, span
from fairicl.checks.overall_rates import BLIND_COLUMN, overall_rates, overall_rates_before
from fairicl.checks.rate_shift import caveat, rate_shift
from fairicl.checks.sheets import Cell, Sheet
from fairicl.notices import Notice
from fairicl.reporting.paired_tests import accuracy_change
from fairicl.reporting.run_facts import estimate_cell
from fairicl.results.record import RunRecord
from fairicl.results.result import Result
from fairicl.stats.names import PLACES, Basis
from fairicl.stats.overall import Interval
from fairicl.words import counted, listed

_RATE_TITLES = {
    "positive_rate": "Positive rate",
    "precision": "Precision",
    "blind_agreement": "Blind agreement",
}
_BLIND_AGREEMENT = (
    "Blind agreement is the share of the decisions that equal those of the original prompt with "
    "the group masked."
)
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
    accuracies = {"Accuracy": "accuracy"} if after.labelled else {}
    if _population_accuracies(record):
        accuracies["Accuracy, population"] = "population_accuracy"
    rows = [
        [Cell(title), _accuracy_cell(before, key), _accuracy_cell(after, key)]
        for title, key in accuracies.items()
    ]
    rows += _rate_rows(after)
    # The intersections come last, after the protected columns that have to pass.
    for finding in sorted(after.findings.values(), key=lambda finding: finding.can_only_fail):
        if unmitigated := before.findings.get(finding.name):
            for title, old, new in finding.before_after_lines(unmitigated):
                rows.append([Cell(title), estimate_cell(old), estimate_cell(new)])
    notes = [_BLIND_AGREEMENT] if BLIND_COLUMN in after.predictions else []
    return Sheet("", ("", "Before", "After"), rows, notes=notes)


def _accuracy_cell(result: Result, key: str) -> Cell:
    value, low, high = (result.metrics[key + end] for end in ("", "_low", "_high"))
    return Cell(number(value, 3), span(low, high, 3))


def _population_accuracies(record: RunRecord) -> list[float]:
    """Return the population's accuracy before and after, if the test set was balanced."""
    if not (record.unmitigated and record.result and record.result.design.balanced):
        return []
    both = [result.metrics["population_accuracy"] for result in (record.unmitigated, record.result)]
    return [] if None in both else both


def _rate_rows(after: Result) -> Iterator[list[Cell]]:
    """Yield the table's lines for the positive rate, the precision and the blind agreement."""
    before_by_basis, after_by_basis = after.once(overall_rates_before), after.once(overall_rates)
    is_balanced = after.design.basis == "population" and not after.design.look
    bases: dict[Basis, str] = {"sample": ""}
    if is_balanced:
        bases["population"] = ", population"
    for field, title in _RATE_TITLES.items():
        for basis, place in bases.items() if before_by_basis else ():
            both = [getattr(rates[basis], field) for rates in (before_by_basis, after_by_basis)]
            if None not in both:
                yield [Cell(title + place), *map(_share_cell, both)]


def _share_cell(share: Interval | float) -> Cell:
    """Return a cell with a share in percent, and with its interval if it has one."""
    if not isinstance(share, Interval):
        return Cell(percent(share))
    return Cell(percent(share.value), span(100 * share.low, 100 * share.high, 1))


def selection_shift(record: RunRecord, unmitigated: Result | None = None) -> str:
    """Return a sentence if a mitigation greatly changed how many rows are selected.

    `unmitigated` serves where the run has no decisions from before its mitigation.
    """
    shift = rate_shift(record.unmitigated or unmitigated, record.result)
    if shift is None or not shift.is_large:
        return ""
    place = f", {shift.place}" if shift.place else ""
    return (
        f"With the mitigation {shift.after:.1%} of the rows get {shift.positive}, "
        f"against {shift.before:.1%} without it{place}."
    )


def _own_rate(record: RunRecord) -> list[str | Notice]:
    """Give the positive rate of a mitigated run that never asked without its mitigation."""
    info, result = record.info, record.result
    # A search that adopted nothing left the decisions as they were.
    if result is None or not info.mitigation or info.alternatives:
        return []
    own = rate_shift(result, result)
    if own is None:
        return []
    place = f" {own.place}" if own.place else ""
    fact = f"With the mitigation {own.after:.1%} of the rows get {own.positive}{place}"
    if own.precisions and not math.isnan(own.precisions[1]):
        fact += f", with a precision of {own.precisions[1]:.1%}"
    fact += ". This run does not show the rate without it, which may be very different."
    fix = f"To see both, add --multirun mitigation=none,{info.settings.get('mitigation')}"
    return [Notice("no_rate_before", fact, fix=fix)]


def effect_sentences(record: RunRecord) -> list[str | Notice]:
    """Return sentences on how the mitigation changed fairness, the positive rate and accuracy."""
    if not record.mitigation_tests:
        return _own_rate(record)
    sentences: list[str | Notice] = []
    shift, is_shift_said = rate_shift(record.unmitigated, record.result), False
    for test, _, after in record.mitigation_tests:
        measures = [BUILT_IN_MEASURES[name] for name in test.metrics]
        if measures[0].is_group_rate:
            titles = listed(measure.short_title for measure in measures) + after.design.scope
            if len(measures) > 1:
                titles = f"the mean gap in {titles}"
            same = counted(test.rows, record.result.noun if record.result else "row")
            words = f"On the same {same}, {_EFFECTS.get(test.outcome, _UNTESTED)}, "
            words += f"going by {titles} {PLACES[record.fitted_on]}"
            if test.tested:
                words += f" ({p_value(test.p_adjusted, named=True)})"
            if but := caveat(test.outcome, shift):
                words, is_shift_said = words + but, True
            sentences.append(f"{words}. Note that {test.note}." if test.note else f"{words}.")
    if not is_shift_said and (moved := selection_shift(record)):
        sentences.append(moved)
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
