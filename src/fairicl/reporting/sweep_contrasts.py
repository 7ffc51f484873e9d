"""Shows what each setting of a sweep changed, from the jobs that differ only in that setting."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from fairicl.checks.attributes.finding import ATTRIBUTES
from fairicl.checks.formats import NOTHING, percent, signed
from fairicl.checks.overall_rates import RATE_KEYS
from fairicl.checks.rate_shift import RateShift, shift_metrics
from fairicl.checks.sheets import Cell, Sheet
from fairicl.comparison.contrasts import REPEAT, SettingEffect
from fairicl.comparison.study import Study
from fairicl.notices import Notice
from fairicl.reporting.paired_tests import TEST_COLUMNS, paired_cells, paired_notes
from fairicl.reporting.rate_shifts import (
    RATE_COLUMNS,
    OutcomeAndShift,
    outcome_cell,
    rate_cells,
    rate_notes,
    unused_rate_columns,
)
from fairicl.results.paired import Comparison
from fairicl.stats.names import NOT_TESTED, PLACES
from fairicl.words import clip, listed

MAX_CONTRASTS_LISTED = 12
"""With more comparisons than this, a tally is shown first."""
_TITLE = "What did each setting change?"
_OUTCOMES = ("better", "worse", "no detectable change", NOT_TESTED)
_FRAME_COLUMNS = (
    *("key", "first_job", "job", "first_value", "value", "outcome", "rows", "changed_rate"),
    *("metric", "before", "after", "change", "low", "high", "p_value", "p_adjusted"),
    *("accuracy_change", "accuracy_low", "accuracy_high"),
)
_TEST_FIELDS = _FRAME_COLUMNS[_FRAME_COLUMNS.index("before") :]
_RATE_FIELDS = tuple(key + suffix for key in RATE_KEYS for suffix in ("_before", ""))


def contrasts_sheet(study: Study) -> Sheet | None:
    """Return a table with a line for each pair of jobs that differ in one setting.

    A line shows the test with the smallest p-value, among those whose outcome is that of the whole
    comparison.
    """
    rows, deciding_tests = [], []
    for heading, contrasts in _by_heading(study).items():
        for contrast in contrasts:
            outcome = outcome_cell(*_outcome(contrast), _where_worse(contrast))
            row = [Cell(heading), Cell(_shared_text(contrast, study)), outcome]
            if changes := contrast.changes:
                figures, design = changes.metrics, changes.matched.design
                deciding = [test for test in changes.tests if test.label == changes.verdict]
                deciding_tests += [(test, design) for test in deciding]
                moves = f"+{figures['to_positive']:,} -{figures['to_negative']:,}"
                row += [
                    Cell(f"{len(changes.changed):,} of {changes.rows:,}"),
                    Cell(NOTHING if design.of_lists else moves),
                    *paired_cells(_clearest(contrast), changes.old, changes.new, design.basis),
                ]
            else:
                row += [Cell(NOTHING), Cell(NOTHING), *paired_cells(None, None, None)]
            rows.append([*row, *rate_cells(_rates(contrast))])
    if not rows:
        return None
    columns = ("Setting", "Where", "Fairness", "Decisions changed", "Positives", "First → this")
    outcomes = list(map(_outcome, study.contrasts))
    notes = [*_notes(study), *rate_notes(outcomes), *paired_notes(deciding_tests)]
    sheet = Sheet(
        _TITLE, (*columns, *TEST_COLUMNS, *RATE_COLUMNS), rows, 3, notes, headings=("Setting",)
    )
    return sheet.without(*unused_rate_columns(outcomes))


def _rates(contrast: SettingEffect) -> RateShift | None:
    return contrast.changes.rates if contrast.changes else None


def _outcome(contrast: SettingEffect) -> OutcomeAndShift:
    return contrast.outcome, _rates(contrast)


def _where_worse(contrast: SettingEffect) -> str:
    """Return words such as " in TPR", if some ratios got worse and others got better."""
    changes = contrast.changes
    if changes is None or not {"better", "worse"} <= {test.label for test in changes.tests}:
        return ""
    worse = (test for test in changes.tests if test.label == "worse")
    titles = (changes.new.measures[test.metrics[0]].short_title + test.scope for test in worse)
    return f" in {listed(titles)}"


def tally_sheet(study: Study) -> Sheet:
    """Return a table that counts, for each change of a setting, the comparisons of each outcome."""
    rows = []
    for heading, contrasts in _by_heading(study).items():
        outcomes = Counter(contrast.outcome for contrast in contrasts)
        rates = sorted(one.changes.changed_rate[0] for one in contrasts if one.changes)
        ends = dict.fromkeys(map(percent, rates[:1] + rates[-1:]))
        counts = [Cell(str(outcomes[outcome])) for outcome in _OUTCOMES]
        points = sorted(shift.points for one in contrasts if (shift := _rates(one)))
        shifts = dict.fromkeys(signed(change, 0) for change in points[:1] + points[-1:])
        ranges = [Cell(" to ".join(both) or NOTHING) for both in (ends, shifts)]
        rows.append([Cell(heading), *counts, *ranges])
    columns = ("Setting", *(outcome.capitalize() for outcome in _OUTCOMES), "Decisions changed")
    return Sheet(_TITLE, (*columns, "Positive rate, points"), rows, notes=list(_notes(study)))


def contrasts_frame(study: Study) -> pd.DataFrame:
    """Return comparisons.csv, which has a line for each measure of each pair of jobs."""
    lines = []
    for contrast in study.contrasts:
        changes = contrast.changes
        pair: dict[str, Any] = {
            "key": contrast.key,
            "first_job": contrast.first,
            "job": contrast.other,
            "first_value": _value_text(contrast.values[0]),
            "value": _value_text(contrast.values[1]),
            "outcome": contrast.outcome,
            "rows": changes and changes.rows,
            "changed_rate": changes and changes.changed_rate[0],
        }
        rates = shift_metrics(changes.old, changes.new).values if changes else {}
        tests = [
            {
                "metric": _metric_key(test),
                **{name: getattr(test, name) for name in _TEST_FIELDS},
                **rates,
            }
            for test in (changes.tests if changes else ())
        ]
        tests += [
            {
                "metric": check.name,
                "change": check.change.value,
                "low": check.change.low,
                "high": check.change.high,
                "p_adjusted": check.change.p_value,
                **(_own_rates(check.change.rates) or rates),
            }
            for check in (changes.checks if changes else ())
        ]
        lines += [pair | test for test in tests] or [pair | rates]
    return pd.DataFrame(lines, columns=[*_FRAME_COLUMNS, *_RATE_FIELDS])


def _own_rates(shift: RateShift | None) -> dict[str, float]:
    """Return the columns for a check that has rates of its own, which are over its variants."""
    return {"positive_rate_before": shift.before, "positive_rate": shift.after} if shift else {}


def _metric_key(test: Comparison) -> str:
    """Return a test's measure as summary.csv names it: "di" or "attributes/sex/adjusted_di"."""
    return f"{ATTRIBUTES}/{test.attribute}/{test.key}" if test.attribute else test.key


