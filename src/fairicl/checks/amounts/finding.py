"""The finding of the amounts check. It has figures and a section, and nothing to pass or fail."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import pandas as pd

from fairicl.checks.amounts.differences import AmountDifference, Amounts, measure_amounts
from fairicl.checks.base import BuiltInCheck
from fairicl.checks.finding import Finding, Observation
from fairicl.checks.flat_metrics import FlatMetrics
from fairicl.checks.formats import NOTHING, amount_text, signed
from fairicl.checks.measure import Measure
from fairicl.checks.prediction_set import PredictionSet
from fairicl.checks.section import Block, Paragraph, Plot, PlotPanel, PlotRow, Section
from fairicl.checks.sheets import Cell, Sheet
from fairicl.stats.design import Factors
from fairicl.stats.names import TINY
from fairicl.words import counted

AMOUNTS = "amounts"
AMOUNTS_FILE = "amounts.csv"
_MOST_GROUPS_IN_BRIEF = 8
_TOO_FEW = f"it takes {TINY} people of each group who can be compared"
_SMD = (
    "The standardised difference (SMD) is the difference divided by the standard deviation of the "
    "amounts within the two groups."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class AmountsFinding(Finding):
    """Holds each group's difference from the reference in a price, a limit or a score."""

    rows: PredictionSet
    amounts: Amounts

    @property
    def can_only_fail(self) -> bool:
        """Return whether the groups are intersections, whose sections come after the others."""
        return bool(self.rows.design.attributes)

    def description(self) -> Sequence[str]:
        """Return sentences on the leading difference, and on the raw one if that is another."""
        amounts, leading = self.amounts, self.amounts.leading
        (group, reference), raw = leading.groups, amounts.raw(leading)
        scope = "On average" if leading is raw else self._scope(leading, opening=True)
        if math.isnan(leading.value):
            text = f"{group} and {reference} cannot be compared {self._scope(leading)}: {_TOO_FEW}."
        elif leading.value == leading.error == 0:
            text = f"{scope}, {amounts.name} is the same for {group} as for {reference}."
        else:
            text = f"{scope}, {amounts.name} is {_higher_or_lower(leading)} for {group} than for "
            text += f"{reference}" + (f" (95% interval {ends})" if (ends := _ends(leading)) else "")
            if not math.isnan(leading.standardised):
                text += f", which is {abs(leading.standardised):.2f} standard deviations"
            text += "." if leading.is_detected else ". That could be chance."
        if leading.kind != "adjusted":
            return [text]
        return [text, f"Before the adjustment it is {_higher_or_lower(raw)} for {group}."]

    def _scope(self, difference: AmountDifference, *, opening: bool = False) -> str:
        """Return how the rows were compared, such as "adjusted for score"."""
        adjustment = self.rows.design.factors.adjustment
        scopes = {"raw": "raw", "matched": "within ids", "adjusted": f"adjusted for {adjustment}"}
        scope = scopes[difference.kind]
        if difference.kind == "adjusted" and self.rows.matched:
            scope = f"within ids and {scope}"
        return scope[0].upper() + scope[1:] if opening else scope

    def metrics(self) -> FlatMetrics:
        """Return the leading difference, and the same group's raw difference."""
        flat, leading = FlatMetrics(), self.amounts.leading
        raw = self.amounts.raw(leading)
        flat.put_interval("amount_difference", (leading.value, leading.low, leading.high), _TOO_FEW)
        flat.put("amount_se", leading.error, _TOO_FEW)
        flat.put("amount_smd", leading.standardised, "the amounts do not vary, or are too few")
        flat.values["amount_group"] = leading.groups[0]
        flat.put_interval("raw_amount_difference", (raw.value, raw.low, raw.high), _TOO_FEW)
        return flat

    def sections(self, *, in_full: bool) -> Sequence[Section]:
        """Return a plot of each group's differences, and a table of the means."""
        amounts, design = self.amounts, self.rows.design
        lead = (
            f"Each dot is a group's mean {amounts.name} less that of {design.reference}, so 0 "
            "means no difference. The line through it is its 95% interval. An amount has no range "
            "that passes, so this plays no part in a verdict."
        )
        panels = [
            PlotPanel(list(map(_plot_row, ones)), title=self._scope(ones[0], opening=True))
            for ones in amounts.differences.values()
        ]
        plot = Plot(panels, "change", axis_title=f"Difference in {amounts.name}")
        means = [
            [Cell(group), Cell(f"{count:,}"), Cell(amount_text(mean))]
            for group, count, mean in zip(
                amounts.groups, amounts.counts, amounts.means, strict=True
            )
        ]
        notes = [_SMD, *self._missing_note()]
        table = Sheet("", ("Group", self.rows.count_heading, "Mean"), means, notes=notes)
        title = f"The difference in {amounts.name}"
        # A classifier's own scores have a table of their means already.
        blocks: list[Block] = [Paragraph(lead, "lead"), plot, Paragraph(_SMD, "note")]
        brief = []
        if design.factors.amount:
            blocks[-1], brief = table, [self._brief_sheet(title)]
        return [Section(AMOUNTS, title, blocks, brief=brief, method=[self._method()])]

    def _missing_note(self) -> Iterator[str]:
        if missing := self.amounts.missing:
            yield f"This leaves out {counted(missing)} with no {self.amounts.name}."

    def _brief_sheet(self, title: str) -> Sheet:
        amounts = self.amounts
        final = sorted(amounts.final, key=lambda one: one is not amounts.leading)
        rows = [
            [
                Cell(one.groups[0]),
                Cell(self._scope(one)),
                Cell(amount_text(one.value, sign=True)),
                Cell(_ends(one) or NOTHING),
                Cell(signed(one.standardised)),
            ]
            for shown in final[:_MOST_GROUPS_IN_BRIEF]
            for ones in amounts.differences.values()
            for one in ones
            if one.groups == shown.groups
        ]
        reference = f"Each is the group's mean less that of {amounts.groups[0]}"
        notes = [f"{reference}, which is {amount_text(amounts.means[0])}. {_SMD}"]
        columns = ("Group", "Comparison", "Difference", "95% interval", "SMD")
        return Sheet(title, columns, rows, labels=2, notes=[*notes, *self._missing_note()])

    def _method(self) -> str:
        return (
            f"Differences in {self.amounts.name} are by least squares, with a constant for each "
            "stratum or matched id and a slope for each numeric factor. Their intervals allow for "
            "unequal variances, skew, repeated people and the number of groups."
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return amounts.csv."""
        return {AMOUNTS_FILE: self.to_frame()}

    def to_frame(self) -> pd.DataFrame:
        """Return a line for each kind of comparison and each group but the reference."""
        amounts = self.amounts
        return pd.DataFrame(
            {
                "group": one.groups[0],
                "reference": one.groups[1],
                "comparison": one.kind,
                "count": amounts.counts[position],
                "mean": amounts.means[position],
                "reference_mean": amounts.means[0],
                "difference": one.value,
                "low": one.low,
                "high": one.high,
                "se": one.error,
                "smd": one.standardised,
                "attribute": self.rows.design.attribute,
            }
            for ones in amounts.differences.values()
            for position, one in enumerate(ones, 1)
        )

    def on_rows(self, rows: PredictionSet, others: Sequence[Self] = ()) -> Finding | None:
        """Measure the differences on other lines of predictions."""
        return assess_amounts(rows)


def _higher_or_lower(difference: AmountDifference) -> str:
    if difference.value == 0:
        return "no higher"
    return f"{amount_text(abs(difference.value))} {'lower' if difference.value < 0 else 'higher'}"


def _ends(difference: AmountDifference) -> str:
    """Return a difference's interval with its signs, or "" if it has none."""
    ends = [amount_text(end, sign=True) for end in (difference.low, difference.high)]
    return "" if NOTHING in ends else " to ".join(ends)


def _plot_row(difference: AmountDifference) -> PlotRow:
    return PlotRow(
        difference.groups[0],
        difference.value,
        difference.low,
        difference.high,
        figure=Cell(amount_text(difference.value, sign=True), _ends(difference)),
        aside=f"SMD {signed(difference.standardised)}",
        note="" if _ends(difference) else f"There is no interval: {_TOO_FEW}.",
    )


class AmountsCheck(BuiltInCheck, frozen=True):
    """Compares `data.amount` between the groups, or else the answers if they are numbers."""

    name: str = AMOUNTS

    @property
    def measures(self) -> tuple[Measure, ...]:
        """Return no measure, because an amount has no verdict and no gate."""
        return ()

    def assess(self, observation: Observation, rows: PredictionSet) -> Finding | None:
        """Measure the differences, which takes only the predictions."""
        return assess_amounts(rows)


def assess_amounts(rows: PredictionSet) -> AmountsFinding | None:
    """Compare the groups' amounts, or return None if there are no amounts or no groups."""
    design = rows.design
    if not design.has_groups or not (design.factors.amount or design.cutoff is not None):
        return None
    values = rows.numbers(Factors.AMOUNT) if design.factors.amount else rows.scores()
    amounts = measure_amounts(rows, design.factors.amount or "the score", values)
    return AmountsFinding(name=AMOUNTS, rows=rows, amounts=amounts) if amounts else None
