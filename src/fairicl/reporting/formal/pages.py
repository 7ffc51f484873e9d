"""Builds the formal report of a run, several runs, a comparison or a bias audit.

Each public function first replaces its records with copies that hold only what may be sent. Every
report then has the same five parts: summary, method, findings, alternatives and limits.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from fairicl.checks.built_in import BUILT_IN_NAMES
from fairicl.checks.ll144.sections import (
    audit_warnings,
    law_section,
    summary_sentences,
    table_sections,
)
from fairicl.checks.section import Paragraph, Section
from fairicl.comparison.changes import Changes, FairnessChange
from fairicl.comparison.pairing import apart_from
from fairicl.comparison.study import Entry, RuleEffect, Study, study_of
from fairicl.notices import Notice
from fairicl.reporting.alternatives import search_elements
from fairicl.reporting.changes import changes_banner, changes_tables, compared_result
from fairicl.reporting.comparison_file import ComparisonRecord
from fairicl.reporting.formal.copies import formal_copy, formal_info
from fairicl.reporting.formal.method import (
    classifier_facts,
    gate_sentence,
    limit_sentences,
    method_sentences,
)
from fairicl.reporting.ll144 import BiasAuditRecord
from fairicl.reporting.mitigation_effects import trials_sheet
from fairicl.reporting.page import evidence_elements, mitigation_callout, provenance_facts, tile_row
from fairicl.reporting.page_elements import (
    BLANK,
    Banner,
    Box,
    Bullets,
    Element,
    Fact,
    FactList,
    Heading,
    callout,
)
from fairicl.reporting.page_sections import section_elements, table_elements
from fairicl.reporting.run_facts import model_line
from fairicl.reporting.sweep_page import (
    mitigations_callout,
    run_anchor,
    side_by_side_elements,
    sweep_warnings,
)
from fairicl.reporting.sweep_summary import summarise
from fairicl.reporting.templating import render_formal
from fairicl.results.provenance import Provenance
from fairicl.results.record import RunRecord
from fairicl.words import counted, listed

_NO_ALTERNATIVES = Paragraph(
    "None were considered in this test. That is no evidence that there is no less discriminatory "
    "alternative."
)
_LAST_LIMIT = (
    "This report holds counts and rates, and no person's row. fairicl does not check who prepared "
    "it."
)


@dataclass(frozen=True)
class Preparer:
    """Holds what the user says about a formal report. Without a name, the page leaves a blank."""

    name: str = ""
    recipient: str = ""
    notes: Sequence[str] = ()


class _Run(NamedTuple):
    """Holds a run's formal copy, its sections, and its name in a report of several runs."""

    name: str
    record: RunRecord
    sections: Sequence[Section] = ()

    @classmethod
    def of(cls, name: str, record: RunRecord, *, in_full: bool = False) -> "_Run":
        """Return the run with its result's sections."""
        return cls(name, record, record.result.sections(in_full=in_full) if record.result else ())


def formal_runs(records: Sequence[RunRecord], preparer: Preparer) -> str:
    """Return the HTML of the formal report on one run, or on several."""
    copies = [formal_copy(record) for record in records]
    if len(copies) > 1:
        return _formal_sweep(_without_fixes(study_of(copies)), preparer)
    run = _Run.of("", copies[0], in_full=True)
    return _page(
        "Fairness assessment",
        [run],
        preparer,
        summary=_verdict_elements(run.record),
        findings=_findings(run) or [Paragraph("There are none: no row was answered.")],
        alternatives=_alternatives([run]) or [_NO_ALTERNATIVES],
    )


def _formal_sweep(study: Study, preparer: Preparer) -> str:
    """Return the formal report on several runs.

    It has no chart of accuracy against fairness, whose series need colour, which paper may lack.
    """
    runs = [_Run.of(f"Run {number}", entry.record) for number, entry in enumerate(study.entries, 1)]
    summary = summarise(study)
    findings = list(side_by_side_elements(study))
    outcomes = []
    for run, entry in zip(runs, study.entries, strict=True):
        findings.append(Heading(f"{run.name}: {entry.name}", anchor=run_anchor(entry), style="run"))
        findings += [*_verdict_elements(run.record), *_findings(run)]
        result = run.record.result if run.record.finished else None
        outcomes.append(f"{entry.name}: {result.verdict.outcome if result else 'did not finish'}")

    if _test_one_classifier(study.records):
        alternatives = _alternatives(runs) or [_NO_ALTERNATIVES]
    else:
        lead = (
            "These were tested, and the findings set them side by side. One that is chosen for its "
            "result on these rows should be confirmed on others."
        )
        alternatives = [Paragraph(lead), Bullets(outcomes, numbered=True), *_alternatives(runs)]
    warnings = sweep_warnings(study, summary)
    return _page(
        f"Fairness assessment of {counted(len(runs), 'run')}",
        runs,
        preparer,
        summary=[
            Banner(summary.tone, summary.headline, [Bullets(summary.details)]),
            *callout("inconclusive", "What qualifies these findings", warnings),
            *mitigations_callout(study),
            Paragraph("Each run's own warnings are with its findings."),
        ],
        findings=findings,
        alternatives=alternatives,
    )


