"""Searches sets of columns, rules and demonstrations by their accuracy on labelled rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, combinations, islice
from typing import NamedTuple

import numpy as np

from fairicl.classifiers.decisions import Decisions
from fairicl.classifiers.prompted import PromptedClassifier
from fairicl.classifiers.query import Query, Steps
from fairicl.classifiers.unmitigated import ModelClassifier
from fairicl.data.rows import Rows
from fairicl.data.spec import DataSpec
from fairicl.errors import UsageError
from fairicl.mitigation.aims import aim_notices
from fairicl.mitigation.alternatives import Alternative, SearchRecord
from fairicl.mitigation.candidates import affordable, ask, choose_demos
from fairicl.mitigation.constraint import Constraint, is_about_flips
from fairicl.mitigation.decision import Decision
from fairicl.mitigation.fitted import Fitted, Upcoming
from fairicl.mitigation.operating_points import OperatingPoint, PointFinder, RateLimit
from fairicl.mitigation.rates import LabelledRows
from fairicl.mitigation.search_settings import SearchSettings
from fairicl.mitigation.shortlist import (
    MAX_COLUMNS,
    ColumnSet,
    ColumnSimulator,
    cap_strata,
    search_column_sets,
    shortlist,
)
from fairicl.mitigation.withholding import Withholding, plan_withholding, without_columns
from fairicl.mitigation.wrappers import AppliedMitigations, Revision
from fairicl.notices import Notice
from fairicl.retrieval.pool import candidates as eligible_demos
from fairicl.retrieval.pool import shuffled
from fairicl.stats.counts import Floats
from fairicl.stats.design import Design
from fairicl.stats.names import UNRELIABLE_ABOVE
from fairicl.words import counted

_MIN_SURROGATE_ANSWERS = 20
_MAX_SURROGATE_EXAMPLES = 3_000


def search_columns(
    settings: SearchSettings,
    candidates: Sequence[ModelClassifier],
    calibration_rows: Rows,
    design: Design,
    upcoming: Upcoming,
    data_spec: DataSpec,
) -> Steps[Fitted]:
    """Try alternatives on the calibration rows, and adopt the best that is usable.

    The original classifier is asked first, and a surrogate of it shortlists sets of columns to
    drop. The model is then asked about each set, and last about other prompts on the best set.
    """
    rows, original, offered = calibration_rows, candidates[0], _other_prompts(candidates)
    known_rows = original.pool + rows if len(original.pool) else rows
    withholding = original.context.shared(
        plan_withholding, original.task, known_rows, data_spec, settings.column, settings.keep
    )
    search = _SearchRun(settings, original, rows, design, withholding)

    # Other prompts get up to half of the shortlist, and sets of columns get the rest.
    prompt_count = min(len(offered), settings.shortlist // 2)
    set_count = len(search.smallest_sets(settings.shortlist - prompt_count))
    wanted = [original] * (1 + set_count) + offered[: settings.shortlist - set_count]
    # The test rows are put to both the original and the chosen alternative.
    covered, budget_notes = affordable(
        wanted, lambda fitted: 2 * upcoming(fitted), design, calibration_size=len(rows)
    )
    rivals = max(len(covered) - 1, 1)
    set_count = min(set_count, rivals)

    def forecast(ready: Sequence[ModelClassifier], set_count: int = set_count) -> list[Query]:
        """Return stand-ins for the queries to come. `ready` is the original and other prompts.

        The sets are not known yet, so those that keep the most columns are priced.
        """
        first, *prompts = ready
        variants = [_Variant(dropped, first) for dropped in search.smallest_sets(set_count)]
        variants += [_Variant((), prompt) for prompt in prompts]
        test_queries = upcoming(Fitted(first, search.mitigations(_Variant((), first))))
        return [*first.queries(rows), *search.queries(variants), *test_queries]

    ready = yield from choose_demos([original, *covered[1 + set_count :]], forecast)
    original, *prompts = ready
    search = replace(search, original=original, rivals=rivals)
    yield from ask(original.queries(rows), later=forecast(ready))

    variants = [_Variant(dropped, original) for dropped in search.promising_sets(set_count)]
    yield from ask(search.queries(variants), later=forecast(ready, set_count=0))
    points = {variant: search.judge(variant) for variant in variants}

    if prompts:
        best_set = search.best(points).dropped
        variants = [_Variant(best_set, prompt) for prompt in prompts]
        yield from ask(search.queries(variants), later=forecast([original], set_count=0))
        points |= {variant: search.judge(variant) for variant in variants}

    record = search.record(points, untried_prompts=len(offered) - len(prompts))
    mitigations = search.adopt_best(points) if record.chosen else AppliedMitigations()
    notes = [*record.describe(), *search.rate_notices(points), *aim_notices(design), *budget_notes]
    if mitigations.alternative:
        notes += withholding.remaining_risks(mitigations.alternative.task, data_spec)
    return Fitted(original, mitigations, tuple(notes), alternatives=(record,))


class _Variant(NamedTuple):
    """Pairs the further columns that an alternative drops with the candidate for its prompt."""

    dropped: ColumnSet
    prompt: ModelClassifier


class _SurrogateEstimates(NamedTuple):
    """Holds the surrogate's estimate for each set of columns, best first, and its R²."""

    points: dict[ColumnSet, OperatingPoint]
    fidelity: float | None


