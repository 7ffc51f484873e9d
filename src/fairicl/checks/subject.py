"""The subject of a check is the classifier under test, with the rows that it is tested on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.classifiers.context import RunContext
from fairicl.classifiers.decisions import Decisions
from fairicl.classifiers.query import Query
from fairicl.classifiers.unmitigated import ModelClassifier
from fairicl.data.build import Dataset
from fairicl.data.rows import Rows, show
from fairicl.data.spec import DataSpec
from fairicl.data.split import Split
from fairicl.errors import UsageError, suggest
from fairicl.mitigation.base import Mitigation
from fairicl.mitigation.fitted import Fitted
from fairicl.stats.passes import PassSchedule

MOST_LABELS = 12
"""More different answers than this, with no list of them, are not shown one by one."""


@dataclass(frozen=True, eq=False)
class Subject:
    """Gives a check the classifier and the rows. Most checks need only the first four methods.

    Attributes:
        rows: The test rows so far, as the classifier is asked them. `rows.features` is a DataFrame.
        drawn: The same rows as they are in the table, before a check filled in any place.
        fitted: The classifier with its mitigations. Before the run, nothing is fitted yet.
        candidates: The classifiers that the mitigation chooses among, or else the run's own.
        mitigation: The run's mitigation.
        data: The whole data set.
        data_spec: The settings that it was read by.
        split: Its pool, calibration rows and test rows.
        in_rounds: Whether the run has `until=verdict`, so that `rows` may grow.
        schedule: The schedule of further passes over the rows, if the run may make any.
        passes: The number of passes that are to be made now.
    """

    rows: Rows
    drawn: Rows
    fitted: Fitted
    candidates: Sequence[ModelClassifier]
    mitigation: Mitigation
    data: Dataset
    data_spec: DataSpec
    split: Split
    in_rounds: bool = False
    schedule: PassSchedule | None = None
    passes: int = 1

    def with_text(self, column: str, texts: Sequence[str]) -> Rows:
        """Return the test rows with new text in one column, one text for each row."""
        self._require_text(column)
        return self.context.shared(_with_text, self.rows, column, tuple(texts))

    def texts(self, column: str) -> list[str]:
        """Return one text column of the test rows, as the classifier is shown it."""
        self._require_text(column)
        return list(self.rows.column_texts(column))

    def queries(self, rows: Rows) -> list[Query]:
        """Return the queries that must be answered before the classifier can decide these rows."""
        return self.fitted.classifier.queries(rows)

    def decide(self, rows: Rows) -> Decisions:
        """Return the classifier's decisions about rows whose queries have been answered."""
        return self.fitted.classifier.decide(rows)

    @property
    def context(self) -> RunContext:
        """Return what the jobs of this command share."""
        return self.fitted.base.context

    @property
    def calibration_weights(self) -> NDArray[np.float64]:
        """Return weights that give the calibration rows the table's mix of groups and labels."""
        rows, split = self.split.calibration, self.split
        weight = np.ones(len(rows)) if rows.weight is None else rows.weight
        table = split.training_weight or split.training_mix
        label = rows.label.astype(int) if len(rows.label) else np.zeros(len(rows), dtype=int)
        in_table = [table[group][one] for group, one in zip(rows.group, label, strict=True)]
        drawn = pd.Series(weight).groupby([rows.group, label]).transform("sum").to_numpy()
        return np.asarray(weight * in_table / drawn)

    def answers_as_read(self, decisions: Decisions) -> NDArray[np.object_]:
        """Return each row's answer as a file holds it: its label, or the number that was given."""
        if self.fitted.mitigations.decision:
            return decisions.label
        return self.unmitigated_answers(decisions)

    def unmitigated_answers(self, decisions: Decisions) -> NDArray[np.object_]:
        """Return each row's answer as the model gave it, before any threshold."""
        if not self.fitted.base.outcome.numeric:
            return decisions.label
        numbers = np.array([show(score) for score in decisions.score.tolist()], dtype=object)
        return np.where(decisions.status == "ok", numbers, "")

    def outcome_design(self, answers: NDArray[np.object_]) -> dict[str, Any]:
        """Return the fields of the design that describe the outcome, given the answers."""
        outcome, task = self.fitted.base.outcome, self.fitted.base.task
        fields: dict[str, Any] = {} if task.label else {"classes": outcome.classes}
        if not outcome.as_read or self.fitted.mitigations.decision:
            return fields
        if outcome.numeric:
            return fields | {"cutoff": outcome.cutoff}
        seen = tuple(sorted(set(answers.tolist()) - {""}))
        return fields | {"labels": outcome.labels or (seen if len(seen) <= MOST_LABELS else ())}

    def _require_text(self, column: str) -> None:
        """Raise `UsageError` unless the classifier is given this column, as text."""
        texts = [str(name) for name, cells in self.rows.features.items() if cells.dtype.kind != "f"]
        if column not in texts:
            raise UsageError(
                f"A check needs {column!r} to be a text column that the classifier is given. "
                + suggest(column, texts)
            )


def _with_text(rows: Rows, column: str, texts: tuple[str, ...]) -> Rows:
    return rows.with_cells({column: texts})
