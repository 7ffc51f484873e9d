"""From a label column to two classes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.cells import distinct, fold, is_numeric
from fairicl.data.rows import TRUTHS, show
from fairicl.data.spec import AnswerWords, Value
from fairicl.data.tables import find_value
from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.words import few


@dataclass(frozen=True)
class BinaryLabels:
    values: NDArray[np.bool_]
    classes: tuple[str, str]
    answers: tuple[str, str]
    question: str
    notes: tuple[Notice, ...] = ()
    lumped: tuple[str, ...] = ()
    """The negative values, where there are several."""
    positives: tuple[str, ...] = ()
    meant: tuple[str, ...] = ()
    """For each of the column's distinct words, the label that it spells."""


def by_value(column: pd.Series, positive: Sequence[Value], key: str) -> BinaryLabels:
    """The named values against the rest. The column has no missing cells."""
    chosen = list(dict.fromkeys(find_value(column, value, key) for value in positive))
    codes, words = distinct(column)
    meant = _meanings(words, chosen)
    values = np.array([meant[word] in chosen for word in words])[codes]
    notes = [
        Notice("label_respelled", f"In {column.name}, read {word} as {meant[word]}.")
        for word in words
        if meant[word] != word
    ]
    spelled = tuple(chosen), tuple(meant.values())
    words = [word for word in words if meant[word] == word]
    name, rest = " or ".join(chosen), [word for word in words if word not in chosen]
    if len(words) == 2 and rest:
        classes, question = (rest[0], name), f"whether {column.name} is {name} or {rest[0]}"
        return BinaryLabels(values, classes, classes, question, tuple(notes), (), *spelled)
    if rest:
        fact = f"{column.name} has {len(words):,} values: {name} is positive, and the rest"
        notes.append(
            Notice(
                "several_labels",
                f"{fact} are negative.",
                private=f"The negative values are {few(rest)}.",
            )
        )
    # A reply of "not A" names both labels, so the model is asked a yes-or-no question.
    question, lumped = f"whether {column.name} is {name}", tuple(rest) if len(rest) > 1 else ()
    classes = (f"not {name}", name)
    return BinaryLabels(values, classes, ("no", "yes"), question, tuple(notes), lumped, *spelled)


def _meanings(words: Sequence[str], chosen: Sequence[str]) -> dict[str, str]:
    """Each word, or the one that it is another spelling of: Y and Yes are one label."""
    meant = {word: word for word in words}
    only_truths = all(fold(word) in TRUTHS[True] + TRUTHS[False] for word in words)
    for spellings in TRUTHS.values():
        alike = [word for word in dict.fromkeys([*chosen, *words]) if fold(word) in spellings]
        for word in alike:
            # Among other words, T and Y may be two codes, but Y and Yes are not.
            same = (one for one in alike if only_truths or fold(one)[0] == fold(word)[0])
            meant[word] = word if word in chosen else next(same)
    return meant


def by_cut(column: pd.Series, cut: float) -> BinaryLabels:
    if not is_numeric(column):
        raise UsageError(
            f"data.label_cut needs a numeric label, but {column.name!r} holds "
            f"{few(distinct(column)[1])}. Name the positive one with data.positive instead."
        )
    classes = (f"under {show(cut)}", f"{show(cut)} or more")
    question = f"whether {column.name} is {classes[1]}"
    return BinaryLabels(column.to_numpy() >= cut, classes, ("no", "yes"), question)


def worded(labels: BinaryLabels, wording: AnswerWords) -> tuple[str, str]:
    """The two answers that the prompt offers."""
    negative = (wording.negative or labels.answers[0]).strip()
    positive = (wording.positive or labels.answers[1]).strip()
    if fold(negative) == fold(positive) or not negative or not positive:
        raise UsageError(
            f"The two answers, {negative!r} and {positive!r}, cannot be told apart. "
            "Give data.answers.negative and data.answers.positive different words."
        )
    return negative, positive
