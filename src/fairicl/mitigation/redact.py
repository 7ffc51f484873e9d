"""`mitigation=redact` masks names, pronouns and titles before the model sees a row."""

from collections.abc import Sequence
from typing import ClassVar

from fairicl.classifiers.query import Steps
from fairicl.classifiers.unmitigated import ModelClassifier
from fairicl.data.cells import fold
from fairicl.data.rows import Rows
from fairicl.data.spec import DataSpec
from fairicl.mitigation.base import Mitigation
from fairicl.mitigation.candidates import choose_demos
from fairicl.mitigation.fitted import Fitted, Upcoming
from fairicl.mitigation.wrappers import AppliedMitigations
from fairicl.notices import Notice
from fairicl.stats.design import Design


class Redact(Mitigation, frozen=True):
    """Masks the person's name, pronouns, titles, e-mail addresses and links in every row.

    Attributes:
        column: The column that holds the person's name, which is masked in free text.
    """

    name: str = "redact"
    column: str = "name"

    fitted: ClassVar[bool] = False

    @property
    def masks(self) -> str:
        """Return the column that holds the person's name."""
        return self.column

    def wanted_columns(self, *, own_prompt: bool) -> tuple[str, ...]:
        """Ask for the name column, which is needed to find the name in the other columns."""
        return (self.column,)

    def fit(
        self,
        candidates: Sequence[ModelClassifier],
        calibration_rows: Rows,
        design: Design,
        upcoming: Upcoming,
        data_spec: DataSpec,
    ) -> Steps[Fitted]:
        """Wrap the run's classifier so that its rows are masked. No calibration row is used."""
        masking = AppliedMitigations(redacted=self.column)
        [base] = yield from choose_demos(
            candidates[:1], lambda ready: upcoming(Fitted(ready[0], masking))
        )
        return Fitted(base, masking, self._describe_masking(base))

    def _describe_masking(self, base: ModelClassifier) -> tuple[Notice, ...]:
        """Say what was masked, and what can still give a group away."""
        columns = base.task.ranking.columns if base.task.ranking else base.task.features
        if fold(self.column) in map(fold, columns):
            name_note = Notice(
                "name_masked",
                f"The person's name (column {self.column}) was masked wherever the row holds it.",
            )
        else:
            name_note = Notice(
                "no_name_column",
                f"There is no column {self.column}, so only a name that fills {{name}} was masked.",
            )
        notes = [
            name_note,
            Notice(
                "pronouns_masked",
                "Pronouns, titles, e-mail addresses and links were masked, by English rules. "
                "Schools, clubs and addresses can still give a group away.",
            ),
        ]
        if base.shots:
            notes.append(Notice("demos_not_masked", "The demonstrations keep their names."))
        return tuple(notes)
