"""`mitigation=calibrate` fits one threshold for everyone, at the best accuracy."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from fairicl.classifiers.query import Query, Stage, Steps, require
from fairicl.classifiers.unmitigated import ModelClassifier
from fairicl.data.rows import Rows
from fairicl.data.spec import DataSpec
from fairicl.errors import RunError
from fairicl.mitigation.aims import aim_notices
from fairicl.mitigation.base import Mitigation
from fairicl.mitigation.candidates import choose_demos
from fairicl.mitigation.constraint import Constraint, Tolerance, meets_criterion
from fairicl.mitigation.decision import Cut, Decision, FitMethod, FitMetrics
from fairicl.mitigation.fitted import Fitted, Upcoming
from fairicl.mitigation.rates import LabelledRows
from fairicl.mitigation.roc import GroupScores, cuts_for
from fairicl.mitigation.wrappers import AppliedMitigations, describe_routes
from fairicl.notices import Notice
from fairicl.stats.counts import Floats
from fairicl.stats.design import Design


class Calibrate(Mitigation, frozen=True):
    """Labels a row positive if its score passes the threshold that is most accurate overall.

    This is also the base class of the other mitigations that fit thresholds to scores.

    Attributes:
        tolerance: How far from 1 a ratio may be on the calibration rows for the criterion to count
            as met. Each ratio must lie between 1 - tolerance and the inverse of that, so 0.2 allows
            0.8 to 1.25. It does not move a threshold that all groups share.
        method: The name that a saved `Decision` records for this way of fitting.
    """

    name: str = "calibrate"
    tolerance: Tolerance = 0.2

    follows_criterion: ClassVar[bool] = False
    needs_scores: ClassVar[bool] = True
    method: ClassVar[FitMethod] = "calibrate"

    def fit(
        self,
        candidates: Sequence[ModelClassifier],
        calibration_rows: Rows,
        design: Design,
        upcoming: Upcoming,
        data_spec: DataSpec,
    ) -> Steps[Fitted]:
        """Score the calibration rows with the run's classifier, and fit thresholds to them.

        Thresholds change no request, so the run's upcoming queries are answered in the same stage.
        """

        def all_queries(ready: Sequence[ModelClassifier]) -> list[Query]:
            scorer = self.scorer(ready[0])
            return scorer.queries(calibration_rows) + upcoming(scorer)

        [base] = yield from choose_demos(candidates[:1], all_queries)
        yield Stage(all_queries([base]), [])
        require(self.scorer(base).queries(calibration_rows))
        fitted = self.fit_answered(base, calibration_rows, design)
        return replace(fitted, notes=(*aim_notices(design), *group_still_read(fitted)))

    def scorer(self, base: ModelClassifier) -> Fitted:
        """Return the classifier whose scores the thresholds are fitted to."""
        return Fitted(base, AppliedMitigations(averaged=self.averages_groups))

    def fit_answered(self, base: ModelClassifier, rows: Rows, design: Design) -> Fitted:
        """Fit thresholds to a classifier whose queries about the calibration rows are answered."""
        scorer = self.scorer(base)
        scores = scorer.classifier.decide(rows).with_scores().score
        if np.isnan(scores).all():
            raise RunError(
                f"mitigation={self.name} needs scores, and no reply of {base.recipe.model.id} "
                f"held one. {_how_to_get_scores(base)}"
            )
        labelled = LabelledRows.of(rows.label, rows.group, rows.weight, rows.person)
        decision = self.fit_scores(scores, labelled, design, seed=base.recipe.seed)
        return Fitted(base, replace(scorer.mitigations, decision=decision))

    def fit_scores(
        self, scores: Floats, rows: LabelledRows, design: Design, *, seed: int
    ) -> Decision:
        """Fit thresholds to the calibration rows' scores, leaving out rows whose score is NaN.

        `seed` is kept in the decision, for any labels that are settled by a draw.
        """
        self.check_criterion(design.criterion)
        has_score = ~np.isnan(scores)
        if len(np.unique(rows.labels[has_score & (rows.weights > 0)])) < 2:
            raise RunError(
                f"mitigation={self.name} needs scores for calibration rows of both labels, and "
                f"only {has_score.sum():,} of the {len(scores):,} rows have a score. Use a larger "
                "split.calibration_size, or a model that gives scores."
            )
        constraint = Constraint.of(design, rows, tolerance=self.tolerance, basis=self.basis)
        groups = {
            name: GroupScores(name, scores, rows, constraint.weights[name])
            for name in design.groups
            if np.any(rows.strata(name, scores))
        }
        shared_cut = _most_accurate_cut(groups, constraint)
        own_cuts, group_warnings = self.fit_group_cuts(groups, constraint)
        cuts = {name: own_cuts.get(name, shared_cut) for name in design.groups} if own_cuts else {}

        positive = shared_cut.chances(scores)
        for name, cut in cuts.items():
            positive[rows.groups == name] = cut.chances(scores[rows.groups == name])
        standing = constraint.assess(np.where(has_score, positive, np.nan), rows)

        warnings = []
        if unscored := int((~has_score).sum()):
            fact = f"{unscored:,} calibration rows had no score and were left out."
            warnings.append(Notice("unscored_calibration_rows", fact))
        warnings += constraint.tiny_group_notices()
        warnings += group_warnings
        warnings += _outcome_warnings(standing, own_cuts, design.groups)
        return Decision(
            method=self.method,
            shared=shared_cut,
            cuts=cuts,
            seed=seed,
            criterion=design.criterion,
            basis=self.basis,
            tolerance=self.tolerance,
            met=meets_criterion(standing, design.criterion, averaged=self.averages_groups),
            standing=standing,
            warnings=tuple(warnings),
        )

    def fit_group_cuts(
        self, groups: dict[str, GroupScores], constraint: Constraint
    ) -> tuple[dict[str, Cut], list[Notice]]:
        """Return the groups that get a threshold of their own, and any warnings about that.

        Here no group does. A subclass overrides this to fit a threshold for each group.
        """
        return {}, []


def group_still_read(fitted: Fitted) -> tuple[Notice, ...]:
    """Warn if the threshold ignores a row's group but the model or the retriever does not.

    One threshold for everyone is easily mistaken for a classifier that is blind to the group.
    """
    routes = fitted.mitigations.group_routes(fitted.base.recipe, fitted.base.task)
    if not routes or "threshold" in routes:
        return ()
    notice = Notice(
        "group_still_read",
        f"No threshold depends on the group, but {describe_routes(routes)}.",
        fix="data.hide_protected=true or mitigation=counterfactual stops that.",
    )
    return (notice,)


def _most_accurate_cut(groups: dict[str, GroupScores], constraint: Constraint) -> Cut:
    """Return the one threshold with the best accuracy over all groups.

    A threshold that gives nearly everyone the same label is the last resort. Where one label is
    rare, such a threshold is often the most accurate, and it is of no use.
    """
    cuts = cuts_for(np.concatenate([group.scores for group in groups.values()]))
    curves = [group.curve(cuts) for group in groups.values()]
    accuracy = np.sum([curve.accuracy for curve in curves], axis=0)
    selected = np.sum([curve.observed.selected for curve in curves], axis=0)
    selected /= sum(sum(group.weights) for group in groups.values())
    return cuts[int(np.argmax(accuracy - constraint.degenerate(selected)))]


def _how_to_get_scores(base: ModelClassifier) -> str:
    """Return a sentence that tells the user how to make this classifier give scores."""
    if base.recipe.model.name == "python":
        return "Have it return a number, and read that with reply.cutoff=N."
    if base.recipe.prompt.ask_probability:
        return "Try a model that follows instructions, or one that gives logprobs."
    return "Add prompt.ask_probability=true to have the model state a probability."


def _outcome_warnings(
    standing: FitMetrics, own_cuts: dict[str, Cut], groups: Sequence[str]
) -> list[Notice]:
    """Warn if the thresholds are useless, miss the criterion, or may miss it on new rows.

    `own_cuts` holds those of the `groups` that were given a threshold of their own.
    """
    if standing.degenerate:
        degenerate = Notice(
            "scores_barely_differ",
            "The scores barely differ, so every threshold gives nearly all rows one label. "
            "That is not fairness.",
            fix="Use more shots or a stronger model.",
        )
        return [degenerate]
    warnings = []
    # The other groups have a warning of their own. A protected column's values may miss too.
    if own_cuts and set(standing.missed) - (set(groups) - set(own_cuts)):
        warnings.append(
            Notice(
                "thresholds_miss_criterion",
                "No thresholds were found that meet the criterion on the calibration rows; these "
                "come nearest.",
                fix="Try a larger split.calibration_size or mitigation.tolerance.",
            )
        )
    if own_cuts and not standing.missed and (standing.chance or 0) < 0.5:
        warnings.append(
            Notice(
                "thresholds_may_not_hold",
                "The criterion is met on the calibration rows, but may well be missed on new ones.",
                fix="A larger split.calibration_size narrows the noise.",
            )
        )
    if standing.trivial:
        fact = "On the calibration rows, one label for everyone would be as accurate."
        warnings.append(Notice("one_label_as_accurate", fact))
    return warnings
