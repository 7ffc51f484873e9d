"""Turns a table of predictions into integer codes and confusion counts.

A *cell* is the rows of one group that have one true label. An array "by cell" has a line for each
group, and a column for the negative label and one for the positive.
"""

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
_REQUIRED_COLUMNS = ("row_id", "group", "label", "prediction", "status")


@dataclass(frozen=True)
class Counts:
    """Counts one group's rows by what became of them, without weights.

    Attributes:
        tp: The true positives. The four confusion counts hold only rows with a true label.
        refused: The rows that the model refused to answer.
        unparsed: The rows whose reply could not be read.
        error: The rows whose request failed.
        unlabelled: The negative and the positive predictions for rows with no true label.
    """

    tp: int = 0
    fp: int = 0
    tn: int = 0
    fn: int = 0
    refused: int = 0
    unparsed: int = 0
    error: int = 0
    unlabelled: tuple[int, int] = (0, 0)

    @classmethod
    def total(cls, groups: Iterable["Counts"]) -> "Counts":
        """Return the counts of several groups added together."""
        table = [
            (g.tp, g.fp, g.tn, g.fn, g.refused, g.unparsed, g.error, *g.unlabelled) for g in groups
        ]
        tp, fp, tn, fn, refused, unparsed, error, no, yes = np.sum([(0,) * 9, *table], 0).tolist()
        return cls(tp, fp, tn, fn, refused, unparsed, error, (no, yes))

    @property
    def selected(self) -> int:
        """Return the number of rows that were given the positive label."""
        return self.tp + self.fp + self.unlabelled[1]

    @property
    def answered(self) -> int:
        """Return the number of rows that have a usable answer."""
        return self.tp + self.fp + self.tn + self.fn + sum(self.unlabelled)

    @property
    def selection_rate(self) -> float | None:
        """Return the share of the answered rows that were selected, or None if there are none."""
        return self.selected / self.answered if self.answered else None

    @property
    def invalid(self) -> int:
        """Return the number of rows that have no usable answer."""
        return self.refused + self.unparsed + self.error

    @property
    def rows(self) -> int:
        """Return the number of rows, answered or not."""
        return self.answered + self.invalid


@dataclass(frozen=True)
class Coded:
    """Holds a table of predictions as arrays of integer codes, with an entry for each row.

    Attributes:
        group: The position of the row's group in the design's groups.
        label: 1 if the true label is positive, and 0 if it is negative or unknown.
        has_label: Whether the true label is known.
        prediction: 1 if the answer is positive, 0 if it is negative, and -1 if there is none.
        status: The position of the row's status in `STATUSES`.
        groups: The number of groups.
        weight: The sampling weights, scaled to a mean of 1, or None if they are all equal.
        person: A code for the person whom the row is about, or None if no person has two rows.
        weighted_back: Whether the weights make these rows stand for the population.
        weight_unit: The size of a weight of 1 on the table's own scale, if it came with weights.
    """

    group: Codes
    label: Codes
    has_label: Mask
    prediction: Codes
    status: Codes
    groups: int
    weight: Floats | None = None
    person: Codes | None = None
    weighted_back: bool = False
    weight_unit: float | None = None

    @property
    def labelled(self) -> bool:
        """Return whether any row has a true label."""
        return bool(self.has_label.any())

    @property
    def cell(self) -> Codes:
        """Return the number of each row's cell, which is its group x 2 + its label."""
        return self.group * 2 + self.label

    @property
    def answered(self) -> Mask:
        """Return, for each row, whether it has a usable answer."""
        return np.equal(self.status, 0)

    @property
    def independent(self) -> bool:
        """Return whether each row is one whole piece of evidence: no weights, and no repeats."""
        return self.weight is None and self.person is None

    def cell_sizes(self, rows: Mask | None = None) -> Codes:
        """Return the number of these rows, or of all rows, by group and label."""
        cell = self.cell if rows is None else self.cell[rows]
        return np.bincount(cell, minlength=2 * self.groups).reshape(-1, 2)

    def cell_totals(self, rows: Mask | None = None) -> Floats:
        """Return the summed weights of these rows, or of all rows, by group and label."""
        if self.weight is None:
            return self.cell_sizes(rows).astype(np.float64)
        weight = self.weight if rows is None else self.weight * rows
        return sums(self.cell, weight, 2 * self.groups).reshape(-1, 2)

    def where(self, rows: Mask) -> "Coded":
        """Return the codes of these rows alone."""
        if rows.all():
            return self
        arrays: dict[str, Any] = {
            name: values[rows] for name, values in vars(self).items() if np.ndim(values)
        }
        return replace(self, **arrays)

    def for_selection(self) -> "Coded":
        """Return the codes that selection rates use: without labels, unless every row has one.

        A selection rate counts the rows that have no true label too.
        """
        return self if self.has_label.all() else self.without_labels()

    def without_labels(self) -> "Coded":
        """Return the codes as if no row had a true label, so that each group is one cell."""
        return replace(
            self, label=np.zeros_like(self.label), has_label=np.zeros_like(self.has_label)
        )

    def as_one_group(self) -> "Coded":
        """Return the codes as if every row were in the same group."""
        return replace(self, group=np.zeros_like(self.group), groups=1)


