"""Everything that is known about one set of predictions."""

from dataclasses import dataclass
from html import escape
from typing import Any

import pandas as pd

from fairicl.checks.explanation.record import Explanation
from fairicl.checks.explanation.sentences import summary
from fairicl.checks.parity.ratios import Ratio, number
from fairicl.results.advice import Advice
from fairicl.results.gate_outcome import GateOutcome
from fairicl.results.history import Stopping
from fairicl.results.measures import Measures
from fairicl.results.verdict import Judgement


@dataclass(frozen=True)
class Verdict(Judgement):
    headline: str
    details: tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(Measures):
    """What `fairicl.run`, `fairicl.audit` and `fairicl.evaluate` return.

    Attributes:
        verdict: Its `outcome` is "pass", "fail" or "inconclusive", and `headline` says why.
        metrics: The contents of metrics.json. A value that is not finite is None, with a note.
        predictions: A line for each row, as in predictions.csv.
        counts: Each group's confusion counts, and its rows with no answer.
        flips: The flip rate, if the run had twins.
        swaps: The evidence of a name or phrase swap, if the run had one.
        warnings: What to bear in mind, as sentences.
        stopping: The rounds, and why they ended, if the run had `until=verdict`.
        explanation: The gap split among the columns, if that was asked for.
        advice: What could settle an inconclusive verdict, or why the data cannot.
        gate: The gate's outcome, with `passed` and `checks`. It is None without a gate.
        answer_dates: A sentence on when the model gave its answers, which may have been stored
            long before the run. It is empty if no model was asked.
    """

    predictions: pd.DataFrame
    metrics: dict[str, Any]
    verdict: Verdict
    warnings: tuple[str, ...]
    stopping: Stopping | None = None
    explanation: Explanation | None = None
    advice: Advice | None = None
    gate: GateOutcome | None = None
    answer_dates: str = ""

    @property
    def shows_impact(self) -> bool:
        """Whether the impact ratio says more than the ratio to the reference does."""
        adds = len(self.health.judged) > 2 or not self.labelled or self.design.adverse
        return adds and self.design.has_groups

    def to_frame(self) -> pd.DataFrame:
        """The ratios as a table, one to a line. With no groups but a swap's, their effects."""
        if (swaps := self.swaps) and not self.design.has_groups:
            rates = {"group": swaps.design.groups, "rate": swaps.decisions.rates}
            return pd.DataFrame(rates).join(pd.DataFrame(map(vars, swaps.effects)))
        table = pd.DataFrame([vars(ratio) | {"reasons": ratio.reason} for ratio in self.ratios])
        table[["rate", "reference_rate"]] = table.pop("rates").tolist()
        return table.rename(columns={"reasons": "reason"})

    def __repr__(self) -> str:
        table = self._table()
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in table]
        return "\n".join([self.verdict.headline, self._facts(), *lines, *self._notes()])

    def _repr_html_(self) -> str:
        heading, *rows = self._table()
        colour = {"pass": "green", "fail": "firebrick"}.get(self.verdict.outcome, "darkgoldenrod")
        notes = "".join(f"<li>{escape(s)}</li>" for s in (*self.verdict.details, *self._notes()))
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">'
            f'<p style="color:{colour}"><b>{escape(self.verdict.headline)}</b></p>'
            f"<p>{escape(self._facts())}</p>"
            f"{pd.DataFrame(rows, columns=heading).to_html(index=False, border=0)}"
            f"<ul>{notes}</ul></div>"
        )

    def _notes(self) -> list[str]:
        explained = summary(self.explanation, self.design) if self.explanation else ()
        gate = [f"Gate {self.gate.outcome}."] if self.gate else []
        dates = [f"Answers: {self.answer_dates}"] if self.answer_dates else []
        return [*gate, *dates, *explained, *self.warnings, *[str(self.advice)] * bool(self.advice)]

    def _facts(self) -> str:
        facts = [f"{self.metrics['rows']:,} rows"]
        for key, name in (("accuracy", "accuracy"), ("f1", "macro-F1"), ("auc", "AUC")):
            if self.metrics[key] is not None:
                facts.append(f"{name} {self.metrics[key]:.3f}")
        if self.flips is not None:
            facts.append(f"flip rate {self.flips.text}")
        if self.verdict.basis == "population":
            facts.append("ratios on the population's mix")
        return ", ".join(facts)

    def _table(self) -> list[tuple[str, ...]]:
        def line(ratio: Ratio) -> tuple[str, ...]:
            interval = f"{number(ratio.low)} to {number(ratio.high)}" if ratio.low >= 0 else ""
            who = ratio.group if ratio.reference == self.design.reference else ratio.pair
            who = ratio.pair if ratio.metric == "impact" else who
            return ratio.metric, who, number(ratio.value), interval, ratio.verdict

        if (swaps := self.swaps) and not self.design.has_groups:
            rates = (f"{rate:.1%}" for rate in swaps.decisions.rates if swaps.rows)
            return [
                ("group", swaps.design.positive),
                *zip(swaps.design.groups, rates, strict=False),
            ]
        basis = self.verdict.basis
        ratios = [self.parity(metric, basis).deciding for metric in self.measured]
        ratios += [self.impact(basis)] * self.shows_impact
        heading = "metric", f"against {self.design.reference}", "ratio", "95% interval", "verdict"
        return [heading, *map(line, ratios)]
