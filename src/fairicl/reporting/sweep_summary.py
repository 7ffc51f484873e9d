"""Says in a few sentences what the runs of a sweep show together."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from fairicl.checks.sheets import Tone
from fairicl.comparison.pairing import apart_from
from fairicl.comparison.study import Entry, Study
from fairicl.notices import Notice
from fairicl.reporting.gate import gate_status
from fairicl.reporting.mitigation_effects import selection_shift
from fairicl.reporting.rate_shifts import caveat_for_several
from fairicl.reporting.run_facts import cause_of_failure
from fairicl.reporting.sweep_checks import check_sentences
from fairicl.reporting.sweep_rewording import rewording_sentences
from fairicl.reporting.sweep_tables import rule_outcomes
from fairicl.results.result import Result
from fairicl.stats.names import NOT_TESTED, UNRELIABLE_ABOVE, VERBS
from fairicl.words import counted, listed

_MAX_NAMES = 4
_PLURAL_VERBS = {"pass": "pass", "fail": "fail", "inconclusive": "are inconclusive"}
_FLAG_MEANINGS = {
    "unreliable": f"over {UNRELIABLE_ABOVE:.0%} of answers unusable",
    "degenerate": "one label for nearly every row, so ratios near 1 are not fairness",
    "answers from older code": "they may not be the classifier's own",
}


class SweepSummary(NamedTuple):
    """Holds what opens a sweep's report: a headline, the sentences under it, and the warnings."""

    tone: Tone
    headline: str
    details: list[str | Notice]
    cautions: list[Notice]


def finished_results(study: Study) -> dict[Entry, Result]:
    """Return the result of each run that finished."""
    return {
        entry: result
        for entry in study.entries
        if entry.record.finished and (result := entry.record.result)
    }


def names_of(study: Study, entries: Sequence[Entry]) -> str:
    """Name the first few of some runs, as briefly as still tells them from the study's others."""
    models = study.models
    shared_model = models[0] if len(models) == 1 else ""

    def name(entry: Entry) -> str:
        settings = entry.variant.removeprefix(shared_model).removeprefix(", ")
        if entry.rule and settings:
            return f"{entry.rule} ({settings})"
        return entry.rule or entry.name

    names = [name(entry) for entry in entries[:_MAX_NAMES]]
    if len(entries) > _MAX_NAMES:
        names.append(f"and {len(entries) - _MAX_NAMES} more")
    return "; ".join(names)


def summarise(study: Study) -> SweepSummary:
    """Return how many runs pass, whether the rules helped, and what to beware of."""
    results = finished_results(study)
    outcomes: Counter[str] = Counter(result.verdict.outcome for result in results.values())
    effects = Counter(entry.effect.outcome for entry in study.entries if entry.effect)
    passing = {entry: run for entry, run in results.items() if run.verdict.outcome == "pass"}

    sentences = [_verdicts_sentence(outcomes)]
    if titles := [title for run in passing.values() for title in run.verdict.also_failing.values()]:
        measures = listed(dict.fromkeys(titles), None)
        sentences.append(f"But a run that passes its criterion fails on {measures}.")
    sentences.append(_effects_sentence(effects, caveat_for_several(rule_outcomes(study.entries))))
    if results and (unfinished := sum(not record.finished for record in study.records)):
        sentences.append(f"{counted(unfinished, 'job')} did not finish.")

    tone: Tone = "inconclusive"
    if len(passing) == len(study.entries):
        tone = "pass"
    elif not passing and (outcomes["fail"] or not results):
        tone = "fail"
    return SweepSummary(
        tone,
        headline=" ".join(filter(None, sentences)),
        details=list(_details(study, results, passing, effects)),
        cautions=list(_cautions(study, results)),
    )


def _verdicts_sentence(outcomes: Counter[str]) -> str:
    """Say how many of the finished runs pass, fail and are inconclusive."""
    total = outcomes.total()
    if not total:
        return "No run finished."
    if total == 1:
        return f"The one finished run {VERBS[next(iter(outcomes))]}."
    if len(outcomes) == 1:
        subject = "Both" if total == 2 else f"All {total}"
        return f"{subject} runs {_PLURAL_VERBS[next(iter(outcomes))]} on fairness."
    tally = listed(
        f"{count} {VERBS[outcome] if count == 1 else _PLURAL_VERBS[outcome]}"
        for outcome in VERBS
        if (count := outcomes[outcome])
    )
    if outcomes["pass"]:
        return f"Of {total} runs, {tally}."
    return f"None of the {total} runs is shown to be fair: {tally}."


def _effects_sentence(effects: Counter[str], caveat: str) -> str:
    """Say how often a fairness rule helped or did harm, or return "" if none was tested.

    `caveat` qualifies the rules that helped, and may be empty.
    """
    tested = effects.total() - effects[NOT_TESTED]
    better, worse = effects["better"], effects["worse"]
    if not tested:
        return ""
    if tested == 1:
        if better or worse:
            return f"The rule helped{caveat}." if better else "The rule made it worse."
        return "The rule made no detectable difference to fairness."
    if not (better or worse):
        return "None of the rules made a detectable difference to fairness."
    if caveat:
        return (
            f"In {tested} comparisons, a rule did harm in {worse or 'none'} and helped in "
            f"{better}{caveat}."
        )
    return (
        f"In {tested} comparisons, a rule helped in {better or 'none'} and did harm in "
        f"{worse or 'none'}."
    )


