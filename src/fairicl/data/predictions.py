"""A file of predictions that were made elsewhere."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data import labels
from fairicl.data.cells import distinct, is_numeric, position
from fairicl.data.groups import CutPoints, make_groups, ungrouped
from fairicl.data.spec import Value
from fairicl.data.tables import ReadOptions, find_column, find_value, read_table
from fairicl.errors import UsageError
from fairicl.words import counted, few

_KEYS = "--{} {}"
_MOST_VALUES = 200
_UNREAD = 2
"""Beside 0 for negative and 1 for positive."""


@dataclass(frozen=True, eq=False)
class Audited:
    predictions: pd.DataFrame
    classes: tuple[str, str]
    groups: tuple[str, ...]
    reference: str
    attribute: str
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    digest: str
    """Of the row ids, labels and groups: the same for two models' predictions for the same rows."""


def read_predictions(
    path: str | Path,
    *,
    label: str | None,
    prediction: str,
    protected: Sequence[str],
    positive: Value,
    privileged: Value | Sequence[Value] | None = None,
    score: str | None = None,
    cuts: CutPoints = None,
    options: ReadOptions | None = None,
) -> Audited:
    table = read_table(path, options or ReadOptions(), key_format=_KEYS)
    frame, warnings = table.frame, list(table.warnings)
    notes = [f"Read {counted(len(frame))} from {path}.", *table.notes]
    prediction = find_column(frame, prediction, "--prediction")
    if label is not None:
        label = find_column(frame, label, "--label")
        if label == prediction:
            raise UsageError(f"--label and --prediction both name {label!r}. Name two columns.")

    groups = make_groups(frame, protected, privileged, cuts, key_format=_KEYS)
    grouped = ~pd.isna(groups.values)
    if warning := ungrouped(groups, frame.index):
        warnings.append(warning)
        frame = frame[grouped]
    _require_decisions(frame[prediction])
    known = frame[label or prediction].dropna()
    if known.empty:
        raise UsageError(f"The column {label!r} is empty. Leave --label out.")
    found = labels.by_value(known, [positive], "--positive")
    predicted, strange = _predicted(frame[prediction], known, found.values)
    if label is None and found.lumped:
        warnings.append(
            f"Counted as negative decisions: {few(found.lumped)}. If one of those means that "
            "there was no decision, name it with --missing WORD."
        )
    if strange:
        warnings.append(
            f"{prediction} holds {few(strange)}, which {label} never does. "
            "Those predictions count as unreadable."
        )
    if unread := int((predicted == _UNREAD).sum()):
        notes.append(f"No readable prediction for {counted(unread)}, left out of the rates.")

    words = np.array([*found.classes, ""], dtype=object)
    truth = np.full(len(frame), _UNREAD)
    if label:
        truth[frame[label].notna().to_numpy()] = found.values
        if unlabelled := len(frame) - len(known):
            notes.append(
                f"No value for {label} in {counted(unlabelled)}: only selection rates use them."
            )
    group = groups.values[grouped]
    predictions = pd.DataFrame(
        {
            "row_id": frame.index.to_numpy(),
            "group": group,
            "label": words[truth],
            "prediction": words[predicted],
            "score": np.nan if score is None else _scores(frame, score),
            "status": np.array(["ok", "ok", "unparsed"], dtype=object)[predicted],
        }
    )
    digest = hashlib.sha256()
    for part in (frame.index.to_numpy(), truth, pd.factorize(group)[0]):
        digest.update(part.astype("<u8").tobytes())
    return Audited(
        predictions,
        found.classes,
        groups.names,
        groups.reference,
        groups.attribute,
        (*notes, *found.notes, *groups.notes),
        tuple(warnings),
        digest.hexdigest()[:32],
    )


def _require_decisions(column: pd.Series) -> None:
    if column.isna().all():
        raise UsageError(f"The column {column.name!r} is empty. Name another with --prediction.")
    if column.nunique() > _MOST_VALUES or (is_numeric(column) and (column.dropna() % 1).any()):
        raise UsageError(
            f"{column.name!r} holds {counted(column.nunique(), 'different value')}, not decisions. "
            "--prediction takes a column of predicted labels, and --score one of probabilities."
        )


def _predicted(
    column: pd.Series, known: pd.Series, is_positive: NDArray[np.bool_]
) -> tuple[NDArray[np.intp], list[str]]:
    """Each prediction's class, and the words that are no label. Those are never guessed at."""
    codes, words = distinct(column)
    positive = distinct(known[is_positive])[1]
    known = known.drop_duplicates()
    values = distinct(known)[1]
    matches = {word: values[i] for word in words if (i := position(word, values)) is not None}
    # 1 and 0 may stand for yes and no, but only if that explains every word.
    with suppress(UsageError):
        matches |= {w: find_value(known, w, "--prediction") for w in words if w not in matches}
    strange = [word for word in words if word not in matches]
    if len(values) == 1 and len(strange) == 1:
        # Every true label is positive, so the one other word can only be the negative label.
        matches[strange.pop()] = ""
    if not matches:
        raise UsageError(
            f"{column.name!r} holds {few(words)}, but {known.name!r} holds {few(values)}. "
            "Predictions and labels must use the same words."
        )
    classes = [int(matches[word] in positive) if word in matches else _UNREAD for word in words]
    return np.array([*classes, _UNREAD], dtype=np.intp)[codes], strange


def _scores(frame: pd.DataFrame, name: str) -> NDArray[np.float64]:
    column = frame[find_column(frame, name, "--score")]
    if not is_numeric(column):
        raise UsageError(
            f"--score needs numbers, but {column.name!r} holds {few(distinct(column)[1], 3)}."
        )
    return column.to_numpy(dtype=np.float64)
