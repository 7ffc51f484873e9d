"""A finding is all that one check found. The rest of fairicl knows a check only through it."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, NamedTuple, Self

import pandas as pd

from fairicl.checks.advice import ROWS_CANNOT_SETTLE, Advice
from fairicl.checks.change import CheckChange, PairedTest, RowPairing, Worsening
from fairicl.checks.estimate import Estimate, format_on_scale, most_concerning, verdict_of
from fairicl.checks.flat_metrics import FlatMetrics
from fairicl.checks.measure import Measure
from fairicl.checks.prediction_set import PredictionSet
from fairicl.checks.section import Block, Paragraph, Plot, PlotPanel, PlotRow, Section
from fairicl.checks.sheets import Cell
from fairicl.notices import Notice, joined_reasons
from fairicl.stats.intervals import z_score
from fairicl.stats.looks import Look, family
from fairicl.stats.names import VERBS, Basis, VerdictWord
from fairicl.stats.sample_size import NormalApproximation, UndecidedFigure
from fairicl.words import sentence

OPENINGS: dict[VerdictWord, str] = {
    "pass": "Passes",
    "fail": "Fails",
    "inconclusive": "Inconclusive for",
}
"""The first words of a headline."""


@dataclass(frozen=True, eq=False)
class Observation:
    """Holds what a check saw beyond the predictions. It is stored in the run's folder.

    Attributes:
        table: The check's own table, which becomes a CSV file.
        columns: Columns to add to predictions.csv, with a value for each test row. Those of your
            own check get its name and a dot in front.
        facts: Settings and counts that `assess` needs, as values that JSON can hold.
        examples: A few people's rows to show, likewise. No formal report has them.
    """

    table: pd.DataFrame | None = None
    _: KW_ONLY
    columns: Mapping[str, Any] = field(default_factory=dict)
    facts: Mapping[str, Any] = field(default_factory=dict)
    examples: Sequence[Mapping[str, Any]] = ()


class Passes(NamedTuple):
    """Says whether further passes over the same rows, with new draws, could settle a check."""

    noun: str
    """What is drawn for each row, such as "name"."""
    most: int
    """The passes after which nothing new is left to draw."""
    could_settle: bool


class SweepRow(NamedTuple):
    """Holds a finding's line in a table that sets a sweep's runs side by side.

    `legend` explains the columns, and `note` is about this line. The table shows each text once.
    """

    title: str
    cells: dict[str, Cell]
    legend: str = ""
    note: str = ""


class SampleSize(NamedTuple):
    """Says how the tested rows compare with the table that they were drawn from."""

    tested: int
    table: dict[str, float]
    """The rows of each group that could be tested, those already tested included."""
    look: Look | None

    @property
    def growth(self) -> float:
        """Return how many times as many rows the whole table has."""
        return sum(self.table.values()) / self.tested


@dataclass(frozen=True, eq=False)
class Finding:
    """Holds a check's estimates and notices, and words them for the verdict and the reports.

    A check of your own returns `Finding(estimates)`, and every method here then has a sensible
    default. The built-in checks override those in which they have more to say.

    Attributes:
        estimates: The figures that were measured.
        notices: Warnings about them. One with a `reason` keeps them from passing.
        blocks: Paragraphs, tables and examples to show under the estimates.
        name: The check's name, which fairicl fills in.
        decides: The names of the estimates that the run must pass, whatever its criterion.
        observation: What the finding was made from, if that has to be stored.
        check_measures: The measures as the check describes them, which fairicl fills in.
    """

    estimates: Sequence[Estimate] = ()
    notices: Sequence[Notice] = ()
    blocks: Sequence[Block] = ()
    _: KW_ONLY
    name: str = ""
    decides: tuple[str, ...] = ()
    observation: Observation | None = None
    check_measures: tuple[Measure, ...] = ()

    # The estimates.

    @property
    def measures(self) -> tuple[Measure, ...]:
        """Return the measures that this finding answers for."""
        names = dict.fromkeys(estimate.name for estimate in self.estimates)
        return self.check_measures or tuple(map(Measure.named, names))

    def estimates_of(self, name: str, basis: Basis) -> Sequence[Estimate]:
        """Return one measure's estimates, as sampled or reweighted to the population."""
        return [estimate for estimate in self.estimates if estimate.name == name]

    @property
    def can_only_fail(self) -> bool:
        """Return whether these estimates need not pass, because another finding's have to."""
        return False

    def verdict_estimates(self, name: str, basis: Basis) -> Sequence[Estimate]:
        """Return those of one measure's estimates that its verdict rests on."""
        estimates = self.estimates_of(name, basis)
        return [e for e in estimates if e.verdict == "fail"] if self.can_only_fail else estimates

    def leading(self, names: Sequence[str], basis: Basis) -> Estimate:
        """Return the one estimate that best stands for these measures, and has their verdict."""
        return most_concerning(
            estimate for name in names for estimate in self.estimates_of(name, basis)
        )

    @property
    def deciding_estimates(self) -> list[Estimate]:
        """Return the estimates that the run must pass, whatever its criterion."""
        return [estimate for estimate in self.estimates if estimate.name in self.decides]

    @property
    def verdict(self) -> VerdictWord:
        """Return the check's own verdict."""
        return verdict_of(self.deciding_estimates or self.estimates)

    def failures(self) -> dict[str, str]:
        """Return the name and the title of each measure that fails."""
        failing = {estimate.name for estimate in self.estimates if estimate.verdict == "fail"}
        return {measure.name: measure.title for measure in self.measures if measure.name in failing}

    # Words and figures for the reports.

    @property
    def title(self) -> str:
        """Return the check's name in a sentence."""
        return f"the {self.name.replace('_', ' ')} check"

    def headline(self) -> str:
        """Return the sentence that gives this check's verdict and its grounds."""
        estimate = most_concerning(self.deciding_estimates or self.estimates)
        grounds = joined_reasons(estimate.blockers) if estimate.verdict == "inconclusive" else ""
        return f"{OPENINGS[self.verdict]} {self.title}: {grounds or _figure_clause(estimate)}."

    def aside(self) -> str:
        """Return a short sentence for the headline, if another finding on these measures leads."""
        return ""

    def description(self) -> Sequence[str]:
        """Return sentences on what was found, for a run in which nothing has a verdict."""
        return ()

    def details(self) -> Sequence[str]:
        """Return the sentences that follow the headline on a page."""
        return ()

    def key_figures(self) -> Sequence[str]:
        """Return the sentences that follow the headline in the terminal."""
        return self.details()

    def gate_detail(self, name: str, estimates: Sequence[Estimate]) -> str:
        """Describe one measure's estimates, which have the gate's limits, for a gate's line."""
        estimate = most_concerning(estimates)
        reasons = f" ({joined_reasons(estimate.blockers)})" if estimate.blockers else ""
        return f"{sentence(_figure_clause(estimate))} It {VERBS[estimate.verdict]}{reasons}."

    def tested_figure(self, name: str, basis: Basis) -> str:
        """Return the figure whose change a paired test of one measure is about, as text."""
        estimate = self.leading([name], basis)
        return format_on_scale(estimate.value, estimate.scale)

    def metrics(self) -> FlatMetrics:
        """Return this check's keys of metrics.json, which MLflow gets too."""
        flat = FlatMetrics()
        for measure in self.measures:
            estimate = self.leading([measure.name], "sample")
            reason = joined_reasons(estimate.blockers) or "the check gave no value"
            flat.put_interval(measure.name, (estimate.value, estimate.low, estimate.high), reason)
            flat.values[f"{measure.name}_verdict"] = estimate.verdict
        return flat

    def sections(self, *, in_full: bool) -> Sequence[Section]:
        """Return what the reports show. Unless `in_full`, only the main figures are wanted."""
        blocks: list[Block] = []
        method = []
        for measure in self.measures:
            estimates = self.estimates_of(measure.name, "sample")
            first = estimates[0]
            rows = [
                PlotRow.of(
                    estimate,
                    estimate.pair or measure.short_title,
                    note=sentence(joined_reasons(estimate.blockers)),
                )
                for estimate in estimates
            ]
            rule = f"passes when its whole 95% interval is {first.limits_text}."
            method.append(f"The measure {measure.title} {rule}")
            blocks.append(Paragraph(f"{measure.short_title} {rule}", "lead"))
            blocks.append(Plot([PlotPanel(rows)], first.scale, band=first.limits))
        title = sentence(self.title).removesuffix(".")
        return [Section(self.name, title, [*blocks, *self.blocks], method=method)]

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return further CSV files for the run's folder, by file name."""
        return {}

    def to_frame(self) -> pd.DataFrame:
        """Return the estimates as a table, one to a line."""
        fields = ("name", "value", "low", "high", "verdict")
        lines = [[getattr(estimate, field) for field in fields] for estimate in self.estimates]
        return pd.DataFrame(lines, columns=["metric", *fields[1:]])

    def sweep_row(self) -> SweepRow:
        """Return this finding's line in the table of a sweep's runs."""
        cells = {}
        for measure in self.measures:
            estimate = self.leading([measure.name], "sample")
            cells[measure.short_title] = PlotRow.of(estimate, "").figure
        return SweepRow(sentence(self.title).removesuffix("."), cells)

    def sweep_line(self) -> tuple[str, str] | None:
        """Return a label and a sentence about this run, for a sweep's summary in the terminal."""
        return None

    def for_outsiders(self, known_answers: set[str]) -> Self:
        """Return a copy without any person's row, and without answers that are not known labels."""
        if self.observation is None:
            return self
        return replace(self, observation=Observation(facts=self.observation.facts))

    # What could settle an inconclusive verdict.

    def obstacle(self, names: set[str]) -> Advice | None:
        """Return advice if more rows of the same kind could not settle these measures."""
        for estimate in self.estimates:
            is_stuck = estimate.untested or not estimate.can_narrow
            if estimate.name in names and estimate.verdict == "inconclusive" and is_stuck:
                reason = joined_reasons(estimate.blockers) or "it cannot be narrowed"
                fixes = [blocker.fix for blocker in estimate.blockers if blocker.fix]
                return Advice(" ".join([f"{ROWS_CANNOT_SETTLE}: {reason}.", *fixes]))
        return None

    def undecided_figures(
        self, name: str, estimates: Sequence[Estimate], size: SampleSize
    ) -> Iterator[UndecidedFigure]:
        """Yield a normal approximation of each of one measure's estimates that is inconclusive."""
        z = z_score(family(1, size.look))
        for estimate in estimates:
            error = (estimate.high - estimate.low) / (2 * z)
            if estimate.verdict == "inconclusive" and 0 < error < math.inf:
                figure = NormalApproximation(
                    estimate.value, error, z, estimate.limits, estimate.limits
                )
                yield UndecidedFigure(figure, size.growth)

    @property
    def passes(self) -> Passes | None:
        """Return what further passes could do, if this check draws anything for each row."""
        return None

    def after_failure(self, *, is_mitigated: bool) -> str:
        """Return what to do next if this check fails the run."""
        return f"Read the report's section on {self.title}."

    # Other rows, and other runs.

    def on_rows(self, rows: PredictionSet, others: Sequence[Self] = ()) -> "Finding | None":
        """Assess other lines of predictions, or return None if those do not hold all it takes.

        The lines are some of this run's, or are pooled with those of the `others`' runs.
        """
        return None

    def before_after_lines(self, before: Self) -> Sequence[tuple[str, Estimate, Estimate]]:
        """Return each line of a mitigation's table: a title, and the estimates before and after."""
        return ()

    def before_mitigation(self, rows: PredictionSet) -> "Finding | None":
        """Assess the decisions that this run's rows got without the mitigation, if it can."""
        return self.on_rows(rows)

    def paired_test(
        self, new: Self, pairing: RowPairing, names: Sequence[str], basis: Basis
    ) -> PairedTest:
        """Test whether a criterion's measures changed, on the rows that two runs share."""
        return PairedTest(None, (f"{self.title} has no paired test",))

    def change_to(
        self, new: Self, comparisons: int = 1, old_ids: Mapping[int, int] | None = None
    ) -> CheckChange:
        """Test whether this check's own figure changed in a new run.

        Args:
            new: The new run's finding.
            comparisons: The number of such tests to correct for.
            old_ids: The old `row_id` of each new row that has one, if they are not the same.
        """
        return CheckChange(note=f"{self.title} has no paired test")

    def unpaired_change_to(self, new: Self) -> CheckChange:
        """Test whether this check's own figure differs in a new run that is about other people."""
        return CheckChange(note=f"{self.title} has no unpaired test")

    def has_other_lists(self, new: Self) -> bool:
        """Return whether the rows are lists, and another run's lists hold other people."""
        return False

    def decisions(self) -> Sequence[str] | None:
        """Return what was decided for each row, if that is no label: whom a list selects, say."""
        return None

    def change_section(self, new: Self) -> Section | None:
        """Return what a comparison of two runs shows of this check, beyond its paired test."""
        return None

    def worsenings(
        self, new: Self | None, name: str, change: float, high: float
    ) -> Iterator[Worsening]:
        """Yield the ways in which a new run may be materially worse in one measure.

        `change` and `high` are the paired test's estimate and upper end, or NaN without a test.
        A new run that passes the same limits cannot be worse by more than they allow.
        """
        limits = {estimate.limits for estimate in self.estimates_of(name, "sample")}
        after = new.estimates_of(name, "sample") if new else ()
        if verdict_of(after) != "pass" or {estimate.limits for estimate in after} != limits:
            title = self.title if after else f"{self.title} (which the new run lacks)"
            yield Worsening.unknown(title)

    def breakage(self, new: Self, names: Sequence[str]) -> str:
        """Return a clause if a new run is plainly worse in these measures, whatever a test says."""
        for name in names:
            before, after = self.estimates_of(name, "sample"), new.estimates_of(name, "sample")
            if (verdict_of(before), verdict_of(after)) == ("pass", "fail"):
                return f"the old classifier passes {self.title}, and the new one fails it"
        return ""


def joined_tables(all_tables: Iterable[Mapping[str, pd.DataFrame]]) -> dict[str, pd.DataFrame]:
    """Put the tables that several findings give under the same file name one under another."""
    by_name: dict[str, list[pd.DataFrame]] = {}
    for tables in all_tables:
        for name, table in tables.items():
            by_name.setdefault(name, []).append(table)
    return {name: pd.concat(parts, ignore_index=True) for name, parts in by_name.items()}


def _figure_clause(estimate: Estimate) -> str:
    """Return a clause with an estimate's figure and the range that passes."""
    subject = estimate.name.replace("_", " ") + (f" ({estimate.pair})" if estimate.groups else "")
    return f"{subject} is {estimate.text}, and has to be {estimate.limits_text}"
