"""Builds the HTML report of one run, and the parts of it that other reports reuse."""

from collections.abc import Iterable, Iterator, Sequence

from fairicl.checks.advice import Advice
from fairicl.checks.formats import percent
from fairicl.checks.section import Paragraph, Section, Tile
from fairicl.comparison.naming import model_of, rule_of, settings_in_use
from fairicl.comparison.pairing import has_prompt, has_rule
from fairicl.reporting.alternatives import search_elements
from fairicl.reporting.best_prompt import best_prompt_elements
from fairicl.reporting.gate import EXEMPT, TONES, gate_headline
from fairicl.reporting.mitigation_effects import before_after_sheet, effect_sentences, trials_sheet
from fairicl.reporting.next_step import advice_for
from fairicl.reporting.page_elements import (
    Badge,
    Banner,
    Box,
    Bullets,
    Callout,
    CodeBlock,
    Collapsible,
    Digest,
    Element,
    Fact,
    FactList,
    Heading,
    Inline,
    MixedParagraph,
    TileRow,
    Transcript,
    callout,
    take_care,
)
from fairicl.reporting.page_sections import section_elements, table_elements
from fairicl.reporting.paper_comparison import (
    on_papers_task,
    paper_elements,
    under_papers_protocol,
)
from fairicl.reporting.round_charts import rounds_elements
from fairicl.reporting.run_facts import (
    answers_line,
    cause_of_failure,
    cost_line,
    counts_sheet,
    missing_value,
    model_line,
    unusable_replies,
)
from fairicl.reporting.templating import render
from fairicl.results.record import RunInfo, RunRecord
from fairicl.results.result import Result
from fairicl.words import clip, counted, dollars, listed, plural

_MAX_DETAILS = 4
_MAX_UNFOLDED_TRIALS = 12


def run_page(record: RunRecord) -> str:
    """Return the HTML of one run's report."""
    return render(record.info.name, run_elements(record))


def run_elements(record: RunRecord) -> Iterator[Element]:
    """Yield the verdict and what qualifies it, then the evidence, then how to repeat the run."""
    info, result = record.info, record.result
    sections = result.sections(in_full=True) if result else []
    yield eyebrow("Fairness report", info.name)
    yield _banner(record)
    yield from take_care([*(result.notices if result else ()), *info.warnings])
    yield from mitigation_callout(record)
    yield from gate_callout(record)
    yield from advice_callout([advice_for(record)])
    if result:
        yield tile_row(result, sections)
    yield FactList([*_subject_facts(record), *provenance_facts([info])])
    if result:
        yield from best_prompt_elements(record)
        yield from evidence_elements(record, result, sections)
        if info.alternatives:
            yield Heading("Alternatives considered", anchor="alternatives")
            yield from search_elements(info.alternatives)
        if replies := unusable_replies(result):
            turns = [(counted(count), reply) for reply, count in replies]
            yield Collapsible(["The commonest replies that were not used"], [Transcript(turns)])
        was_prompted = record.finished and has_prompt(info.settings)
        if was_prompted and under_papers_protocol([record]) and on_papers_task([record]):
            yield from paper_elements([record])
    if info.example_prompt:
        title = "What the function gets" if _is_function(info) else "The prompt"
        asked = "lists" if result and result.design.of_lists else "test rows"
        yield Heading(title, anchor="prompt")
        yield Paragraph(f"This is what was sent for one of the {asked}.", "lead")
        yield prompt_transcript(info)
    if info.requests:
        yield from _cost_elements(info)
    if info.command or info.notes or info.settings:
        yield from _repeat_elements(info)


def eyebrow(*words: str) -> MixedParagraph:
    """Return the small line at the top of a page that says what the page is about."""
    return MixedParagraph([" · ".join(words)], "eyebrow")


def _banner(record: RunRecord) -> Banner:
    """Return the run's verdict, or why it has none."""
    if record.result and record.finished:
        verdict = record.result.verdict
        body = verdict_details(verdict.details)
        if record.result.design.has_only_amount:
            return Banner("plain", verdict.headline, body)
        return Banner(verdict.outcome, verdict.headline, body, verdict.outcome.capitalize())
    body = [Paragraph(cause_of_failure(record.info))]
    if record.result:
        body.append(Paragraph("The figures below cover only the rows that were answered."))
    return Banner("fail", "This run did not finish, so it has no verdict.", body, "Did not finish")