_Points = dict[_Variant, OperatingPoint]
"""The operating point of each alternative that the model has been asked about."""


@dataclass(frozen=True)
class _SearchRun:
    """Builds, judges and records the alternatives of one search.

    Attributes:
        settings: The mitigation's settings.
        original: The run's own classifier.
        rows: The calibration rows.
        design: The groups, the criterion and the population's mix.
        withholding: What every alternative must do without.
        rivals: How many alternatives the model is asked about.
    """

    settings: SearchSettings
    original: ModelClassifier
    rows: Rows
    design: Design
    withholding: Withholding
    rivals: int = 1

    def smallest_sets(self, count: int) -> list[ColumnSet]:
        """Return up to `count` sets of columns to drop, from the empty set upwards in size.

        Columns with few values are dropped first. Dropping the others would merge rows into one
        request, and make a forecast too low.
        """
        features = self.rows.features
        columns = sorted(self.withholding.droppable, key=lambda name: features[name].nunique())
        by_size = (combinations(columns, size) for size in range(self._max_dropped + 1))
        return list(islice(chain.from_iterable(by_size), count))

    def promising_sets(self, count: int) -> list[ColumnSet]:
        """Return the surrogate's best sets of columns, or the smallest if there is no surrogate."""
        if self._estimates.points:
            return shortlist(self._estimates.points, count)
        return self.smallest_sets(count)

    def mitigations(self, variant: _Variant) -> AppliedMitigations:
        """Return what turns the original classifier into an alternative, with no threshold yet."""
        prompt, columns = variant.prompt, (*self.withholding.hidden, *variant.dropped)
        task = prompt.context.shared(without_columns, prompt.task, columns, self.rows)
        revision = Revision(task, prompt.recipe.fairness, prompt.recipe.demos, prompt.fixed)
        return AppliedMitigations(redacted=self.withholding.redacted, alternative=revision)

    def queries(self, variants: Sequence[_Variant]) -> list[Query]:
        """Return the queries that put the calibration rows to each alternative."""
        classifiers = [self.mitigations(variant).around(self.original) for variant in variants]
        return [query for classifier in classifiers for query in classifier.queries(self.rows)]

    def judge(self, variant: _Variant) -> OperatingPoint:
        """Return the best operating point of an alternative whose queries have been answered."""
        decided = self.mitigations(variant).around(self.original).decide(self.rows)
        if _has_scores(decided):
            point = self._finder.of_scores(decided.with_scores().score)
        else:
            point = self._finder.of_decisions(_positive_or_nan(decided))
        return self._allow_for_flips(point, sees_group=bool(self.withholding.leaks))

    def best(self, points: _Points) -> _Variant:
        """Return the best of the alternatives that the model was asked about.

        The winner on the calibration rows is partly lucky. So an alternative is also charged for
        the surrogate's overshoot, which comes from other rows, as far as the surrogate is faithful.
        """
        estimates, fidelity = self._estimates

        def rank(variant: _Variant) -> tuple[bool, bool, float]:
            point = points[variant]
            if not (point.met and fidelity):
                return point.rank()
            overshoot = estimates[variant.dropped].overshoot
            return point.rank(penalty=self.settings.caution * max(fidelity, 0) * overshoot)

        return max(points, key=rank)

    def adopt_best(self, points: _Points) -> AppliedMitigations:
        """Return the mitigations of the best alternative, with its threshold if it has one."""
        variant = self.best(points)
        point = points[variant]
        if point.cut is None:
            return self.mitigations(variant)
        decision = Decision(
            method="search",
            shared=point.cut,
            seed=self.original.recipe.seed,
            criterion=self.design.criterion,
            basis=self.settings.basis,
            tolerance=self.settings.tolerance,
            met=point.met,
            standing=point.standing,
        )
        return replace(self.mitigations(variant), decision=decision)

    def record(self, points: _Points, *, untried_prompts: int) -> SearchRecord:
        """Return the record of all that was tried and estimated, with the best marked as chosen."""
        best = self.best(points)
        tried = [self._record_original()]
        for variant, point in points.items():
            changes = {
                key: getattr(variant.prompt.recipe, key).name
                for key in ("fairness", "demos")
                if getattr(variant.prompt.recipe, key) != getattr(self.original.recipe, key)
            }
            chosen = variant == best and not point.refused
            tried.append(point.record("model", dropped=variant.dropped, chosen=chosen, **changes))
        for dropped, point in self._estimates.points.items():
            tried.append(point.record("surrogate", dropped=dropped))
        return SearchRecord(
            criterion=self.design.criterion,
            tolerance=self.settings.tolerance,
            rows=len(self.rows),
            one_answer=self._finder.constraint.majority_accuracy,
            hidden=self.withholding.hidden,
            redacted=self.withholding.redacted is not None,
            fidelity=self._estimates.fidelity,
            limits=(*self.withholding.limits, *self._limits(points[best], untried_prompts)),
            tried=tuple(tried),
        )

    def rate_notices(self, points: _Points) -> list[Notice]:
        """Warn if the limit on the positive rate is why no alternative met the criterion."""
        limit = self._rate_limit
        if limit is None or any(point.met for point in points.values()):
            return []
        fix = "If such a change is acceptable, raise mitigation.max_rate_change."
        allowed = f"a change of {_in_points(limit.max_change)}"
        needed = [point.rate_needed for point in points.values() if point.rate_needed is not None]
        if needed:
            nearest = min(needed, key=lambda rate: abs(rate - limit.original))
            fact = (
                f"Meeting {self.design.criterion.replace('_', ' ')} would have moved the overall "
                f"positive rate from {limit.original:.0%} to {nearest:.0%}. The search allows "
                f"{allowed}, less a margin for noise."
            )
        elif any(point.refused == "rate" for point in points.values()) and all(
            point.refused for point in points.values()
        ):
            fact = (
                f"The original's overall positive rate is {limit.original:.0%}, and no "
                f"alternative was of use within {allowed}."
            )
        else:
            return []
        return [Notice("limited_by_rate", fact, fix=fix)]

    def _record_original(self) -> Alternative:
        """Return the figures of the original classifier's own labels, with no threshold."""
        point = self._finder.of_decisions(self._original_labels)
        withholding = self.withholding
        sees_group = bool(withholding.hidden or withholding.redacted or withholding.leaks)
        return self._allow_for_flips(point, sees_group=sees_group).record("original")

    def _limits(self, best: OperatingPoint, untried_prompts: int) -> list[str]:
        """Return a sentence for each thing that could not be searched."""
        original, recipe = self.original, self.original.recipe
        limits = []
        if limit := self._rate_limit:
            limits.append(
                "An alternative had to keep the overall positive rate within "
                f"{_in_points(limit.max_change)} of the original's {limit.original:.0%}."
            )
        if best.cut is None:
            limits.append("The classifier gives no score, so no threshold was searched.")
        if recipe.prompt.verbatim:
            limits.append(
                'Where the prompt names a withheld column, it says "unknown" for everyone.'
            )
        elif recipe.model.name == "python":
            limits.append(
                "The function gets one typical value for everyone in each withheld column, and is "
                "not retrained. Whatever it looks up for itself cannot be withheld."
            )
        if not (isinstance(original, PromptedClassifier) and recipe.prompt.takes_rule):
            limits.append("The classifier has no place for a fairness rule, so no rule was tried.")
        if not original.shots:
            limits.append("It is shown no demonstrations, so none were tried.")
        if untried_prompts:
            prompts = counted(untried_prompts, "other prompt")
            limits.append(f"The shortlist had no room for {prompts}.")
        if (unsearched := len(self.withholding.droppable) - MAX_COLUMNS) > 0:
            columns = counted(unsearched, "column")
            limits.append(f"Never dropped: the {columns} least related to the group.")
        return limits + [notice.fact for notice in self._finder.constraint.tiny_group_notices()]

    @cached_property
    def _estimates(self) -> _SurrogateEstimates:
        """Fit a surrogate to the original's answers, and estimate sets of columns with it.

        The sets are judged on the pool if that is larger than the calibration rows. There are no
        estimates if there are too few answers, or if no column can be dropped.
        """
        original, decided = self.original, self.original.decide(self.rows)
        has_scores = _has_scores(decided)
        answered = np.flatnonzero((decided.with_scores() if has_scores else decided).status == "ok")
        can_drop = self.withholding.droppable and self._max_dropped
        if len(answered) < _MIN_SURROGATE_ANSWERS or not can_drop:
            return _SurrogateEstimates({}, None)
        simulator = ColumnSimulator(
            asked=self.rows.at(answered),
            answers=(decided.score if has_scores else decided.positive)[answered],
            rows=cap_strata(original.pool) if len(original.pool) > len(self.rows) else self.rows,
            examples=_training_sample(original),
        )
        finder = self._finder_for(simulator.rows, self._rate_limit)
        points = search_column_sets(
            simulator.sort_by_association(self.withholding.droppable),
            self._max_dropped,
            lambda dropped: simulator.estimate([*self.withholding.hidden, *dropped], finder),
        )
        return _SurrogateEstimates(points, simulator.fidelity)

    @property
    def _max_dropped(self) -> int:
        """Return the most columns that can be dropped while one is still left."""
        return len(self.original.task.features) - len(self.withholding.hidden) - 1

    @cached_property
    def _finder(self) -> PointFinder:
        """Return what judges answers about the calibration rows."""
        return self._finder_for(self.rows, self._rate_limit)

    @cached_property
    def _original_labels(self) -> Floats:
        """Return the original classifier's own label for each calibration row, or NaN."""
        return _positive_or_nan(self.original.decide(self.rows))

    @cached_property
    def _rate_limit(self) -> RateLimit | None:
        """Return the limit on the positive rate, which is set by the original's own labels."""
        rates = self._finder_for(self.rows, rate_limit=None).group_rates(self._original_labels)
        return RateLimit.around(rates.values(), self.settings.max_rate_change)

    def _finder_for(self, rows: Rows, rate_limit: RateLimit | None) -> PointFinder:
        """Return what judges answers about the given labelled rows."""
        settings = self.settings
        labelled = LabelledRows.of(rows.label, rows.group, rows.weight, rows.person)
        constraint = Constraint.of(
            self.design, labelled, tolerance=settings.tolerance, basis=settings.basis
        )
        return PointFinder(labelled, constraint, settings.caution, self.rivals, rate_limit)

    def _allow_for_flips(self, point: OperatingPoint, *, sees_group: bool) -> OperatingPoint:
        """Mark a point as missing a criterion about flips if its classifier can see the group.

        Such a criterion has no ratio, so every usable point would otherwise meet it.
        """
        if sees_group and is_about_flips(self.design.criterion):
            return replace(point, met=False, rate_needed=None)
        return point


