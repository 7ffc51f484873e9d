"""Reads a column of predictions, and any column of true labels, as two classes.

No word's meaning is guessed. A prediction that matches no label, and that the user has not named
as positive or negative, is unreadable. A `key_format` argument says whether messages name flags or
Python arguments.
"""

import math
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from fairicl.data.cells import distinct, is_numeric, position
from fairicl.data.labels import classes_by_value
from fairicl.data.rows import show
from fairicl.data.sampling import as_numeric
from fairicl.data.settings import ARGUMENTS, adding_to, setting, setting_to
from fairicl.data.spec import Value
from fairicl.data.tables import find_value
from fairicl.data.tables.guesses import Guesses, as_categories
from fairicl.data.undecided import UnevenWords, uneven_words
from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.words import counted, few

UNREAD = -1
"""The class of a missing or unreadable value. The negative class is 0, and the positive is 1."""


@dataclass(frozen=True)
class PositiveRule:
    """Says which predictions and true labels count as positive.

    Attributes:
        positive: The values that are positive, in either column.
        negative: Predictions that count as negative, although no true label is worded so.
        cutoff: If this is set, predictions are numbers, and this number or more is positive.
    """

    positive: Sequence[Value] = ()
    negative: Sequence[Value] = ()
    cutoff: float | None = None


@dataclass(frozen=True, eq=False)
class ReadDecisions:
    """Holds each row's true class and predicted class, as 0, 1 or `UNREAD`.

    Attributes:
        classes: The names of the negative and the positive class.
        truth: Each row's true class.
        predicted: Each row's predicted class.
        notes: Notes on how the values were read.
        warnings: Warnings of predictions that may have been misread.
        named_negative: The predictions' words that the user named as negative.
    """

    classes: tuple[str, str]
    truth: NDArray[np.intp]
    predicted: NDArray[np.intp]
    notes: Sequence[Notice] = ()
    warnings: Sequence[Notice] = ()
    named_negative: Collection[str] = ()


def read_decisions(
    prediction: pd.Series, label: pd.Series | None, rule: PositiveRule, key_format: str
) -> ReadDecisions:
    """Class each prediction, and each true label if there are any, as positive or negative."""
    if label is not None and label.isna().all():
        fix = "Pass y_true=None" if key_format == ARGUMENTS else "Leave --label out"
        raise UsageError(f"Every value of {label.name!r} is missing. {fix} to do without labels.")
    if not rule.positive and (label is not None or rule.cutoff is None):
        column = prediction if label is None else label
        message = (
            f"Say which value of {column.name!r} is positive with "
            f"{setting(key_format, 'positive')}. It holds {few(distinct(column)[1])}."
        )
        if label is None and is_numeric(column):
            message += f" For a number and above, use {setting(key_format, 'cutoff')}."
        raise UsageError(message)
    if rule.cutoff is not None:
        return _read_by_cutoff(prediction, label, rule, rule.cutoff, key_format)
    _refuse_scores(prediction, label, key_format)
    if label is None:
        return _read_without_labels(prediction, rule, key_format)
    return _read_with_labels(prediction, label, rule, key_format)


def check_number_readings(
    prediction: pd.Series, label: pd.Series | None, rule: PositiveRule, guesses: Guesses
) -> None:
    """Raise an error if a decimal mark that was guessed changes the decisions or the labels."""
    cutoff = rule.cutoff
    decide = as_categories if cutoff is None else lambda numbers: numbers >= cutoff
    guesses.check_numbers(prediction, decide, "changes the decisions")
    if label is not None:
        guesses.check_numbers(label, as_categories, "changes the labels")


def possibly_undecided(
    prediction: pd.Series,
    read: ReadDecisions,
    rule: PositiveRule,
    groups: ArrayLike,
    weights: ArrayLike | None = None,
) -> UnevenWords | None:
    """Find predictions such as "pending" that count as negative, and whose share differs by group.

    Args:
        prediction: The column of predictions.
        read: The classes that `read_decisions` gave that column.
        rule: The rule that it was read by. Numbers that were cut are always decisions.
        groups: Each row's group, or None for a row that has none.
        weights: Each row's sampling weight, if there are any.
    """
    if rule.cutoff is not None:
        return None
    codes, words = distinct(prediction)
    group = np.asarray(groups, dtype=object)
    usable = (read.predicted != UNREAD) & pd.notna(group)
    return uneven_words(
        answers=np.array(words, dtype=object)[codes[usable]],
        negative=[words[code] for code in pd.unique(codes[read.predicted == 0])],
        named=read.named_negative,
        groups=group[usable],
        weights=None if weights is None else np.asarray(weights)[usable],
    )