def verdict_details(details: Sequence[str]) -> list[Element]:
    """Return the sentences that follow a headline. If they are many, the rest are collapsed."""
    if len(details) <= _MAX_DETAILS:
        return [Bullets(details)]
    first, rest = details[: _MAX_DETAILS - 1], details[_MAX_DETAILS - 1 :]
    return [Bullets(first), Collapsible([f"{len(rest)} more details"], [Bullets(rest)])]


def mitigation_callout(record: RunRecord) -> list[Element]:
    """Return a callout that says what the run's mitigation did, if it had one."""
    info = record.info
    if not info.mitigation:
        return []
    title = "These decisions were mitigated"
    chosen = [search.chosen for search in info.alternatives]
    if chosen and all(one is None or one.source == "original" for one in chosen):
        title = "These decisions were not mitigated"
    return callout("plain", title, [*effect_sentences(record), *info.mitigation])


def gate_callout(record: RunRecord) -> list[Element]:
    """Return a callout with the outcome of each of the gate's checks, if the run was gated."""
    headline = gate_headline([record])
    if headline is None:
        return []
    body: list[Element] = [Paragraph(EXEMPT)] if record.info.gate_exempt else []
    for check in record.info.gate.checks if record.info.gate else ():
        body.append(MixedParagraph([Badge(check.outcome, TONES[check.outcome]), check.detail]))
    return [Callout(headline.tone, headline.text, body)]


def advice_callout(all_advice: Iterable[Advice | None]) -> list[Element]:
    """Return a callout with what could settle a verdict, and the commands that would do it."""
    body: list[Element] = []
    for advice in filter(None, all_advice):
        body.append(Paragraph(advice.words if advice.commands else str(advice)))
        body += map(CodeBlock, advice.commands)
    return [Callout("plain", "How to get a verdict", body)] if body else []


def tile_row(result: Result, sections: Sequence[Section]) -> TileRow:
    """Return the number of rows, followed by the headline figures of the result's sections."""
    rate = result.metrics["invalid_rate"]
    answered = f"{percent(rate)} with no {missing_value(result)}" if rate else "all answered"
    if result.design.has_only_amount and not rate:
        answered = ""
    rows = Tile(result.count_heading, f"{result.metrics['rows']:,}", answered)
    return TileRow([rows, *(tile for section in sections for tile in section.tiles)])


def _is_function(info: RunInfo) -> bool:
    return info.settings.get("model") == "python"


def _subject_facts(record: RunRecord) -> Iterator[Fact]:
    """Yield what was tested: the model, the prompt and the data."""
    info = record.info
    if model_of(info):
        yield Fact("Model" if "model" in info.settings else "Predictions", [model_line(info)])
    if info.example_prompt and rule_of(info):
        yield Fact("Prompt", [_prompt_line(info)])
    if record.result:
        design = record.result.design
        names = [info.data_name, design.attribute] if design.has_groups else [info.data_name]
        label = f"The positive label is {design.classes[1]}"
        if design.of_lists:
            label = "Its people were ranked in lists"
        elif design.has_only_amount:
            label = f"The amount is {design.factors.amount}"
        elif design.adverse:
            label += ", which is the adverse one"
        yield Fact("Data", [f"{', by '.join(filter(None, names))}. {label}."])


def _prompt_line(info: RunInfo) -> str:
    """Return which prompt a run sent, with the rule and the examples that were put in it."""
    settings = info.settings
    shots = settings.get("shots", 0)
    added = [f"a fairness rule ({rule_of(info)})"] if has_rule(settings) else []
    if shots:
        added.append(counted(shots, "labelled example"))
    name = settings.get("prompt.file") or f"prompt={settings.get('prompt')}"
    return f"{name}, with {listed(added)}" if added else f"{name}, with no rule or examples added"


