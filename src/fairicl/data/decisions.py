"""From columns of predictions and true labels to two classes. No word is ever guessed at."""

import math
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from fairicl.data import labels
from fairicl.data.cells import distinct, is_numeric, position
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
"""Beside 0 for negative and 1 for positive."""


@dataclass(frozen=True)
class PositiveRule:
    """Which values count as positive."""

    positive: Sequence[Value] = ()
    negative: Sequence[Value] = ()
    """Predictions that count as negative, though no true label is worded so."""
    cutoff: float | None = None
    """Predictions are numbers, and this or more is positive."""


@dataclass(frozen=True, eq=False)
class ReadDecisions:
    classes: tuple[str, str]
    truth: NDArray[np.intp]
    predicted: NDArray[np.intp]
    notes: Sequence[Notice] = ()
    warnings: Sequence[Notice] = ()
    named_negative: Collection[str] = ()
    """The words of the predictions that the user named as negative."""


def read_decisions(
    prediction: pd.Series, label: pd.Series | None, rule: PositiveRule, key_format: str
) -> ReadDecisions:
    if label is not None and label.isna().all():
        fix = "Pass y_true=None" if key_format == ARGUMENTS else "Leave --label out"
        raise UsageError(f"Every value of {label.name!r} is missing. {fix} to do without labels.")
    if not rule.positive and (label is not None or rule.cutoff is None):
        column = prediction if label is None else label
        cut = f" For a number and above, use {setting(key_format, 'cutoff')}."
        raise UsageError(
            f"Say which value of {column.name!r} is positive with "
            f"{setting(key_format, 'positive')}. It holds {few(distinct(column)[1])}."
            f"{cut if label is None and is_numeric(column) else ''}"
        )
    if rule.cutoff is not None:
        return _by_cutoff(prediction, label, rule, rule.cutoff, key_format)
    _refuse_scores(prediction, label, key_format)
    if label is None:
        return _without_labels(prediction, rule, key_format)
    return _with_labels(prediction, label, rule, key_format)


def check_number_readings(
    prediction: pd.Series, label: pd.Series | None, rule: PositiveRule, guesses: Guesses
) -> None:
    """Stop if a decimal mark that was guessed changes the decisions or the true labels."""
    cut = rule.cutoff
    decide = as_categories if cut is None else lambda numbers: numbers >= cut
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
    """Find unnamed words that count as negative, and whose share differs by group."""
    if rule.cutoff is not None:
        return None
    codes, words = distinct(prediction)
    negative = [words[code] for code in pd.unique(codes[read.predicted == 0])]
    rows = (read.predicted != UNREAD) & pd.notna(np.asarray(groups, dtype=object))
    return uneven_words(
        np.array(words, dtype=object)[codes[rows]],
        negative,
        read.named_negative,
        np.asarray(groups, dtype=object)[rows],
        None if weights is None else np.asarray(weights)[rows],
    )


def how_to_name(uneven: UnevenWords, read: ReadDecisions, key_format: str) -> str:
    """Tell the user how to say whether the words are decisions."""
    subject, pronoun = ("is", "it") if len(uneven.words) == 1 else ("are", "them")
    leave_out = f"add {setting_to(key_format, 'missing', uneven.words)}"
    if key_format == ARGUMENTS:
        leave_out = f"replace {pronoun} with None"
    as_negative = adding_to(key_format, "negative", uneven.words, sorted(read.named_negative))
    return (
        f"If {uneven.quoted} {subject} no decision, {leave_out}. To count {pronoun} as negative, "
        f"add {as_negative}."
    )


def _by_cutoff(
    prediction: pd.Series, label: pd.Series | None, rule: PositiveRule, cut: float, key_format: str
) -> ReadDecisions:
    key = setting(key_format, "cutoff")
    if not math.isfinite(cut):
        raise UsageError(f"{key} must be a finite number, not {cut}.")
    if rule.negative:
        raise UsageError(
            f"{key} already says which predictions are negative. "
            f"Leave {setting(key_format, 'negative')} out."
        )
    numbers = as_numeric(prediction, f"With {key}, {setting(key_format, 'prediction')}", key_format)
    predicted = np.where(np.isnan(numbers), UNREAD, numbers >= cut)
    if label is not None:
        classes, truth, notes = _classes(label, rule.positive, key_format)
        return ReadDecisions(classes, truth, predicted, notes)
    unused = Notice(
        "positive_unused",
        "Without true labels, the cut-off alone says which predictions are positive.",
        private=f"{setting(key_format, 'positive')} is not used.",
    )
    classes = f"under {show(cut)}", f"{show(cut)} or more"
    truth = np.full(len(predicted), UNREAD)
    return ReadDecisions(classes, truth, predicted, [unused] if rule.positive else [])


def _without_labels(prediction: pd.Series, rule: PositiveRule, key_format: str) -> ReadDecisions:
    classes, predicted, notes = _classes(prediction, rule.positive, key_format)
    named = {_named(prediction, value, "negative", key_format) for value in rule.negative}
    _refuse_both(named & set(distinct(prediction[predicted == 1])[1]), key_format)
    rest = distinct(prediction[predicted == 0])[1]
    warnings = []
    # Several spellings of no are one class, which then has a word of its own.
    if classes[0] not in rest and (lumped := [word for word in rest if word not in named]):
        fix = "replace it with None" if key_format == ARGUMENTS else "name it with --missing WORD"
        warnings.append(
            Notice(
                "several_negatives",
                f"Every other value of {prediction.name} ({len(lumped):,} in all) counts "
                "as a negative decision, even if it means that there was none.",
                private=f"Counted as negative decisions: {few(lumped)}.",
                fix=f"If one of those means that there was no decision, {fix}.",
            )
        )
    return ReadDecisions(
        classes, np.full(len(predicted), UNREAD), predicted, notes, warnings, named
    )


