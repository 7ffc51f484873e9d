"""Several runs together: their names, whether each rule helped, and seeds taken as one."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from fairicl.comparison import naming
from fairicl.comparison.changes import Changes, changes_between
from fairicl.comparison.pairing import apart_from, baseline_of, choose_baselines, has_rule
from fairicl.errors import UsageError
from fairicl.results.paired import Comparison, compare, correct
from fairicl.results.record import RunInfo, RunRecord
from fairicl.results.seeds import SeedSummary, across_seeds
from fairicl.stats.names import JUDGED_BY, NOT_TESTED
from fairicl.words import listed

_UNFINISHED = "the run did not finish"


@dataclass(frozen=True)
class Effect:
    """What a run's rule did, against no rule."""

    metrics: tuple[str, ...]
    baseline: RunRecord | None = None
    comparison: Comparison | None = None
    note: str = ""
    """Why there is no comparison, or what else differs between the two runs."""
    fix: str = ""
    """The change of settings that would give a comparison. A formal report leaves it out."""

    @property
    def outcome(self) -> str:
        return self.comparison.label if self.comparison else NOT_TESTED

    @property
    def remark(self) -> str:
        """Return the notes on the comparison as one clause, with how to get a missing one."""
        notes = "; ".join(
            filter(None, [self.comparison.note if self.comparison else "", self.note])
        )
        return f"{notes}: {self.fix}" if self.fix else notes


@dataclass(frozen=True, eq=False)
class Entry:
    record: RunRecord
    number: int
    variant: str
    """Its model, and the other settings that tell it from the rest."""
    rule: str
    effect: Effect | None
    """None for a run with no rule."""

    @property
    def name(self) -> str:
        return ": ".join(filter(None, [self.variant, self.rule])) or self.record.info.name


@dataclass(frozen=True)
class Seeded:
    """Runs that differ only in their seed."""

    variant: str
    rule: str
    summary: SeedSummary
    effects: Counter[str]
    entries: tuple[Entry, ...] = ()


@dataclass(frozen=True)
class Study:
    jobs: tuple[Entry, ...]
    """One for each record. A job that repeats another shares its entry's effect."""
    entries: tuple[Entry, ...]
    """Without the repeats, and with each variant's runs together, its baseline first."""
    unswept: tuple[str, ...]

    @property
    def records(self) -> list[RunRecord]:
        return [entry.record for entry in self.jobs]

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(naming.model_of(record.info) for record in self.records))

    @property
    def has_groups(self) -> bool:
        """Return whether any run's rows have groups of their own, or no run has a result."""
        results = [record.result for record in self.records if record.result]
        return not results or any(result.design.has_groups for result in results)

    @cached_property
    def against_first(self) -> dict[Entry, tuple[Entry, Changes]]:
        """Each run that differs from an earlier one only in its model or prompt, paired with it."""
        entries = [
            entry
            for entry in sorted(self.entries, key=lambda entry: entry.number)
            if entry.record.finished and "model" in entry.record.info.settings
        ]
        firsts = choose_baselines(
            [entry.record.info.settings for entry in entries],
            ("model", "prompt", "reply"),
            lambda run, candidate: candidate if candidate < run else None,
        )
        found = {}
        for entry, position in zip(entries, firsts, strict=True):
            if position is None:
                continue
            first = entries[position]
            assert first.record.result and entry.record.result
            with suppress(UsageError):
                found[entry] = first, changes_between(first.record.result, entry.record.result)
        tests = iter(correct(test for _, changes in found.values() for test in changes.tests))
        return {
            entry: (first, replace(changes, tests=tuple(next(tests) for _ in changes.tests)))
            for entry, (first, changes) in found.items()
        }

    @cached_property
    def seeded(self) -> list[Seeded]:
        infos = [entry.record.info for entry in self.entries]
        names = naming.variants(infos, shown_elsewhere=("seed",))
        families: dict[tuple[str, ...], dict[object, Entry]] = {}
        for entry, info, name in zip(self.entries, infos, names, strict=True):
            if (
                (result := entry.record.result)
                and entry.record.finished
                and result.design.has_groups
            ):
                rest = apart_from(info.settings, "seed", "rule")
                key = (name, entry.rule, rest, info.data_digest, result.design.pooling_key)
                families.setdefault(key, {})[info.settings.get("seed")] = entry
        return [
            Seeded(
                variant=key[0],
                rule=key[1],
                summary=across_seeds([e.record.result for e in runs.values() if e.record.result]),
                effects=Counter(e.effect.outcome for e in runs.values() if e.effect),
                entries=tuple(runs.values()),
            )
            for key, runs in families.items()
            if len(runs) > 1
        ]


