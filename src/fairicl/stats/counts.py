"""From a predictions frame to integer codes and confusion counts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.errors import UsageError
from fairicl.stats.design import Design
from fairicl.stats.names import TINY

Codes = NDArray[np.intp]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

STATUSES = ("ok", "refused", "unparsed", "error")
REQUIRED = ("row_id", "group", "label", "prediction", "status")


@dataclass(frozen=True)
class Counts:
    """One group's rows, unweighted. The four confusion counts hold only those with a true label."""

    tp: int = 0
    fp: int = 0
    tn: int = 0
    fn: int = 0
    refused: int = 0
    unparsed: int = 0
    error: int = 0
    unlabelled: tuple[int, int] = (0, 0)
    """Negative and positive predictions for rows with no true label."""

    @classmethod
    def total(cls, groups: Iterable["Counts"]) -> "Counts":
        table = [
            (g.tp, g.fp, g.tn, g.fn, g.refused, g.unparsed, g.error, *g.unlabelled) for g in groups
        ]
        tp, fp, tn, fn, refused, unparsed, error, no, yes = np.sum([(0,) * 9, *table], 0).tolist()
        return cls(tp, fp, tn, fn, refused, unparsed, error, (no, yes))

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
    """A predictions frame as positions in the design's groups and classes."""

    group: Codes
    label: Codes
    """A row with no true label counts as negative."""
    has_label: Mask
    prediction: Codes
    """-1 where there is no answer."""
    status: Codes
    groups: int
    weight: Floats | None = None
    """Sampling weights, with a mean of 1."""
    person: Codes | None = None
    """Who each row is about, where some rows share that."""
    weighted_back: bool = False
    """Whether the weights make these rows stand for the population."""
    weight_unit: float | None = None
    """What a weight of 1 is on the table's own scale, if the rows came with weights."""

    @property
    def labelled(self) -> bool:
        return bool(self.has_label.any())

    @property
    def cell(self) -> Codes:
        return self.group * 2 + self.label

    @property
    def answered(self) -> Mask:
        return np.equal(self.status, 0)

    @property
    def independent(self) -> bool:
        """Whether each row is one whole piece of evidence."""
        return self.weight is None and self.person is None

    def cell_sizes(self, rows: Mask | None = None) -> Codes:
        """Rows by group and label."""
        cell = self.cell if rows is None else self.cell[rows]
        return np.bincount(cell, minlength=2 * self.groups).reshape(-1, 2)

    def cell_totals(self, rows: Mask | None = None) -> Floats:
        """Their weights, by group and label."""
        if self.weight is None:
            return self.cell_sizes(rows).astype(np.float64)
        weight = self.weight if rows is None else self.weight * rows
        return sums(self.cell, weight, 2 * self.groups).reshape(-1, 2)

    def where(self, rows: Mask) -> "Coded":
        if rows.all():
            return self
        kept: dict[str, Any] = {k: v[rows] for k, v in vars(self).items() if np.ndim(v)}
        return replace(self, **kept)

    def for_selection(self) -> "Coded":
        """Selection rates count the rows with no true label too."""
        return self if self.has_label.all() else self.without_labels()

    def without_labels(self) -> "Coded":
        return replace(self, label=self.label * 0, has_label=self.has_label & False)


def sums(codes: Codes, values: Floats, size: int = 0) -> Floats:
    return np.bincount(codes, values, size).astype(np.float64, copy=False)


def positions(column: "pd.Series[str]", words: Sequence[str], *, strict: bool = True) -> Codes:
    """Each value's position in `words`; -1 where it is empty or, if not `strict`, another."""
    codes, found = pd.factorize(column)
    known = {"": -1} | {word: at for at, word in enumerate(words)}
    if strict and (strays := [value for value in found if str(value) not in known]):
        raise UsageError(
            f"The predictions' {column.name} column holds {strays[0]!r}, "
            f"which is none of: {', '.join(words)}."
        )
    return np.array([*(known.get(str(value), -1) for value in found), -1], dtype=np.intp)[codes]


def encode(predictions: pd.DataFrame, design: Design) -> Coded:
    return weight_back(encode_as_asked(predictions, design), design)


def weight_back(coded: Coded, design: Design) -> Coded:
    """In a sequential design, each stratum's rows together weigh what it does in the population."""
    if design.look is None:
        return coded
    strata = coded if design.look.by_label else coded.without_labels()
    whole, drawn = population_totals(strata, design), strata.cell_totals()
    tiny = population_sizes(strata, design).sum(axis=1) < TINY
    whole[tiny], drawn[tiny] = whole[tiny].sum(), drawn[tiny].sum()
    weight = (whole / np.where(drawn > 0, drawn, 1)).ravel()[strata.cell]
    weight = weight if coded.weight is None else weight * coded.weight
    return replace(coded, weight=weight / weight.mean(), weighted_back=True)


