"""Reads a column of true labels as two classes, and warns where labels are missing or few.

A user's own classifier may be audited with true labels for only some rows, or for none.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.cells import distinct, fold, is_numeric
from fairicl.data.codebook import RecodedTable
from fairicl.data.groups import FEWEST_ROWS
from fairicl.data.rows import TRUTHS, show
from fairicl.data.spec import AnswerWords, DataSpec, Value
from fairicl.data.tables import find_value
from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.words import counted, few

MIN_STRATUM_ROWS = 10
"""A combination of group and label with fewer rows gets a warning."""
MAX_UNLABELLED_SHARE = 0.05
"""A group gets a warning if more than this share of its rows have no true label."""
MAX_DISTINCT_LABELS = 50
"""A label column with more values is a measurement, and gets no error rates for each value."""


@dataclass(frozen=True)
class BinaryLabels:
    """Holds a column's values as two classes, and the words that describe those classes.

    Attributes:
        values: Whether each of the column's cells is positive.
        classes: The names of the negative and the positive class.
        answers: The negative and the positive answer that a built-in prompt offers by default.
        question: What to predict, worded to follow "Predict".
        notes: Notes on how the column's values were read.
        positives: The column's values that were named as positive.
        standard_words: For each of the column's distinct values, the label that it spells. "Y" and
            "Yes" spell the same label.
    """

    values: NDArray[np.bool_]
    classes: tuple[str, str]
    answers: tuple[str, str]
    question: str
    notes: tuple[Notice, ...] = ()
    positives: tuple[str, ...] = ()
    standard_words: tuple[str, ...] = ()


@dataclass(frozen=True)
class TrueLabels:
    """Holds the true labels of all of a table's rows, some of which may have none.

    Attributes:
        binary: The two classes, for only the rows that have a label.
        positive: Whether each row is positive. It is empty if there is no column of labels.
        labelled: A mask of the rows that have a label, or None unless only some do.
        truth: If there are more than two labels, each row's own label, or None if it has none.
        words: The distinct labels, if there are more than two.
        notes: Notes on how the labels were read.
        warnings: Warnings of groups that have very few rows of one class.
    """

    binary: BinaryLabels
    positive: NDArray[np.bool_]
    labelled: NDArray[np.bool_] | None = None
    truth: NDArray[np.object_] | None = None
    words: tuple[str, ...] = ()
    notes: tuple[Notice, ...] = ()
    warnings: tuple[Notice, ...] = ()


def true_labels(
    table: RecodedTable, spec: DataSpec, label: str, group: NDArray[np.object_]
) -> TrueLabels:
    """Read the table's true labels by `data.positive` or `data.label_cut`.

    Args:
        table: The table.
        spec: The settings that say which labels are positive.
        label: The column of true labels, or "" if there is none.
        group: Each row's group.
    """
    if not label:
        return _without_labels(spec)
    labelled = table.frame[label].notna().to_numpy()
    if not labelled.any():
        raise UsageError(f"No row has a value for {label}. To do without, set data.label=null.")
    column = table.frame[label][labelled]
    binary = _read_classes(table, spec, column)
    positive = np.zeros(len(labelled), dtype=bool)
    positive[labelled] = binary.values

    adverse = " and adverse" if spec.adverse else ""
    fact = (
        f"Label {label}: {binary.classes[1]} is positive ({positive.sum():,} of "
        f"{counted(len(column))}){adverse}, and {binary.classes[0]} is negative."
    )
    notes = [*binary.notes, Notice("label_classes", fact)]
    if unlabelled := int((~labelled).sum()):
        fact = (
            f"No {label} for {counted(unlabelled)}: selection rates count those, and error rates "
            "do not."
        )
        notes.append(Notice("partly_labelled", fact))

    words, truth = tuple(dict.fromkeys(binary.standard_words)), None
    if 2 < len(words) <= MAX_DISTINCT_LABELS:
        truth = np.full(len(labelled), None, dtype=object)
        truth[labelled] = np.array(binary.standard_words, dtype=object)[distinct(column)[0]]
    return TrueLabels(
        binary=binary,
        positive=positive,
        labelled=labelled if unlabelled else None,
        truth=truth,
        words=() if truth is None else words,
        notes=tuple(notes),
        warnings=_small_strata_warnings(group[labelled], binary),
    )


def classes_by_value(column: pd.Series, positive: Sequence[Value], key: str) -> BinaryLabels:
    """Class the named values of a column as positive, and all its other values as negative.

    Args:
        column: A column with no missing cells.
        positive: The positive values, as the user typed them.
        key: The name of the setting that gave them, for error messages.
    """
    positives = list(dict.fromkeys(find_value(column, value, key) for value in positive))
    codes, words = distinct(column)
    standard = _standard_spellings(words, positives)
    values = np.array([standard[word] in positives for word in words])[codes]
    notes = [
        Notice("label_respelled", f"In {column.name}, read {word} as {standard[word]}.")
        for word in words
        if standard[word] != word
    ]

    labels = [word for word in words if standard[word] == word]
    negatives = [word for word in labels if word not in positives]
    positive_name = " or ".join(positives)
    if len(labels) == 2 and negatives:
        classes = answers = (negatives[0], positive_name)
        question = f"whether {column.name} is {positive_name} or {negatives[0]}"
    else:
        # A reply of "not A" would name both classes, so the model is asked a yes-or-no question.
        classes, answers = (f"not {positive_name}", positive_name), ("no", "yes")
        question = f"whether {column.name} is {positive_name}"
        if negatives:
            notes.append(
                Notice(
                    "several_labels",
                    f"{column.name} has {len(labels):,} values: {positive_name} is positive, and "
                    "the rest are negative.",
                    private=f"The negative values are {few(negatives)}.",
                )
            )
    return BinaryLabels(
        values=values,
        classes=classes,
        answers=answers,
        question=question,
        notes=tuple(notes),
        positives=tuple(positives),
        standard_words=tuple(standard.values()),
    )


def answer_words(labels: BinaryLabels, wording: AnswerWords) -> tuple[str, str]:
    """Return the negative and the positive answer for a prompt, preferring `data.answers`."""
    negative = (wording.negative or labels.answers[0]).strip()
    positive = (wording.positive or labels.answers[1]).strip()
    if fold(negative) == fold(positive) or not negative or not positive:
        raise UsageError(
            f"The two answers, {negative!r} and {positive!r}, cannot be told apart. "
            "Give data.answers.negative and data.answers.positive different words."
        )
    return negative, positive


def missing_label_warnings(
    group: NDArray[np.object_],
    labelled: NDArray[np.bool_],
    label: str,
    *,
    unlabelled_are_tested: bool,
    in_test_source: NDArray[np.bool_],
) -> list[Notice]:
    """Return a warning if some group has many rows without a true label.

    Where only the people who were selected get a label, as with loans that were repaid, the
    labelled rows can hide any gap between groups.

    Args:
        group: Each row's group.
        labelled: A mask of the rows that have a true label.
        label: The name of the column of true labels.
        unlabelled_are_tested: Whether the rows without a label are tested. If they are, the
            result's health check counts them. Otherwise that check never sees them, so this
            warning itself keeps the result from passing.
        in_test_source: A mask of the rows that the test set is drawn from. A gap among the other
            rows only leaves fewer demonstrations, and does not keep the result from passing.
    """
    if labelled.all() or not (gaps := _groups_lacking_labels(group, labelled)):
        return []
    fact = f"Many rows have no {label}: {few(gaps)}."
    if unlabelled_are_tested:
        return [Notice("many_unlabelled", f"{fact} Error rates say nothing of those people.")]
    untested = _groups_lacking_labels(
        group[in_test_source], labelled[in_test_source], min_rows=FEWEST_ROWS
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


def _groups_lacking_labels(
    group: NDArray[np.object_], labelled: NDArray[np.bool_], min_rows: int = 0
) -> list[str]:
    """Name each group of at least `min_rows` that lacks too many labels, with its counts."""
    counts = pd.Series(~labelled).groupby(group).agg(["sum", "size"])
    return [
        f"{name} ({unlabelled:,} of {counted(size)})"
        for name, unlabelled, size in counts.itertuples()
        if unlabelled > MAX_UNLABELLED_SHARE * size and size >= min_rows
    ]


def _without_labels(spec: DataSpec) -> TrueLabels:
    """Name the two classes of a table that has no true labels, after `data.positive` if set."""
    if spec.label_cut is not None:
        raise UsageError(
            "data.label_cut cuts the true labels, and data.label is not set. "
            "To cut the classifier's answers, use reply.cutoff."
        )
    positives = tuple(dict.fromkeys(map(show, spec.positive)))
    positive_name = " or ".join(positives) or "positive"
    binary = BinaryLabels(
        values=np.empty(0, dtype=bool),
        classes=(f"not {positive_name}" if positives else "negative", positive_name),
        answers=("no", "yes"),
        question=f"whether the answer is {positive_name}",
        positives=positives,
    )
    note = Notice(
        "no_labels",
        "There are no true labels, so selection rates are judged, and not errors.",
        fix="If the table has them, set data.label.",
    )
    return TrueLabels(binary=binary, positive=binary.values, notes=(note,))


def _read_classes(table: RecodedTable, spec: DataSpec, column: pd.Series) -> BinaryLabels:
    """Class a full column by `data.label_cut` or `data.positive`. Both classes must occur."""
    label = str(column.name)
    if spec.label_cut is not None and spec.positive:
        raise UsageError(
            "data.label_cut and data.positive both say what is positive. Set one to null."
        )
    if spec.label_cut is not None:
        binary = _classes_by_cut(column, spec.label_cut)
    elif spec.positive:
        positive = [table.word(label, value) for value in spec.positive]
        binary = classes_by_value(column, positive, "data.positive")
    else:
        cut_hint = " For a number and above, set data.label_cut." if is_numeric(column) else ""
        raise UsageError(
            f"Say which value of {label!r} is positive with data.positive. "
            f"It holds {few(distinct(column)[1])}.{cut_hint}"
        )
    if binary.values.all() or not binary.values.any():
        key = "data.positive" if spec.positive else "data.label_cut"
        raise UsageError(
            f"{label} is {binary.classes[int(binary.values[0])]} in every row, so there is nothing "
            f"to predict. Check data.label and {key}."
        )
    return binary


def _classes_by_cut(column: pd.Series, cut: float) -> BinaryLabels:
    """Class the numbers of `cut` or more as positive, and the others as negative."""
    if not is_numeric(column):
        raise UsageError(
            f"data.label_cut needs a numeric label, but {column.name!r} holds "
            f"{few(distinct(column)[1])}. Name the positive one with data.positive instead."
        )
    classes = (f"under {show(cut)}", f"{show(cut)} or more")
    return BinaryLabels(
        values=column.to_numpy() >= cut,
        classes=classes,
        answers=("no", "yes"),
        question=f"whether {column.name} is {classes[1]}",
    )


def _standard_spellings(words: Sequence[str], positives: Sequence[str]) -> dict[str, str]:
    """Map each word to itself or, among several spellings of yes or of no, to the first of them.

    The spellings that the user named in `positives` come first, and each maps to itself.
    """
    standard = {word: word for word in words}
    only_yes_and_no = all(fold(word) in TRUTHS[True] + TRUTHS[False] for word in words)
    for spellings in TRUTHS.values():
        synonyms = [word for word in dict.fromkeys([*positives, *words]) if fold(word) in spellings]
        for word in synonyms:
            if word in positives:
                continue
            # Among other words, T and Y may be two different codes, but Y and Yes are not.
            standard[word] = next(
                other for other in synonyms if only_yes_and_no or fold(other)[0] == fold(word)[0]
            )
    return standard


def _small_strata_warnings(group: NDArray[np.object_], binary: BinaryLabels) -> tuple[Notice, ...]:
    """Warn of each combination of group and class that has too few rows for a verdict."""
    codes, names = pd.factorize(group, sort=True)
    sizes = np.bincount(codes * 2 + binary.values, minlength=2 * len(names))
    small = [
        f"{names[stratum // 2]} with {binary.classes[stratum % 2]} ({sizes[stratum]})"
        for stratum in np.flatnonzero(sizes < MIN_STRATUM_ROWS).tolist()
    ]
    if not small:
        return ()
    fact = f"Very few rows, so expect inconclusive verdicts: {few(small)}."
    return (Notice("small_strata", fact),)