def _clearest(contrast: SettingEffect) -> Comparison | None:
    """Return the test with the smallest p-value, among those with the comparison's own outcome."""
    tests = contrast.changes.tests if contrast.changes else ()
    deciding = [test for test in tests if test.label == contrast.outcome]
    return min(deciding or tests, key=lambda test: test.p_adjusted, default=None)


def _by_heading(study: Study) -> dict[str, list[SettingEffect]]:
    """Group the comparisons under headings such as "shots=8 against shots=0"."""
    joiner = study.records[0].info.JOINER
    groups: dict[str, list[SettingEffect]] = {}
    for contrast in study.contrasts:
        first, other = (clip(_value_text(value), 40) for value in contrast.values)
        heading = f"{contrast.key}{joiner}{other} against {first}"
        if contrast.key == REPEAT:
            heading = f"Run {contrast.other} against run {contrast.first}, with the same settings"
        groups.setdefault(heading, []).append(contrast)
    return groups


def _value_text(value: object) -> str:
    return "the default" if value is None else str(value)


def _shared_text(contrast: SettingEffect, study: Study) -> str:
    """Name what two compared jobs have in common that other jobs of the sweep do not."""
    entry, shared = study.jobs[contrast.other], contrast.shared
    parts = []
    if "fairness" in shared or "rule" in shared:
        parts.append(entry.rule.partition(",")[0] if contrast.key == "rule" else entry.rule)
    parts += [
        f"{key}{entry.record.info.JOINER}{clip(value, 40)}"
        for key, value in shared.items()
        if key not in ("fairness", "rule") and value is not None
    ]
    return ", ".join(filter(None, parts)) or ("the defaults" if shared else "")


def _notes(study: Study) -> Iterator[str | Notice]:
    """Yield how the jobs were compared, what else differs between them, and why some were not."""
    yield Notice(
        "paired_by_row",
        "Each line compares two jobs that differ in one setting, on the same rows. The tests of "
        "one setting have Holm's correction for their number.",
        fix="For each group's figures, run `fairicl compare` on the two jobs' folders.",
    )
    paired = [contrast.changes for contrast in study.contrasts if contrast.changes]
    if any(len(changes.tests) > 1 for changes in paired):
        yield 'Each ratio is tested on its own, and one that got worse makes the outcome "worse".'
    if any(changes.tests and changes.design.basis == "population" for changes in paired):
        yield f"Fairness is tested {PLACES['population']} wherever the verdicts are."
    by_key: dict[str, list[SettingEffect]] = {}
    for contrast in study.contrasts:
        by_key.setdefault(contrast.key, []).append(contrast)
    for key, contrasts in by_key.items():
        yield from _notes_on_key(key, contrasts)


def _notes_on_key(key: str, contrasts: Sequence[SettingEffect]) -> Iterator[str]:
    if others := dict.fromkeys(name for one in contrasts for name in one.also_differs):
        yield f"The jobs that differ in {key} also differ in {listed(others)}."
    if any(contrast.changes is None for contrast in contrasts):
        yield (
            f"Some jobs that differ in {key} were not compared, because they do not have the same "
            "people, groups and labels."
        )
