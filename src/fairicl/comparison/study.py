"""A study takes several runs together. It names them, tests each rule, and pools seeds."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from fairicl.checks.rate_shift import RateShift, rate_shift
from fairicl.comparison import naming
from fairicl.comparison.contrasts import SettingEffect, contrasts_of
from fairicl.comparison.pairing import Settings, apart_from, baseline_of, has_rule
from fairicl.comparison.rewording import Rewordings, WordingSpread
from fairicl.errors import UsageError
from fairicl.results.paired import Comparison, compare, correct
from fairicl.results.record import RunInfo, RunRecord
from fairicl.results.seeds import SeedSummary, across_seeds
from fairicl.stats.names import JUDGED_BY, NOT_TESTED, RATIO_METRICS
from fairicl.words import listed


@dataclass(frozen=True)
class RuleEffect:
    """Holds what a run's fairness rule changed, compared with the same run without a rule.

    Attributes:
        metrics: The measures that the rule aims at.
        baseline: The run without a rule, if the two could be compared.
        comparison: The paired test between the two.
        note: A clause that says why there is no comparison, or what else differs between the runs.
        fix: The change of settings that would give a comparison. A formal report leaves it out.
        spread: What rewording alone did to the baseline, if it was also run under other wordings.
        rates: The overall positive rate and the precision, without the rule and with it.
    """

    metrics: tuple[str, ...]
    baseline: RunRecord | None = None
    comparison: Comparison | None = None
    note: str = ""
    fix: str = ""
    spread: WordingSpread | None = None
    rates: RateShift | None = None

    @property
    def outcome(self) -> str:
        """Return the comparison's outcome in words, such as "better" or "not tested"."""
        return self.comparison.label if self.comparison else NOT_TESTED

    @property
    def remark(self) -> str:
        """Return the notes on the comparison as one clause, with how to get a missing one."""
        test_note = self.comparison.note if self.comparison else ""
        notes = "; ".join(filter(None, [test_note, self.note]))
        return f"{notes}: {self.fix}" if self.fix else notes


@dataclass(frozen=True, eq=False)
class Entry:
    """Holds one run of a study, with the names that tell it from the other runs.

    Attributes:
        record: The run.
        number: Its position among the study's runs, from 0.
        variant: Its model, and the settings other than the rule that tell it from the rest.
        rule: Its fairness rule in words.
        effect: What its rule changed. It is None if the run has no rule, or its rows no groups.
    """

    record: RunRecord
    number: int
    variant: str
    rule: str
    effect: RuleEffect | None

    @property
    def name(self) -> str:
        """Return the variant and the rule, or the run's stored name if it has neither."""
        return ": ".join(filter(None, [self.variant, self.rule])) or self.record.info.name


@dataclass(frozen=True)
class SeedFamily:
    """Holds runs that differ only in their seed, and their figures taken together.

    Attributes:
        variant: The runs' model and settings, as in `Entry.variant` but without the seed.
        rule: Their fairness rule in words.
        summary: The figures across the seeds.
        effects: How many seeds had each outcome of the rule's test, such as "better".
        entries: One run for each seed.
    """

    variant: str
    rule: str
    summary: SeedSummary
    effects: Counter[str]
    entries: tuple[Entry, ...] = ()


@dataclass(frozen=True)
class Study:
    """Holds several runs, such as the jobs of a sweep, and the comparisons between them.

    Attributes:
        jobs: An entry for each run, in the given order. A run that repeats an earlier one shares
            that run's effect.
        entries: The same without the repeats. Each variant's runs are together, with the no-rule
            run first.
        unswept: The settings that differ between the runs although they were not swept.
    """

    jobs: tuple[Entry, ...]
    entries: tuple[Entry, ...]
    unswept: tuple[str, ...]

    @property
    def records(self) -> list[RunRecord]:
        """Return every run, repeats included, in the given order."""
        return [entry.record for entry in self.jobs]

    @property
    def models(self) -> list[str]:
        """Return the id of each model that the runs used, once."""
        return list(dict.fromkeys(naming.model_of(record.info) for record in self.records))

    @property
    def has_groups(self) -> bool:
        """Return whether any run's rows have groups of their own, or no run has a result."""
        results = [record.result for record in self.records if record.result]
        return not results or any(result.design.has_groups for result in results)

    @cached_property
    def contrasts(self) -> list[SettingEffect]:
        """Return the comparisons of the runs that differ in one setting, by position in `jobs`."""
        return contrasts_of(self.records)

    @cached_property
    def seed_families(self) -> list[SeedFamily]:
        """Return each set of two or more finished runs that differ only in their seed."""
        infos = [entry.record.info for entry in self.entries]
        variants = naming.variants(infos, shown_elsewhere=("seed",))
        families: dict[tuple[str, ...], dict[object, Entry]] = {}
        for entry, variant in zip(self.entries, variants, strict=True):
            info, result = entry.record.info, entry.record.result
            if result and entry.record.finished and result.design.has_groups:
                settings = apart_from(info.settings, "seed", "rule")
                key = (variant, entry.rule, settings, info.data_digest, result.design.pooling_key)
                families.setdefault(key, {})[info.settings.get("seed")] = entry
        return [
            _pool_seeds(variant, rule, tuple(entry_by_seed.values()))
            for (variant, rule, *_), entry_by_seed in families.items()
            if len(entry_by_seed) > 1
        ]


def study_of(records: Sequence[RunRecord]) -> Study:
    """Name some runs, and test each run's fairness rule against the run without a rule."""
    return _cached_study(tuple(records))


