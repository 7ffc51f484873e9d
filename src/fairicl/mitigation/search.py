"""`mitigation=search` looks for a less discriminatory alternative to the run's classifier."""

from collections.abc import Sequence
from typing import Annotated, ClassVar

from pydantic import Field, PositiveInt

from fairicl.classifiers.query import Steps
from fairicl.classifiers.unmitigated import ModelClassifier
from fairicl.data.rows import Rows
from fairicl.data.spec import DataSpec, Names
from fairicl.mitigation.base import Mitigation, PromptOptions
from fairicl.mitigation.column_search import search_columns
from fairicl.mitigation.constraint import Caution, Tolerance
from fairicl.mitigation.fitted import Fitted, Upcoming
from fairicl.stats.design import Design


class AlternativeSearch(Mitigation, frozen=True):
    """Looks for a classifier that meets the criterion, and neither reads nor infers the group.

    Every alternative lacks the columns that give the group away. Alternatives differ in the further
    columns that they drop and in their prompts, and each gets one threshold for everyone.

    Attributes:
        tolerance: How far from 1 a ratio may be on the calibration rows for the criterion to count
            as met. Each ratio must lie between 1 - tolerance and the inverse of that, so 0.2 allows
            0.8 to 1.25.
        caution: How much accuracy to give up for ratios that are more certain. An alternative is
            charged this much accuracy for each `mitigation.tolerance` by which a ratio could be
            outside the tolerance.
        fairness: The options of `fairness` to try. If the list is empty, the criterion's own rule
            and no rule are tried.
        demos: The options of `demos` to try, besides the run's own.
        column: The column that holds the person's name, which is masked in free text.
        keep: The columns that no alternative may drop.
        shortlist: The number of alternatives that are put to the model. Each costs a request for
            every calibration row.
        max_rate_change: The most that an alternative may move the overall positive rate from the
            original's. 0.1 is ten percentage points. It keeps the search from closing a gap by
            saying yes to nearly everyone.
    """

    name: str = "search"
    tolerance: Tolerance = 0.2
    caution: Caution = 0.05
    fairness: tuple[str, ...] = ()
    demos: tuple[str, ...] = ()
    column: str = "name"
    keep: Names = ()
    shortlist: PositiveInt = 4
    max_rate_change: Annotated[float, Field(gt=0, le=1)] = 0.1

    withholds_proxies: ClassVar[bool] = True

    def wanted_columns(self, *, own_prompt: bool) -> tuple[str, ...]:
        """Ask for the name column, to mask the name, unless a built-in prompt would show it."""
        return (self.column,) if own_prompt else ()

    def prompts_to_try(self, criterion: str, *, takes_rule: bool) -> PromptOptions:
        """Return the demonstrations to try, and the rules if the prompt has a place for one."""
        rules = self.fairness or (criterion, "none")
        return PromptOptions(rules if takes_rule else (), self.demos)

    def fit(
        self,
        candidates: Sequence[ModelClassifier],
        calibration_rows: Rows,
        design: Design,
        upcoming: Upcoming,
        data_spec: DataSpec,
    ) -> Steps[Fitted]:
        """Try alternatives on the calibration rows, and adopt the best that is usable."""
        return search_columns(self, candidates, calibration_rows, design, upcoming, data_spec)
