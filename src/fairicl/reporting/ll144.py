"""A Local Law 144 bias audit, for the terminal and as files. Nothing here is a verdict."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import BaseModel, model_validator
from rich.console import RenderableType

from fairicl.checks.formats import number, percent
from fairicl.checks.ll144.eeo1 import sort_categories
from fairicl.checks.ll144.figures import (
    FEW_PEOPLE,
    INTERSECTION,
    SMALL_PERCENT,
    BiasAudit,
    Category,
    ImpactTable,
)
from fairicl.checks.sheets import Cell, Sheet
from fairicl.data.files import write_text
from fairicl.data.groups import JOIN
from fairicl.data.outputs import Outputs
from fairicl.data.tables import write_csv
from fairicl.reporting.console import SheetView, hanging, labelled, spaced
from fairicl.reporting.earlier_folders import upgrade_info
from fairicl.reporting.page import render
from fairicl.reporting.run_folder import ANOTHER_FOLDER, LL144_FILE, run_files
from fairicl.results.record import RunInfo
from fairicl.stats.names import TINY, UNRELIABLE_ABOVE
from fairicl.words import counted, few, listed

THE_LAW = (
    "Local Law 144 sets no pass line, and this report gives no verdict.",
    "The law wants an independent auditor, and historical data from the tool's real use unless "
    "there is too little. fairicl only counts: it cannot tell whether either holds.",
    "An audit serves for a year. The auditor must explain any category that is left out.",
)


class BiasAuditRecord(BaseModel, frozen=True, extra="forbid"):
    """What `LL144_FILE` holds: counts, and no person's row."""

    format: Literal[1, 2, 3] = 3
    """Version 1 took 2% of the known rows only, and let any category set the highest rate.
    Versions 1 and 2 held their warnings as plain strings."""
    info: RunInfo
    audit: BiasAudit

    @model_validator(mode="before")
    @classmethod
    def _upgraded(cls, stored: Any) -> Any:
        if isinstance(stored, dict) and stored.get("format") in (1, 2):
            upgrade_info(stored.get("info", {}))
        return stored


def cautions(audit: BiasAudit) -> Iterator[str]:
    table = audit.tables[0]
    undecided = sum(one.undecided for one in (*table.categories, table.unknown))
    if undecided:
        what = "score" if audit.scoring else "decision"
        many = [
            f"{one.group} ({one.undecided:,} of {one.count + one.undecided:,})"
            for table in audit.tables[:2]
            for one in table.categories
            if one.undecided > UNRELIABLE_ABOVE * (one.count + one.undecided)
        ]
        yield f"Left out of every count and rate for having no {what}: {counted(undecided)}." + (
            f" They are many in {few(many)}, whose rates may be biased." * bool(many)
        )
    for table in audit.tables[:2]:
        if (share := table.unknown.count / (table.unknown.count + table.total)) > UNRELIABLE_ABOVE:
            yield f"{table.name} is unknown for {share:.1%} of the rows, which may bias its rates."
    if _outdated(audit):
        yield (
            "An earlier fairicl counted these ratios, and today's would differ: it takes "
            f"{SMALL_PERCENT}% of all the rows, and lets only an EEO-1 category set the highest "
            "rate. Audit the file again before publishing them."
        )


def _outdated(audit: BiasAudit) -> bool:
    """Whether the audit was stored in format 1, and that format's rules changed its ratios."""
    if audit.tables[0].sample is not None:
        return False
    other: set[str] = set()
    for table in audit.tables[:2]:
        other |= set(sort_categories(table.name, [one.group for one in table.categories]).other)
    for table in audit.tables:
        today = table.model_copy(update={"sample": table.total + table.unknown.count})
        if any(table.excludes(one) != today.excludes(one) for one in table.categories):
            return True
        if table.highest and other & set(table.highest.group.split(JOIN)):
            return True
    return False


def findings(audit: BiasAudit) -> list[str]:
    """Summarise the tables: each one's lowest impact ratio, and who is in none of its rows."""
    lines = [_lowest_ratio(table, listed(_columns(table, audit))) for table in audit.tables]
    first = audit.tables[0]
    unknown = [f"{one.name} is unknown for {one.unknown.people:,}" for one in audit.tables[:2]]
    rows = counted(first.total + first.unknown.count)
    return [*lines, f"The audit counts {rows}. Of the people in them, {listed(unknown)}."]


def _lowest_ratio(table: ImpactTable, name: str) -> str:
    if (top := table.highest) is None:
        return f"By {name}, there are no impact ratios."
    kept = [one for one in table.categories if one.count and not table.excludes(one)]
    low = min(kept, key=lambda one: (one.rate, -one.count))
    if low.rate >= top.rate:
        return f"By {name}, no impact ratio is below 1."
    thin = " That rests on few people." if low.few or top.few else ""
    return (
        f"By {name}, the lowest impact ratio is {number(table.ratio(low), 3)}: a rate of "
        f"{percent(low.rate)} for {low.group}, against {percent(top.rate)} for {top.group}.{thin}"
    )