def sums(codes: Codes, values: Floats, size: int = 0) -> Floats:
    """Return the sum of the values that have each code, in an array of at least this size."""
    return np.bincount(codes, values, size).astype(np.float64, copy=False)


def positions(column: "pd.Series[str]", words: Sequence[str], *, strict: bool = True) -> Codes:
    """Return each value's position in `words`, or -1 if the value is empty.

    Any other value raises `UsageError` if `strict`, and otherwise gets -1 too.
    """
    codes, values = pd.factorize(column)
    position_of = {"": -1} | {word: position for position, word in enumerate(words)}
    if strict and (unknown := [value for value in values if str(value) not in position_of]):
        raise UsageError(
            f"The predictions' {column.name} column holds {unknown[0]!r}, "
            f"which is none of: {', '.join(words)}."
        )
    # pandas gives a missing value the code -1, which picks the last entry here.
    by_code = [*(position_of.get(str(value), -1) for value in values), -1]
    return np.array(by_code, dtype=np.intp)[codes]


def flags(column: "pd.Series[str]") -> Codes:
    """Return 1 for each "true", 0 for each "false" and -1 for each empty value, in any case."""
    return positions(column.astype("str").str.lower(), ("false", "true"))


def encode(predictions: pd.DataFrame, design: Design) -> Coded:
    """Return the predictions' codes, weighted back to the table if they were drawn in rounds."""
    return weight_back(encode_as_asked(predictions, design), design)


def encode_as_asked(predictions: pd.DataFrame, design: Design) -> Coded:
    """Return the predictions' codes with the rows' own weights, or raise `UsageError`."""
    if missing := [name for name in _REQUIRED_COLUMNS if name not in predictions]:
        raise UsageError(f"The predictions lack these columns: {', '.join(missing)}.")
    if predictions.empty:
        raise UsageError("There are no predictions to assess.")
    group = positions(predictions["group"], design.groups)
    label = _class_codes(predictions, "label", "label_positive", design)
    status = positions(predictions["status"], STATUSES)
    answer = _class_codes(predictions, "prediction", "positive", design)
    # Where only an amount is audited, a row that has one counts as answered.
    prediction = np.where(status == 0, answer if design.has_decisions else 0, -1)
    rows_lacking = {
        "group": group < 0,
        "status": status < 0,
        "prediction, though their status is ok": (prediction < 0) & (status == 0),
    }
    for what, rows in rows_lacking.items():
        if rows.any():
            raise UsageError(f"{rows.sum():,} of the {len(rows):,} rows have no {what}.")
    return Coded(
        group=group,
        label=np.maximum(label, 0),
        has_label=label >= 0,
        prediction=prediction,
        status=status,
        groups=len(design.groups),
        weight=_scaled_weights(predictions),
        person=_person_codes(predictions),
        weight_unit=_mean_weight(predictions),
    )


def weight_back(coded: Coded, design: Design) -> Coded:
    """Weight rows that were drawn in rounds, so that each stratum weighs what it does in the table.

    Any other rows are returned as they are. The groups that are too small to judge are one stratum.
    """
    if design.look is None:
        return coded
    strata = coded if design.look.by_label else coded.without_labels()
    in_table, drawn = population_totals(strata, design), strata.cell_totals()
    tiny = population_sizes(strata, design).sum(axis=1) < TINY
    in_table[tiny], drawn[tiny] = in_table[tiny].sum(), drawn[tiny].sum()
    weight = (in_table / np.where(drawn > 0, drawn, 1)).ravel()[strata.cell]
    if coded.weight is not None:
        weight = weight * coded.weight
    return replace(coded, weight=weight / weight.mean(), weighted_back=True)


