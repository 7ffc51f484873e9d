"""Defines `Mitigation`, the base class of every `mitigation=` option."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from pydantic import BaseModel

from fairicl.classifiers.query import Steps
from fairicl.classifiers.unmitigated import ModelClassifier
from fairicl.data.rows import Rows
from fairicl.data.spec import DataSpec
from fairicl.mitigation.aim import Aim
from fairicl.mitigation.fitted import Fitted, Upcoming
from fairicl.stats.design import Design
from fairicl.stats.names import Basis


class PromptOptions(NamedTuple):
    """Names the `fairness=` and `demos=` options that a mitigation tries beside the run's own."""

    fairness: tuple[str, ...]
    demos: tuple[str, ...]


class Mitigation(BaseModel, ABC, frozen=True, extra="forbid"):
    """Changes how a classifier decides, so that its decisions are fairer.

    The config chooses a subclass by `mitigation._target_`, and the node's other keys are that
    subclass's fields. A subclass implements `fit`, and overrides whichever defaults do not suit it.

    Attributes:
        name: The short name that reports and a run's stored settings show.
        basis: The mix of groups and true labels to fit for. `sample` is the mix of the test rows,
            and `population` is the mix of the whole table.
        fitted: Whether `fit` needs calibration rows with true labels.
        follows_criterion: Whether a fit for another criterion could decide rows otherwise.
        needs_scores: Whether `fit` fails unless the model gives each row a score.
        withholds_proxies: Whether the columns that give the group away are kept from the model.
        averages_groups: Whether each row is always scored once for every group.
    """

    name: str
    basis: Basis = "sample"

    fitted: ClassVar[bool] = True
    follows_criterion: ClassVar[bool] = True
    needs_scores: ClassVar[bool] = False
    withholds_proxies: ClassVar[bool] = False
    averages_groups: ClassVar[bool] = False

    @property
    def masks(self) -> str | None:
        """Return the column that holds the person's name if every row is masked, or else None."""
        return None

    def check_criterion(self, criterion: str) -> None:
        """Raise `UsageError` if this mitigation cannot serve the definition of fairness."""

    def wanted_columns(self, *, own_prompt: bool) -> tuple[str, ...]:
        """Return the columns to read from the table even if the prompt does not use them.

        `own_prompt` says whether the user wrote the prompt. A built-in prompt shows the model
        every column that is read.
        """
        return ()

    def prompts_to_try(self, criterion: str, *, takes_rule: bool) -> PromptOptions | None:
        """Return the rules and demonstrations to try, or None to use only the run's own prompt.

        `fit` is given one candidate for each combination. `takes_rule` says whether the prompt
        has a place for a fairness rule.
        """
        return None

    def follows_checks(self, *, labels_serve: bool) -> bool:
        """Return whether the run is to call `fit_to_aims`, which needs no labels, and not `fit`.

        `labels_serve` says that the rows have true labels, and that the run has no swap or ranking.
        """
        return False

    @property
    def rules_to_race(self) -> tuple[str, ...]:
        """Return the `fairness=` options for which `fit_to_aims` is given a further candidate."""
        return ()

    def fit_to_aims(
        self,
        candidates: Sequence[ModelClassifier],
        calibration_rows: Rows,
        aims: Sequence[Aim],
        design: Design,
        upcoming: Upcoming,
        data_spec: DataSpec,
    ) -> Steps[Fitted]:
        """Fit as `fit` does, but so as to close the gaps that the run's checks measure."""
        raise NotImplementedError

    @abstractmethod
    def fit(
        self,
        candidates: Sequence[ModelClassifier],
        calibration_rows: Rows,
        design: Design,
        upcoming: Upcoming,
        data_spec: DataSpec,
    ) -> Steps[Fitted]:
        """Yield each stage of queries that the fit needs answered, and return the result.

        A mitigation is never given a test row.

        Args:
            candidates: The run's own classifier, followed by one for each other prompt to try.
            calibration_rows: Labelled rows that are neither tested nor shown as demonstrations.
            design: The groups, the criterion, and the mix of the rows outside the test set.
            upcoming: Returns the queries that the run will put to a fitted classifier. They are
                added to each stage, so that the whole run is priced before anything is requested.
            data_spec: The run's `data` settings, which name any declared proxies.
        """
