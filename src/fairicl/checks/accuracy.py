"""The accuracy check measures how often the classifier is right, over all groups together."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fairicl.checks.base import BuiltInCheck
from fairicl.checks.estimate import Estimate
from fairicl.checks.finding import Finding, Observation, SampleSize
from fairicl.checks.flat_metrics import FlatMetrics
from fairicl.checks.formats import number, percent
from fairicl.checks.measure import Measure
from fairicl.checks.prediction_set import PredictionSet
from fairicl.checks.section import Section, Tile
from fairicl.stats import overall
from fairicl.stats.counts import population_totals
from fairicl.stats.reasons import HealthCause
from fairicl.stats.sample_size import UndecidedFigure

OVERALL_ACCURACY = Measure(
    "overall_accuracy",
    "accuracy",
    "Acc.",
    needs_labels=True,
    gate_key="min_accuracy",
    gated_by_value=True,
)


@dataclass(frozen=True, eq=False, kw_only=True)
class AccuracyFinding(Finding):
    """Holds the accuracy, macro-F1 and AUC. They have a limit only if a gate sets one."""

    rows: PredictionSet
    figures: FlatMetrics

    @property
    def measures(self) -> tuple[Measure, ...]:
        """Return the accuracy, which is the only one of the figures that a gate can limit."""
        return (OVERALL_ACCURACY,)

    def gate_detail(self, name: str, estimates: Sequence[Estimate]) -> str:
        """Describe the accuracy against the gate's limit, or say why it is undefined."""
        [accuracy] = estimates
        if accuracy.untested:
            return f"Accuracy is {self.figures.notes['accuracy']}."
        side = "at least" if accuracy.is_inside(accuracy.value) else "below"
        return f"Accuracy is {accuracy.value:.4g}, {side} {accuracy.limits[0]:g}."

    def metrics(self) -> FlatMetrics:
        """Return the accuracy, macro-F1 and AUC, as sampled and on the population's mix."""
        return self.figures

    def sections(self, *, in_full: bool) -> Sequence[Section]:
        """Return a tile for each figure that is defined, and what the true labels cannot show."""
        values, design = self.figures.values, self.rows.design

        def accuracy_tile(title: str, key: str) -> Tile:
            interval = f"{percent(values[f'{key}_low'])} to {percent(values[f'{key}_high'])}"
            return Tile(title, percent(values[key]), interval)

        tiles = []
        if values["accuracy"] is not None:
            tiles.append(accuracy_tile("Accuracy", "accuracy"))
            is_balanced = design.basis == "population" and not design.look
            if is_balanced and values["population_accuracy"] is not None:
                tiles.append(accuracy_tile("Population's accuracy", "population_accuracy"))
            tiles.append(Tile("Macro-F1", number(values["f1"], 3)))
        if values["auc"] is not None:
            tiles.append(Tile("AUC", number(values["auc"], 3)))
        limits = []
        if self.rows.labelled:
            limits = ["Error rates take the true labels as given, with any bias that they carry."]
        elif design.has_groups:
            limits = [
                "With no true labels, nothing is known of accuracy, or of who deserved the outcome."
            ]
        return [Section(self.name, "Accuracy", tiles=tiles, limits=limits)]

    def undecided_figures(
        self, name: str, estimates: Sequence[Estimate], size: SampleSize
    ) -> Iterator[UndecidedFigure]:
        """Yield nothing, because a gate judges the accuracy by its value."""
        yield from ()

    def on_rows(self, rows: PredictionSet, others: Sequence[Self] = ()) -> Finding:
        """Measure the figures on other lines of predictions."""
        return assess_accuracy(rows)


class AccuracyCheck(BuiltInCheck, frozen=True):
    """Measures accuracy in every run. It decides no verdict, but `gate.min_accuracy` gates it."""

    name: str = "accuracy"

    @property
    def measures(self) -> tuple[Measure, ...]:
        """Return the accuracy over all groups."""
        return (OVERALL_ACCURACY,)

    def assess(self, observation: Observation, rows: PredictionSet) -> Finding:
        """Measure the accuracy, macro-F1 and AUC, which takes only the predictions."""
        return assess_accuracy(rows)


def assess_accuracy(rows: PredictionSet) -> AccuracyFinding:
    """Measure the accuracy, macro-F1 and AUC, as sampled and on the population's mix."""
    figures = _measure(rows) if rows.labelled else _without_labels()
    value, low, high = (figures.values[f"accuracy{end}"] for end in ("", "_low", "_high"))
    accuracy = OVERALL_ACCURACY.missing_estimate()
    if value is not None:
        accuracy = Estimate(OVERALL_ACCURACY.name, value, low, high, scale="share")
    return AccuracyFinding([accuracy], name="accuracy", rows=rows, figures=figures)


def _without_labels() -> FlatMetrics:
    """Return every figure as undefined, with a note that there are no true labels."""
    flat, reason = FlatMetrics(), HealthCause.NO_LABELS.value
    for prefix in ("", "population_"):
        flat.put_interval(f"{prefix}accuracy", overall.Interval(), reason)
        flat.put(f"{prefix}f1", math.nan, reason)
        flat.put(f"{prefix}auc", math.nan, reason)
    return flat


def _measure(rows: PredictionSet) -> FlatMetrics:
    """Return the figures of the rows that have a true label, on both bases."""
    flat, design = FlatMetrics(), rows.design
    coded = rows.coded.where(rows.coded.has_label)
    ranking = overall.Ranking(rows.scores()[rows.coded.has_label], coded)
    sizes, population = coded.cell_totals(coded.answered), population_totals(coded, design)
    is_right = coded.prediction == coded.label
    as_sampled, in_population = overall.shares(
        coded, is_right, coded.answered, population, design.look, folded=bool(design.folds)
    )

    equal_weights = np.ones(sizes.size)
    unanswered = "no row has a usable answer"
    flat.put_interval("accuracy", as_sampled, unanswered)
    flat.put("f1", overall.macro_f1(coded, equal_weights), unanswered)
    flat.put("auc", ranking.auc(equal_weights), "it needs scores for rows of both labels")

    unseen = "a group x label cell has no answered row to reweight"
    flat.put_interval("population_accuracy", in_population, unseen)
    weights = overall.cell_weights(sizes, population)
    f1 = math.nan if weights is None else overall.macro_f1(coded, weights)
    flat.put("population_f1", f1, unseen)
    weights = overall.cell_weights(ranking.sizes, population)
    auc = math.nan if weights is None else ranking.auc(weights)
    flat.put("population_auc", auc, "it needs scores in every group x label cell")
    return flat
