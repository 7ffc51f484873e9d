"""`mitigation=auto` tries several prompts and methods on calibration rows, and keeps the best."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from fairicl.classifiers.query import Query, Steps
from fairicl.classifiers.unmitigated import ModelClassifier
from fairicl.data.rows import Rows
from fairicl.data.spec import DataSpec
from fairicl.mitigation.aims import aim_notices
from fairicl.mitigation.base import Mitigation, PromptOptions
from fairicl.mitigation.calibrate import Calibrate, group_still_read
from fairicl.mitigation.candidates import affordable, ask, choose_demos
from fairicl.mitigation.constraint import (
    Caution,
    Constraint,
    Tolerance,
    is_about_flips,
    meets_criterion,
)
from fairicl.mitigation.counterfactual import Counterfactual
from fairicl.mitigation.decision import Decision
from fairicl.mitigation.fitted import Fitted, Upcoming
from fairicl.mitigation.rates import LabelledRows
from fairicl.mitigation.thresholds import Thresholds
from fairicl.mitigation.wrappers import AppliedMitigations
from fairicl.notices import Notice
from fairicl.stats.counts import Floats
from fairicl.stats.design import Design
from fairicl.stats.names import UNRELIABLE_ABOVE

Method = Literal["none", "calibrate", "thresholds", "counterfactual"]

_THRESHOLD_METHODS: dict[Method, type[Calibrate]] = {
    "calibrate": Calibrate,
    "thresholds": Thresholds,
    "counterfactual": Counterfactual,
}
_LIKELY_TO_HOLD = 0.8
"""The user is warned if the winner is less likely than this to meet the criterion on new rows."""


@dataclass(frozen=True, eq=False)
class Trial:
    """Holds what one combination of prompt and method decided about the calibration rows.

    Attributes:
        settings: The options that make up the combination, such as {"demos": "balanced"}.
        positive: Each row's probability of the positive label, or NaN if it got no answer. A
            label that a draw would settle counts by its probability, so no trial wins by luck.
        decision: The fitted thresholds, or None if the model's own labels were used.
        averaged: Whether each row's score was its mean over every group.
    """

    settings: Mapping[str, str]
    positive: Floats
    decision: Decision | None = None
    averaged: bool = False


@dataclass(frozen=True)
class Choice:
    """Records which trial won.

    Attributes:
        index: The winner's position among the trials.
        table: One JSON-ready line of figures for each trial, in the order given.
        notices: What the user should know about the choice.
    """

    index: int
    table: tuple[dict[str, Any], ...]
    notices: tuple[Notice, ...]


class Auto(Mitigation, frozen=True):
    """Tries each combination of rule, demonstrations and method, and evaluates only the best.

    Attributes:
        tolerance: How far from 1 a ratio may be on the calibration rows for the criterion to count
            as met. Each ratio must lie between 1 - tolerance and the inverse of that, so 0.2 allows
            0.8 to 1.25.
        caution: For the method `thresholds`, the most accuracy to give up for ratios that will hold
            on new rows.
        randomise: For the method `thresholds`, whether a seeded random draw may settle some
            decisions.
        fairness: The options of `fairness` to try, besides the run's own.
        demos: The options of `demos` to try, besides the run's own.
        methods: The methods to try. `thresholds` is not among the defaults, because a threshold for
            each group is unlawful in some fields, such as hiring in the United States.
    """

    name: str = "auto"
    tolerance: Tolerance = 0.2
    caution: Caution = 0.05
    randomise: bool = True
    fairness: tuple[str, ...] = ()
    demos: tuple[str, ...] = ()
    methods: Annotated[tuple[Method, ...], Field(min_length=1)] = ("none", "calibrate")

    needs_scores: ClassVar[bool] = True

    def prompts_to_try(self, criterion: str, *, takes_rule: bool) -> PromptOptions:
        """Return the rules and demonstrations that the settings list."""
        return PromptOptions(self.fairness, self.demos)

    def methods_to_try(self, criterion: str) -> tuple[Method, ...]:
        """Return the listed methods, or only "counterfactual" if the criterion is about flips.

        No other method is sure to stop flips.
        """
        if is_about_flips(criterion):
            return ("counterfactual",)
        return tuple(dict.fromkeys(self.methods))

    def fit(
        self,
        candidates: Sequence[ModelClassifier],
        calibration_rows: Rows,
        design: Design,
        upcoming: Upcoming,
        data_spec: DataSpec,
    ) -> Steps[Fitted]:
        """Put the calibration rows to each candidate, fit each method, and return the best."""
        rows, methods = calibration_rows, self.methods_to_try(design.criterion)
        scoring = AppliedMitigations(averaged="counterfactual" in methods)
        candidates, budget_notes = affordable(
            candidates,
            upcoming,
            design,
            calibration_size=len(rows),
            requests_per_row=len(design.groups) if scoring.averaged else 1,
        )

        def calibration_queries(ready: Sequence[ModelClassifier]) -> list[Query]:
            return [query for base in ready for query in Fitted(base, scoring).queries(rows)]

        def test_queries(ready: Sequence[ModelClassifier]) -> list[Query]:
            # The winner is not known yet, so the run's own prompt is priced in its place.
            return upcoming(Fitted(ready[0], scoring))

        candidates = yield from choose_demos(
            candidates, lambda ready: calibration_queries(ready) + test_queries(ready)
        )
        yield from ask(calibration_queries(candidates), later=test_queries(candidates))

        fits, trials = [], []
        for candidate in candidates:
            for method in methods:
                fits.append(self._fit_method(method, candidate, rows, design))
                trials.append(_make_trial(fits[-1], method, rows))
        labelled = LabelledRows.of(rows.label, rows.group, rows.weight, rows.person)
        choice = self.choose(trials, labelled, design)

        winner, notes = fits[choice.index], [*choice.notices, *aim_notices(design), *budget_notes]
        if winner.base is not candidates[0]:
            notes.append(
                Notice(
                    "other_prompt_chosen",
                    "The chosen rule and demonstrations are not the run's own, and any figure "
                    "before mitigation is for the chosen ones. Only the table of trials shows what "
                    "that change cost.",
                )
            )
        return replace(winner, notes=(*notes, *group_still_read(winner)), trials=choice.table)

    def _fit_method(
        self, method: Method, candidate: ModelClassifier, rows: Rows, design: Design
    ) -> Fitted:
        """Fit one method to a candidate, passing on whichever settings that method has."""
        if method not in _THRESHOLD_METHODS:
            return Fitted(candidate)
        method_class = _THRESHOLD_METHODS[method]
        settings = self.model_dump(include=set(method_class.model_fields), exclude={"name"})
        return method_class(**settings).fit_answered(candidate, rows, design)

    def choose(self, trials: Sequence[Trial], rows: LabelledRows, design: Design) -> Choice:
        """Choose the most accurate trial that meets the criterion, or else the nearest to it.

        A tie goes to the earlier trial.
        """
        constraint = Constraint.of(design, rows, tolerance=self.tolerance, basis=self.basis)
        table: list[dict[str, Any]] = []
        ranks = []
        for trial in trials:
            standing = constraint.assess(trial.positive, rows)
            # With more rows unanswered, a trial's figures describe only the easy ones.
            reliable = standing.rows >= (1 - UNRELIABLE_ABOVE) * len(rows.labels)
            met = reliable and meets_criterion(standing, design.criterion, averaged=trial.averaged)
            fault = "degenerate" if standing.degenerate else ""
            if not reliable:
                fault = "unreliable"
            # Tiny groups can keep every trial from meeting the criterion. The other groups should
            # then still be treated alike.
            fair_to_large_groups = not fault and not standing.shortfall
            merit = (standing.accuracy or 0.0) - standing.shortfall
            ranks.append((met, fair_to_large_groups, not fault, merit))
            table.append(
                {
                    "name": " ".join(f"{key}={value}" for key, value in trial.settings.items()),
                    "accuracy": standing.accuracy,
                    **{f"{metric}_ratio": ratio for metric, ratio in standing.ratios.items()},
                    "chance": standing.chance,
                    "met": met,
                    "chosen": False,
                    "note": fault,
                }
            )
        index = max(range(len(trials)), key=ranks.__getitem__)
        table[index]["chosen"] = True
        notices = _explain_choice(trials[index], table[index], table, design.criterion)
        if trials[index].decision is None:  # A decision gives this warning itself.
            notices += constraint.tiny_group_notices()
        return Choice(index, tuple(table), tuple(notices))


def _make_trial(fitted: Fitted, method: Method, rows: Rows) -> Trial:
    """Decide the calibration rows with a fitted classifier, and record the outcome."""
    decided, decision = fitted.classifier.decide(rows), fitted.mitigations.decision
    positive = decision.chances(decided.score, rows.group) if decision else decided.positive
    recipe = fitted.base.recipe
    return Trial(
        {"fairness": recipe.fairness.name, "demos": recipe.demos.name, "mitigation": method},
        np.where(decided.status == "ok", positive, np.nan),
        decision,
        fitted.mitigations.averaged,
    )


def _explain_choice(
    winner: Trial, figures: dict[str, Any], table: list[dict[str, Any]], criterion: str
) -> list[Notice]:
    """Say how many trials met the criterion, which one won, and whether it may have been lucky.

    `figures` is the winner's line of the table.
    """
    passed = sum(line["met"] for line in table)
    count = (
        f"{passed or 'None'} of {len(table)} trials met {criterion.replace('_', ' ')} on the "
        "calibration rows."
    )
    settings = ", ".join(f"{key}: {value}" for key, value in winner.settings.items())
    if not passed:
        return [Notice("no_trial_met", f"{count} The nearest was evaluated ({settings}).")]
    notices = [Notice("trial_chosen", f"{count} Only the best was evaluated ({settings}).")]
    if figures["chance"] is not None and figures["chance"] < _LIKELY_TO_HOLD:
        notices.append(
            Notice(
                "trial_may_not_hold",
                "It may have met the criterion by luck: the chance that it does so on new rows is "
                f"about {figures['chance']:.0%}.",
                fix="A lower mitigation.tolerance asks for more margin.",
            )
        )
    return notices