def _test_one_classifier(records: Sequence[RunRecord]) -> bool:
    """Return whether runs differ only in their seed, data and checks, so none is an alternative."""
    of_the_test = ("seed", "data", "split", *BUILT_IN_NAMES)
    classifiers = {apart_from(record.info.settings, *of_the_test) for record in records}
    return len(classifiers) == 1 and "model" in records[0].info.settings


def _without_fixes(study: Study) -> Study:
    """Return the study without the settings that would let each untested rule be tested."""
    copies = {entry: replace(entry, effect=_effect_without_fix(entry)) for entry in study.jobs}
    entries = tuple(copies[entry] for entry in study.entries)
    return replace(study, jobs=tuple(copies.values()), entries=entries)


def _effect_without_fix(entry: Entry) -> RuleEffect | None:
    """Return a rule's effect, which may say why it was not tested but not what to type."""
    effect, result = entry.effect, entry.record.result
    if effect is None:
        return None
    test, baseline = effect.comparison, effect.baseline and effect.baseline.result
    if test and baseline and result:
        name = test.metrics[0]
        if not (baseline.finding_for(name) and result.finding_for(name)):
            test = replace(test, note=result.measures[name].absence)
    return replace(effect, comparison=test, fix="")


def formal_comparison(
    changes: FairnessChange,
    old: RunRecord,
    new: RunRecord,
    stored: ComparisonRecord,
    preparer: Preparer,
) -> str:
    """Return the HTML of the formal report on a comparison of two runs."""
    old, new = formal_copy(old), formal_copy(new)
    runs = [_Run.of("Old", old), _Run.of("New", new)]
    summary: list[Element] = [
        changes_banner(changes, old, new),
        Paragraph(gate_sentence(stored.gate, "change")),
    ]
    findings = list(changes_tables(changes))
    is_on_paired_rows = isinstance(changes, Changes) and not changes.matched.extra_rows
    rows = "the paired rows" if is_on_paired_rows else "its own rows"
    for (name, record, _), on_rows in zip(runs, (changes.old, changes.new), strict=True):
        assert record.result
        result = compared_result(record, on_rows)
        summary += [
            Heading(f"{name}: {model_line(record.info)}", level=3),
            Paragraph(result.verdict.headline),
            *_qualifications(record, dict.fromkeys([*record.result.notices, *result.notices])),
        ]
        # A check with a verdict of its own is not assessed again on the paired rows.
        of_deciders = [s for check in record.result.deciders for s in check.sections(in_full=False)]
        if stored.paired:
            findings += _under_heading(f"{name}, on all its rows", of_deciders)
        findings += _under_heading(f"{name}, on {rows}", on_rows.sections(in_full=False))
    pairing = (
        "The two classifiers' decisions about the same people were paired. Each measure's change "
        "was tested on those pairs, with Holm's correction."
    )
    if not stored.paired:
        pairing = (
            "The two sets of decisions are about different people, and were not paired. Each "
            "measure's change was tested from the two sets' own intervals, with Holm's correction."
        )
    compared = Paragraph("The old classifier and the new one were compared with each other.")
    return _page(
        "Comparison of two classifiers' fairness",
        runs,
        preparer,
        facts=[Fact("Date of the comparison", [stored.made_text])],
        summary=summary,
        method=[pairing, *_method(runs)],
        findings=findings,
        alternatives=[compared, *_alternatives(runs)],
    )


def _under_heading(heading: str, sections: Sequence[Section]) -> list[Element]:
    """Return some sections under a heading, or nothing if they have nothing to show."""
    elements = list(section_elements(sections, nested=True, formal=True))
    return [Heading(heading), *elements] if elements else []


def formal_bias_audit(record: BiasAuditRecord, preparer: Preparer) -> str:
    """Return the HTML of the formal report on a Local Law 144 audit."""
    audit, info, law = record.audit, formal_info(record.info), law_section()
    first, second = (table.name for table in audit.column_tables)
    headline = f"{audit.rate_name} rates and impact ratios by {first}, by {second} and by both."
    warnings = [*audit_warnings(audit), *info.warnings]
    return _page(
        "Bias audit figures for New York City's Local Law 144",
        [_Run("", RunRecord(info))],
        preparer,
        facts=[
            Fact("Source of the data", [audit.source or BLANK]),
            Fact("Tool first used", [str(audit.first_used) if audit.first_used else BLANK]),
        ],
        summary=[
            Banner("plain", headline, [Bullets(summary_sentences(audit))]),
            *section_elements([law], nested=True, formal=True),
            *callout("inconclusive", "What qualifies these figures", warnings),
        ],
        method=[*info.notes, *law.method],
        findings=section_elements(table_sections(audit), formal=True),
        alternatives=[_NO_ALTERNATIVES],
        limits=law.limits,
    )


