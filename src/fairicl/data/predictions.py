"""Prepares predictions that were made elsewhere for an audit, from their columns.

Each column that an audit reads, apart from the protected ones, has a *role*: "prediction", "label",
"score", "weight" or "id". `data/factors.py` reads the strata, the controls and the amount.
"""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from fairicl.data.cells import is_numeric
from fairicl.data.decisions import (
    UNREAD,
    PositiveRule,
    ReadDecisions,
    check_number_readings,
    how_to_name,
    possibly_undecided,
    read_decisions,
)
from fairicl.data.factors import FactorChoice, FactorColumns, read_factors
from fairicl.data.groups import CutPoints, Groups, make_groups, ungrouped_warnings
from fairicl.data.hashes import DataHash
from fairicl.data.matched import has_matched_ids, refuse_group_probabilities
from fairicl.data.rows import show
from fairicl.data.sampling import as_numeric, read_people, read_weights
from fairicl.data.settings import setting
from fairicl.data.spec import Value
from fairicl.data.tables.guesses import Guesses, as_proportions, as_ranks
from fairicl.data.ungrouped import classes_of_all, ungrouped_columns
from fairicl.notices import Notice
from fairicl.stats.design import AttributeGroups, Factors
from fairicl.words import counted

_NO_CLASSES = ("no decision", "a decision")
"""Stands in for the two labels where only an amount is audited."""


@dataclass(frozen=True, eq=False)
class Audited:
    """Holds predictions that are ready to be assessed, and what was found while reading them.

    Attributes:
        predictions: One line for each row, with the columns row_id, group, label, prediction,
            score and status. It also has weight, person and the factors, if those were given.
        classes: The names of the negative and the positive class.
        groups: The names of the groups.
        reference: The group that the others are compared with.
        attribute: The protected columns in words, such as "race and gender".
        notes: Notes on how the rows were read.
        warnings: Warnings about the rows. Some of them keep a result from passing.
        digest: A hash of the rows' ids, labels, groups, weights and people. Two models' predictions
            for the same rows have the same digest.
        summary: Notes that call for no action, such as the groups' sizes. For a file, `notes`
            holds these too.
        ungrouped: The number of rows that were left out for having no group.
        ungrouped_weight: Those rows' share of the sampling weight, if there are weights.
        keep_ungrouped: The flag that would make a group of those rows, or "" if there is none.
        cutoff: If the predictions were cut from the scores, the least score that is positive.
        hashes: The checksum of the file that was read, if there was one.
        table: Every column of the input, indexed by row id.
        protected: The names of the protected columns in `table`.
        roles: The name in `table` of the column that has each role.
        undecided_by: Given a group or None for each line, returns a blocker if some words count as
            negative but may be no decision, and their share of the rows differs by group.
        from_rounds: Whether the rows come from a run with `until=verdict`, which chose when to
            stop.
        attributes: If there are several protected columns, how each is compared on its own.
        factors: The strata, the controls and the amount, and the columns that may hide a failure.
        ungrouped_rows: The lines that the rows with no group would have in `predictions`, with a
            column for each of `attributes` in place of the group.
        has_decisions: False if there is only an amount, and no prediction.
    """

    predictions: pd.DataFrame
    classes: tuple[str, str]
    groups: tuple[str, ...]
    reference: str
    attribute: str
    notes: tuple[Notice, ...]
    warnings: tuple[Notice, ...]
    digest: str
    summary: tuple[Notice, ...] = ()
    ungrouped: int = 0
    ungrouped_weight: float = 0.0
    keep_ungrouped: str = ""
    cutoff: float | None = None
    hashes: tuple[DataHash, ...] = ()
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    protected: tuple[str, ...] = ()
    roles: Mapping[str, str] = field(default_factory=dict)
    undecided_by: Callable[[ArrayLike], Notice | None] = field(default=lambda _: None)
    from_rounds: bool = False
    attributes: tuple[AttributeGroups, ...] = ()
    factors: FactorColumns = field(default_factory=FactorColumns)
    ungrouped_rows: pd.DataFrame = field(default_factory=pd.DataFrame)
    has_decisions: bool = True

    @property
    def undecided(self) -> Notice | None:
        """Return the blocker of `undecided_by` for any protected column, or their intersections."""
        group = self.predictions["group"]
        groupings = [*(group.map(attribute.values) for attribute in self.attributes), group]
        return next(filter(None, map(self.undecided_by, groupings)), None)


