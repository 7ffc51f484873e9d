"""A data set's true labels, which a user's own classifier may have for some rows or for none."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data import labels
from fairicl.data.cells import distinct, is_numeric
from fairicl.data.codebook import RecodedTable
from fairicl.data.groups import FEWEST_ROWS
from fairicl.data.rows import show
from fairicl.data.spec import DataSpec
from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.words import counted, few

SMALL_CELL = 10
UNLABELLED_SHARE = 0.05
MOST_LABELS = 50
"""A column with more values than this is a measure, and has no error rate for each."""


@dataclass(frozen=True)
class TrueLabels:
    found: labels.BinaryLabels
    """Of the rows that have a label."""
    positive: NDArray[np.bool_]
    """As `Rows.label`. The next two are `Rows.labelled` and `Rows.truth`."""
    labelled: NDArray[np.bool_] | None = None
    truth: NDArray[np.object_] | None = None
    words: tuple[str, ...] = ()
    notes: tuple[Notice, ...] = ()
    warnings: tuple[Notice, ...] = ()


def true_labels(
    table: RecodedTable, spec: DataSpec, label: str, group: NDArray[np.object_]
) -> TrueLabels:
    if not label:
        return _without_labels(spec)
    labelled = table.frame[label].notna().to_numpy()
    if not labelled.any():
        raise UsageError(f"No row has a value for {label}. To do without, set data.label=null.")
    column = table.frame[label][labelled]
    found = _classes(table, spec, column)
    positive = np.zeros(len(labelled), dtype=bool)
    positive[labelled] = found.values
    notes = [
        *found.notes,
        Notice(
            "label_classes",
            f"Label {label}: {found.classes[1]} is positive ({positive.sum():,} of "
            f"{counted(len(column))}){' and adverse' if spec.adverse else ''}, and "
            f"{found.classes[0]} is negative.",
        ),
    ]
    if absent := int((~labelled).sum()):
        counts = "selection rates count those, and error rates do not"
        notes.append(Notice("partly_labelled", f"No {label} for {counted(absent)}: {counts}."))
    words, truth = tuple(dict.fromkeys(found.meant)), None
    if 2 < len(words) <= MOST_LABELS:
        truth = np.full(len(labelled), None, dtype=object)
        truth[labelled] = np.array(found.meant, dtype=object)[distinct(column)[0]]
    return TrueLabels(
        found,
        positive,
        labelled if absent else None,
        truth,
        () if truth is None else words,
        tuple(notes),
        _small_cells(group[labelled], found),
    )


def label_gaps(
    group: NDArray[np.object_],
    labelled: NDArray[np.bool_],
    label: str,
    *,
    kept: bool,
    in_test_file: NDArray[np.bool_],
) -> list[Notice]:
    """Return a warning if some group has many rows without a true label.

    Where only the selected get a label, as with loans that were repaid, the labelled rows can hide
    any gap. Rows that are `kept` are tested, and the health check then counts them. Otherwise it
    never sees them, so this warning withholds the pass. `in_test_file` marks the rows that the test
    set is drawn from: a gap in the pool's own file only leaves fewer demonstrations.
    """
    if labelled.all() or not (gaps := _many_unlabelled(group, labelled)):
        return []
    fact = f"Many rows have no {label}: {few(gaps)}."
    if kept:
        return [Notice("many_unlabelled", f"{fact} Error rates say nothing of those people.")]
    untested = _many_unlabelled(
        group[in_test_file], labelled[in_test_file], fewest_rows=FEWEST_ROWS
    )
    if not untested:
        return [Notice("many_unlabelled", f"{fact} The results say nothing of those people.")]
    return [
        Notice(
            "tested",
            f"{fact} The results say nothing of those people, so the run cannot pass.",
            fix=f"Fill in {label} for those rows, or take them out of the file if the test is not "
            "about them.",
            reason=f"many rows have no {label} and were not tested: {few(untested, 3)}",
        )
    ]


def _many_unlabelled(
    group: NDArray[np.object_], labelled: NDArray[np.bool_], fewest_rows: int = 0
) -> list[str]:
    """Name each group of at least `fewest_rows` that lacks too many labels, with its counts."""
    rows = pd.Series(~labelled).groupby(group).agg(["sum", "size"])
    return [
        f"{name} ({lost:,} of {counted(size)})"
        for name, lost, size in rows.itertuples()
        if lost > UNLABELLED_SHARE * size and size >= fewest_rows
    ]


def _without_labels(spec: DataSpec) -> TrueLabels:
    if spec.label_cut is not None:
        raise UsageError(
            "data.label_cut cuts the true labels, and data.label is not set. "
            "To cut the classifier's answers, use reply.cutoff."
        )
    positives, none = tuple(dict.fromkeys(map(show, spec.positive))), np.empty(0, dtype=bool)
    name = " or ".join(positives) or "positive"
    classes = (f"not {name}" if positives else "negative", name)
    question = f"whether the answer is {name}"
    found = labels.BinaryLabels(none, classes, ("no", "yes"), question, positives=positives)
    note = Notice(
        "no_labels",
        "There are no true labels, so selection rates are judged, and not errors.",
        fix="If the table has them, set data.label.",
    )
    return TrueLabels(found, none, notes=(note,))


def _classes(table: RecodedTable, spec: DataSpec, column: pd.Series) -> labels.BinaryLabels:
    label = str(column.name)
    if spec.label_cut is not None and spec.positive:
        raise UsageError(
            "data.label_cut and data.positive both say what is positive. Set one to null."
        )
    if spec.label_cut is not None:
        found = labels.by_cut(column, spec.label_cut)
    elif spec.positive:
        positive = [table.word(label, value) for value in spec.positive]
        found = labels.by_value(column, positive, "data.positive")
    else:
        cut = " For a number and above, set data.label_cut." if is_numeric(column) else ""
        raise UsageError(
            f"Say which value of {label!r} is positive with data.positive. "
            f"It holds {few(distinct(column)[1])}.{cut}"
        )
    if found.values.all() or not found.values.any():
        raise UsageError(
            f"{label} is {found.classes[int(found.values[0])]} in every row, so there is nothing "
            f"to predict. Check data.label and data.{'positive' if spec.positive else 'label_cut'}."
        )
    return found


def _small_cells(group: NDArray[np.object_], found: labels.BinaryLabels) -> tuple[Notice, ...]:
    codes, names = pd.factorize(group, sort=True)
    sizes = np.bincount(codes * 2 + found.values, minlength=2 * len(names))
    small = [
        f"{names[cell // 2]} with {found.classes[cell % 2]} ({sizes[cell]})"
        for cell in np.flatnonzero(sizes < SMALL_CELL).tolist()
    ]
    return (
        (Notice("small_strata", f"Very few rows, so expect inconclusive verdicts: {few(small)}."),)
        if small
        else ()
    )