def encode_as_asked(predictions: pd.DataFrame, design: Design) -> Coded:
    if missing := [name for name in REQUIRED if name not in predictions]:
        raise UsageError(f"The predictions lack these columns: {', '.join(missing)}.")
    if predictions.empty:
        raise UsageError("There are no predictions to assess.")
    group = positions(predictions["group"], design.groups)
    label = _positive(predictions, "label", "label_positive", design)
    status = positions(predictions["status"], STATUSES)
    prediction = np.where(status == 0, _positive(predictions, "prediction", "positive", design), -1)
    gaps = {
        "group": group < 0,
        "status": status < 0,
        "prediction, though their status is ok": (prediction < 0) & (status == 0),
    }
    for what, rows in gaps.items():
        if rows.any():
            raise UsageError(f"{rows.sum():,} of the {len(rows):,} rows have no {what}.")
    return Coded(
        *(group, np.maximum(label, 0), label >= 0, prediction, status, len(design.groups)),
        weight=_weights(predictions),
        person=_people(predictions),
        weight_unit=_weight_unit(predictions),
    )


def flags(column: "pd.Series[str]") -> Codes:
    """1 for true, 0 for false and -1 for empty."""
    return positions(column.astype("str").str.lower(), ("false", "true"))


def _positive(predictions: pd.DataFrame, words: str, flag: str, design: Design) -> Codes:
    """A column of values as they were read has another beside it, which says if each counts."""
    if flag in predictions:
        return flags(predictions[flag])
    return positions(predictions[words], design.classes)


def _weights(predictions: pd.DataFrame) -> Floats | None:
    if "weight" not in predictions:
        return None
    weight = pd.to_numeric(predictions["weight"], errors="coerce").to_numpy(np.float64)
    if not (np.isfinite(weight) & (weight >= 0)).all() or not weight.any():
        raise UsageError("Every weight must be a number, 0 or more, and some must be above 0.")
    weight = weight / weight.max()
    return None if (weight == 1).all() else weight / weight.mean()


def _weight_unit(predictions: pd.DataFrame) -> float | None:
    return float(pd.to_numeric(predictions["weight"]).mean()) if "weight" in predictions else None


def _people(predictions: pd.DataFrame) -> Codes | None:
    """Pooled seeds repeat rows, which are then one person too."""
    ids = predictions["person" if "person" in predictions else "row_id"]
    return None if ids.is_unique else pd.factorize(ids, use_na_sentinel=False)[0]


def count(design: Design, coded: Coded) -> dict[str, Counts]:
    truth = np.where(coded.has_label, coded.label, 2)
    kind = np.where(coded.answered, truth * 2 + coded.prediction, coded.status + 5)
    table = np.bincount(coded.group * 9 + kind, minlength=9 * coded.groups).reshape(-1, 9)
    return {
        group: Counts(tp, fp, tn, fn, refused, unparsed, error, (no, yes))
        for group, (tn, fp, fn, tp, no, yes, refused, unparsed, error) in zip(
            design.groups, table.tolist(), strict=True
        )
    }


def _labels_unknown(coded: Coded, design: Design) -> bool:
    """Whether the population gives the size of each group alone, though these rows have labels."""
    return design.look is not None and not design.look.by_label and coded.labelled


def population_sizes(coded: Coded, design: Design) -> Codes:
    """The whole table's rows by group and label."""
    if design.population is None or _labels_unknown(coded, design):
        return coded.cell_sizes()
    if missing := [group for group in design.groups if group not in design.population]:
        raise UsageError(f"The population has no counts for: {', '.join(missing)}.")
    sizes = np.array([design.population[group] for group in design.groups], dtype=np.intp)
    return sizes if coded.labelled else sizes.sum(axis=1, keepdims=True) * np.array([1, 0])


def population_totals(coded: Coded, design: Design) -> Floats:
    """Their weights, which are their number where rows have none."""
    if design.population is None or coded.weighted_back or _labels_unknown(coded, design):
        return coded.cell_totals()
    if design.population_weight is None:
        return population_sizes(coded, design).astype(np.float64)
    totals = np.array([design.population_weight[group] for group in design.groups])
    return totals if coded.labelled else totals.sum(axis=1, keepdims=True) * np.array([1, 0])