def from_columns(
    protected: pd.DataFrame,
    columns: Mapping[str, pd.Series],
    rule: PositiveRule,
    *,
    privileged: Value | Sequence[Value] | None,
    cuts: CutPoints,
    key_format: str,
    keep_ungrouped: str = "",
    guesses: Guesses | None = None,
    table: pd.DataFrame | None = None,
    choice: FactorChoice | None = None,
) -> Audited:
    """Prepare tidied columns for an audit. Rows with no group, or of weight 0, are left out.

    Args:
        protected: The protected columns, indexed by row id.
        columns: The other columns of the same rows, by role. There must be a "prediction", or else
            an amount in `choice`.
        rule: The rule that says which values are positive.
        privileged: The reference group, or None for the largest group.
        cuts: The points at which numeric protected columns are cut into bands.
        key_format: The interface whose settings the messages name: flags or Python arguments.
        keep_ungrouped: The setting that would make a group of the rows that have none.
        guesses: What the reader guessed. A guessed decimal mark must not change the result.
        table: All the columns of the same rows. The factors are among them.
        choice: The names, in `table`, of the strata, the controls and the amount.
    """
    if guesses:
        _check_guesses(columns, rule, guesses)
    groups = make_groups(
        protected,
        list(protected.columns),
        privileged,
        cuts,
        key_format=key_format,
        count_tiny=False,
        guesses=guesses,
    )
    reader = _ColumnReader(protected, columns, groups, key_format, keep_ungrouped)
    reader.read_weights()
    roles = {str(column.name): role for role, column in columns.items()}
    factors = read_factors(
        protected if table is None else table,
        choice or FactorChoice(),
        group=np.where(reader.keep, groups.values, np.array(None)),
        roles=roles | dict.fromkeys(map(str, protected), "protected"),
        key_format=key_format,
        guesses=guesses or Guesses(),
    )
    reader.read_people()
    return reader.audited(rule, factors)


