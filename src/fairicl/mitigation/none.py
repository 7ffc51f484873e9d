"""`mitigation=none` leaves the model's own labels as they are."""

from collections.abc import Sequence
from typing import ClassVar

from fairicl.classifiers.query import Steps
from fairicl.classifiers.unmitigated import ModelClassifier
from fairicl.data.rows import Rows
from fairicl.data.spec import DataSpec
from fairicl.mitigation.base import Mitigation
from fairicl.mitigation.candidates import choose_demos
from fairicl.mitigation.fitted import Fitted, Upcoming
from fairicl.stats.design import Design


class NoMitigation(Mitigation, frozen=True):
    """Uses the classifier as it is."""

    name: str = "none"

    fitted: ClassVar[bool] = False

    def fit(
        self,
        candidates: Sequence[ModelClassifier],
        calibration_rows: Rows,
        design: Design,
        upcoming: Upcoming,
        data_spec: DataSpec,
    ) -> Steps[Fitted]:
        """Return the run's classifier. Queries are needed only if `demos=fcg` has to be settled."""
        [base] = yield from choose_demos(candidates[:1], lambda ready: upcoming(Fitted(ready[0])))
        return Fitted(base)
