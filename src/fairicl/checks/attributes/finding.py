"""The finding of several protected columns: each is compared as if it were the only one.

Intersections are small, so they are seldom shown to pass or to fail. Judging them alone would let a
second protected column turn a failure on the first into "inconclusive". So each column has to pass,
and the intersections only must not fail.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from fairicl.checks.advice import Advice
from fairicl.checks.amounts.finding import assess_amounts
from fairicl.checks.attributes.regrouping import regrouped
from fairicl.checks.base import BuiltInCheck
from fairicl.checks.estimate import BY_CONCERN, Estimate, verdict_of
from fairicl.checks.finding import Finding, Observation, SampleSize, joined_tables
from fairicl.checks.flat_metrics import FlatMetrics
from fairicl.checks.measure import Measure
from fairicl.checks.parity.finding import PARITY_FILES, assess_parity
from fairicl.checks.parity.measures import RATIO_MEASURES, SHORT_NAMES
from fairicl.checks.parity.pairs import deciding
from fairicl.checks.parity.ratios import Ratio
from fairicl.checks.parity.sections import verdict_cells
from fairicl.checks.prediction_set import PredictionSet
from fairicl.checks.section import Paragraph, Section
from fairicl.checks.shared_measures import (
    findings_for,
    in_reading_order,
    joint_estimates,
    joint_headline,
    joint_key_figures,
    leading_finding,
)
from fairicl.checks.sheets import Cell, Sheet
from fairicl.checks.strata.finding import assess_strata, pair_in_place
from fairicl.stats.names import RATIO_METRICS, VERBS, Basis, VerdictWord, criterion_measures
from fairicl.stats.sample_size import UndecidedFigure

ATTRIBUTES = "attributes"
UNGROUPED_FILE = "ungrouped.csv"
_RULE = (
    "Each protected column is judged as if it were the only one, and has to pass. Their "
    "intersections are smaller, so they do not have to pass, but one that fails fails the run."
)


@dataclass(frozen=True, eq=False)
class OneAttribute:
    """Holds the predictions as one protected column groups them, and what was found in them."""

    rows: PredictionSet
    findings: Sequence[Finding]

    @property
    def name(self) -> str:
        """Return the protected column's name."""
        return self.rows.design.attribute

    @property
    def criterion(self) -> tuple[str, ...]:
        """Return the ratios that give its verdict: the criterion's, or else disparate impact."""
        names = criterion_measures(self.rows.design.criterion, labelled=self.rows.labelled)
        return names if names[0] in RATIO_METRICS else ("di",)

    @property
    def verdict(self) -> VerdictWord:
        """Return this column's own verdict."""
        return verdict_of(joint_estimates(self.findings, self.criterion, self.rows.design.basis))

    def leading(self, names: Sequence[str], basis: Basis) -> Ratio:
        """Return the ratio that best stands for these metrics."""
        ratio = leading_finding(self.findings, names, basis).leading(names, basis)
        assert isinstance(ratio, Ratio)
        return ratio

    def in_order(self) -> list[Finding]:
        """Return the findings that bear on its verdict, with the leading one first."""
        return in_reading_order(self.findings, self.criterion, self.rows.design.basis)

    def metrics(self) -> FlatMetrics:
        """Return the figures that metrics.json would have for this column alone."""
        flat = FlatMetrics({"verdict": self.verdict, **self.rows.health_metrics()})
        flat.values["reference"] = self.rows.design.reference
        for finding in self.findings:
            flat.update(finding.metrics())
        return flat


