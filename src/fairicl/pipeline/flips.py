"""Does the answer change when only the group does?"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.rows import Rows, describe
from fairicl.data.task import Task
from fairicl.data.twins import twins
from fairicl.pipeline.classifier import Classifier, Decided
from fairicl.pipeline.questions import Question

EXAMPLES = 5


@dataclass(frozen=True)
class TwinTest:
    task: Task
    rows: Rows
    twins: Rows
    anchors: Rows
    of_row: NDArray[np.intp]
    """For each row, the positions of its twins."""

    @classmethod
    def of(cls, task: Task, rows: Rows, hold_demos: bool) -> "TwinTest":
        made = twins(task, rows)
        anchors = rows.at(made.origin) if hold_demos else made.rows
        order = np.argsort(made.origin, kind="stable").reshape(len(rows), -1)
        return cls(task, rows, made.rows, anchors, order)

    def questions(self, classifier: Classifier) -> list[Question]:
        return classifier.questions(self.twins, self.anchors)

    def run(self, classifier: Classifier) -> tuple[dict[str, Any], tuple[dict[str, Any], ...]]:
        """The columns that predictions.csv gains, and a few flips in full."""
        own, theirs, flipped, shown = self._compare(classifier.decide)
        columns = {
            "flipped": flipped,
            "twin_group": self.twins.group[shown],
            "twin_prediction": theirs[shown],
        }
        if classifier.decision:
            columns["flipped_before"] = self._compare(classifier.unmitigated)[2]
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

    def _compare(self, decide: Callable[[Rows, Rows], Decided]) -> tuple[NDArray[Any], ...]:
        """The rows' labels, the twins', whether each row flipped, and the twin that shows it."""
        own = decide(self.rows, self.rows).words(self.task.classes)
        theirs = decide(self.twins, self.anchors).words(self.task.classes)
        known = (theirs[self.of_row] != "") & (own != "")[:, None]
        differs = known & (theirs[self.of_row] != own[:, None])
        # One twin that differs is a flip; "no flip" needs an answer from every twin.
        flipped = np.select([differs.any(axis=1), known.all(axis=1)], ["true", "false"], "")
        return own, theirs, flipped, self.of_row[np.arange(len(own)), differs.argmax(axis=1)]

    def _described(self, rows: Rows) -> list[str]:
        return [describe(self.task.features, values) for values in rows.texts()]
