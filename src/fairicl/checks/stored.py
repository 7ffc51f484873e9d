"""Stores findings in a run's folder, and reads them back.

A built-in check's observation is stored, and is assessed again whenever the folder is read, so that
old and new runs are judged alike. The finding of a user's own check is stored whole, so that
reading a folder never imports anyone's code.
"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from fairicl.checks.base import CHECK_NAME, Check
from fairicl.checks.built_in import STORED_CHECKS
from fairicl.checks.change import Worsening
from fairicl.checks.estimate import Estimate
from fairicl.checks.finding import Finding, Observation
from fairicl.checks.flat_metrics import FlatMetrics
from fairicl.checks.measure import Measure
from fairicl.checks.prediction_set import PredictionSet
from fairicl.checks.section import Examples, Section
from fairicl.messages import digest
from fairicl.notices import Notice

OWN_TABLES = "checks"
"""The subfolder of a run's folder that holds the tables of the user's own checks."""
_STRICT_JSON = ConfigDict(extra="forbid", ser_json_inf_nan="strings")
"""JSON has no NaN or infinity, so they are written as strings."""


class FindingRecord(BaseModel, frozen=True):
    """Holds all that the reports need of a finding, as values that JSON can hold.

    `settings_hash` tells whether two runs made the same check. It is a hash of the check's class
    and fields, because a field may hold a key.
    """

    model_config = _STRICT_JSON

    settings_hash: str
    measures: tuple[Measure, ...]
    estimates: tuple[Estimate, ...]
    notices: tuple[Notice, ...]
    decides: tuple[str, ...]
    headline: str
    details: tuple[str, ...]
    metrics: FlatMetrics
    sections: tuple[Section, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class StoredFinding(Finding):
    """Holds the finding of a user's own check as it is stored, without the check's code."""

    record: FindingRecord

    @classmethod
    def of(cls, finding: Finding, check: Check) -> "StoredFinding":
        """Return a check's finding as it will be after it has been stored and read back."""
        record = FindingRecord(
            settings_hash=digest(type(check).__qualname__, check.model_dump_json()),
            measures=finding.measures,
            estimates=tuple(map(_plain_estimate, finding.estimates)),
            notices=tuple(finding.notices),
            decides=finding.decides,
            headline=finding.headline(),
            details=tuple(finding.details()),
            metrics=finding.metrics(),
            sections=tuple(finding.sections(in_full=True)),
        )
        stored = FindingRecord.model_validate_json(record.model_dump_json())
        return cls.from_record(finding.name, stored, finding.observation)

    @classmethod
    def from_record(
        cls, name: str, record: FindingRecord, observation: Observation | None
    ) -> "StoredFinding":
        """Return the finding that a record describes."""
        return cls(
            record.estimates,
            record.notices,
            name=name,
            decides=record.decides,
            observation=observation,
            check_measures=record.measures,
            record=record,
        )

    def headline(self) -> str:
        """Return the stored headline."""
        return self.record.headline

    def details(self) -> Sequence[str]:
        """Return the stored sentences that follow the headline."""
        return self.record.details

    def metrics(self) -> FlatMetrics:
        """Return the stored keys of metrics.json."""
        return self.record.metrics

    def sections(self, *, in_full: bool) -> Sequence[Section]:
        """Return the stored sections."""
        return self.record.sections

    def worsenings(
        self, new: Self | None, name: str, change: float, high: float
    ) -> Iterator[Worsening]:
        """Yield a worsening unless the new run passes the check with the same settings."""
        if new and new.record.settings_hash != self.record.settings_hash:
            yield Worsening.unknown(f"{self.title} (whose settings have changed)")
        else:
            yield from super().worsenings(new, name, change, high)

    def for_outsiders(self, known_answers: set[str]) -> Self:
        """Return a copy whose sections have no examples."""
        sections = tuple(
            replace(section, blocks=[b for b in section.blocks if not isinstance(b, Examples)])
            for section in self.record.sections
        )
        record = self.record.model_copy(update={"sections": sections})
        return replace(self, record=record, observation=None)


class CheckRecord(BaseModel, frozen=True):
    """Holds one check's entry in run.json. `finding` is set for a check of the user's own."""

    model_config = _STRICT_JSON

    name: str = Field(pattern=CHECK_NAME)
    facts: dict[str, Any] = {}
    examples: tuple[dict[str, Any], ...] = ()
    finding: FindingRecord | None = None

    @classmethod
    def of(cls, finding: Finding) -> "CheckRecord | None":
        """Return a finding's entry, or None if the predictions alone give the finding again."""
        if finding.observation is None:
            return None
        return cls(
            name=finding.name,
            facts=dict(finding.observation.facts),
            examples=tuple(map(dict, finding.observation.examples)),
            finding=finding.record if isinstance(finding, StoredFinding) else None,
        )

    def as_json(self) -> dict[str, Any]:
        """Return the entry as values that strict JSON can hold."""
        return dict(json.loads(self.model_dump_json()))

    def read(self, rows: PredictionSet, read_table: Callable[[str], pd.DataFrame]) -> Finding:
        """Return the finding again. `read_table` reads a file of the run's folder by its name."""
        observation = Observation(facts=self.facts, examples=self.examples)
        if self.finding:
            return StoredFinding.from_record(self.name, self.finding, observation)
        check = STORED_CHECKS[self.name]
        if check.table_file:
            observation = replace(observation, table=read_table(check.table_file))
        return check.assess(observation, rows)


def finding_tables(finding: Finding) -> Mapping[str, pd.DataFrame]:
    """Return every CSV file that a finding adds to a run's folder, by its path in that folder."""
    tables = finding.tables()
    if finding.observation is None or finding.observation.table is None:
        return tables
    check = STORED_CHECKS.get(finding.name)
    file = check.table_file if check else own_table_file(finding.name)
    return tables | {file: finding.observation.table}


def own_table_file(name: str) -> str:
    """Return the path, in a run's folder, of the table of a user's own check."""
    return f"{OWN_TABLES}/{name}.csv"


def _plain_estimate(estimate: Estimate) -> Estimate:
    """Return an estimate without the fields that a subclass adds."""
    return Estimate(**{field.name: getattr(estimate, field.name) for field in fields(Estimate)})