def _with_labels(
    prediction: pd.Series, label: pd.Series, rule: PositiveRule, key_format: str
) -> ReadDecisions:
    codes, words = distinct(prediction)
    label_codes, values = distinct(label)
    known = pd.Series(values, dtype=object)
    negative = {_named(prediction, value, "negative", key_format) for value in rule.negative}
    matches = {word: values[i] for word in words if (i := position(word, values)) is not None}
    # 1 and 0 may stand for yes and no, but only if that explains every word.
    with suppress(UsageError):
        matches |= {w: find_value(known, w, "") for w in words if w not in {*matches, *negative}}
    strange = [word for word in words if word not in matches]

    # A positive value may be a word that only the predictions use: "strong hire" beside "hire".
    own = {v: strange[i] for v in rule.positive if (i := position(v, strange)) is not None}
    shared = [value for value in rule.positive if value not in own or _occurs(known, value)]
    if shared or len(values) > 1:
        classes, truth, notes = _classes(label, shared or rule.positive, key_format)
    else:
        classes, notes = (values[0], " or ".join(own.values())), []
        truth = np.where(label.isna(), UNREAD, 0)
    true_words = {values[code] for code in pd.unique(label_codes[truth == 1])}
    meant = {word: int(value in true_words) for word, value in matches.items()}
    meant |= dict.fromkeys(own.values(), 1)
    _refuse_both({word for word in negative if meant.get(word)}, key_format)
    meant |= dict.fromkeys(negative, 0)
    strange = [word for word in strange if word not in meant]
    if len(values) == 1 and len(strange) == 1 and shared and not negative:
        # Every true label is positive, so the one other word can only be the negative label.
        classes = strange.pop(), classes[1]
        meant[classes[0]] = 0

    as_negative = adding_to(key_format, "negative", strange[:8], sorted(negative))
    fix = f"To count them as negative, add {as_negative}"
    if strange and not meant:
        raise UsageError(
            f"{prediction.name!r} holds {few(words)}, but {label.name!r} holds {few(values)}. "
            "Predictions and labels must use the same words, unless each prediction is named "
            f"with {setting(key_format, 'positive')} or {setting(key_format, 'negative')}."
        )
    warning = Notice(
        "unknown_predictions",
        f"{prediction.name} holds {counted(len(strange), 'value')} that {label.name} never "
        "does. Those predictions count as unreadable.",
        private=f"They are: {few(strange)}.",
        fix=f"{fix}; {setting(key_format, 'positive')} also takes several values.",
    )
    predicted = np.array([*(meant.get(word, UNREAD) for word in words), UNREAD])[codes]
    return ReadDecisions(classes, truth, predicted, notes, [warning] if strange else [], negative)


def _classes(
    column: pd.Series, positive: Sequence[Value], key_format: str
) -> tuple[tuple[str, str], NDArray[np.intp], list[Notice]]:
    """The two classes' names, each row's class, and notes."""
    filled = column.notna().to_numpy()
    found = labels.by_value(column[filled], positive, setting(key_format, "positive"))
    codes = np.full(len(column), UNREAD)
    codes[filled] = found.values
    negative, name = found.classes
    if len(positive) > 1 and negative == f"not {name}":
        # "not A or B" could be read two ways.
        rest = distinct(column[codes == 0])[1]
        negative = rest[0] if len(rest) == 1 else f"not ({name})"
    return (negative, name), codes, list(found.notes)


def _named(column: pd.Series, value: Value, name: str, key_format: str) -> str:
    return find_value(column, value, setting(key_format, name))


def _occurs(column: pd.Series, value: Value) -> bool:
    with suppress(UsageError):
        return bool(find_value(column, value, ""))
    return False


def _refuse_both(words: set[str], key_format: str) -> None:
    if words:
        raise UsageError(
            f"{few(sorted(words))} cannot be both positive and negative. "
            f"Take it out of {setting(key_format, 'negative')}."
        )


def _refuse_scores(prediction: pd.Series, label: pd.Series | None, key_format: str) -> None:
    found = _numbers(prediction)
    fractions = found[np.isfinite(found) & (found != np.round(found))]
    if len(fractions) and label is not None:
        fractions = np.setdiff1d(fractions, _numbers(label))
    if len(fractions) and 2 * np.isfinite(found).sum() > len(found):
        raise UsageError(
            f"{prediction.name!r} holds {show(float(fractions[0]))}, which looks like a score and "
            f"not a decision. Say from which number it is positive with "
            f"{setting(key_format, 'cutoff')}, or give decisions as "
            f"{setting(key_format, 'prediction')} and scores as {setting(key_format, 'score')}."
        )


def _numbers(column: pd.Series) -> NDArray[np.float64]:
    """The distinct values as numbers; NaN for a word."""
    values = np.asarray(pd.factorize(column)[1], dtype=object)
    return np.asarray(pd.to_numeric(values, errors="coerce"), dtype=np.float64)