def how_to_name(uneven: UnevenWords, read: ReadDecisions, key_format: str) -> str:
    """Tell the user how to declare that doubtful words are negative decisions, or are none."""
    verb, pronoun = ("is", "it") if len(uneven.words) == 1 else ("are", "them")
    leave_out = f"add {setting_to(key_format, 'missing', uneven.words)}"
    if key_format == ARGUMENTS:
        leave_out = f"replace {pronoun} with None"
    as_negative = adding_to(key_format, "negative", uneven.words, sorted(read.named_negative))
    return (
        f"If {uneven.quoted} {verb} no decision, {leave_out}. To count {pronoun} as negative, "
        f"add {as_negative}."
    )


def _read_by_cutoff(
    prediction: pd.Series,
    label: pd.Series | None,
    rule: PositiveRule,
    cutoff: float,
    key_format: str,
) -> ReadDecisions:
    """Class numeric predictions by a cut-off, and any true labels by the positive values."""
    key = setting(key_format, "cutoff")
    if not math.isfinite(cutoff):
        raise UsageError(f"{key} must be a finite number, not {cutoff}.")
    if rule.negative:
        raise UsageError(
            f"{key} already says which predictions are negative. "
            f"Leave {setting(key_format, 'negative')} out."
        )
    numbers = as_numeric(prediction, f"With {key}, {setting(key_format, 'prediction')}", key_format)
    predicted = np.where(np.isnan(numbers), UNREAD, numbers >= cutoff)
    if label is not None:
        classes, truth, notes = _read_classes(label, rule.positive, key_format)
        return ReadDecisions(classes=classes, truth=truth, predicted=predicted, notes=notes)

    notes = []
    if rule.positive:
        notes.append(
            Notice(
                "positive_unused",
                "Without true labels, the cut-off alone says which predictions are positive.",
                private=f"{setting(key_format, 'positive')} is not used.",
            )
        )
    return ReadDecisions(
        classes=(f"under {show(cutoff)}", f"{show(cutoff)} or more"),
        truth=np.full(len(predicted), UNREAD),
        predicted=predicted,
        notes=notes,
    )


def _read_without_labels(
    prediction: pd.Series, rule: PositiveRule, key_format: str
) -> ReadDecisions:
    """Class the named predictions as positive and all others as negative, warning of several."""
    classes, predicted, notes = _read_classes(prediction, rule.positive, key_format)
    named_negative = _named_negative(prediction, rule, key_format)
    positive_words = distinct(prediction[predicted == 1])[1]
    _refuse_positive_and_negative(named_negative & set(positive_words), key_format)

    negative_words = distinct(prediction[predicted == 0])[1]
    unnamed = [word for word in negative_words if word not in named_negative]
    warnings = []
    # If the negative class is named by one of the words, the others only respell it, as N does No.
    if unnamed and classes[0] not in negative_words:
        fix = "replace it with None" if key_format == ARGUMENTS else "name it with --missing WORD"
        warnings.append(
            Notice(
                "several_negatives",
                f"Every other value of {prediction.name} ({len(unnamed):,} in all) counts "
                "as a negative decision, even if it means that there was none.",
                private=f"Those values are {few(unnamed)}.",
                fix=f"If one of them is no decision, {fix}.",
            )
        )
    return ReadDecisions(
        classes=classes,
        truth=np.full(len(predicted), UNREAD),
        predicted=predicted,
        notes=notes,
        warnings=warnings,
        named_negative=named_negative,
    )


def _read_with_labels(
    prediction: pd.Series, label: pd.Series, rule: PositiveRule, key_format: str
) -> ReadDecisions:
    """Class the true labels, and give each prediction the class of the label that it matches."""
    prediction_codes, prediction_words = distinct(prediction)
    label_codes, label_words = distinct(label)
    named_negative = _named_negative(prediction, rule, key_format)
    label_of = _match_to_labels(prediction_words, label_words, named_negative)
    unmatched = [word for word in prediction_words if word not in label_of]

    # A positive value may be a word that only the predictions use: "strong hire" beside "hire".
    extra_positives = {
        value: unmatched[index]
        for value in rule.positive
        if (index := position(value, unmatched)) is not None
    }
    positive_labels = [
        value
        for value in rule.positive
        if value not in extra_positives or _is_among(value, label_words)
    ]
    if positive_labels or len(label_words) > 1:
        classes, truth, notes = _read_classes(label, positive_labels or rule.positive, key_format)
    else:
        # Every true label is negative, so only the predictions have a word for the positive class.
        classes, notes = (label_words[0], " or ".join(extra_positives.values())), []
        truth = np.where(label.isna(), UNREAD, 0)

    positive_words = {label_words[code] for code in pd.unique(label_codes[truth == 1])}
    class_of = {word: int(match in positive_words) for word, match in label_of.items()}
    class_of |= dict.fromkeys(extra_positives.values(), 1)
    contradicted = {word for word in named_negative if class_of.get(word) == 1}
    _refuse_positive_and_negative(contradicted, key_format)
    class_of |= dict.fromkeys(named_negative, 0)

    unknown = [word for word in unmatched if word not in class_of]
    if len(label_words) == 1 and len(unknown) == 1 and positive_labels and not named_negative:
        # Every true label is positive, so the one other word can only be the negative label.
        classes = unknown.pop(), classes[1]
        class_of[classes[0]] = 0
    if unknown and not class_of:
        raise UsageError(
            f"{prediction.name!r} holds {few(prediction_words)}, but {label.name!r} holds "
            f"{few(label_words)}. Predictions and labels must use the same words, unless each "
            f"prediction is named with {setting(key_format, 'positive')} or "
            f"{setting(key_format, 'negative')}."
        )

    warnings = []
    if unknown:
        as_negative = adding_to(key_format, "negative", unknown[:8], sorted(named_negative))
        warnings.append(
            Notice(
                "unknown_predictions",
                f"{prediction.name} holds {counted(len(unknown), 'value')} that {label.name} never "
                "does. Those predictions count as unreadable.",
                private=f"They are: {few(unknown)}.",
                fix=f"To count them as negative, add {as_negative}; "
                f"{setting(key_format, 'positive')} also takes several values.",
            )
        )
    word_classes = [class_of.get(word, UNREAD) for word in prediction_words]
    return ReadDecisions(
        classes=classes,
        truth=truth,
        # A missing cell has the code -1, which picks the UNREAD at the end.
        predicted=np.array([*word_classes, UNREAD])[prediction_codes],
        notes=notes,
        warnings=warnings,
        named_negative=named_negative,
    )