def _columns(table: ImpactTable, audit: BiasAudit) -> list[str]:
    """The names of the one or two columns that a table is split by."""
    return [one.name for one in audit.tables[:2]] if table.name == INTERSECTION else [table.name]


def sheets(audit: BiasAudit) -> list[Sheet]:
    return [_sheet(table, audit) for table in audit.tables]


def _sheet(table: ImpactTable, audit: BiasAudit) -> Sheet:
    names = _columns(table, audit)
    repeats = any(one.people != one.count for one in (*table.categories, table.unknown))
    rows = [
        [
            Cell(one.group),
            *[Cell(f"{one.people:,}")] * repeats,
            *(Cell(f"{count:,}") for count in (one.count, one.selected)),
            Cell(percent(one.rate)),
            Cell(number(table.ratio(one), 3), _remark(one, table)),
        ]
        for one in table.categories
    ]
    side = "Below" if audit.adverse else "Above"
    hit, rate = (f"{side} median", "Scoring") if audit.scoring else ("Selected", "Selection")
    columns = ("Category", *["People"] * repeats, "Count", hit, f"{rate} rate", "Impact ratio")
    unknown = f"People of unknown {' or '.join(names)}, not in this table: {table.unknown.people:,}"
    unknown += f" ({counted(table.unknown.count)})." if repeats else "."
    return Sheet(f"By {listed(names)}", columns, rows, notes=[unknown, *_notes(table)])


def _remark(category: Category, table: ImpactTable) -> str:
    if table.excludes(category):
        return f"under {SMALL_PERCENT}%"
    remarks = {"not EEO-1": not category.eeo1, "few people": category.few}
    return ", ".join(remark for remark, applies in remarks.items() if applies)


def _notes(table: ImpactTable) -> Iterator[str]:
    if (top := table.highest) is None:
        yield "There are no ratios: no category that could set the highest rate has one above 0."
    else:
        thin = (
            f" That is {top.selected:,} of {top.count:,}, so every ratio here rests on few people."
        )
        higher = [one.group for one in table.categories if one.rate > top.rate]
        among = " among the EEO-1 categories kept" * bool(higher)
        yield f"Each ratio is to the highest rate{among}, that of {top.group}." + thin * (
            top.few or top.selected < TINY
        )
        if higher:
            yield f"These have a higher rate, which would lower each ratio: {few(higher)}."
    if not all(one.eeo1 for one in table.categories):
        yield (
            'The law\'s categories are those of the EEO-1 report. One marked "not EEO-1" never '
            "sets the highest rate, so its own ratio can be above 1."
        )
    kept = [one for one in table.categories if not table.excludes(one)]
    if any(one.few for one in kept):
        yield f'"Few people" is under {FEW_PEOPLE}, where chance alone moves a ratio far.'
    if left := len(table.categories) - len(kept):
        yield (
            f"Left out of the ratios, as the law allows, for being under {SMALL_PERCENT}% of "
            f"{counted(table.base)}: the {left:,} so marked. Counts and rates stay."
        )


def impact_frame(audit: BiasAudit) -> pd.DataFrame:
    def cell(value: float) -> str:
        return "" if math.isnan(value) else repr(value)

    lines = [
        (table.name, one.group, one.count, cell(one.rate), cell(table.ratio(one)))
        for table in audit.tables
        for one in table.categories
    ]
    return pd.DataFrame(lines, columns=["table", "group", "count", "rate", "impact_ratio"])


def bias_audit_values(record: BiasAuditRecord) -> dict[str, Any]:
    audit, info = record.audit, record.info
    warnings = [*cautions(audit), *info.warnings]
    return {
        "audit": audit,
        "info": info,
        "findings": findings(audit),
        "sheets": sheets(audit),
        "warnings": warnings,
        "law": THE_LAW,
    }


def bias_audit_page(record: BiasAuditRecord) -> str:
    return render("ll144.html", **bias_audit_values(record))


def bias_audit_view(record: BiasAuditRecord) -> RenderableType:
    audit, info = record.audit, record.info
    made = f", {info.provenance.date}" if info.provenance else ""
    lines = labelled("Audit", [f"New York City's Local Law 144{made}."])
    lines += labelled("Data", [f"{info.data_name}. Source: {audit.source or 'not stated'}"])
    lines += labelled("Tool", [f"First used: {audit.first_used or 'not stated'}"])
    lines += labelled("Finding", findings(audit))
    lines += labelled("Warning", cautions(audit), "yellow")
    return spaced(
        [hanging(lines), *map(SheetView, sheets(audit)), hanging(labelled("Note", THE_LAW))]
    )


def write_bias_audit(record: BiasAuditRecord, folder: Path) -> None:
    with Outputs(run_files(folder), ANOTHER_FOLDER).replacing() as draft:
        write_text(draft(folder / LL144_FILE), record.model_dump_json(indent=2, exclude_none=True))
        write_csv(impact_frame(record.audit), draft(folder / "impact.csv"))
        write_text(draft(folder / "report.html"), bias_audit_page(record))
