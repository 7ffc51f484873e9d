"""Takes out of a table the label columns that no row fills, before the table is laid out."""

from dataclasses import replace

from fairicl.checks.sheets import Sheet


def without_blank_labels(sheet: Sheet) -> Sheet:
    """Return a table without any label column, after the first, that has no text in any row.

    The rule is such a column when no run has a prompt. Its asides move to the first column. The
    table is then narrow enough for that column to stand beside its rows, so it has no `headings`.
    """
    blank = [
        column
        for column in range(1, sheet.labels)
        if sheet.rows and not any(row[column].text for row in sheet.rows)
    ]
    if not blank:
        return sheet
    rows = []
    for first, *rest in sheet.rows:
        asides = [first.aside, *(rest[column - 1].aside for column in blank)]
        rows.append([first._replace(aside=" ".join(filter(None, asides))), *rest])
    moved = replace(sheet, rows=rows, headings=())
    return moved.without(*(sheet.columns[column] for column in blank))