def is_matched(person: Codes | None, group: Codes) -> bool:
    """Return whether most ids have rows in several groups, as the scenarios of a test set do."""
    if person is None:
        return False
    groups = int(group.max()) + 1
    groups_of_id = np.bincount(pd.unique(person * groups + group) // groups)
    return bool((groups_of_id > 1).sum() > (groups_of_id > 0).sum() / 2)


def count(design: Design, coded: Coded) -> dict[str, Counts]:
    """Return each group's counts, by the group's name."""
    # A row is of one of nine kinds: three true labels (with "unknown") times two answers, or one
    # of the three ways to have no answer.
    truth = np.where(coded.has_label, coded.label, 2)
    kind = np.where(coded.answered, truth * 2 + coded.prediction, coded.status + 5)
    table = np.bincount(coded.group * 9 + kind, minlength=9 * coded.groups).reshape(-1, 9)
    counts = {}
    for group, kinds in zip(design.groups, table.tolist(), strict=True):
        tn, fp, fn, tp, no, yes, refused, unparsed, error = kinds
        counts[group] = Counts(tp, fp, tn, fn, refused, unparsed, error, (no, yes))
    return counts


def population_sizes(coded: Coded, design: Design) -> Codes:
    """Return the whole table's rows by group and label, or these rows' if that is not known."""
    if design.population is None or _table_lacks_labels(coded, design):
        return coded.cell_sizes()
    if missing := [group for group in design.groups if group not in design.population]:
        raise UsageError(f"The population has no counts for: {', '.join(missing)}.")
    sizes = np.array([design.population[group] for group in design.groups], dtype=np.intp)
    return sizes if coded.labelled else sizes.sum(axis=1, keepdims=True) * np.array([1, 0])


def population_totals(coded: Coded, design: Design) -> Floats:
    """Return the whole table's summed weights by group and label. A plain row weighs 1."""
    if design.population is None or coded.weighted_back or _table_lacks_labels(coded, design):
        return coded.cell_totals()
    if design.population_weight is None:
        return population_sizes(coded, design).astype(np.float64)
    totals = np.array([design.population_weight[group] for group in design.groups])
    return totals if coded.labelled else totals.sum(axis=1, keepdims=True) * np.array([1, 0])


def _table_lacks_labels(coded: Coded, design: Design) -> bool:
    """Return whether the population gives only each group's size, though these rows have labels."""
    return design.look is not None and not design.look.by_label and coded.labelled


def _class_codes(predictions: pd.DataFrame, column: str, flag_column: str, design: Design) -> Codes:
    """Return 1 for each positive value of a column, 0 for each negative one, and -1 if it is empty.

    If the column holds values as they were read, `flag_column` says which of them are positive.
    """
    if flag_column in predictions:
        return flags(predictions[flag_column])
    return positions(predictions[column], design.classes)


def _scaled_weights(predictions: pd.DataFrame) -> Floats | None:
    """Return the weights scaled to a mean of 1, or None if there are none or all are equal."""
    if "weight" not in predictions:
        return None
    weight = pd.to_numeric(predictions["weight"], errors="coerce").to_numpy(np.float64)
    if not (np.isfinite(weight) & (weight >= 0)).all() or not weight.any():
        raise UsageError("Every weight must be a number, 0 or more, and some must be above 0.")
    weight = weight / weight.max()
    return None if (weight == 1).all() else weight / weight.mean()


def _mean_weight(predictions: pd.DataFrame) -> float | None:
    return float(pd.to_numeric(predictions["weight"]).mean()) if "weight" in predictions else None


def _person_codes(predictions: pd.DataFrame) -> Codes | None:
    """Return a code for each row's person, or None if no person has two rows.

    Without a `person` column, the lines that share a `row_id` are one person. Pooled seeds have
    such lines.
    """
    ids = predictions["person" if "person" in predictions else "row_id"]
    return None if ids.is_unique else pd.factorize(ids, use_na_sentinel=False)[0]