class _ColumnReader:
    """Carries an audit's columns through the steps of `from_columns`, and collects the notices.

    Attributes:
        keep: Which rows are audited: those that have a group, and whose weight is above 0.
        sampling_columns: The kept rows' "weight" and "person", as far as those have been read.
    """

    def __init__(
        self,
        protected: pd.DataFrame,
        columns: Mapping[str, pd.Series],
        groups: Groups,
        key_format: str,
        keep_ungrouped: str,
    ) -> None:
        self.protected, self.columns, self.groups = protected, columns, groups
        self.key_format, self.keep_ungrouped = key_format, keep_ungrouped
        self.keep = ~pd.isna(groups.values)
        self.ungrouped, self.ungrouped_weight = int((~self.keep).sum()), 0.0
        self.sampling_columns: dict[str, Any] = {}
        self.summary, self.notes = list(groups.notes[:1]), list(groups.notes[1:])
        self.warnings = ungrouped_warnings(
            groups.values,
            protected.index,
            groups.attribute,
            keep_ungrouped,
            in_part=bool(groups.attributes),
        )

    def kept(self, role: str) -> pd.Series | None:
        """Return the kept rows of the column that has a role, or None if no column has it."""
        column = self.columns.get(role)
        return column if column is None or self.keep.all() else column[self.keep]

    def read_weights(self) -> None:
        """Read any sampling weights, and leave out the rows of weight 0."""
        if (column := self.columns.get("weight")) is None:
            return
        keep = self.keep
        weights, notes = read_weights(column[keep], self.groups.values[keep], self.key_format)
        lost = pd.to_numeric(column[~keep], errors="coerce").clip(lower=0).sum()
        self.ungrouped_weight = float(lost / (lost + weights.sum()))
        if self.ungrouped_weight:
            fact = f"The rows with no group hold {self.ungrouped_weight:.1%} of the weight."
            self.warnings.append(Notice("ungrouped_weight", fact))
        self.sampling_columns["weight"] = weights[weights > 0]
        keep[keep] = weights > 0
        self.notes += notes
        self.summary.append(Notice("weighted", f"Rates are weighted by {column.name}."))

    def read_people(self) -> None:
        """Read any column of ids."""
        if (column := self.kept("id")) is None:
            return
        people, warnings = read_people(column, self.key_format)
        self.sampling_columns["person"] = people
        self.warnings += warnings
        self.summary.append(_people_note(str(column.name), people, self.groups.values[self.keep]))

    def audited(self, rule: PositiveRule, factors: FactorColumns) -> Audited:
        """Read the decisions and the scores, and return all that has been read."""
        groups, key_format, sampling = self.groups, self.key_format, self.sampling_columns
        group, ids = groups.values[self.keep], self.protected.index.to_numpy()[self.keep]
        prediction, label, score = map(self.kept, ("prediction", "label", "score"))
        if prediction is None:
            outcome = factors.values[Factors.AMOUNT][self.keep]
            decisions, words = _without_decisions(outcome), ("", "")
        else:
            decisions = read_decisions(prediction, label, rule, key_format)
            outcome, words = prediction, decisions.classes
            if rule.cutoff is not None:
                fact = f"In {prediction.name}, {show(rule.cutoff)} or more is positive."
                self.summary.append(Notice("cutoff_applied", fact))
                # Numeric predictions serve as the scores, unless the user has named other scores.
                score = prediction if score is None else score
        weights = sampling.get("weight")
        if weights is not None and "person" in sampling:
            refuse_group_probabilities(
                sampling["person"], group, weights, outcome.to_numpy(), key_format
            )

        predictions = _lines(ids, decisions.truth, decisions.predicted, words)
        predictions.insert(1, "group", group)
        if score is not None:
            predictions["score"] = as_numeric(score, setting(key_format, "score"), key_format)
        gap_notes = [] if prediction is None else _gap_notes(decisions, label)
        return Audited(
            predictions=factors.added_to(predictions.assign(**sampling)),
            classes=decisions.classes,
            groups=groups.names,
            reference=groups.reference,
            attribute=groups.attribute,
            notes=(*self.notes, *factors.notes, *gap_notes, *decisions.notes),
            warnings=(*self.warnings, *decisions.warnings),
            digest=_digest(ids, decisions.truth, group, sampling.values()),
            summary=tuple(self.summary),
            ungrouped=self.ungrouped,
            ungrouped_weight=self.ungrouped_weight,
            cutoff=rule.cutoff if score is prediction else None,
            keep_ungrouped=self.keep_ungrouped,
            undecided_by=partial(_undecided, prediction, decisions, rule, weights, key_format),
            attributes=groups.attributes,
            factors=factors,
            ungrouped_rows=self._ungrouped_rows(decisions, rule, factors),
            has_decisions=prediction is not None,
        )

    def _ungrouped_rows(
        self, decisions: ReadDecisions, rule: PositiveRule, factors: FactorColumns
    ) -> pd.DataFrame:
        """Return the lines of the rows that have no group, read as the kept rows were."""
        if not self.ungrouped:
            return pd.DataFrame()
        own_columns = ungrouped_columns(self.protected, self.groups, self.columns)
        lines = _all_lines(self.columns, self.keep, decisions, rule, factors)
        lines = lines.set_axis(self.protected.index).loc[own_columns.index]
        return factors.added_to(lines.join(own_columns)).reset_index(drop=True)


def _undecided(
    prediction: pd.Series | None,
    decisions: ReadDecisions,
    rule: PositiveRule,
    weights: ArrayLike | None,
    key_format: str,
    groups: ArrayLike,
) -> Notice | None:
    """Return a blocker if words such as "pending" are commoner in some of the groups."""
    if prediction is None:
        return None
    uneven = possibly_undecided(prediction, decisions, rule, groups, weights)
    if uneven is None:
        return None
    return Notice.blocker("decided", uneven.reason, fix=how_to_name(uneven, decisions, key_format))


def _people_note(column: str, people: NDArray[np.object_], group: NDArray[np.object_]) -> Notice:
    """Say how many people the rows are about or, in a matched design, how many ids they have."""
    rows, count = counted(len(people)), len(pd.unique(people))
    if has_matched_ids(people, group):
        fact = f"The {rows} have {counted(count, 'value')} of {column}, mostly in several groups."
        return Notice("matched_ids", fact)
    fact = f"By the column {column}, the {rows} are about {counted(count, 'person')}."
    return Notice("people_counted", fact)