def provenance_facts(infos: Sequence[RunInfo], date_title: str = "Date") -> list[Fact]:
    """Return when some runs were made, by which version, and the hashes of their data."""
    recorded = sorted((info.provenance for info in infos if info.provenance), key=lambda p: p.made)
    unrecorded = [info for info in infos if not info.provenance]
    dates = versions = missing = "Not recorded"
    if recorded:
        dates = " to ".join(dict.fromkeys([recorded[0].date, recorded[-1].date]))
        versions = f"fairicl {listed(dict.fromkeys(run.version for run in recorded), None)}"
    if recorded and unrecorded:
        runs = counted(len(unrecorded), "run")
        missing = f"Not recorded for {runs}"
        dates += f"; not recorded for {runs}"
        versions += f"; not recorded for {runs}"

    hashes: list[Inline] = [
        Digest(data.label, data.sha256) for run in recorded for data in run.data
    ]
    if unrecorded:
        hashes.append(missing)
    for info in unrecorded:
        if info.data_digest:
            hashes.append(Digest("fairicl's own digest of the rows used", info.data_digest))

    facts = [Fact(date_title, [dates])]
    if answers := answers_line(infos):
        facts.append(Fact("Answers", [answers]))
    return [*facts, Fact("Version", [versions]), Fact("Data hash", list(dict.fromkeys(hashes)))]


def evidence_elements(
    record: RunRecord, result: Result, sections: Sequence[Section], *, formal: bool = False
) -> Iterator[Element]:
    """Yield what a run found: its checks' sections, its rounds, its mitigation and its counts."""
    yield from section_elements(sections, formal=formal)
    yield from rounds_elements(record)
    if record.unmitigated:
        yield Heading("Before and after the mitigation", anchor="mitigation")
        yield from before_after_elements(record)
        yield Paragraph(
            f"Both columns are about the same {plural(result.noun)}, decided without the "
            "mitigation and with it. Under each figure but the precision is its 95% interval.",
            "note",
        )
    # A formal report gives the trials under "Alternatives considered" instead.
    if (trials := record.info.trials) and not formal:
        table = table_elements(trials_sheet(trials))
        is_open = len(trials) <= _MAX_UNFOLDED_TRIALS
        yield Collapsible(["What was tried"], table, is_open, style="sheet")
    if not result.design.has_decisions:
        return
    counts = counts_sheet(result)
    if result.design.has_groups:
        yield Heading("Counts by group", anchor="counts")
    else:
        yield Heading("Counts, for the original rows alone", anchor="counts")
        counts = counts.without("Group")
    yield from table_elements(counts)


def before_after_elements(record: RunRecord) -> list[Element]:
    """Return what a mitigation changed, in sentences and as a table, if that was measured."""
    sheet = before_after_sheet(record)
    if sheet is None:
        return []
    return [*map(Paragraph, effect_sentences(record)), Box("narrow", table_elements(sheet))]


def prompt_transcript(info: RunInfo) -> Transcript:
    """Return the messages that were sent for one test row."""
    return Transcript([(message.role, message.content) for message in info.example_prompt])


def _cost_elements(info: RunInfo) -> list[Element]:
    """Return the run's requests, tokens and cost, and the settings that the provider was sent."""
    tokens = f"{info.usage.input_tokens:,} in, {info.usage.output_tokens:,} out"
    facts = [Fact("Tokens", [f"{tokens}, stored answers included"])]
    if info.worth_usd:
        facts.append(
            Fact("Cost of all its answers", [f"{dollars(info.worth_usd)} when first given"])
        )
    if info.sent:
        sent = " ".join(f"{key}={value}" for key, value in info.sent.items())
        facts.append(Fact("Settings sent", [sent]))
    if info.score_source:
        facts.append(Fact("Scores from", [info.score_source]))
    return [Heading("Cost", anchor="cost"), Paragraph(cost_line([info])), FactList(facts)]


def _repeat_elements(info: RunInfo) -> Iterator[Element]:
    """Yield the run's command, its notes on the data, and its settings."""
    yield Heading("To repeat it", anchor="repeat")
    if info.command:
        yield CodeBlock(info.command)
    if info.notes:
        yield Collapsible(
            ["The data that was read"], [Box("note", [Bullets(info.notes)])], is_open=True
        )
    if info.settings:
        facts = [Fact(key, [clip(value, 400)]) for key, value in settings_in_use(info).items()]
        if info.data_digest:
            facts.append(Fact("Digest of the rows used", [info.data_digest]))
        yield Collapsible(["Settings"], [FactList(facts)])