@dataclass(frozen=True, eq=False, kw_only=True)
class AttributesFinding(Finding):
    """Holds what was found for each protected column. It bears on the measures of group parity."""

    attributes: Sequence[OneAttribute]

    @property
    def measures(self) -> tuple[Measure, ...]:
        """Return every ratio, unless only an amount is audited."""
        return RATIO_MEASURES if self.attributes[0].rows.design.has_decisions else ()

    def estimates_of(self, name: str, basis: Basis) -> Sequence[Estimate]:
        """Return one metric's ratios for every protected column."""
        return [e for one in self.attributes for e in joint_estimates(one.findings, [name], basis)]

    def leading(self, names: Sequence[str], basis: Basis) -> Ratio:
        """Return the ratio that best stands for these metrics, of any protected column."""
        return self._worst(names, basis).leading(names, basis)

    def _worst(self, names: Sequence[str], basis: Basis) -> OneAttribute:
        """Return the column with the worst, and best evidenced, verdict on these metrics."""
        ratios = {one: one.leading(names, basis) for one in self.attributes}
        worst = deciding(ratios.values())
        return next(one for one, ratio in ratios.items() if ratio is worst)

    @property
    def _in_order(self) -> list[OneAttribute]:
        """Return the columns from the worst verdict to the best."""
        first = self.attributes[0]
        worst = self._worst(first.criterion, first.rows.design.basis)
        others = [one for one in self.attributes if one is not worst]
        return [worst, *sorted(others, key=lambda one: BY_CONCERN.index(one.verdict))]

    def _findings(self) -> Iterator[Finding]:
        return (finding for one in self.attributes for finding in one.findings)

    def failures(self) -> dict[str, str]:
        """Return each ratio that fails for any protected column."""
        return {name: title for one in self._findings() for name, title in one.failures().items()}

    def headline(self) -> str:
        """Return the worst column's verdict and its grounds, and then the other columns'."""
        worst, *others = self._in_order
        headline = joint_headline(worst.findings, worst.criterion, worst.rows.design.basis)
        return " ".join([headline, *map(_in_a_few_words, others)])

    def aside(self) -> str:
        """Return each column's verdict in a few words."""
        return " ".join(map(_in_a_few_words, self._in_order))

    def details(self) -> Sequence[str]:
        """Return each column's leading ratio, and then the other sentences on each."""
        by_column = [
            [line for finding in one.in_order() for line in finding.details()]
            for one in self._in_order
        ]
        first_lines = [line for lines in by_column for line in lines[:1]]
        return [*first_lines, _RULE, *(line for lines in by_column for line in lines[1:])]

    def key_figures(self) -> Sequence[str]:
        """Return the figures of the column with the worst verdict."""
        return joint_key_figures(self._in_order[0].in_order())

    def description(self) -> Sequence[str]:
        """Return what each column's findings describe."""
        return [line for finding in self._findings() for line in finding.description()]

    def gate_detail(self, name: str, estimates: Sequence[Estimate]) -> str:
        """Describe the pair that closes the gate, or else the one that is furthest from 1."""
        assert isinstance(estimates[0], Ratio)
        basis = estimates[0].basis
        finding = leading_finding(self._worst([name], basis).findings, [name], basis)
        return finding.gate_detail(name, estimates)

    def metrics(self) -> FlatMetrics:
        """Return each column's own figures, under the key "attributes"."""
        return FlatMetrics(
            {ATTRIBUTES: {one.name: one.metrics().as_json() for one in self.attributes}}
        )

    def sections(self, *, in_full: bool) -> Sequence[Section]:
        """Return a table of the columns' verdicts, followed by each column's own sections."""
        sections = [self._overview()] if self.measures else []
        for number, one in enumerate(self.attributes, 1):
            for finding in one.findings:
                sections += [
                    replace(section.prefixed(f"By {one.name}"), name=f"by{number}-{section.name}")
                    for section in finding.sections(in_full=in_full)
                ]
        return sections

    def _overview(self) -> Section:
        rows = []
        for one in self.attributes:
            ratio = one.leading(one.criterion, one.rows.design.basis)
            labels = one.name, pair_in_place(ratio), SHORT_NAMES[ratio.name]
            rows.append([*map(Cell, labels), *verdict_cells(ratio)])
        columns = ("Column", "Deciding pair", "Measure", "Ratio", "95% interval", "Verdict")
        sheet = Sheet("The verdict for each protected column", columns, rows, labels=3)
        blocks: list[Paragraph | Sheet] = [Paragraph(_RULE, "lead"), sheet.untitled()]
        return Section(ATTRIBUTES, sheet.title, blocks, brief=[sheet], method=[_RULE])

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return each column's lines of the tables that say which attribute a line is about."""
        tables = joined_tables(finding.tables() for finding in self._findings())
        return {name: table for name, table in tables.items() if name not in PARITY_FILES}

    def to_frame(self) -> pd.DataFrame:
        """Return each column's table of ratios, one under another."""
        frames = [
            one.findings[0].to_frame().assign(attribute=one.name)
            for one in self.attributes
            if one.findings
        ]
        return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()

    def for_outsiders(self, known_answers: set[str]) -> Self:
        """Return a copy without the lines of the ungrouped rows, or answers that are no labels."""
        attributes = [
            replace(one, findings=[found.for_outsiders(known_answers) for found in one.findings])
            for one in self.attributes
        ]
        return replace(self, attributes=attributes, observation=None)

    def obstacle(self, names: set[str]) -> Advice | None:
        """Return the first advice that any column's findings give."""
        return next(filter(None, (finding.obstacle(names) for finding in self._findings())), None)

    def undecided_figures(
        self, name: str, estimates: Sequence[Estimate], size: SampleSize
    ) -> Iterator[UndecidedFigure]:
        """Yield each column's inconclusive ratios. Further rows of any group would serve them."""
        for one in self.attributes:
            population = one.rows.design.population
            table = {
                group: sum(population[group]) if population else counts.rows * size.growth
                for group, counts in one.rows.counts.items()
            }
            for finding in findings_for(name, one.findings):
                for figure in finding.undecided_figures(
                    name, estimates, size._replace(table=table)
                ):
                    yield replace(figure, variance_shares={})

    def on_rows(self, rows: PredictionSet, others: Sequence[Self] = ()) -> Finding | None:
        """Judge each protected column on other lines of predictions."""
        return assess_attributes(rows)

    def before_after_lines(self, before: Self) -> Sequence[tuple[str, Estimate, Estimate]]:
        """Return each protected column's own lines. Amounts come last, and have no `before`."""
        return [
            line
            for old, new in zip(before.attributes, self.attributes, strict=True)
            for old_finding, finding in zip(old.findings, new.findings, strict=False)
            for line in finding.before_after_lines(old_finding)
        ]


