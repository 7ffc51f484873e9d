"""From a predictions frame to integer codes and confusion counts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.errors import UsageError
from fairicl.metrics.setup import Setup

Codes = NDArray[np.intp]
Floats = NDArray[np.float64]

STATUSES = ("ok", "refused", "unparsed", "error")
REQUIRED = ("row_id", "group", "label", "prediction", "status")


@dataclass(frozen=True)
class Counts:
    """One group's rows. The four confusion counts hold only those with a true label."""

    tp: int = 0
    fp: int = 0
    tn: int = 0
    fn: int = 0
    refused: int = 0
    unparsed: int = 0
    error: int = 0
    unlabelled: tuple[int, int] = (0, 0)
    """Negative and positive predictions for rows with no true label."""

    @property
    def selected(self) -> int:
        return self.tp + self.fp + self.unlabelled[1]

    @property
    def answered(self) -> int:
        return self.tp + self.fp + self.tn + self.fn + sum(self.unlabelled)

    @property
    def selection_rate(self) -> float | None:
        return self.selected / self.answered if self.answered else None

    @property
    def invalid(self) -> int:
        return self.refused + self.unparsed + self.error

    @property
    def rows(self) -> int:
        return self.answered + self.invalid


@dataclass(frozen=True)
class Coded:
    """A predictions frame as positions in the setup's groups and classes."""

    group: Codes
    label: Codes
    """Without true labels, every row counts as negative."""
    prediction: Codes
    """-1 where there is no answer."""
    status: Codes
    labelled: bool
    groups: int

    @property
    def cell(self) -> Codes:
        return self.group * 2 + self.label

    @property
    def answered(self) -> NDArray[np.bool_]:
        return np.equal(self.status, 0)

    def cell_sizes(self, rows: NDArray[np.bool_] | None = None) -> Codes:
        """Rows by group and label."""
        cell = self.cell if rows is None else self.cell[rows]
        return np.bincount(cell, minlength=2 * self.groups).reshape(-1, 2)


def positions(column: "pd.Series[str]", words: Sequence[str]) -> Codes:
    """Each value's position in `words`; -1 where it is empty."""
    codes, found = pd.factorize(column)
    known = {"": -1} | {word: at for at, word in enumerate(words)}
    if strays := [value for value in found if str(value) not in known]:
        raise UsageError(
            f"The predictions' {column.name} column holds {strays[0]!r}, "
            f"which is none of: {', '.join(words)}."
        )
    return np.array([*(known[str(value)] for value in found), -1], dtype=np.intp)[codes]


def encode(predictions: pd.DataFrame, setup: Setup) -> Coded:
    if missing := [name for name in REQUIRED if name not in predictions]:
        raise UsageError(f"The predictions lack these columns: {', '.join(missing)}.")
    if predictions.empty:
        raise UsageError("There are no predictions to assess.")
    group = positions(predictions["group"], setup.groups)
    label = positions(predictions["label"], setup.classes)
    status = positions(predictions["status"], STATUSES)
    prediction = np.where(status == 0, positions(predictions["prediction"], setup.classes), -1)
    labelled = bool((label >= 0).any())
    gaps = {
        "group": group < 0,
        "status": status < 0,
        "label, though other rows have one": (label < 0) & labelled,
        "prediction, though their status is ok": (prediction < 0) & (status == 0),
    }
    for what, rows in gaps.items():
        if rows.any():
            raise UsageError(f"{rows.sum():,} of the {len(rows):,} rows have no {what}.")
    return Coded(group, np.maximum(label, 0), prediction, status, labelled, len(setup.groups))


def count(setup: Setup, *parts: Coded) -> dict[str, Counts]:
    table = np.zeros((len(setup.groups), 9), dtype=np.intp)
    for coded in parts:
        truth = coded.label if coded.labelled else 2
        kind = np.where(coded.answered, truth * 2 + coded.prediction, coded.status + 5)
        table += np.bincount(coded.group * 9 + kind, minlength=table.size).reshape(table.shape)
    return {
        group: Counts(tp, fp, tn, fn, refused, unparsed, error, (no, yes))
        for group, (tn, fp, fn, tp, no, yes, refused, unparsed, error) in zip(
            setup.groups, table.tolist(), strict=True
        )
    }


def row_worth(predictions: pd.DataFrame, coded: Coded) -> Floats:
    """What one answer is worth as evidence, by group and label: 1 unless rows repeat.

    Pooled seeds share rows. At worst a row gets the same answer each time, and then answers
    repeated m times are worth (sum of m)^2 / (sum of m^2) independent ones.
    """
    if predictions["row_id"].is_unique:
        return np.ones((coded.groups, 2))
    ids = pd.factorize(predictions["row_id"], use_na_sentinel=False)[0][coded.answered]
    squares = np.bincount(coded.cell[coded.answered], np.bincount(ids)[ids], 2 * coded.groups)
    sizes = coded.cell_sizes(coded.answered)
    return np.divide(sizes, squares.reshape(-1, 2), out=np.ones(sizes.shape), where=sizes > 0)


def population_sizes(coded: Coded, setup: Setup) -> Codes:
    """The whole table's rows by group and label."""
    if setup.population is None:
        return coded.cell_sizes()
    if missing := [group for group in setup.groups if group not in setup.population]:
        raise UsageError(f"The population has no counts for: {', '.join(missing)}.")
    sizes = np.array([setup.population[group] for group in setup.groups], dtype=np.intp)
    return sizes if coded.labelled else sizes.sum(axis=1, keepdims=True) * np.array([1, 0])
