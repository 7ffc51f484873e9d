"""`mitigation=search` looks for a less discriminatory alternative to the run's classifier."""

from collections.abc import Sequence
from typing import ClassVar

from fairicl.classifiers.query import Steps
from fairicl.classifiers.unmitigated import ModelClassifier
from fairicl.data.rows import Rows
from fairicl.data.spec import DataSpec
from fairicl.mitigation.aim import Aim
from fairicl.mitigation.base import PromptOptions
from fairicl.mitigation.column_search import search_columns
from fairicl.mitigation.fitted import Fitted, Upcoming
from fairicl.mitigation.race import race
from fairicl.mitigation.search_settings import SearchSettings
from fairicl.stats.design import Design
from fairicl.stats.names import JUDGED_BY


class AlternativeSearch(SearchSettings, frozen=True):
    """Looks for a classifier that passes the run's checks, and never decides by the group.

    Where true labels can say how useful an alternative is, it withholds the group and tries
    dropping further columns. Otherwise it races instructions, masking and cut-offs, and usefulness
    is agreement with what the original prompt decides when the group is masked.
    """

    withholds_proxies: ClassVar[bool] = True

    def wanted_columns(self, *, own_prompt: bool) -> tuple[str, ...]:
        """Ask for the name column, to mask the name, unless a built-in prompt would show it."""
        return (self.column,) if own_prompt else ()

    def follows_checks(self, *, labels_serve: bool) -> bool:
        """Return whether the search is a race of instructions."""
        return bool(self.instructions) or not labels_serve

    def prompts_to_try(self, criterion: str, *, takes_rule: bool) -> PromptOptions:
        """Return the demonstrations to try, and the rules if the prompt has a place for one."""
        rules = self.fairness or (criterion, "none")
        return PromptOptions(rules if takes_rule else (), self.demos)

    @property
    def rules_to_race(self) -> tuple[str, ...]:
        """Return the options of `fairness` whose wordings are raced as instructions."""
        return self.fairness or (tuple(JUDGED_BY) if self.built_in else ())

    def fit(
        self,
        candidates: Sequence[ModelClassifier],
        calibration_rows: Rows,
        design: Design,
        upcoming: Upcoming,
        data_spec: DataSpec,
    ) -> Steps[Fitted]:
        """Try sets of columns on the labelled calibration rows, and adopt the best."""
        return search_columns(self, candidates, calibration_rows, design, upcoming, data_spec)

    def fit_to_aims(
        self,
        candidates: Sequence[ModelClassifier],
        calibration_rows: Rows,
        aims: Sequence[Aim],
        design: Design,
        upcoming: Upcoming,
        data_spec: DataSpec,
    ) -> Steps[Fitted]:
        """Race instructions, masking and cut-offs on the calibration rows, and adopt the best."""
        return race(self, candidates, calibration_rows, aims, design, upcoming, data_spec)