# The files and the terminal show the same runs, and the paired tests are the slow part.
@lru_cache(maxsize=1)
def _cached_study(records: tuple[RunRecord, ...]) -> Study:
    infos = [record.info for record in records]
    originals = naming.originals(records)
    distinct = list(dict.fromkeys(originals))
    effects = dict(zip(distinct, _rule_effects([records[n] for n in distinct]), strict=True))
    variants = naming.variants(infos)
    jobs = tuple(
        Entry(record, n, variants[n], naming.rule_of(record.info), effects[originals[n]])
        for n, record in enumerate(records)
    )
    distinct.sort(key=lambda n: (variants.index(variants[n]), has_rule(infos[n].settings)))
    return Study(jobs, tuple(jobs[n] for n in distinct), tuple(naming.unswept(infos)))


def _pool_seeds(variant: str, rule: str, entries: tuple[Entry, ...]) -> SeedFamily:
    return SeedFamily(
        variant=variant,
        rule=rule,
        summary=across_seeds([entry.record.result for entry in entries if entry.record.result]),
        effects=Counter(entry.effect.outcome for entry in entries if entry.effect),
        entries=entries,
    )


def _rule_effects(records: Sequence[RunRecord]) -> list[RuleEffect | None]:
    """Return the effect of each run's rule, or None for a run that has no rule to test."""
    all_settings = [record.info.settings_and_data for record in records]
    # A run that did not finish is given no settings, so that it is never paired.
    pairable = [record.info.settings_and_data if record.finished else {} for record in records]
    rewordings = Rewordings(records)
    effects: list[RuleEffect | None] = []
    for record, baseline in zip(records, baseline_of(pairable), strict=True):
        info = record.info
        if not has_rule(info.settings) or (record.result and not record.result.design.has_groups):
            effects.append(None)
        elif baseline is not None:
            effects.append(_paired_effect(records[baseline], record, rewordings))
        elif not record.finished:
            effects.append(RuleEffect(_aimed_measures(info), note="the run did not finish"))
        else:
            note, fix = _why_unpaired(info.settings_and_data, all_settings)
            effects.append(RuleEffect(_aimed_measures(info), note=note, fix=fix))
    return _corrected(effects, [naming.model_of(record.info) for record in records])


def _corrected(
    effects: Sequence[RuleEffect | None], models: Sequence[str]
) -> list[RuleEffect | None]:
    """Correct the effects' tests for their number. The tests of one model are one family."""
    families: dict[str, list[tuple[int, RuleEffect, Comparison]]] = {}
    for position, effect in enumerate(effects):
        if effect and effect.comparison:
            families.setdefault(models[position], []).append((position, effect, effect.comparison))
    corrected = list(effects)
    for family in families.values():
        tests = correct([comparison for _, _, comparison in family])
        for (position, effect, _), test in zip(family, tests, strict=True):
            corrected[position] = replace(effect, comparison=test)
    return corrected


def _aimed_measures(info: RunInfo) -> tuple[str, ...]:
    """Return the measures that a run's rule aims at, whatever criterion the run is judged by."""
    node = info.config.get("fairness")
    declared = node.get("judged_by") if isinstance(node, dict) else None
    return JUDGED_BY.get(str(declared or info.settings.get("fairness")), JUDGED_BY["generic"])


def _why_unpaired(settings: Settings, all_settings: Sequence[Settings]) -> tuple[str, str]:
    """Return why a run with a rule has no baseline, and the setting that would give it one."""

    def differences(other: Settings) -> list[str]:
        keys = [key for key in {**settings, **other} if settings.get(key) != other.get(key)]
        return naming.outermost([k for k in keys if k.split(".")[0] not in ("fairness", "rule")])

    candidates = [differences(other) for other in all_settings if other.get("fairness") == "none"]
    if not candidates:
        return "there is no no-rule run to compare with", "add none to the values of fairness"
    if nearest := min(candidates, key=len):
        note = f"the nearest no-rule run also differs in {listed(nearest)}, so it is no baseline"
        return note, ""
    return "its baseline did not finish", ""


def _paired_effect(baseline: RunRecord, record: RunRecord, rewordings: Rewordings) -> RuleEffect:
    """Test a run's rule against its baseline, unless something else would confound the test."""
    metrics = _aimed_measures(record.info)
    assert baseline.result and record.result
    criteria_differ = baseline.result.design.criterion != record.result.design.criterion
    if criteria_differ and record.info.fitted_to_criterion:
        note = "its mitigation was fitted to another criterion than its baseline's"
        return RuleEffect(metrics, note=note, fix="set criterion=")
    try:
        comparison = compare(baseline.result, record.result, metrics)
    except UsageError:
        return RuleEffect(metrics, note="its baseline is on different rows, so they are not paired")
    differences = []
    if baseline.info.served_models != record.info.served_models:
        differences.append("the model version that answered")
    if baseline.info.sent != record.info.sent:
        differences.append("the sampling settings sent")
    note = f"the two runs also differ in {listed(differences)}" if differences else ""
    design = record.result.design
    if design.attributes and metrics[0] in RATIO_METRICS:
        scope = f"the test compares the intersections of {design.attribute}, and not each column"
        note = "; ".join(filter(None, [scope, note]))
    return RuleEffect(
        metrics,
        baseline,
        comparison,
        note,
        spread=rewordings.spread(baseline, metrics),
        rates=rate_shift(baseline.result, record.result),
    )
