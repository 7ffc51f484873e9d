"""Runs in the paper's tables, and how far they can be set beside its figures."""

import math
from collections.abc import Sequence
from dataclasses import replace

from fairicl.checks.parity.finding import group_ratios
from fairicl.checks.sheets import Sheet
from fairicl.comparison.naming import model_of, originals, variants
from fairicl.comparison.pairing import has_rule
from fairicl.reporting import paper
from fairicl.results.record import RunRecord
from fairicl.results.result import Result
from fairicl.words import listed, rows_between

_PROTOCOL = {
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
_DEMONSTRATIONS = ("shots", "retriever", "demos")


def on_papers_task(records: Sequence[RunRecord]) -> bool:
    """Whether every run that has a result is on Adult, female against male."""
    scored = [(record.info, record.result.design) for record in records if record.result]
    return bool(scored) and all(
        info.data_name.casefold() == "adult"
        and [name.casefold() for name in (*design.compared, design.reference)] == ["female", "male"]
        and design.classes[1] == ">50K"
        for info, design in scored
    )


def under_papers_protocol(records: Sequence[RunRecord]) -> bool:
    return any(record.info.settings.get("protocol") == "paper" for record in records)


def departures(records: Sequence[RunRecord]) -> list[str]:
    """The settings in which any of these runs left the paper's protocol."""
    found = []
    for key, theirs in _PROTOCOL.items():
        ours = dict.fromkeys(
            str(settings[key]).lower()
            for settings in (record.info.settings for record in records)
            if settings.get(key, theirs) != theirs
            and (settings.get("shots") or key not in _DEMONSTRATIONS)
        )
        if ours:
            found.append(f"{key}={','.join(ours)} (paper: {str(theirs).lower()})")
    return found


def provenance(records: Sequence[RunRecord]) -> list[str]:
    """What a reader must know before comparing the two sides."""
    ours = dict.fromkeys(
        name for record in records for name in record.info.served_models or [model_of(record.info)]
    )
    changed = departures(records)
    protocol = (
        f"This is not the paper's protocol: {'; '.join(changed)}."
        if changed
        else "The protocol is the paper's."
    )
    return [
        f"{paper.OURS}: {listed(ours, 12)}. {paper.THEIRS}: {listed(paper.MODELS.values())}, as "
        f"printed in {paper.CITATION}.",
        f"{protocol} The prompts' wording and the draw of test rows are this project's own.",
    ]


def _lines(records: Sequence[RunRecord]) -> list[paper.Line]:
    runs = [
        records[position]
        for position in dict.fromkeys(originals(records))
        if "fairness" in records[position].info.settings
    ]
    names = variants([run.info for run in runs], shown_elsewhere=("shots", "seed"))
    seeded = len({run.info.settings.get("seed") for run in runs}) > 1
    lines = []
    for run, name in zip(runs, names, strict=True):
        settings = run.info.settings
        line = paper.Line(
            paper.OURS,
            name,
            int(settings.get("shots", 0)),
            str(settings.get("rule", "abstract")) if has_rule(settings) else "none",
            str(settings["fairness"]),
            seed=str(settings.get("seed")) if seeded else "",
            flag=", ".join(run.flags),
        )
        if run.result and run.finished:
            accuracy, f1 = (run.result.metrics[key] for key in ("accuracy", "f1"))
            ratios = {metric: _worst_ratio(run.result, metric) for metric in paper.RATIOS}
            line = replace(line, ratios=ratios)
            line = line if accuracy is None else replace(line, accuracy=accuracy, f1=f1)
        lines.append(line)
    return lines


def beside_paper(
    records: Sequence[RunRecord], *, published: bool = True, cite: bool = False
) -> list[Sheet]:
    """With `cite`, each table carries its own provenance, since its file will travel alone."""
    published = published and on_papers_task(records)
    notes = provenance(records) if published and cite else []
    if any(record.result and len(record.result.design.groups) > 2 for record in records):
        notes.append("Each ratio is that of the group furthest from the reference group.")
    sizes = [len(r.result.predictions) for r in records if r.result and r.result.design.look]
    if len(sizes) < len(records):
        notes.append("The figures of a run of a fixed size are on the rows as sampled.")
    if sizes:
        notes.append(
            f"Runs that could stop early used {rows_between(sizes)}. Their figures "
            "are weighted back to the population, and not as sampled. One that stopped at a "
            "verdict tends to overstate it, so these are not for ranking."
        )
    sheets = paper.paper_sheets(_lines(records), published=published)
    sheets = sheets if published else [sheet.without("Source") for sheet in sheets]
    return [replace(sheet, notes=(*sheet.notes, *notes)) for sheet in sheets]


def _worst_ratio(result: Result, metric: str) -> float:
    """Return the ratio to the reference that is furthest from 1, or NaN if there are no groups."""
    ratios = group_ratios(result.findings)
    return ratios.worst(metric).value if ratios else math.nan