def _other_prompts(candidates: Sequence[ModelClassifier]) -> list[ModelClassifier]:
    """Return the usable candidates other than the run's own, in the order in which to try them.

    Those that change one thing come first. Other demonstrations come before other rules, which
    move a model less.
    """
    own = candidates[0].recipe

    def changes(candidate: ModelClassifier) -> tuple[bool, bool]:
        return candidate.recipe.fairness != own.fairness, candidate.recipe.demos != own.demos

    usable = []
    for candidate in sorted(candidates[1:], key=changes):
        if candidate.recipe.demos != own.demos and not candidate.shots:
            continue
        try:
            _ = candidate.examples
        except UsageError:  # The pool is too small for these demonstrations.
            continue
        usable.append(candidate)
    return usable


def _training_sample(classifier: ModelClassifier) -> Rows | None:
    """Return a sample of the rows that a classifier learns from, or None if it learns from none."""
    recipe = classifier.recipe
    if not classifier.needs_pool(recipe):
        return None
    if classifier.shots:
        demos: str = recipe.demos.name
    else:  # A trained baseline learns from the whole pool, which it may weight to be balanced.
        demos = "balanced" if classifier.balanced else "nearest"
    rows = eligible_demos(classifier.task, classifier.pool, demos, recipe.seed)
    return rows.at(shuffled(rows, recipe.seed)[:_MAX_SURROGATE_EXAMPLES])


def _in_points(change: float) -> str:
    """Put a change in a rate into words, such as "10 percentage points"."""
    return f"{100 * change:g} percentage point{'' if change == 0.01 else 's'}"


def _has_scores(decided: Decisions) -> bool:
    """Return whether nearly every answered row has a score."""
    scores = decided.score[decided.status == "ok"]
    return len(scores) > 0 and bool(np.isnan(scores).mean() <= UNRELIABLE_ABOVE)


def _positive_or_nan(decided: Decisions) -> Floats:
    """Return 1 for a positive label, 0 for a negative one, and NaN for a row with no answer."""
    return np.where(decided.status == "ok", decided.positive, np.nan)
