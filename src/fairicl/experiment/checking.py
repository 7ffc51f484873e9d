"""Calls a run's checks, and reports a fault in one of the user's own as a plain message."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from fairicl.checks.base import BuiltInCheck, Check
from fairicl.checks.finding import Observation
from fairicl.checks.prediction_set import PredictionSet
from fairicl.checks.stored import StoredFinding
from fairicl.checks.subject import Subject
from fairicl.classifiers.query import Query
from fairicl.components import describe_user_error
from fairicl.errors import FairiclError, UsageError
from fairicl.notices import Notice
from fairicl.results.assessment import conclude
from fairicl.results.result import Result


def check_queries(checks: Sequence[Check], subject: Subject) -> list[Query]:
    """Return what all the checks need the classifier to be asked."""
    queries: list[Query] = []
    for check in checks:
        with _explaining_faults(check):
            queries += check.queries(subject)
    return queries


@dataclass(frozen=True, eq=False)
class ObservedChecks:
    """Holds what each check observed, and the predictions with the columns that they added."""

    observations: Sequence[tuple[Check, Observation]]
    rows: PredictionSet

    @classmethod
    def of(cls, checks: Sequence[Check], subject: Subject, rows: PredictionSet) -> "ObservedChecks":
        """Let each check read the answers to its queries."""
        observations, table = [], rows.predictions
        for check in checks:
            with _explaining_faults(check):
                observation = check.observe(subject, rows)
                _require_json(check, observation)
                # The prefix keeps a user's column from being read as one of fairicl's, such as
                # `weight`, and from going to an MLflow store that gets no person's text.
                prefix = "" if isinstance(check, BuiltInCheck) else f"{check.name}."
                added = {prefix + name: values for name, values in observation.columns.items()}
                table = table.assign(**added)
            observations.append((check, observation))
        return cls(observations, replace(rows, predictions=table))

    def result(self, further_blockers: Sequence[Notice] = ()) -> Result:
        """Assess the observations, with any further reasons why they cannot pass."""
        rows = self.rows
        if further_blockers:
            blockers = (*rows.design.blockers, *further_blockers)
            design = rows.design.model_copy(update={"blockers": blockers})
            rows = PredictionSet.of(rows.predictions, design)
        findings = []
        for check, observation in self.observations:
            with _explaining_faults(check):
                finding = check.finding(observation, rows)
                if finding and not isinstance(check, BuiltInCheck):
                    # A run then shows just what a later report on its folder will show.
                    finding = StoredFinding.of(finding, check)
            findings.append(finding)
        return conclude(rows, findings)


def _require_json(check: Check, observation: Observation) -> None:
    """Raise `UsageError` unless an observation's facts and examples can be stored in run.json."""
    try:
        json.dumps([dict(observation.facts), list(observation.examples)])
    except TypeError as error:
        raise UsageError(
            f"The facts and examples of the check {check.name} must be values that JSON can hold. "
            f"{error}."
        ) from None


@contextmanager
def _explaining_faults(check: Check) -> Iterator[None]:
    """Turn an exception in the user's own check into a message with its file and line."""
    try:
        yield
    except FairiclError:
        raise
    except Exception as error:
        if isinstance(check, BuiltInCheck):
            raise
        raise UsageError(
            f"The check {check.name} raised an error. {describe_user_error(error)}"
        ) from error