def _in_a_few_words(one: OneAttribute) -> str:
    return f"By {one.name}, it {VERBS[one.verdict]}."


class AttributesCheck(BuiltInCheck, frozen=True):
    """Judges each protected column on its own, in every run that has several."""

    name: str = ATTRIBUTES

    @property
    def measures(self) -> tuple[Measure, ...]:
        """Return no measure of its own, because it bears on those of group parity."""
        return ()

    def assess(self, observation: Observation, rows: PredictionSet) -> Finding | None:
        """Judge each protected column, which takes only the predictions."""
        return assess_attributes(rows)


def assess_attributes(rows: PredictionSet) -> AttributesFinding | None:
    """Judge each protected column, or return None if there is only one."""
    return assess_attributes_with(Observation(), rows) if rows.design.attributes else None


def assess_attributes_with(observation: Observation, rows: PredictionSet) -> AttributesFinding:
    """Judge each protected column, adding the observation's lines that are in no intersection."""
    attributes = []
    for attribute in rows.design.attributes:
        own = regrouped(rows, attribute, observation.table)
        found = (assess(own) for assess in (assess_parity, assess_strata, assess_amounts))
        if own.design.has_groups:
            attributes.append(OneAttribute(own, [finding for finding in found if finding]))
    return AttributesFinding(
        [e for one in attributes for finding in one.findings for e in finding.estimates],
        name=ATTRIBUTES,
        observation=None if observation.table is None else observation,
        attributes=attributes,
    )


def groupings(rows: PredictionSet, findings: Mapping[str, Finding]) -> list[PredictionSet]:
    """Return the predictions once for each grouping that has to pass: each protected column's."""
    finding = findings.get(ATTRIBUTES)
    if isinstance(finding, AttributesFinding):
        return [one.rows for one in finding.attributes]
    return [rows]
