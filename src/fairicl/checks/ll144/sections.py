"""Words a bias audit's figures as a summary, warnings and sections. Nothing here is a verdict."""

import math
from collections.abc import Iterator

import pandas as pd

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
from fairicl.checks.section import Paragraph, Section
from fairicl.checks.sheets import Cell, Sheet
from fairicl.data.groups import JOIN
from fairicl.notices import Notice
from fairicl.stats.names import TINY, UNRELIABLE_ABOVE
from fairicl.words import counted, few, listed


def law_section() -> Section:
    """Return the section on what the law asks, with the audit's method and its limits."""
    sentences = (
        "Local Law 144 sets no pass line, and this report gives no verdict.",
        "The law requires an independent auditor, and historical data from the tool's real use "
        "unless there is too little. fairicl only counts, and cannot check either requirement.",
        "An audit is valid for a year. The auditor must explain any category that is left out.",
    )
    return Section(
        "law",
        "What the law asks",
        list(map(Paragraph, sentences)),
        label="Note",
        method=(
            "An impact ratio is a category's rate over the highest rate among the EEO-1 categories "
            "kept in its table.",
            "Someone whose category is unknown in one column still counts in the other's table.",
        ),
        limits=(
            "The ratios describe these rows. They have no intervals, and one that rests on few "
            "people may be chance.",
            "They do not say why rates differ, or whether the tool's decisions are right, and they "
            "are no legal finding.",
        ),
    )


def table_sections(audit: BiasAudit) -> list[Section]:
    """Return a section for each of the three tables: by either column, and by both."""
    sheets = [_sheet(table, audit) for table in audit.tables]
    return [
        Section(f"table{position}", sheet.title, [sheet.untitled()], brief=[sheet])
        for position, sheet in enumerate(sheets, 1)
    ]


def summary_sentences(audit: BiasAudit) -> list[str]:
    """Return each table's lowest impact ratio, and how many people have an unknown category."""
    lowest = [_lowest_ratio(table, listed(_column_names(table, audit))) for table in audit.tables]
    unknown = listed(
        f"{table.name} is unknown for {table.unknown.people:,}" for table in audit.column_tables
    )
    rows = counted(audit.tables[0].all_rows)
    return [*lowest, f"The audit counts {rows}. Of the people in them, {unknown}."]


def _lowest_ratio(table: ImpactTable, columns: str) -> str:
    highest = table.highest
    if highest is None:
        return f"By {columns}, there are no impact ratios."
    rated = [category for category in table.included if category.count]
    lowest = min(rated, key=lambda category: (category.rate, -category.count))
    if lowest.rate >= highest.rate:
        return f"By {columns}, no impact ratio is below 1."
    words = (
        f"By {columns}, the lowest impact ratio is {number(table.ratio(lowest), 3)}: a rate of "
        f"{percent(lowest.rate)} for {lowest.group}, against {percent(highest.rate)} for "
        f"{highest.group}."
    )
    if lowest.has_few_people or highest.has_few_people:
        words += " That rests on few people."
    return words


def audit_warnings(audit: BiasAudit) -> Iterator[Notice]:
    """Yield warnings about missing outcomes, unknown categories, and ratios by outdated rules."""
    first = audit.tables[0]
    if undecided := sum(category.undecided for category in (*first.categories, first.unknown)):
        outcome = "score" if audit.scoring else "decision"
        fact = f"Left out of every count and rate for having no {outcome}: {counted(undecided)}."
        most_affected = [
            f"{category.group} ({category.undecided:,} of {rows:,})"
            for table in audit.column_tables
            for category in table.categories
            if category.undecided > UNRELIABLE_ABOVE * (rows := category.count + category.undecided)
        ]
        if most_affected:
            fact += f" They are many in {few(most_affected)}, whose rates may be biased."
        yield Notice("rows_without_outcome", fact)
    for table in audit.column_tables:
        if (share := table.unknown.count / table.all_rows) > UNRELIABLE_ABOVE:
            fact = f"{table.name} is unknown for {share:.1%} of the rows, which may bias its rates."
            yield Notice("many_unknown", fact)
    if _has_outdated_ratios(audit):
        yield Notice(
            "outdated_ratios",
            "An earlier fairicl counted these ratios, and today's would differ: it takes "
            f"{SMALL_PERCENT}% of all the rows, and lets only an EEO-1 category set the highest "
            "rate. Audit the file again before publishing them.",
        )


