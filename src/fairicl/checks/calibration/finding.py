"""Calibration as a finding. It has figures and a section, and no estimate to pass or fail."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from fairicl.checks.base import BuiltInCheck
from fairicl.checks.calibration.by_group import (
    GroupCalibration,
    calibration_by_group,
    scored_rows,
    why_not_probabilities,
)
from fairicl.checks.calibration.section import calibration_section, unmeasured_section
from fairicl.checks.finding import Finding, Observation
from fairicl.checks.flat_metrics import FlatMetrics
from fairicl.checks.measure import Measure
from fairicl.checks.prediction_set import PredictionSet
from fairicl.checks.section import Section
from fairicl.stats.calibration import Calibration
from fairicl.stats.names import TINY, Basis
from fairicl.stats.overall import Interval

CALIBRATION = "calibration"
CALIBRATION_FILE = "calibration.csv"
_KEYS: dict[Basis, str] = {"sample": "ece", "population": "population_ece"}
_ALL = "(all)"
"""Stands for every group, or for every bin, in calibration.csv."""
_CANNOT_REWEIGHT = "reweighting to the population needs scores for both labels in every group"


@dataclass(frozen=True, eq=False, kw_only=True)
class CalibrationFinding(Finding):
    """Holds how well the scores match the share of rows that are truly positive.

    Attributes:
        rows: The predictions.
        by_basis: The calibration as sampled, and reweighted to the population. A basis on which
            it could not be measured is absent.
        reason: Why a basis is absent.
    """

    rows: PredictionSet
    by_basis: Mapping[Basis, GroupCalibration]
    reason: str

    def metrics(self) -> FlatMetrics:
        """Return everyone's ECE with its interval and its chance level, on both bases."""
        flat = FlatMetrics()
        for basis, key in _KEYS.items():
            found = self.by_basis.get(basis)
            flat.put_interval(key, found.overall.ece if found else Interval(), self.reason)
            flat.put(f"{key}_chance", found.overall.chance if found else math.nan, self.reason)
        return flat

    def sections(self, *, in_full: bool) -> Sequence[Section]:
        """Return the calibration on the basis that the verdict has, or why there is none."""
        if self.rows.design.basis not in self.by_basis:
            return [unmeasured_section(self.reason)]
        return [calibration_section(self.by_basis, self.rows, in_full=in_full)]

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return calibration.csv, unless nothing could be measured."""
        return {CALIBRATION_FILE: self.to_frame()} if self.by_basis else {}

    def to_frame(self) -> pd.DataFrame:
        """Return a line for each basis and group, followed by a line for each of its bins."""
        lines = [
            {"basis": basis, "group": group, **line}
            for basis, found in self.by_basis.items()
            for group, calibration in [(_ALL, found.overall), *found.groups.items()]
            for line in _csv_lines(calibration)
        ]
        return pd.DataFrame(lines)


def _csv_lines(calibration: Calibration) -> Iterator[dict[str, Any]]:
    def with_ends(name: str, interval: Sequence[float]) -> dict[str, float]:
        return dict(zip((name, f"{name}_low", f"{name}_high"), interval, strict=True))

    yield {
        "bin": _ALL,
        "rows": calibration.rows,
        **with_ends("ece", calibration.ece),
        "ece_chance": calibration.chance,
        **with_ends("excess", calibration.excess),
        "mean_score": calibration.mean_score,
        "positive_rate": calibration.positive_rate,
    }
    for score_bin in calibration.bins:
        yield {
            "bin": f"{score_bin.start:g} to {score_bin.end:g}",
            "rows": score_bin.rows,
            "mean_score": score_bin.mean_score,
            **with_ends("positive_rate", score_bin.positive_rate),
        }


class CalibrationCheck(BuiltInCheck, frozen=True):
    """Measures the calibration of every run that has scores and true labels."""

    name: str = CALIBRATION

    @property
    def measures(self) -> tuple[Measure, ...]:
        """Return no measure, because calibration has no verdict and no gate."""
        return ()

    def assess(self, observation: Observation, rows: PredictionSet) -> Finding | None:
        """Measure the calibration, which takes only the predictions."""
        return assess_calibration(rows)


def assess_calibration(rows: PredictionSet) -> CalibrationFinding | None:
    """Measure the calibration of the scores, or return None if no row has a score and a label."""
    scores, design = rows.scores(), rows.design
    usable = scored_rows(rows, scores)
    if not usable.any():
        return None
    # A score with no true label is evidence about the scale too.
    reason = why_not_probabilities(scores[rows.coded.answered & ~pd.isna(scores)], design.cutoff)
    if not reason and rows.people_among(usable) < TINY:
        reason = f"fewer than {TINY} people have both a score and a true label"
    by_basis: dict[Basis, GroupCalibration] = {}
    if not reason and (as_sampled := calibration_by_group(rows, scores, usable, "sample")):
        by_basis["sample"] = as_sampled
        # An audit's rows are the population, and rows drawn in rounds are always weighted back.
        if design.population is None or design.look:
            by_basis["population"] = as_sampled
        elif reweighted := calibration_by_group(rows, scores, usable, "population"):
            by_basis["population"] = reweighted
    return CalibrationFinding(
        name=CALIBRATION, rows=rows, by_basis=by_basis, reason=reason or _CANNOT_REWEIGHT
    )
