"""Defines what `fairicl.multirun` returns."""

import pandas as pd

from fairicl.comparison.study import study_of
from fairicl.reporting.summary_csv import summary_lines
from fairicl.reporting.sweep_contrasts import contrasts_frame
from fairicl.results.record import RunRecord


class SweepResult(list[RunRecord]):
    """Holds a sweep's jobs, in the order of their numbers, and gives their figures as tables."""

    def to_frame(self) -> pd.DataFrame:
        """Return a DataFrame with a row for each job, and the columns of summary.csv.

        Those are the job's settings, its metrics, the effect of its fairness rule, and its cost.
        """
        return pd.DataFrame(summary_lines(study_of(self)))

    def comparisons(self) -> pd.DataFrame:
        """Return a DataFrame of the paired tests between jobs that differ in one setting.

        It has a row for each measure of each pair, and the columns of comparisons.csv.
        """
        return contrasts_frame(study_of(self))
