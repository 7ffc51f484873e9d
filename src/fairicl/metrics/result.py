"""Everything that is known about one set of predictions."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from fairicl.metrics.counts import Counts
from fairicl.metrics.flips import Flips
from fairicl.metrics.names import BASES, NO_LABELS, RATIO_METRICS, Basis, check_name
from fairicl.metrics.ratios import Ratio, number, worst_of
from fairicl.metrics.setup import Setup
from fairicl.metrics.verdict import Verdict


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    predictions: pd.DataFrame
    setup: Setup
    metrics: dict[str, Any]
    """The contents of metrics.json. A value that is not finite is None, with a note."""
    counts: dict[str, Counts]
    ratios: tuple[Ratio, ...]
    """Every metric x compared group x basis. Without true labels, disparate impact alone."""
    verdict: Verdict
    flips: Flips | None
    unreliable: bool
    degenerate: bool
    warnings: tuple[str, ...]
    labelled: bool = True

    def by_group(self, metric: str, basis: Basis = "sample") -> tuple[Ratio, ...]:
        check_name(metric, RATIO_METRICS, "metric")
        check_name(basis, BASES, "basis")
        found = tuple(r for r in self.ratios if (r.metric, r.basis) == (metric, basis))
        return found or tuple(
            Ratio(metric, group, self.setup.reference, basis, reason=NO_LABELS)
            for group in self.setup.compared
        )

    def worst(self, metric: str, basis: Basis = "sample") -> Ratio:
        """The ratio furthest from 1, carrying the verdict over all the groups."""
        return worst_of(self.by_group(metric, basis))

    def to_frame(self) -> pd.DataFrame:
        """The ratios as a table, one to a line."""
        table = pd.DataFrame([vars(ratio) for ratio in self.ratios])
        table[["rate", "reference_rate"]] = table.pop("rates").tolist()
        return table

    def __repr__(self) -> str:
        facts = [f"{self.metrics['rows']:,} rows"]
        for key, name in (("accuracy", "accuracy"), ("f1", "macro-F1"), ("auc", "AUC")):
            if self.metrics[key] is not None:
                facts.append(f"{name} {self.metrics[key]:.3f}")
        if self.flips is not None:
            facts.append(f"flip rate {self.flips.text}")
        table = [("metric", f"against {self.setup.reference}", "ratio", "95% interval", "verdict")]
        for metric in RATIO_METRICS if self.labelled else ("di",):
            ratio = self.worst(metric)
            interval = f"{number(ratio.low)} to {number(ratio.high)}" if ratio.low >= 0 else ""
            table.append((metric, ratio.group, number(ratio.value), interval, ratio.verdict))
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in table]
        return "\n".join([self.verdict.headline, ", ".join(facts), *lines, *self.warnings])