def aim(info: RunInfo) -> tuple[str, ...]:
    """The metrics that a run's rule aims at, whatever criterion the run is judged by."""
    node = info.config.get("fairness")
    declared = node.get("judged_by") if isinstance(node, dict) else None
    return JUDGED_BY.get(str(declared or info.settings.get("fairness")), JUDGED_BY["generic"])


def study_of(records: Sequence[RunRecord]) -> Study:
    return _study(tuple(records))


# The files and the terminal show the same runs, and the paired tests are the slow part.
@lru_cache(maxsize=1)
def _study(records: tuple[RunRecord, ...]) -> Study:
    infos = [record.info for record in records]
    firsts = naming.originals(records)
    distinct = list(dict.fromkeys(firsts))
    effects = dict(zip(distinct, _effects([records[n] for n in distinct]), strict=True))
    names = naming.variants(infos)
    jobs = tuple(
        Entry(record, n, names[n], naming.rule_of(record.info), effects[firsts[n]])
        for n, record in enumerate(records)
    )
    distinct.sort(key=lambda n: (names.index(names[n]), has_rule(infos[n].settings)))
    return Study(jobs, tuple(jobs[n] for n in distinct), tuple(naming.unswept(infos)))


def _effects(records: Sequence[RunRecord]) -> list[Effect | None]:
    # Equal settings can still mean other rows, if the file changed between two runs.
    settings = [{**r.info.settings, "the data's rows": r.info.data_digest} for r in records]
    usable = [found if r.finished else {} for r, found in zip(records, settings, strict=True)]
    effects: list[Effect | None] = []
    for record, own, baseline in zip(records, settings, baseline_of(usable), strict=True):
        if not has_rule(own) or (record.result and not record.result.design.has_groups):
            effects.append(None)
        elif baseline is not None:
            effects.append(_pair(records[baseline], record))
        else:
            why, fix = _why_unpaired(own, settings) if record.finished else (_UNFINISHED, "")
            effects.append(Effect(aim(record.info), note=why, fix=fix))

    families: dict[str, list[tuple[int, Effect, Comparison]]] = {}
    for position, effect in enumerate(effects):
        if effect and effect.comparison:
            family = families.setdefault(naming.model_of(records[position].info), [])
            family.append((position, effect, effect.comparison))
    for family in families.values():
        corrected = correct([comparison for _, _, comparison in family])
        for (position, effect, _), comparison in zip(family, corrected, strict=True):
            effects[position] = replace(effect, comparison=comparison)
    return effects


def _why_unpaired(own: dict[str, object], settings: Sequence[dict[str, object]]) -> tuple[str, str]:
    """Return why a run with a rule has no baseline, and the setting that would give it one."""

    def differences(other: dict[str, object]) -> list[str]:
        keys = [key for key in {**own, **other} if key.split(".")[0] not in ("fairness", "rule")]
        return naming.outermost([key for key in keys if own.get(key) != other.get(key)])

    plain = [differences(other) for other in settings if other.get("fairness") == "none"]
    if not plain:
        return "there is no no-rule run to compare with", "add none to the values of fairness"
    if nearest := min(plain, key=len):
        return (
            f"the nearest no-rule run also differs in {listed(nearest)}, so it is no baseline",
            "",
        )
    return "its baseline did not finish", ""


def _pair(baseline: RunRecord, record: RunRecord) -> Effect:
    metrics = aim(record.info)
    assert baseline.result and record.result
    theirs, ours = baseline.info, record.info
    fitted = ours.settings.get("mitigation", "none") in ("thresholds", "auto", "search")
    if fitted and baseline.result.design.criterion != record.result.design.criterion:
        why = "its mitigation was fitted to another criterion than its baseline's"
        return Effect(metrics, note=why, fix="set criterion=")
    try:
        comparison = compare(baseline.result, record.result, metrics)
    except UsageError:
        return Effect(metrics, note="its baseline is on different rows, so they are not paired")
    others = {
        "the model version that answered": theirs.served_models != ours.served_models,
        "the sampling settings sent": theirs.sent != ours.sent,
    }
    differing = [what for what, differs in others.items() if differs]
    note = f"the two runs also differ in {listed(differing)}" if differing else ""
    return Effect(metrics, baseline, comparison, note)