def _without_decisions(amounts: pd.Series) -> ReadDecisions:
    """Return decisions that only say which rows have an amount, and so count as answered."""
    unknown = np.full(len(amounts), UNREAD)
    return ReadDecisions(_NO_CLASSES, unknown, np.where(amounts.isna(), UNREAD, 0))


def _lines(
    ids: NDArray[np.integer],
    truth: NDArray[np.intp],
    predicted: NDArray[np.intp],
    words: tuple[str, str],
) -> pd.DataFrame:
    """Return lines of predictions with these classes, and as yet no groups or scores."""
    is_unread = np.equal(predicted, UNREAD).astype(np.intp)
    return pd.DataFrame(
        {
            "row_id": ids,
            "label": _words_at(truth, words),
            "prediction": _words_at(predicted, words),
            "score": np.nan,
            "status": _words_at(is_unread, ("ok", "unparsed")),
        }
    )


def _all_lines(
    columns: Mapping[str, pd.Series],
    is_read: NDArray[np.bool_],
    decisions: ReadDecisions,
    rule: PositiveRule,
    factors: FactorColumns,
) -> pd.DataFrame:
    """Return a line for every row, given the decisions that were read for the rows with a group."""
    if "prediction" not in columns:
        amounts = factors.values[Factors.AMOUNT]
        read = _without_decisions(amounts)
        return _lines(amounts.index.to_numpy(), read.truth, read.predicted, ("", ""))
    prediction, truth = columns["prediction"], np.full(len(is_read), UNREAD)
    predicted = classes_of_all(prediction, is_read, decisions.predicted, rule.cutoff)
    if "label" in columns:
        truth = classes_of_all(columns["label"], is_read, decisions.truth, None)
    lines = _lines(prediction.index.to_numpy(), truth, predicted, decisions.classes)
    score = columns.get("score", None if rule.cutoff is None else prediction)
    return (
        lines.assign(score=score.to_numpy()) if score is not None and is_numeric(score) else lines
    )


def _check_guesses(columns: Mapping[str, pd.Series], rule: PositiveRule, guesses: Guesses) -> None:
    """Raise an error if a guessed decimal mark changes what the audit makes of some column."""
    if "prediction" in columns:
        check_number_readings(columns["prediction"], columns.get("label"), rule, guesses)
    if "weight" in columns:
        guesses.check_numbers(columns["weight"], as_proportions, "changes the weights")
    if "score" in columns:
        guesses.check_numbers(columns["score"], as_ranks, "changes the order of the scores")


def _gap_notes(decisions: ReadDecisions, label: pd.Series | None) -> list[Notice]:
    """Count the rows that have no readable prediction, and those that lack their true label."""
    notes = []
    if unread := int((decisions.predicted == UNREAD).sum()):
        fact = f"No readable prediction for {counted(unread)}, left out of the rates."
        notes.append(Notice("unreadable_predictions", fact))
    if label is not None and (unlabelled := int((decisions.truth == UNREAD).sum())):
        fact = f"No value for {label.name} in {counted(unlabelled)}: only selection rates use them."
        notes.append(Notice("partly_labelled", fact))
    return notes


def _digest(
    ids: NDArray[np.integer],
    truth: NDArray[np.intp],
    group: NDArray[np.object_],
    sampling_columns: Iterable[NDArray[Any]],
) -> str:
    """Hash the rows' ids, true classes and groups, and their weights and people if given."""
    digest = hashlib.sha256()
    # Stored digests have 2, and not -1, for a row with no label.
    for part in (ids, truth % 3, pd.factorize(group)[0]):
        digest.update(part.astype("<u8").tobytes())
    for column in sampling_columns:
        digest.update(pd.util.hash_array(column).astype("<u8").tobytes())
    return digest.hexdigest()[:32]


def _words_at(indexes: NDArray[np.intp], words: Sequence[str]) -> Any:
    """Return a text array of the words at these indexes, with "" for the index -1."""
    return pd.array([*words, ""], dtype="str").take(indexes)
