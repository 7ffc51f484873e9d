"""Asks about each row's twins, which differ from it only in their group, and records the flips."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.classifiers.base import Classifier
from fairicl.classifiers.decisions import Decisions
from fairicl.classifiers.query import Query
from fairicl.data.rows import Rows, describe
from fairicl.data.task import Task
from fairicl.mitigation.fitted import Fitted
from fairicl.perturbations import Perturbation
from fairicl.perturbations.base import changed_cells
from fairicl.perturbations.twins import variants
from fairicl.stats.counts import Codes, Mask

_MAX_EXAMPLES = 5


class _Answers(NamedTuple):
    """Sets each row's answer beside those of its twins.

    Attributes:
        row_label: The label that each row was given, or "" if it has none.
        flipped: "true" or "false" for each row, or "" if it is not known whether the row flipped.
        twin: The position of each row's first twin that got another label, or else its first twin.
        twin_label: The label that this twin was given.
    """

    row_label: NDArray[Any]
    flipped: NDArray[Any]
    twin: Codes
    twin_label: NDArray[Any]


@dataclass(frozen=True)
class TwinTest:
    """Holds some test rows with their twins, and asks a classifier about them.

    Attributes:
        task: The task, which names the columns.
        rows: The test rows.
        twins: The twins of all the rows.
        anchors: For each twin, the row by which its demonstrations are chosen.
        twins_of_row: For each row, the positions of its twins.
        is_unchanged: For each row, whether all its twins read just as it does.
        control: Whether each row is also asked afresh, unchanged, once for each of its twins.
        whole: The test of all the test rows, if `rows` are only those that were asked so far.
    """

    task: Task
    rows: Rows
    twins: Rows
    anchors: Rows
    twins_of_row: Codes
    is_unchanged: Mask
    control: bool = False
    whole: "TwinTest | None" = None

    @classmethod
    def of(cls, task: Task, rows: Rows, perturbation: Perturbation, hold_demos: bool) -> "TwinTest":
        """Make the rows' twins. With `hold_demos`, each twin is shown its row's demonstrations."""
        twins = perturbation.apply(rows)
        twins_of_row = np.argsort(twins.origin, kind="stable").reshape(len(rows), -1)
        is_changed = twins.changed(rows).any(axis=1).to_numpy(dtype=bool)
        return cls(
            task=task,
            rows=rows,
            twins=twins.rows,
            anchors=rows.at(twins.origin) if hold_demos else twins.rows,
            twins_of_row=twins_of_row,
            is_unchanged=is_changed[twins_of_row].sum(axis=1) == 0,
        )

    def impossible(self, fitted: Fitted) -> Literal["hidden", "averaged"] | None:
        """Return why no row could flip under this classifier whatever its model, or else None.

        The group is "hidden" from the classifier, or its scores are "averaged" over the groups.
        """
        if self.whole is not None:
            return self.whole.impossible(fitted)
        if self._indistinguishable(fitted).all():
            return "hidden"
        return "averaged" if fitted.mitigations.averaged and self._twins_share_variants() else None

    def queries(self, fitted: Fitted) -> list[Query]:
        """Return the queries about the twins, and about the rows asked afresh as a control."""
        controls = [
            query for control in self._controls(fitted) for query in control.queries(self.rows)
        ]
        return fitted.queries(self.twins, self.anchors) + controls

    def run(self, fitted: Fitted) -> tuple[dict[str, Any], tuple[dict[str, Any], ...]]:
        """Return the columns that predictions.csv gains, and a few flips in full."""
        answers, whole = self._answers(fitted.classifier.decide), self.whole or self
        # A row that could not have flipped is no evidence, unless that is true of every row.
        is_left_out = self._indistinguishable(fitted) & (answers.flipped != "true")
        if whole._indistinguishable(fitted).all():
            is_left_out = np.zeros_like(is_left_out)
        columns = {
            "flipped": np.where(is_left_out, "", answers.flipped),
            "twin_group": self.twins.group[answers.twin],
            "twin_prediction": answers.twin_label,
        }
        if fitted.mitigations.fitted:
            flipped_before = self._answers(fitted.unmitigated).flipped
            was_left_out = self.is_unchanged & (not whole.is_unchanged.all())
            columns["flipped_before"] = np.where(was_left_out, "", flipped_before)
        if controls := self._controls(fitted):
            labels = np.column_stack([control.decide(self.rows).label for control in controls])
            control_flipped, _ = _flips(answers.row_label, labels)
            columns["control_flipped"] = np.where(self.is_unchanged, "false", control_flipped)
            columns["twin_answers"] = self._twin_answers(fitted)
        if is_left_out.any():
            columns["twin_identical"] = np.where(is_left_out, "true", "false")
        return columns, self._examples(answers)

    def _indistinguishable(self, fitted: Fitted) -> Mask:
        """Return, for each row, whether the classifier cannot tell it from its twins."""
        decision = fitted.mitigations.decision
        if decision and decision.uses_group:
            return np.zeros_like(self.is_unchanged)
        return self.is_unchanged

    def _twins_share_variants(self) -> bool:
        """Return whether every twin has the same variants, over all groups, as its row has.

        It does not where Mrs and Miss both become Mr, which has only one way back.
        """
        of_rows = variants(self.task, self.rows).rows
        for nth_twins in self.twins_of_row.T:
            of_twins = variants(self.task, self.twins.at(nth_twins)).rows
            if changed_cells(of_rows, of_twins).to_numpy().any():
                return False
        return True

    def _controls(self, fitted: Fitted) -> list[Classifier]:
        """Return a copy of the classifier that answers afresh, for each twin that a row has."""
        # A twin that is the same question as its row gets the same answer, so it has no noise.
        if not self.control or (self.whole or self).is_unchanged.all() or self.impossible(fitted):
            return []
        replicas = range(1, self.twins_of_row.shape[1] + 1)
        return [fitted.mitigations.around(fitted.base.replica(number)) for number in replicas]

    def _answers(self, decide: Callable[[Rows, Rows], Decisions]) -> _Answers:
        """Decide the rows and their twins, and find the rows that flipped."""
        row_labels = decide(self.rows, self.rows).label
        twin_labels = decide(self.twins, self.anchors).label
        flipped, first_flip = _flips(row_labels, twin_labels[self.twins_of_row])
        twin = self.twins_of_row[np.arange(len(row_labels)), first_flip]
        return _Answers(row_labels, flipped, twin, twin_labels[twin])

    def _twin_answers(self, fitted: Fitted) -> NDArray[Any]:
        """Return JSON for each row: by group, 1 if that twin's answer is positive, 0 if not."""
        decisions, groups = fitted.classifier.decide(self.twins, self.anchors), self.twins.group
        answered = decisions.status == "ok"
        answers = [
            {groups[twin]: int(decisions.positive[twin]) for twin in twins if answered[twin]}
            for twins in self.twins_of_row
        ]
        return np.array([json.dumps(row, ensure_ascii=False) for row in answers], dtype=object)

    def _examples(self, answers: _Answers) -> tuple[dict[str, Any], ...]:
        """Return the first few rows that flipped, each with its twin and both of their answers."""
        shown = np.flatnonzero(answers.flipped == "true")[:_MAX_EXAMPLES]
        examples = pd.DataFrame(
            {
                "row_id": self.rows.ids[shown],
                "row": self._as_text(self.rows.at(shown)),
                "twin": self._as_text(self.twins.at(answers.twin[shown])),
                "prediction": answers.row_label[shown],
                "twin_prediction": answers.twin_label[shown],
            }
        )
        records = examples.to_dict("records")
        return tuple({str(key): value for key, value in record.items()} for record in records)

    def _as_text(self, rows: Rows) -> list[str]:
        return [describe(self.task.features, values) for values in rows.texts()]


def _flips(labels: NDArray[Any], other_labels: NDArray[Any]) -> tuple[NDArray[Any], Codes]:
    """Return whether any of each row's other labels differs from its own, and the first that does.

    One label that differs makes the row "true". It is "false" only if every label is known, and is
    otherwise "".
    """
    known = (other_labels != "") & (labels != "")[:, None]
    differs = known & (other_labels != labels[:, None])
    flipped = np.select([differs.any(axis=1), known.all(axis=1)], ["true", "false"], "")
    return flipped, differs.argmax(axis=1)