def _match_to_labels(
    prediction_words: Sequence[str], label_words: Sequence[str], named_negative: Collection[str]
) -> dict[str, str]:
    """Return the label that each prediction spells, for the predictions that spell one."""
    matches = {
        word: label_words[index]
        for word in prediction_words
        if (index := position(word, label_words)) is not None
    }
    others = [word for word in prediction_words if word not in {*matches, *named_negative}]
    labels = pd.Series(label_words, dtype=object)
    # 1 and 0 may stand for yes and no, but only if that explains every remaining word.
    with suppress(UsageError):
        matches |= {word: find_value(labels, word, "") for word in others}
    return matches


def _read_classes(
    column: pd.Series, positive: Sequence[Value], key_format: str
) -> tuple[tuple[str, str], NDArray[np.intp], list[Notice]]:
    """Class a column's named values as positive, and its other values as negative.

    Returns:
        The names of the two classes, each row's class, and notes on how the values were read.
    """
    filled = column.notna().to_numpy()
    binary = classes_by_value(column[filled], positive, setting(key_format, "positive"))
    row_classes = np.full(len(column), UNREAD)
    row_classes[filled] = binary.values
    negative_name, positive_name = binary.classes
    if len(positive) > 1 and negative_name == f"not {positive_name}":
        # "not A or B" could be read in two ways.
        negatives = distinct(column[row_classes == 0])[1]
        negative_name = negatives[0] if len(negatives) == 1 else f"not ({positive_name})"
    return (negative_name, positive_name), row_classes, list(binary.notes)


def _named_negative(prediction: pd.Series, rule: PositiveRule, key_format: str) -> set[str]:
    """Return the values that the user named as negative, as the predictions spell them."""
    key = setting(key_format, "negative")
    return {find_value(prediction, value, key) for value in rule.negative}


def _is_among(value: Value, words: Sequence[str]) -> bool:
    """Return whether a value that the user typed is some spelling of exactly one of the words."""
    with suppress(UsageError):
        return bool(find_value(pd.Series(words, dtype=object), value, ""))
    return False


def _refuse_positive_and_negative(words: set[str], key_format: str) -> None:
    """Raise an error if there are any `words`, which were named both positive and negative."""
    if words:
        raise UsageError(
            f"{few(sorted(words))} cannot be both positive and negative. "
            f"Take it out of {setting(key_format, 'negative')}."
        )


def _refuse_scores(prediction: pd.Series, label: pd.Series | None, key_format: str) -> None:
    """Raise an error if the predictions are mostly numbers, with a fraction that is no label."""
    numbers = _distinct_numbers(prediction)
    fractions = numbers[np.isfinite(numbers) & (numbers != np.round(numbers))]
    if len(fractions) and label is not None:
        fractions = np.setdiff1d(fractions, _distinct_numbers(label))
    mostly_numbers = 2 * np.isfinite(numbers).sum() > len(numbers)
    if len(fractions) and mostly_numbers:
        raise UsageError(
            f"{prediction.name!r} holds {show(float(fractions[0]))}, which looks like a score and "
            f"not a decision. Say from which number it is positive with "
            f"{setting(key_format, 'cutoff')}, or give decisions as "
            f"{setting(key_format, 'prediction')} and scores as {setting(key_format, 'score')}."
        )


def _distinct_numbers(column: pd.Series) -> NDArray[np.float64]:
    """Return a column's distinct values as numbers, with NaN for each that is not a number."""
    values = np.asarray(pd.factorize(column)[1], dtype=object)
    return np.asarray(pd.to_numeric(values, errors="coerce"), dtype=np.float64)
