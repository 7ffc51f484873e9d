"""Holds one run's ratios within its strata, and picks those that matter to its verdict."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from fairicl.checks.estimate import verdict_of
from fairicl.checks.parity.group_ratios import GroupRatios
from fairicl.checks.parity.measuring import measure_group_ratios
from fairicl.checks.parity.pairs import by_concern, furthest
from fairicl.checks.parity.ratios import Ratio
from fairicl.checks.prediction_set import PredictionSet
from fairicl.checks.strata.measuring import Stratification, StratumRatio
from fairicl.stats.counts import Codes, Floats
from fairicl.stats.design import Design, Factors
from fairicl.stats.names import RATIO_METRICS, VerdictWord


def stratified_metrics(*, labelled: bool) -> tuple[str, ...]:
    """Return the metrics that are measured within strata: all but "treatment", which is odds."""
    metrics = [name for name in RATIO_METRICS if name != "treatment"] if labelled else ["di"]
    return (*metrics, "impact")


@dataclass(frozen=True, eq=False)
class StrataRatios:
    """Measures each metric within a design's strata and controls, when it is first used."""

    rows: PredictionSet
    _by_metric: dict[str, Stratification] = field(default_factory=dict)

    @property
    def design(self) -> Design:
        """Return the labels, the groups and the sampling design."""
        return self.rows.design

    @property
    def pooled(self) -> GroupRatios:
        """Return the ratios before any adjustment."""
        return self.rows.once(measure_group_ratios)

    @property
    def measured(self) -> tuple[str, ...]:
        """Return the metrics that these rows allow."""
        return stratified_metrics(labelled=self.rows.labelled)

    @property
    def criterion_metrics(self) -> list[str]:
        """Return those of the criterion's ratios that are measured within strata."""
        return [name for name in self.pooled.criterion_metrics if name in self.measured]

    @property
    def shown(self) -> list[str]:
        """Return the metrics that the reports show: the criterion's, and disparate impact."""
        return list(dict.fromkeys([*self.criterion_metrics, "di"]))

    def of(self, metric: str) -> Stratification:
        """Return one metric's ratios."""
        if metric not in self._by_metric:
            stratification = Stratification(self.rows, metric, *self._strata, self._controls)
            self._by_metric[metric] = stratification
        return self._by_metric[metric]

    def deciding(self, metric: str) -> list[Ratio]:
        """Return one metric's adjusted ratios, and its pairs that fail within a stratum."""
        within = self.of(metric)
        return [*within.adjusted.pairs, *(within.failures if self.design.factors.by else ())]

    @cached_property
    def grounds(self) -> list[Ratio]:
        """Return the ratios that the criterion's verdict rests on, the worst first."""
        metrics = self.criterion_metrics or ["di"]
        return by_concern(ratio for metric in metrics for ratio in self.deciding(metric))

    @property
    def outcome(self) -> VerdictWord:
        """Return the criterion's verdict within the strata."""
        return verdict_of(self.grounds)

    @property
    def failing_strata(self) -> list[str]:
        """Return the strata that fail the criterion, the best evidenced first."""
        failures = (ratio for ratio in self.grounds if isinstance(ratio, StratumRatio))
        return list(dict.fromkeys(ratio.stratum for ratio in failures))

    @property
    def worst_stratum(self) -> StratumRatio | None:
        """Return the best evidenced failure in a stratum, or else the ratio furthest from 1."""
        if failures := [ratio for ratio in self.grounds if isinstance(ratio, StratumRatio)]:
            return failures[0]
        metrics = self.criterion_metrics or ["di"]
        judged = [r for metric in metrics for r in self.of(metric).by_stratum if r.can_fail]
        judged = [ratio for ratio in judged if not np.isnan(ratio.value)]
        return furthest(judged) if judged else None

    @cached_property
    def _strata(self) -> tuple[Codes, list[str]]:
        """Return each row's stratum, and the strata's names in sorted order."""
        if not self.design.factors.by:
            return np.zeros_like(self.rows.coded.group), [""]
        codes, names = pd.factorize(self.rows.predictions[Factors.STRATUM], sort=True)
        return codes, names.tolist()

    @cached_property
    def _controls(self) -> Floats | None:
        columns = self.design.factors.control_columns
        return np.column_stack(list(map(self.rows.numbers, columns))) if columns else None