def _details(
    study: Study,
    results: Mapping[Entry, Result],
    passing: Mapping[Entry, Result],
    effects: Counter[str],
) -> Iterator[str | Notice]:
    """Yield the sentences under the headline, which name the best runs and the rules' effects."""
    if disagreeing := sum(result.verdict.bases_disagree for result in results.values()):
        yield (
            f"For {counted(disagreeing, 'run')}, the verdict on the test rows as sampled disagrees "
            "with that on the population's mix. A run is judged on the population's mix only if "
            "its test set is balanced or was drawn in rounds."
        )
    criteria = {result.design.criterion for result in results.values() if result.design.has_groups}
    if passing and len(criteria) > 1:
        yield Notice(
            "several_criteria",
            "Each run is judged by its own rule's criterion, and may pass that while failing "
            "others.",
            fix="Set criterion= to judge them alike.",
        )
    if passing:
        best = max(passing, key=lambda entry: passing[entry].metrics["accuracy"] or 0)
        if accuracy := passing[best].metrics["accuracy"]:
            name = names_of(study, [best])
            yield f"The most accurate run that passes, at {accuracy:.1%}: {name}."
    for outcome, opening in (("better", "Fairer"), ("worse", "Less fair")):
        if runs := [run for run in study.entries if run.effect and run.effect.outcome == outcome]:
            caveat = caveat_for_several(rule_outcomes(runs))
            yield f"{opening} than with no rule: {names_of(study, runs)}{caveat}."
    yield from rewording_sentences(study)
    yield from check_sentences(study)
    if 0 < effects[NOT_TESTED] < effects.total():
        yield f"Not tested against no rule: {counted(effects[NOT_TESTED], 'run')}."


def _cautions(study: Study, results: Mapping[Entry, Result]) -> Iterator[Notice]:
    """Yield warnings about runs whose figures mislead, and about differences no sweep made."""
    for flag, meaning in _FLAG_MEANINGS.items():
        if flagged := [entry for entry in results if flag in entry.record.flags]:
            fact = f"{flag.capitalize()} ({meaning}): {names_of(study, flagged)}."
            fix = "Give a new model.version." if flagged[0].record.info.stale else ""
            yield Notice(flag.replace(" ", "_"), fact, fix=fix)
    unmitigated = {
        apart_from(entry.record.info.settings, "mitigation"): result
        for entry, result in results.items()
        if entry.record.info.settings.get("mitigation") == "none"
    }
    for entry in results:
        baseline = unmitigated.get(apart_from(entry.record.info.settings, "mitigation"))
        if shift := selection_shift(entry.record, baseline):
            yield Notice("selection_shift", f"{names_of(study, [entry])}: {shift}")
    if study.unswept:
        yield Notice(
            "unswept_difference",
            f"These runs also differ in {listed(study.unswept)}, which no sweep varied. "
            "A difference between runs may come from that.",
        )


def failures(study: Study) -> dict[str, str]:
    """Return each error that stopped a run, with the names of the runs that it stopped."""
    by_cause: dict[str, list[Entry]] = {}
    for entry in study.entries:
        if not entry.record.finished:
            by_cause.setdefault(cause_of_failure(entry.record.info), []).append(entry)
    return {cause: names_of(study, entries) for cause, entries in by_cause.items()}


def gate_misses(study: Study) -> list[str]:
    """Return sentences that name the runs that failed the gate, and those left undecided."""
    sentences = []
    for status, opening in (("failed", "Missed by"), ("undecided", "Undecided for")):
        if entries := [entry for entry in study.entries if gate_status(entry.record) == status]:
            sentences.append(f'{opening} {names_of(study, entries)}. "Each run" has the checks.')
    return sentences


def mitigation_sentences(study: Study) -> list[str]:
    """Return what holds for the runs of each mitigation in general, such as a legal caution."""
    by_method: dict[str, list[tuple[Notice, ...]]] = {}
    for record in study.records:
        if notices := record.info.mitigation:
            method = f"mitigation{record.info.JOINER}{record.info.settings.get('mitigation')}"
            by_method.setdefault(method, []).append(notices)
    lines = []
    for method, runs in by_method.items():
        runs_with = Counter(notice for notices in runs for notice in dict.fromkeys(notices))
        wordings = Counter(notice.code for notice in runs_with)
        in_all = [str(notice) for notice, count in runs_with.items() if count == len(runs)]
        lines.append(f"{method}: {' '.join(in_all) or 'each run says what it did.'}")
        for notice, count in runs_with.items():
            # A notice that differs from run to run has one run's figures, and is shown with it.
            if count < len(runs) and wordings[notice.code] == 1:
                lines.append(f"In {count} of {len(runs)} runs: {notice}")
    return lines
