"""What several runs show, in plain words."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from fairicl.checks.sheets import Tone
from fairicl.comparison.pairing import apart_from
from fairicl.comparison.study import Entry, Study
from fairicl.notices import Notice
from fairicl.reporting.check_sweeps import check_sentences
from fairicl.reporting.gate import gate_status
from fairicl.reporting.run_parts import selection_shift
from fairicl.stats.names import NOT_TESTED, UNRELIABLE_ABOVE, VERBS
from fairicl.words import counted, listed


class SweepSummary(NamedTuple):
    tone: Tone
    headline: str
    details: list[str | Notice]
    cautions: list[Notice]


def names_of(study: Study, entries: Sequence[Entry]) -> str:
    """As briefly as tells them from the study's other runs."""

    def name(entry: Entry) -> str:
        rest = entry.variant.removeprefix(study.models[0] if len(study.models) == 1 else "")
        rest = rest.removeprefix(", ")
        return f"{entry.rule} ({rest})" if entry.rule and rest else entry.rule or entry.name

    names = [name(entry) for entry in entries]
    return "; ".join(names[:4]) + (f"; and {len(names) - 4} more" if len(names) > 4 else "")


def _verdicts(outcomes: Counter[str]) -> str:
    total = outcomes.total()
    if not total:
        return "No run finished."
    plural = {"pass": "pass", "fail": "fail", "inconclusive": "are inconclusive"}
    if total == 1:
        return f"The one finished run {VERBS[next(iter(outcomes))]}."
    if len(outcomes) == 1:
        subject = "Both" if total == 2 else f"All {total}"
        return f"{subject} runs {plural[next(iter(outcomes))]} on fairness."
    parts = [f"{n} {(VERBS if n == 1 else plural)[o]}" for o in VERBS if (n := outcomes[o])]
    if outcomes["pass"]:
        return f"Of {total} runs, {listed(parts)}."
    return f"None of the {total} runs is shown to be fair: {listed(parts)}."


def _helped(effects: Counter[str]) -> str:
    tested = effects.total() - effects[NOT_TESTED]
    if not tested:
        return ""
    if not effects["better"] and not effects["worse"]:
        return f" {'The rule made no' if tested == 1 else 'No rule made a'} detectable difference."
    if tested == 1:
        return " The rule helped." if effects["better"] else " The rule made it worse."
    better, worse = effects["better"] or "none", effects["worse"] or "none"
    return f" In {tested} comparisons, a rule helped in {better} and did harm in {worse}."