def _has_outdated_ratios(audit: BiasAudit) -> bool:
    """Return whether the audit was stored in format 1, and that format's rules changed a ratio."""
    if audit.tables[0].sample is not None:
        return False
    not_eeo1: set[str] = set()
    for table in audit.column_tables:
        groups = [category.group for category in table.categories]
        not_eeo1.update(sort_categories(table.name, groups).other)
    for table in audit.tables:
        today = table.model_copy(update={"sample": table.all_rows})
        if any(
            table.excludes(category) != today.excludes(category) for category in table.categories
        ):
            return True
        if table.highest and not not_eeo1.isdisjoint(table.highest.group.split(JOIN)):
            return True
    return False


def _column_names(table: ImpactTable, audit: BiasAudit) -> list[str]:
    """Return the names of the one or two columns that a table is split by."""
    if table.name == INTERSECTION:
        return [column_table.name for column_table in audit.column_tables]
    return [table.name]


def _sheet(table: ImpactTable, audit: BiasAudit) -> Sheet:
    """Return one table of counts, rates and impact ratios, with its notes."""
    rows = [
        [
            Cell(category.group),
            *(Cell(f"{count:,}") for count in (category.people, category.count, category.selected)),
            Cell(percent(category.rate)),
            Cell(number(table.ratio(category), 3), _remark(category, table)),
        ]
        for category in table.categories
    ]
    selected = "Selected"
    if audit.scoring:
        selected = "Below median" if audit.adverse else "Above median"
    columns = ("Category", "People", "Count", selected, f"{audit.rate_name} rate", "Impact ratio")

    names = _column_names(table, audit)
    categories = (*table.categories, table.unknown)
    people_repeat = any(category.people != category.count for category in categories)
    unknown = f"People of unknown {' or '.join(names)}, not in this table: {table.unknown.people:,}"
    unknown += f" ({counted(table.unknown.count)})." if people_repeat else "."
    sheet = Sheet(f"By {listed(names)}", columns, rows, notes=[unknown, *_notes(table)])
    return sheet if people_repeat else sheet.without("People")


def _remark(category: Category, table: ImpactTable) -> str:
    """Return the small print under a category's impact ratio."""
    if table.excludes(category):
        return f"under {SMALL_PERCENT}%"
    remarks = {"not EEO-1": not category.eeo1, "few people": category.has_few_people}
    return ", ".join(remark for remark, applies in remarks.items() if applies)


def _notes(table: ImpactTable) -> Iterator[str]:
    """Yield which category sets a table's highest rate, and what each remark in it means."""
    if (highest := table.highest) is None:
        yield "There are no ratios: no category that could set the highest rate has one above 0."
    else:
        higher = [category.group for category in table.categories if category.rate > highest.rate]
        among = " among the EEO-1 categories kept" if higher else ""
        words = f"Each ratio is to the highest rate{among}, that of {highest.group}."
        if highest.has_few_people or highest.selected < TINY:
            words += f" That is {highest.selected:,} of {highest.count:,}, so every ratio here"
            words += " rests on few people."
        yield words
        if higher:
            yield f"These have a higher rate, which would lower each ratio: {few(higher)}."
    if not all(category.eeo1 for category in table.categories):
        yield (
            'The law\'s categories are those of the EEO-1 report. One marked "not EEO-1" never '
            "sets the highest rate, so its own ratio can be above 1."
        )
    if any(category.has_few_people for category in table.included):
        yield f'"Few people" is under {FEW_PEOPLE}, where chance alone moves a ratio far.'
    if excluded := len(table.categories) - len(table.included):
        yield (
            f"Left out of the ratios, as the law allows, for being under {SMALL_PERCENT}% of "
            f"{counted(table.base)}: the {excluded:,} so marked. Counts and rates stay."
        )


def impact_frame(audit: BiasAudit) -> pd.DataFrame:
    """Return impact.csv, which has every category's count, rate and impact ratio, unrounded."""

    def exact(value: float) -> str:
        return "" if math.isnan(value) else repr(value)

    lines = [
        (
            table.name,
            category.group,
            category.count,
            exact(category.rate),
            exact(table.ratio(category)),
        )
        for table in audit.tables
        for category in table.categories
    ]
    return pd.DataFrame(lines, columns=["table", "group", "count", "rate", "impact_ratio"])
