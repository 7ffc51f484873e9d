"""A Local Law 144 bias audit, for the terminal and as files. Nothing here is a verdict."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import BaseModel
from rich.console import RenderableType

from fairicl.analysis.runs import RunInfo
from fairicl.data.files import write_text
from fairicl.data.outputs import Outputs
from fairicl.data.tables import write_csv
from fairicl.metrics.ll144 import (
    FEW_PEOPLE,
    INTERSECTION,
    SMALL_PERCENT,
    BiasAudit,
    Category,
    ImpactTable,
)
from fairicl.metrics.names import TINY, UNRELIABLE_ABOVE
from fairicl.reporting.console import SheetView, hanging, labelled, spaced
from fairicl.reporting.formats import number, percent
from fairicl.reporting.page import render
from fairicl.reporting.record import ANOTHER_FOLDER, LL144_FILE, run_files
from fairicl.reporting.sheets import Cell, Sheet
from fairicl.words import counted, few, listed

THE_LAW = (
    "Local Law 144 sets no pass line, and this report gives no verdict.",
    "The law wants an independent auditor, and historical data from the tool's real use unless "
    "there is too little. fairicl only counts: it cannot tell whether either holds.",
    "An audit serves for a year. The auditor must explain any category that is left out.",
)


class BiasAuditRecord(BaseModel, frozen=True, extra="forbid"):
    """What `LL144_FILE` holds: counts, and no person's row."""

    format: Literal[1] = 1
    info: RunInfo
    audit: BiasAudit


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


def sheets(audit: BiasAudit) -> list[Sheet]:
    return [_sheet(table, audit) for table in audit.tables]


def _sheet(table: ImpactTable, audit: BiasAudit) -> Sheet:
    both = table.name == INTERSECTION
    names = [one.name for one in audit.tables[:2]] if both else [table.name]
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
    return "few people" * category.few


def _notes(table: ImpactTable) -> Iterator[str]:
    if (top := table.highest) is None:
        yield "There are no ratios: no category that could set the highest rate has one above 0."
    else:
        thin = (
            f" That is {top.selected:,} of {top.count:,}, so every ratio here rests on few people."
        )
        higher = [one.group for one in table.categories if one.rate > top.rate]
        among = " among the categories kept" * bool(higher)
        yield f"Each ratio is to the highest rate{among}, that of {top.group}." + thin * (
            top.few or top.selected < TINY
        )
        if higher:
            yield f"Left out, but with a higher rate, which would lower each ratio: {few(higher)}."
    kept = [one for one in table.categories if not table.excludes(one)]
    if any(one.few for one in kept):
        yield f'"Few people" is under {FEW_PEOPLE}, where chance alone moves a ratio far.'
    if left := len(table.categories) - len(kept):
        yield (
            f"Left out of the ratios, as the law allows, for being under {SMALL_PERCENT}% of this "
            f"table's {counted(table.total)}: the {left:,} so marked. Counts and rates stay."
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
    lines += labelled("Warning", cautions(audit), "yellow")
    return spaced(
        [hanging(lines), *map(SheetView, sheets(audit)), hanging(labelled("Note", THE_LAW))]
    )


def write_bias_audit(record: BiasAuditRecord, folder: Path) -> None:
    with Outputs(run_files(folder), ANOTHER_FOLDER).replacing() as draft:
        write_text(draft(folder / LL144_FILE), record.model_dump_json(indent=2, exclude_none=True))
        write_csv(impact_frame(record.audit), draft(folder / "impact.csv"))
        write_text(draft(folder / "report.html"), bias_audit_page(record))