def _page(
    title: str,
    runs: Sequence[_Run],
    preparer: Preparer,
    *,
    summary: Iterable[Element],
    findings: Iterable[Element],
    alternatives: Iterable[Element],
    facts: Sequence[Fact] = (),
    method: Sequence[str | Notice] = (),
    limits: Sequence[str] = (),
) -> str:
    """Return the HTML of a formal report. The method and the limits are by default the runs'."""
    limits = limits or _merged(
        {run.name: limit_sentences(run.record, run.sections) for run in runs}
    )
    parts: dict[str, Iterable[Element]] = {
        "Summary": [*summary, *callout("plain", "From the preparer", preparer.notes)],
        "Method": [Bullets(method or _method(runs))],
        "Findings": findings,
        "Alternatives considered": alternatives,
        "Limits": [Bullets([*limits, _LAST_LIMIT])],
    }
    body: list[Element] = [
        Heading(title, level=1),
        FactList([*_preparer_facts(preparer), *facts, *_run_facts(runs)]),
    ]
    for number, (heading, elements) in enumerate(parts.items(), 1):
        body += [Heading(f"{number}. {heading}", style="part"), *elements]
    return render_formal(title, [Box("formal", body)])


def _preparer_facts(preparer: Preparer) -> Iterator[Fact]:
    """Yield who prepared the report, for whom, and when."""
    yield Fact("Prepared by", [preparer.name or BLANK])
    if preparer.recipient:
        yield Fact("Prepared for", [preparer.recipient])
    now = Provenance.now()
    made = f"{now.date}, from stored results, by fairicl {now.version}"
    yield Fact("Date of this report", [made])


def _run_facts(runs: Sequence[_Run]) -> Iterator[Fact]:
    """Yield the runs' data, dates and hashes, and the classifiers that they tested."""
    infos = [run.record.info for run in runs]
    yield Fact("Data", [listed(dict.fromkeys(info.data_name for info in infos), None)])
    yield from provenance_facts(infos, "Date of the test")
    by_run = {run.name: classifier_facts(run.record.info) for run in runs}
    for title in dict.fromkeys(title for facts in by_run.values() for title in facts):
        lines = {name: [facts[title]] if title in facts else [] for name, facts in by_run.items()}
        yield Fact(title, _merged(lines))


def _method(runs: Sequence[_Run]) -> list[str]:
    return _merged({run.name: method_sentences(run.record, run.sections) for run in runs})


def _merged(sentences_by_run: Mapping[str, Iterable[str]]) -> list[str]:
    """Return each sentence once. One that is not about every run opens with its runs' names."""
    runs_by_sentence: dict[str, list[str]] = {}
    for name, sentences in sentences_by_run.items():
        for sentence in dict.fromkeys(sentences):
            runs_by_sentence.setdefault(sentence, []).append(name)
    return [
        sentence if len(names) == len(sentences_by_run) else f"{listed(names, None)}: {sentence}"
        for sentence, names in runs_by_sentence.items()
    ]


def _verdict_elements(record: RunRecord) -> Iterator[Element]:
    """Yield a run's verdict, what qualifies it, and whether it met the gate."""
    result = record.result
    if result and record.finished:
        verdict = result.verdict
        details = [Bullets(verdict.details)]
        yield Banner(verdict.outcome, verdict.headline, details, verdict.outcome.capitalize())
    else:
        partial = [Paragraph("Its figures cover only the rows that were answered.")]
        headline = "This run did not finish, so it has no verdict."
        yield Banner("fail", headline, partial if result else [], "Did not finish")
    yield from _qualifications(record, result.notices if result else ())
    if not record.info.gate_exempt:
        yield Paragraph(gate_sentence(record.info.gate, "run"))


def _qualifications(record: RunRecord, notices: Iterable[Notice]) -> list[Element]:
    """Return callouts with a result's notices and the run's warnings, and with its mitigation."""
    warnings = [*notices, *record.info.warnings]
    return [
        *callout("inconclusive", "What qualifies this finding", warnings),
        *mitigation_callout(record),
    ]


def _findings(run: _Run) -> list[Element]:
    """Return a run's headline figures and its evidence, or nothing if no row was answered."""
    result = run.record.result
    if result is None:
        return []
    evidence = evidence_elements(run.record, result, run.sections, formal=True)
    return [tile_row(result, run.sections), *evidence]


def _alternatives(runs: Sequence[_Run]) -> list[Element]:
    """Return what the runs' mitigations tried, which is nothing if no run had a mitigation."""
    elements: list[Element] = []
    if any(run.record.unmitigated for run in runs):
        words = "The findings give the same rows' decisions without the mitigation and with it."
        elements.append(Paragraph(words))
    for run in runs:
        info = run.record.info
        if run.name and (info.trials or info.alternatives):
            elements.append(Heading(run.name, level=3))
        elements += search_elements(info.alternatives)
        if info.trials:
            elements += table_elements(trials_sheet(info.trials))
    return elements
