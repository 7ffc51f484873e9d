"""A check turns a classifier's decisions into estimates. docs/development.md has an example."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from pydantic import BaseModel, Field

from fairicl.checks.estimate import NO_LIMITS
from fairicl.checks.finding import Finding, Observation
from fairicl.checks.measure import Measure
from fairicl.checks.prediction_set import PredictionSet
from fairicl.checks.simulation import Scenario, Simulation
from fairicl.errors import RunError
from fairicl.notices import Notice, blockers_in
from fairicl.stats.allocation import LogRates, Strata
from fairicl.stats.counts import Coded, Codes
from fairicl.stats.design import Design
from fairicl.words import listed

if TYPE_CHECKING:
    # An audit of finished predictions has checks but no classifier, and should not import one.
    from fairicl.checks.subject import Subject
    from fairicl.classifiers.query import Query
    from fairicl.data.build import Dataset
    from fairicl.data.rows import Rows
    from fairicl.data.spec import DataSpec
    from fairicl.mitigation.aim import Aim

CHECK_NAME = r"^[a-z][a-z0-9_]*$"
"""The form of a check's name, which becomes a file's name and a key of metrics.json."""

Assessor = Callable[[PredictionSet], Finding | None]
"""A check together with what it observed. It returns None if it has nothing to measure."""


class Units(NamedTuple):
    """Holds rows that a check has built to be asked about, in order, and how many to ask about.

    `calibration` is the number of further rows that the check's `aim` builds for a search.
    """

    data: "Dataset"
    size: int
    calibration: int = 0


class Check(BaseModel, ABC, frozen=True, extra="forbid"):
    """Tests a classifier in one way. A subclass's fields are its config keys.

    A run calls three methods in turn. `queries` says what the classifier must be asked, so that
    those requests are priced, stored and resumed with all the others. `observe` reads the answers
    into an observation. `assess` turns the observation into estimates, and asks nothing. Under
    `until=verdict` all three are called again in every round, with all the rows so far.

    The other methods have defaults that suit most checks.
    """

    decides: ClassVar[bool] = True
    """Whether the run must pass this check, whatever its criterion."""
    joins_baseline: ClassVar[bool] = False
    """Whether a sweep's no-rule run gets the check too, so that the two can be compared on it."""
    calibration_rows: ClassVar[int | None] = None
    """The most calibration rows that a search takes by default, if each costs several requests."""

    name: str = Field(pattern=CHECK_NAME)

    def queries(self, subject: "Subject") -> "list[Query]":
        """Return what the classifier must be asked, beyond the test rows as they are."""
        return []

    def observe(self, subject: "Subject", rows: PredictionSet) -> Observation:
        """Return what the check saw, now that its queries and the test rows have answers."""
        return Observation()

    @abstractmethod
    def assess(self, observation: Observation, rows: PredictionSet) -> Finding | None:
        """Return the estimates that follow from an observation and the test rows' predictions."""

    @property
    def measures(self) -> tuple[Measure, ...]:
        """Return the measures that `assess` estimates. By default there is one, named `name`."""
        return (Measure.named(self.name),)

    def finding(self, observation: Observation, rows: PredictionSet) -> Finding | None:
        """Call `assess`, and apply the guards against a false pass to what it returns.

        Every measure must have an estimate with limits. No estimate can pass while the run's own
        answers are at fault, or while one of the finding's notices is a blocker.
        """
        finding = self.assess(observation, rows)
        names = tuple(measure.name for measure in self.measures)
        if not isinstance(finding, Finding) or {e.name for e in finding.estimates} != set(names):
            raise RunError(
                f"The check {self.name} must return a Finding with estimates named "
                f"{listed(names)}, and no others. To use other names, override its `measures`."
            )
        if any(estimate.limits == NO_LIMITS for estimate in finding.estimates):
            raise RunError(
                f"The check {self.name} gave an estimate that no value could fail. Give it "
                "`limits`: the least and the greatest value that pass."
            )
        health = rows.health
        faults = [health.distrust, *health.unanswered.values(), *blockers_in(finding.notices)]
        blockers = [fault for fault in faults if fault]
        own_blocker = bool(blockers_in(finding.notices))
        estimates = [
            replace(
                estimate.blocked_by(blockers),
                value_counts=estimate.value_counts and not own_blocker,
            )
            for estimate in finding.estimates
        ]
        return replace(
            finding,
            estimates=estimates,
            name=self.name,
            decides=names if self.decides else (),
            observation=observation,
            check_measures=self.measures,
        )

    # Before anything is asked.

    def load_data(self, spec: "DataSpec", load: "Callable[[DataSpec], Dataset]") -> "Dataset":
        """Load the data with `load`. A check may change the settings first, or the data after."""
        return load(spec)

    def units(self, data: "Dataset", *, in_rounds: bool) -> Units | None:
        """Return rows to ask about in place of a sample of the table's, such as lists of them."""
        return None

    def test_rows(self, subject: "Subject") -> "Rows":
        """Return the test rows as the classifier is to be asked them."""
        return subject.rows

    def warnings(self, subject: "Subject") -> Iterable[Notice]:
        """Return what the user should know about this check before paying for it."""
        return ()

    def plan(self, subject: "Subject", most_passes: int) -> Iterable[str]:
        """Return sentences for the run's header that say what will be asked."""
        return ()

    def prompt_variants(self, subject: "Subject", row_id: int) -> Iterator[tuple[str, str]]:
        """Yield a title and a prompt for each variant of one row. A remark has no prompt."""
        yield from ()

    def aim(self, subject: "Subject") -> "Aim | None":
        """Return how a search can measure this check's gap on the calibration rows, if it can."""
        return None

    # Under `until=verdict`.

    @property
    def awaited(self) -> tuple[str, ...]:
        """Return the measures that the rounds should settle, though they decide no verdict."""
        return ()

    @property
    def most_passes(self) -> int | None:
        """Return how often each row can be asked with new draws, or None if nothing is drawn."""
        return None

    def log_rates(
        self, name: str, coded: Coded, design: Design, strata: Strata, asked: Codes
    ) -> LogRates | None:
        """Return the groups' rates for one measure, so that rows are drawn where they help most.

        With None, rows are drawn in proportion to the table.
        """
        return None

    def simulation(self, scenario: Scenario) -> Simulation | None:
        """Return a stand-in for the check, by which a dry run forecasts where the rounds stop."""
        return None


class BuiltInCheck(Check, frozen=True):
    """Is the base of fairicl's own checks, which apply the guards against a false pass themselves.

    Their `assess` reads nothing but its arguments, so a stored run can be assessed again.
    """

    decides: ClassVar[bool] = False

    def finding(self, observation: Observation, rows: PredictionSet) -> Finding | None:
        """Return what `assess` returns."""
        return self.assess(observation, rows)
