"""A result is everything that is known about one set of predictions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from fairicl.checks.advice import Advice
from fairicl.checks.amounts.finding import AMOUNTS_FILE
from fairicl.checks.attributes.finding import ATTRIBUTES
from fairicl.checks.built_in import BUILT_IN_MEASURES
from fairicl.checks.estimate import Estimate
from fairicl.checks.explanation.finding import EXPLANATION, ExplanationFinding
from fairicl.checks.explanation.record import Explanation
from fairicl.checks.finding import Finding, joined_tables
from fairicl.checks.measure import Measure
from fairicl.checks.prediction_set import PredictionSet
from fairicl.checks.section import Section
from fairicl.checks.shared_measures import (
    findings_for,
    in_reading_order,
    joint_estimates,
    leading_finding,
)
from fairicl.notices import Notice
from fairicl.results.best_prompt import BestPrompt
from fairicl.results.gate_outcome import GateOutcome
from fairicl.results.history import Stopping
from fairicl.results.notebook import NotebookView
from fairicl.results.verdict import Verdict
from fairicl.stats.names import Basis, check_name
from fairicl.words import counted

_MAIN_KEY = re.compile(r"verdict|(population_|adjusted_)?(di|tpr|fpr)_ratio|amount_difference")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(PredictionSet):
    """Holds what `fairicl.run`, `fairicl.audit` and `fairicl.evaluate` found.

    Attributes:
        verdict: Its `outcome` is "pass", "fail" or "inconclusive", and `headline` says why.
        metrics: The contents of metrics.json. A value that is not finite is None, with a note.
        predictions: A line for each row, as in predictions.csv.
        counts: Each group's confusion counts, and its rows with no answer.
        findings: What each check found, by the check's name. Each has its own `estimates`.
        notices: What to bear in mind, each with a `code`. `warnings` gives them as sentences.
        stopping: The rounds, and why they ended, if the run had `until=verdict`.
        advice: What could settle an inconclusive verdict, or why the data cannot.
        gate: The gate's outcome, with `passed` and `checks`. It is None without a gate.
        best_prompt: The prompt that `mitigation=search` chose, with its `messages`, its `diff` and
            what must go with it. It is None if the run wrote no best_prompt.yaml.
        answer_dates: A sentence on when the model gave its answers, which may have been stored
            long before the run. It is empty if no model was asked.
    """

    findings: dict[str, Finding]
    metrics: dict[str, Any]
    verdict: Verdict
    notices: tuple[Notice, ...]
    stopping: Stopping | None = None
    advice: Advice | None = None
    gate: GateOutcome | None = None
    best_prompt: BestPrompt | None = None
    answer_dates: str = ""

    @property
    def warnings(self) -> tuple[str, ...]:
        """Return what to bear in mind about the result, as sentences."""
        return tuple(map(str, self.notices))

    @property
    def explanation(self) -> Explanation | None:
        """Return the gap split among the columns, if that was asked for."""
        finding = self.findings.get(EXPLANATION)
        return finding.explanation if isinstance(finding, ExplanationFinding) else None

    @property
    def measures(self) -> dict[str, Measure]:
        """Return the built-in measures and those of this run's own checks, by name."""
        own = {m.name: m for finding in self.findings.values() for m in finding.measures}
        return BUILT_IN_MEASURES | own

    @property
    def deciders(self) -> list[Finding]:
        """Return the findings that have a verdict of their own, beside the criterion's."""
        return [finding for finding in self.findings.values() if finding.decides]

    @property
    def criterion_findings(self) -> list[Finding]:
        """Return the findings that the criterion is judged by, with the leading one first.

        One that can only fail, as that of the intersections can, is left out unless it leads.
        """
        names = self.verdict.metrics
        if not (self.design.has_criterion and self.finding_for(names[0])):
            return []
        leader, *others = in_reading_order(list(self.findings.values()), names, self.design.basis)
        return [leader, *(finding for finding in others if not finding.can_only_fail)]

    def findings_for(self, name: str) -> list[Finding]:
        """Return all the findings that answer for a measure: pooled, by attribute and in strata."""
        return findings_for(name, self.findings.values())

    def finding_for(self, name: str) -> Finding | None:
        """Return the first finding that answers for a measure, or None if no check measured it."""
        return next(iter(self.findings_for(name)), None)

    def leading_finding(self, name: str, basis: Basis | None = None) -> Finding | None:
        """Return the finding with the worst verdict on a measure, or None if it is unmeasured."""
        if not self.finding_for(name):
            return None
        return leading_finding(self.findings.values(), [name], basis or self.design.basis)

    def estimates(self, name: str, basis: Basis | None = None) -> Sequence[Estimate]:
        """Return the estimates of one measure, such as "di", by default on the verdict's basis.

        A measure that this run did not make has one estimate, which is undefined.
        """
        if self.finding_for(name):
            return joint_estimates(self.findings.values(), [name], basis or self.design.basis)
        check_name(name, self.measures, "metric")
        return [BUILT_IN_MEASURES[name].missing_estimate()]

    def leading(self, name: str, basis: Basis | None = None) -> Estimate:
        """Return the one estimate that best stands for a measure, and that has its verdict."""
        finding = self.leading_finding(name, basis)
        return (
            finding.leading([name], basis or self.design.basis)
            if finding
            else self.estimates(name)[0]
        )

    def sections(self, *, in_full: bool) -> list[Section]:
        """Return what the reports show, starting with the checks that have their own verdict."""
        findings = sorted(
            self.findings.values(), key=lambda finding: (not finding.decides, finding.can_only_fail)
        )
        return [
            section.prefixed("Intersections") if finding.can_only_fail else section
            for finding in findings
            for section in finding.sections(in_full=in_full)
        ]

    def to_frame(self) -> pd.DataFrame:
        """Return the ratios between the groups as a table, with a line for each.

        If the rows have no groups, it is the table of the check that decides the verdict. If they
        have only an amount, it is the table of its differences.
        """
        if self.design.has_only_amount:
            tables = joined_tables(finding.tables() for finding in self.findings.values())
            return tables.get(AMOUNTS_FILE, pd.DataFrame())
        return (self.finding_for("di") or self.deciders[0]).to_frame()

    @property
    def flat_metrics(self) -> dict[str, Any]:
        """Return the metrics for a table, with each protected column's main ones under a path.

        The key of the disparate impact by sex is then "attributes/sex/di_ratio".
        """
        flat = {key: value for key, value in self.metrics.items() if key != ATTRIBUTES}
        for name, own in self.metrics.get(ATTRIBUTES, {}).items():
            flat |= {f"{ATTRIBUTES}/{name}/{key}": own[key] for key in own if _MAIN_KEY.match(key)}
        return flat

    def with_finding(self, finding: Finding) -> "Result":
        """Return the result with a further finding, which must not bear on the verdict."""
        findings = self.findings | {finding.name: finding}
        return replace(self, findings=findings, metrics=self.metrics | finding.metrics().values)

    def with_notices(self, notices: Sequence[Notice]) -> "Result":
        """Return the result with these notices before its own."""
        return replace(self, notices=(*notices, *self.notices))

    def with_stopping(self, stopping: Stopping) -> "Result":
        """Return the result with the history of its rounds."""
        # Scripts expect three values, and `unreliable` or `degenerate` says why no row would help.
        stopped = "rows" if stopping.stopped == "unusable" else stopping.stopped
        first_keys = {"verdict": self.metrics["verdict"], "stopped": stopped}
        return replace(self, stopping=stopping, metrics=first_keys | self.metrics)

    def __repr__(self) -> str:
        return self._view().as_text()

    def _repr_html_(self) -> str:
        return self._view().as_html()

    def _view(self) -> NotebookView:
        notes = [f"Gate {self.gate.outcome}."] if self.gate else []
        if self.answer_dates:
            notes.append(f"Answers: {self.answer_dates}")
        notes += self.warnings
        if self.advice:
            notes.append(str(self.advice))
        tested = counted(len(self.predictions), self.noun)
        return NotebookView(self.verdict, tested, self.sections(in_full=True), notes)
