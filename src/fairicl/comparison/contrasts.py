"""Compares the runs that differ in only one setting, whichever setting that is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from fairicl.checks.built_in import BUILT_IN_NAMES
from fairicl.comparison import naming
from fairicl.comparison.changes import Changes, CheckComparison, changes_between
from fairicl.comparison.pairing import has_prompt, has_rule
from fairicl.errors import UsageError
from fairicl.results.paired import correct
from fairicl.results.record import RunInfo, RunRecord
from fairicl.stats.names import NOT_TESTED
from fairicl.stats.paired import holm

REPEAT = "repeat"
"""This stands for the key of runs that have the same settings and yet differ in their answers."""


class Pair(NamedTuple):
    """Names two runs, by their positions, and the one key that tells them apart."""

    key: str
    first: int
    other: int


@dataclass(frozen=True)
class SettingEffect:
    """Holds what changed between two runs that differ in one setting.

    Attributes:
        key: The setting, or `REPEAT`.
        first: The position of the earliest run that differs from the other in this setting alone.
        other: The position of the run that is measured against it.
        values: The setting's value in the first run and in the other. None is the default.
        shared: The values that both runs have for the study's other varying settings.
        also_differs: The further settings that differ between the two, as a protocol brings its own
            prompt and number of shots.
        changes: The paired comparison, or None if the two runs are about different people.
    """

    key: str
    first: int
    other: int
    values: tuple[Any, Any]
    shared: dict[str, Any]
    also_differs: tuple[str, ...]
    changes: Changes | None

    @property
    def outcome(self) -> str:
        """Return whether the other run is "better" or "worse" in fairness than the first."""
        return self.changes.verdict if self.changes else NOT_TESTED


def contrasts_of(records: Sequence[RunRecord]) -> list[SettingEffect]:
    """Compare each run with the earliest run that differs from it in one setting, for each setting.

    The tests of one setting are one family, and are corrected for their number. Seeds are not
    compared, since they test different people, and nor are fairness rules if some run has no rule,
    since each rule is then tested against that run. Nor are the options of a check, since those
    put different questions to the same classifier.
    """
    originals = naming.originals(records)
    points = _grid_points(records, originals)
    by_key: dict[str, list[SettingEffect]] = {}
    for pair in dict.fromkeys(_pairs(records, points, originals)):
        contrast = _contrast(pair, records, points)
        if not (pair.key == REPEAT and _is_same_run_again(contrast, records)):
            by_key.setdefault(pair.key, []).append(contrast)
    return [contrast for family in by_key.values() for contrast in _corrected(family)]


def _is_same_run_again(contrast: SettingEffect, records: Sequence[RunRecord]) -> bool:
    """Return whether two runs agree in every decision, and in every check's own figures."""
    if contrast.changes is None or not contrast.changes.changed.empty:
        return False
    first, other = records[contrast.first].result, records[contrast.other].result
    assert first and other
    return all(
        finding.metrics() == other.findings[name].metrics()
        for name, finding in first.findings.items()
        if finding.observation is not None and finding.measures and name in other.findings
    )


def _grid_points(
    records: Sequence[RunRecord], originals: Sequence[int]
) -> dict[int, dict[str, Any]]:
    """Return each run's value of each key that tells the runs apart, by the run's position.

    A setting that only follows from the others, as `model.id` follows from `model`, is no such key.
    An audit has no settings to compare, and is left out.
    """
    infos = {n: record.info for n, record in enumerate(records) if "model" in record.info.settings}
    points: dict[int, dict[str, Any]] = {position: {} for position in infos}
    for key in naming.varying(list(infos.values())):
        extended = {n: point | {key: infos[n].settings.get(key)} for n, point in points.items()}
        if len(set(map(repr, extended.values()))) > len(set(map(repr, points.values()))):
            points = extended
    runs_at_point: dict[str, list[int]] = {}
    for position, point in points.items():
        runs = runs_at_point.setdefault(repr(point), [])
        if originals[position] not in runs:
            runs.append(originals[position])
        point[REPEAT] = runs.index(originals[position])
    return points


def _pairs(
    records: Sequence[RunRecord], points: dict[int, dict[str, Any]], originals: Sequence[int]
) -> Iterator[Pair]:
    """Yield the pairs to compare. A run that repeats an earlier one is replaced by that run."""
    keys = [key for key in next(iter(points.values()), {}) if key not in ("seed", *BUILT_IN_NAMES)]
    all_settings = (records[position].info.settings for position in points)
    if any(has_prompt(settings) and not has_rule(settings) for settings in all_settings):
        keys = [key for key in keys if key != "fairness"]
    for key in keys:
        earliest: dict[str, int] = {}
        for position, point in points.items():
            if not records[position].finished:
                continue
            first = earliest.setdefault(repr(_without(point, key)), position)
            pair = Pair(key, originals[first], originals[position])
            infos = records[pair.first].info, records[pair.other].info
            if pair.first != pair.other and _differ_in_one_choice(key, *infos):
                yield pair


def _further_differences(key: str, first: RunInfo, other: RunInfo) -> list[str]:
    """Return the settings in which two runs differ, apart from this key and those under it."""
    ignored = naming.with_consequences({key})
    if not (has_rule(first.settings) and has_rule(other.settings)):
        ignored.add("rule")  # The level of a rule changes nothing in a run that has no rule.
    return [
        name for name in naming.outermost(naming.varying([first, other])) if name not in ignored
    ]


def _differ_in_one_choice(key: str, first: RunInfo, other: RunInfo) -> bool:
    """Return whether every further difference between two runs may follow from this key.

    In one sweep, a setting that was not swept can only differ because of one that was. For runs
    that were made apart, that is supposed only of the settings in the key's own config group.
    """
    chosen = {"fairness", "rule", *first.swept, *other.swept}
    is_one_sweep = key in first.swept and key in other.swept
    return all(
        name not in chosen and (is_one_sweep or name.split(".")[0] == key.split(".")[0])
        for name in _further_differences(key, first, other)
    )


def _without(point: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in point.items() if key not in keys}


def _contrast(
    pair: Pair, records: Sequence[RunRecord], points: dict[int, dict[str, Any]]
) -> SettingEffect:
    """Pair two finished runs row by row, if they are about the same people."""
    first, other = records[pair.first], records[pair.other]
    assert first.result and other.result
    try:
        changes = changes_between(first.result, other.result, for_gate=False)
    except UsageError:
        changes = None
    return SettingEffect(
        *pair,
        values=(points[pair.first][pair.key], points[pair.other][pair.key]),
        shared=_without(points[pair.other], pair.key, REPEAT),
        also_differs=tuple(_further_differences(pair.key, first.info, other.info)),
        changes=changes,
    )


def _corrected(family: Sequence[SettingEffect]) -> Iterator[SettingEffect]:
    """Yield the contrasts with Holm's correction of their ratios' tests, and of their checks'."""
    paired = [contrast.changes for contrast in family if contrast.changes]
    tests = iter(correct(test for changes in paired for test in changes.tests))
    of_checks = (check.change for changes in paired for check in changes.checks)
    p_values = iter(holm([change.p_value for change in of_checks if change.tested]))

    def corrected(check: CheckComparison) -> CheckComparison:
        if not check.change.tested:
            return check
        return replace(check, change=replace(check.change, p_value=next(p_values)))

    for contrast in family:
        if changes := contrast.changes:
            changes = replace(
                changes,
                tests=tuple(next(tests) for _ in changes.tests),
                checks=tuple(map(corrected, changes.checks)),
            )
        yield replace(contrast, changes=changes)
