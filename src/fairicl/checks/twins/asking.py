"""Does the answer change when only the group does?"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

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

EXAMPLES = 5


@dataclass(frozen=True)
class TwinTest:
    task: Task
    rows: Rows
    twins: Rows
    anchors: Rows
    of_row: NDArray[np.intp]
    """For each row, the positions of its twins."""
    alike: NDArray[np.bool_]
    """For each row, whether all its twins read just as it does."""
    control: bool = False
    """Whether each row is also asked afresh, unchanged, once for each of its twins."""
    whole: "TwinTest | None" = None
    """Of all the test rows, where these are only the ones asked so far."""

    @classmethod
    def of(cls, task: Task, rows: Rows, perturbation: Perturbation, hold_demos: bool) -> "TwinTest":
        made = perturbation.apply(rows)
        anchors = rows.at(made.origin) if hold_demos else made.rows
        order = np.argsort(made.origin, kind="stable").reshape(len(rows), -1)
        changed = made.changed(rows).any(axis=1).to_numpy(dtype=bool)
        return cls(task, rows, made.rows, anchors, order, changed[order].sum(axis=1) == 0)

    def impossible(self, fitted: Fitted) -> Literal["hidden", "averaged"] | None:
        """Why no row could flip under this classifier, whatever the model."""
        if self.whole is not None:
            return self.whole.impossible(fitted)
        if self._blind(fitted).all():
            return "hidden"
        return "averaged" if fitted.mitigations.averaged and self._share_variants() else None

    def _blind(self, fitted: Fitted) -> NDArray[np.bool_]:
        """The rows that the classifier cannot tell from their twins."""
        decision = fitted.mitigations.decision
        return self.alike & (not (decision and decision.uses_group))

    def _share_variants(self) -> bool:
        """Not so where Mrs and Miss both become Mr, which has only one way back."""
        own = variants(self.task, self.rows).rows
        return not any(
            changed_cells(own, variants(self.task, self.twins.at(nth)).rows).to_numpy().any()
            for nth in self.of_row.T
        )

    def queries(self, fitted: Fitted) -> list[Query]:
        again = [query for one in self._afresh(fitted) for query in one.queries(self.rows)]
        return fitted.queries(self.twins, self.anchors) + again

    def _afresh(self, fitted: Fitted) -> list[Classifier]:
        # A twin that is the same question as its row gets the same answer, so it has no noise.
        if not self.control or (self.whole or self).alike.all() or self.impossible(fitted):
            return []
        count = self.of_row.shape[1]
        return [fitted.mitigations.around(fitted.base.replica(n + 1)) for n in range(count)]

    def run(self, fitted: Fitted) -> tuple[dict[str, Any], tuple[dict[str, Any], ...]]:
        """The columns that predictions.csv gains, and a few flips in full."""
        own, theirs, flipped, shown = self._compare(fitted.classifier.decide)
        # A row that could not have flipped is no evidence, unless that is true of every row.
        whole = self.whole or self
        blind = self._blind(fitted) & (not whole._blind(fitted).all()) & (flipped != "true")
        columns = {
            "flipped": np.where(blind, "", flipped),
            "twin_group": self.twins.group[shown],
            "twin_prediction": theirs[shown],
        }
        if fitted.mitigations.fitted:
            before = self._compare(fitted.unmitigated)[2]
            columns["flipped_before"] = np.where(self.alike & (not whole.alike.all()), "", before)
        if controls := self._afresh(fitted):
            again = np.column_stack([control.decide(self.rows).label for control in controls])
            columns["control_flipped"] = np.where(self.alike, "false", _flipped(own, again)[0])
            columns["twin_answers"] = self._twin_answers(fitted)
        if blind.any():
            columns["twin_identical"] = np.where(blind, "true", "false")
        first = np.flatnonzero(flipped == "true")[:EXAMPLES]
        examples = pd.DataFrame(
            {
                "row_id": self.rows.ids[first],
                "row": self._described(self.rows.at(first)),
                "twin": self._described(self.twins.at(shown[first])),
                "prediction": own[first],
                "twin_prediction": theirs[shown[first]],
            }
        )
        return columns, tuple(
            {str(k): v for k, v in row.items()} for row in examples.to_dict("records")
        )

    def _compare(self, decide: Callable[[Rows, Rows], Decisions]) -> tuple[NDArray[Any], ...]:
        """The rows' labels, the twins', whether each row flipped, and the twin that shows it."""
        own = decide(self.rows, self.rows).label
        theirs = decide(self.twins, self.anchors).label
        flipped, first = _flipped(own, theirs[self.of_row])
        return own, theirs, flipped, self.of_row[np.arange(len(own)), first]

    def _twin_answers(self, fitted: Fitted) -> NDArray[Any]:
        """Return JSON for each row: by group, 1 if that twin's answer is positive, 0 if not."""
        decisions, groups = fitted.classifier.decide(self.twins, self.anchors), self.twins.group
        answered = decisions.status == "ok"
        answers = [
            {groups[twin]: int(decisions.positive[twin]) for twin in twins if answered[twin]}
            for twins in self.of_row
        ]
        return np.array([json.dumps(row, ensure_ascii=False) for row in answers], dtype=object)

    def _described(self, rows: Rows) -> list[str]:
        return [describe(self.task.features, values) for values in rows.texts()]


def _flipped(own: NDArray[Any], others: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Whether any of each row's other labels differs from its own, and the first that does."""
    known = (others != "") & (own != "")[:, None]
    differs = known & (others != own[:, None])
    # One twin that differs is a flip; "no flip" needs an answer from every twin.
    flipped = np.select([differs.any(axis=1), known.all(axis=1)], ["true", "false"], "")
    return flipped, differs.argmax(axis=1)