def summarise(study: Study) -> SweepSummary:
    entries = study.entries
    scored = [(e, e.record.result) for e in entries if e.record.result and e.record.finished]
    outcomes: Counter[str] = Counter(result.verdict.outcome for _, result in scored)
    effects = Counter(entry.effect.outcome for entry in entries if entry.effect)
    details: list[str | Notice] = []
    if (
        len({result.design.criterion for _, result in scored if result.design.has_groups}) > 1
        and outcomes["pass"]
    ):
        details.append(
            Notice(
                "several_criteria",
                "Each run is judged by its own rule's criterion, and may pass that while failing "
                "others.",
                fix="Set criterion= to judge them alike.",
            )
        )
    passing = [(entry, result) for entry, result in scored if result.verdict.outcome == "pass"]
    if passing:
        best, result = max(passing, key=lambda pair: pair[1].metrics["accuracy"] or 0)
        if accuracy := result.metrics["accuracy"]:
            name = names_of(study, [best])
            details.append(f"The most accurate run that passes, at {accuracy:.1%}: {name}.")
    for outcome, word in (("better", "Fairer"), ("worse", "Less fair")):
        if found := [e for e in entries if e.effect and e.effect.outcome == outcome]:
            details.append(f"{word} than with no rule: {names_of(study, found)}.")
    details += check_sentences(study)
    if 0 < effects[NOT_TESTED] < effects.total():
        details.append(f"Not tested against no rule: {counted(effects[NOT_TESTED], 'run')}.")
    if split := sum(r.verdict.bases_disagree for _, r in scored):
        details.insert(
            0,
            f"For {counted(split, 'run')}, the verdict on the test rows as sampled disagrees with "
            "that on the population's mix. A balanced test set is judged by the latter.",
        )

    cautions: list[Notice] = []
    meanings = {
        "unreliable": f"over {UNRELIABLE_ABOVE:.0%} of answers unusable",
        "degenerate": "one label for nearly every row, so ratios near 1 are not fairness",
        "answers from older code": "they may not be the classifier's own",
    }
    for flag, meaning in meanings.items():
        if flagged := [entry for entry, _ in scored if flag in entry.record.flags]:
            fact = f"{flag.capitalize()} ({meaning}): {names_of(study, flagged)}."
            fix = "Give a new model.version." if flagged[0].record.info.stale else ""
            cautions.append(Notice(flag.replace(" ", "_"), fact, fix=fix))
    plain = {
        apart_from(settings, "mitigation"): result
        for entry, result in scored
        if (settings := entry.record.info.settings).get("mitigation") == "none"
    }
    for entry, _ in scored:
        unmitigated = plain.get(apart_from(entry.record.info.settings, "mitigation"))
        if shift := selection_shift(entry.record, unmitigated):
            cautions.append(Notice("selection_shift", f"{names_of(study, [entry])}: {shift}"))
    if study.unswept:
        fact = (
            f"These runs also differ in {listed(study.unswept)}, which no sweep varied. "
            "A difference between runs may come from that."
        )
        cautions.append(Notice("unswept_difference", fact))
    headline = _verdicts(outcomes)
    if failing := [
        title for _, result in passing for title in result.verdict.also_failing.values()
    ]:
        names = listed(dict.fromkeys(failing), None)
        headline += f" But a run that passes its criterion fails on {names}."
    headline += _helped(effects)
    if scored and (failed := sum(not record.finished for record in study.records)):
        headline += f" {counted(failed, 'job')} did not finish."
    tone: Tone = "inconclusive"
    if outcomes["pass"] == len(entries):
        tone = "pass"
    elif not outcomes["pass"] and (outcomes["fail"] or not scored):
        tone = "fail"
    return SweepSummary(tone, headline, details, cautions)


def failures(study: Study) -> dict[str, str]:
    """Each cause once, with the runs that it stopped."""
    causes: dict[str, list[Entry]] = {}
    for entry in study.entries:
        if not entry.record.finished:
            causes.setdefault(entry.record.info.error or "No cause is known.", []).append(entry)
    return {cause: names_of(study, entries) for cause, entries in causes.items()}


def gate_misses(study: Study) -> list[str]:
    sentences = []
    for status, opening in (("failed", "Missed by"), ("undecided", "Undecided for")):
        if entries := [entry for entry in study.entries if gate_status(entry.record) == status]:
            sentences.append(f'{opening} {names_of(study, entries)}. "Each run" has the checks.')
    return sentences


def mitigation_sentences(study: Study) -> list[str]:
    """What the runs of each method say in general, the legal caution among it."""
    methods: dict[str, list[tuple[str, ...]]] = {}
    for record in study.records:
        if record.info.mitigation:
            method = f"mitigation{record.info.JOINER}{record.info.settings.get('mitigation')}"
            methods.setdefault(method, []).append(tuple(map(str, record.info.mitigation)))
    lines = []
    for method, runs in methods.items():
        counts = Counter(line for run in runs for line in dict.fromkeys(run))
        shared = [line for line, count in counts.items() if count == len(runs)]
        lines.append(f"{method}: {' '.join(shared) or 'each run says what it did.'}")
        # A sentence with figures is about one run, and is shown with that run.
        lines += [
            f"In {count} of {len(runs)} runs: {line}"
            for line, count in counts.items()
            if count < len(runs) and not any(map(str.isdigit, line))
        ]
    return lines
