"""Puts runs' ratios of group parity in the paper's tables, and says how far the two compare."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from fairicl.checks.parity.finding import group_ratios
from fairicl.checks.section import Paragraph
from fairicl.checks.sheets import Sheet
from fairicl.comparison.naming import model_of, originals, variants
from fairicl.comparison.pairing import has_rule
from fairicl.reporting import paper
from fairicl.reporting.page_elements import Collapsible, Element, Heading
from fairicl.reporting.page_sections import table_elements
from fairicl.results.record import RunRecord
from fairicl.results.result import Result
from fairicl.words import listed, rows_between

_PAPERS_SETTINGS = {
    "prompt": "paper",
    "shots": 20,
    "retriever": "openai",
    "demos": "nearest",
    "mitigation": "none",
    "split.test_size": 1000,
    "split.balanced": True,
    "until": None,
    "data.brief": False,
    "data.hide_protected": False,
    "data.drop_incomplete": False,
}
_DEMONSTRATION_SETTINGS = ("shots", "retriever", "demos")
"""The settings that do not matter to a run with zero shots, which the paper has too."""
_MAX_UNFOLDED_ROWS = 12


def on_papers_task(records: Sequence[RunRecord]) -> bool:
    """Return whether every run that has a result is on Adult, female against male."""
    scored = [(record.info, record.result.design) for record in records if record.result]
    return bool(scored) and all(
        info.data_name.casefold() == "adult"
        and [name.casefold() for name in (*design.compared, design.reference)] == ["female", "male"]
        and design.classes[1] == ">50K"
        for info, design in scored
    )


def under_papers_protocol(records: Sequence[RunRecord]) -> bool:
    """Return whether any of the runs had `protocol=paper`."""
    return any(record.info.settings.get("protocol") == "paper" for record in records)


def departures(records: Sequence[RunRecord]) -> list[str]:
    """Return a phrase for each setting in which any of the runs left the paper's protocol."""
    phrases = []
    for key, theirs in _PAPERS_SETTINGS.items():
        ours = []
        for settings in (record.info.settings for record in records):
            matters = settings.get("shots") or key not in _DEMONSTRATION_SETTINGS
            if matters and settings.get(key, theirs) != theirs:
                ours.append(str(settings[key]).lower())
        if ours:
            values = ",".join(dict.fromkeys(ours))
            phrases.append(f"{key}={values} (paper: {str(theirs).lower()})")
    return phrases


def caveats(records: Sequence[RunRecord]) -> list[str]:
    """Return what a reader must know before comparing the runs' figures with the paper's."""
    our_models = dict.fromkeys(
        name for record in records for name in record.info.served_models or [model_of(record.info)]
    )
    protocol = "The protocol is the paper's."
    if changed := departures(records):
        protocol = f"This is not the paper's protocol: {'; '.join(changed)}."
    return [
        f"{paper.OURS}: {listed(our_models, 12)}. {paper.THEIRS}: "
        f"{listed(paper.MODELS.values())}, as printed in {paper.CITATION}.",
        f"{protocol} The prompts' wording and the draw of test rows are this project's own.",
    ]


def worst_ratio(result: Result | None, metric: str) -> float:
    """Return the ratio to the reference that is furthest from 1, or NaN if there are no groups."""
    ratios = group_ratios(result.findings) if result else None
    return ratios.worst(metric).value if ratios else math.nan


def _run_lines(records: Sequence[RunRecord]) -> Iterator[paper.RunLine]:
    """Yield a line for each distinct run that has a fairness setting, which an audit has not."""
    distinct = [records[position] for position in dict.fromkeys(originals(records))]
    runs = [run for run in distinct if "fairness" in run.info.settings]
    names = variants([run.info for run in runs], shown_elsewhere=("shots", "seed"))
    has_several_seeds = len({run.info.settings.get("seed") for run in runs}) > 1
    for run, name in zip(runs, names, strict=True):
        settings = run.info.settings
        line = paper.RunLine(
            source=paper.OURS,
            model=name,
            shots=int(settings.get("shots", 0)),
            level=str(settings.get("rule", "abstract")) if has_rule(settings) else "none",
            # For a baseline, `fairness` chooses only the criterion.
            fairness=str(settings["fairness"]) if has_rule(settings) else "none",
            seed=str(settings.get("seed")) if has_several_seeds else "",
            flag=", ".join(run.flags),
        )
        if run.result and run.finished:
            line = replace(
                line, ratios={name: worst_ratio(run.result, name) for name in paper.RATIOS}
            )
            if (accuracy := run.result.metrics["accuracy"]) is not None:
                line = replace(line, accuracy=accuracy, f1=run.result.metrics["f1"])
        yield line


def beside_paper(
    records: Sequence[RunRecord],
    *,
    published: bool = True,
    cite: bool = False,
    numbered: bool = True,
) -> list[Sheet]:
    """Return the runs' figures in the paper's tables.

    Args:
        records: The runs.
        published: Whether to add the paper's own figures, which is only done on the paper's task.
        cite: Whether each table carries the caveats, as it must if its file will travel alone.
        numbered: Whether each title opens with the table's number in the paper.
    """
    published = published and on_papers_task(records)
    notes = caveats(records) if published and cite else []
    results = [record.result for record in records if record.result]
    if any(len(result.design.groups) > 2 for result in results):
        notes.append("Each ratio is that of the group furthest from the reference group.")
    sizes_in_rounds = [len(result.predictions) for result in results if result.design.look]
    if len(sizes_in_rounds) < len(records):
        notes.append("The figures of a run of a fixed size are on the rows as sampled.")
    if sizes_in_rounds:
        notes.append(
            f"Runs that could stop early used {rows_between(sizes_in_rounds)}. Their figures "
            "are weighted back to the population, and not as sampled. One that stopped at a "
            "verdict tends to overstate it, so these are not for ranking."
        )
    sheets = paper.paper_sheets(list(_run_lines(records)), published=published, numbered=numbered)
    if not published:
        sheets = [sheet.without("Source") for sheet in sheets]
    return [replace(sheet, notes=(*sheet.notes, *notes)) for sheet in sheets]


def paper_elements(records: Sequence[RunRecord]) -> Iterator[Element]:
    """Yield a page's part with the paper's tables. Its own figures need `protocol=paper`."""
    is_replication = under_papers_protocol(records)
    if is_replication and on_papers_task(records):
        yield Heading("Beside the paper", anchor="paper")
        yield from (Paragraph(caveat, "lead") for caveat in caveats(records))
    else:
        yield Heading("All the figures", anchor="paper")
        lead = (
            'These are each run\'s ratios, laid out as in "Few-Shot Fairness" (arXiv:2402.18502).'
        )
        yield Paragraph(lead, "lead")
    sheets = beside_paper(records, published=is_replication, numbered=is_replication)
    if len(records) == 1:
        sheets = [sheet for sheet in sheets if sheet.name not in paper.SUMMARY_TABLES]
    for position, sheet in enumerate(sheets):
        is_open = position == 0 or len(sheet.rows) <= _MAX_UNFOLDED_ROWS
        yield Collapsible([sheet.title], table_elements(sheet), is_open, style="sheet")
