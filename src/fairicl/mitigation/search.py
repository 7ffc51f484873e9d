"""`mitigation=search`: from the original classifier to an alternative, with no test row."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, islice
from typing import ClassVar

import numpy as np
from pydantic import PositiveInt

from fairicl.classifiers.decisions import Decisions
from fairicl.classifiers.prompted import PromptedClassifier
from fairicl.classifiers.query import Query, Stage, Steps, require
from fairicl.classifiers.unmitigated import ModelClassifier
from fairicl.data.rows import Rows
from fairicl.data.spec import DataSpec, Names
from fairicl.errors import UsageError
from fairicl.mitigation.alternatives import Alternative, SearchRecord
from fairicl.mitigation.base import Mitigation, PromptOptions
from fairicl.mitigation.candidates import affordable, choose_demos
from fairicl.mitigation.constraint import Caution, Constraint, Tolerance, is_about_flips
from fairicl.mitigation.decision import Decision
from fairicl.mitigation.fitted import Fitted, Upcoming
from fairicl.mitigation.frontier import Frontier, OperatingPoint
from fairicl.mitigation.rates import LabelledRows
from fairicl.mitigation.shortlist import (
    EXAMPLES,
    MOST_COLUMNS,
    Dropped,
    Imitation,
    evenly,
    search_sets,
    shortlist,
)
from fairicl.mitigation.withholding import Blinding, blinding, narrowed
from fairicl.mitigation.wrappers import AppliedMitigations, Revision
from fairicl.retrieval.pool import candidates as eligible
from fairicl.retrieval.pool import shuffled
from fairicl.stats.counts import Floats
from fairicl.stats.design import Design
from fairicl.stats.names import UNRELIABLE_ABOVE
from fairicl.words import counted

_FEWEST_ANSWERS = 20
"""To fit a surrogate to."""

Variant = tuple[Dropped, ModelClassifier]
"""The columns to drop, and the classifier whose rule and demonstrations to use."""
Judged = dict[Variant, OperatingPoint]


class Search(Mitigation, frozen=True):
    """Looks for a less discriminatory alternative that neither reads nor infers the group."""

    name: str = "search"
    tolerance: Tolerance = 0.2
    caution: Caution = 0.05
    fairness: tuple[str, ...] = ()
    demos: tuple[str, ...] = ()
    column: str = "name"
    keep: Names = ()
    shortlist: PositiveInt = 4

    withholds_proxies: ClassVar[bool] = True

    def wanted_columns(self, *, own_prompt: bool) -> tuple[str, ...]:
        return (self.column,) if own_prompt else ()

    def prompts_to_try(self, criterion: str, *, takes_rule: bool) -> PromptOptions:
        rules = self.fairness or (criterion, "none")
        return PromptOptions(rules if takes_rule else (), self.demos)

    def fit(
        self,
        candidates: Sequence[ModelClassifier],
        calibration_rows: Rows,
        design: Design,
        upcoming: Upcoming,
        data_spec: DataSpec,
    ) -> Steps[Fitted]:
        return search_alternatives(candidates, self, calibration_rows, design, upcoming, data_spec)


def search_alternatives(
    candidates: Sequence[ModelClassifier],
    spec: Search,
    rows: Rows,
    design: Design,
    upcoming: Upcoming,
    data: DataSpec,
) -> Steps[Fitted]:
    """Ask about the original, then the surrogate's sets, then other prompts on the best set."""
    original, offered = candidates[0], list(_other_prompts(candidates))
    known = original.pool + rows if len(original.pool) else rows
    blind = original.context.shared(blinding, original.task, known, data, spec.column, spec.keep)
    search = _Search(original, spec, rows, design, blind)
    sets = len(search.smallest(spec.shortlist - min(len(offered), spec.shortlist // 2)))
    wanted = [original] * (1 + sets) + offered[: spec.shortlist - sets]
    # The test rows are put to both the original and the one chosen.
    covered, notes = affordable(
        wanted, lambda one: 2 * upcoming(one), design, calibration_size=len(rows)
    )
    rivals = max(len(covered) - 1, 1)
    sets = min(sets, rivals)

    def forecast(first: ModelClassifier, *others: ModelClassifier, sets: int = sets) -> list[Query]:
        """The sets are known only later, so those that keep the most columns are priced."""
        variants = [(dropped, first) for dropped in search.smallest(sets)]
        variants += [((), other) for other in others]
        final = upcoming(Fitted(first, search.mitigations(((), first))))
        return [*first.queries(rows), *search.queries(variants), *final]

    original, *prompts = yield from choose_demos(
        [original, *covered[1 + sets :]], lambda ready: forecast(*ready)
    )
    search = replace(search, original=original, rivals=rivals)
    yield from _ask(original.queries(rows), forecast(original, *prompts))
    estimates, fidelity = search.estimates
    listed = shortlist(estimates, sets) if estimates else search.smallest(sets)
    variants = [(dropped, original) for dropped in listed]
    yield from _ask(search.queries(variants), forecast(original, *prompts, sets=0))
    points = {variant: search.judged(variant) for variant in variants}
    if variants := [(search.best(points)[0], other) for other in prompts]:
        yield from _ask(search.queries(variants), forecast(original, sets=0))
        points |= {variant: search.judged(variant) for variant in variants}

    best = search.best(points)
    record = SearchRecord(
        criterion=design.criterion,
        tolerance=spec.tolerance,
        rows=len(rows),
        one_answer=search.frontier.constraint.one_answer,
        hidden=blind.hidden,
        redacted=blind.redacted is not None,
        fidelity=fidelity,
        limits=(*blind.limits, *search.limits(len(offered) - len(prompts), points[best])),
        tried=tuple(search.tried(points)),
    )
    mitigations = search.adopted(best, points[best]) if record.chosen else AppliedMitigations()
    if mitigations.alternative:
        notes += tuple(blind.cautions(mitigations.alternative.task, data))
    return Fitted(original, mitigations, (*record.describe(), *notes), alternatives=(record,))


@dataclass(frozen=True)
class _Search:
    original: ModelClassifier
    spec: Search
    rows: Rows
    design: Design
    blind: Blinding
    rivals: int = 1

    @cached_property
    def frontier(self) -> Frontier:
        return self._frontier(self.rows)

    def _frontier(self, rows: Rows) -> Frontier:
        labelled = LabelledRows.of(rows.label, rows.group, rows.weight, rows.person)
        constraint = Constraint.of(
            self.design, labelled, tolerance=self.spec.tolerance, basis=self.spec.basis
        )
        return Frontier(labelled, constraint, self.spec.caution, self.rivals)

    @property
    def _most(self) -> int:
        """The most columns to drop that leave one."""
        return len(self.original.task.features) - len(self.blind.hidden) - 1

    def smallest(self, count: int) -> list[Dropped]:
        """Columns with few values go first. Without the others, rows merge into one request."""
        features = self.rows.features
        columns = sorted(self.blind.droppable, key=lambda name: features[name].nunique())
        every = (one for size in range(self._most + 1) for one in combinations(columns, size))
        return list(islice(every, count))

    def mitigations(self, variant: Variant) -> AppliedMitigations:
        dropped, prompt = variant
        names = (*self.blind.hidden, *dropped)
        task = prompt.context.shared(narrowed, prompt.task, names, self.rows)
        revision = Revision(task, prompt.recipe.fairness, prompt.recipe.demos, prompt.fixed)
        return AppliedMitigations(redacted=self.blind.redacted, alternative=revision)

    def queries(self, variants: Sequence[Variant]) -> list[Query]:
        revised = [self.mitigations(variant).around(self.original) for variant in variants]
        return [query for classifier in revised for query in classifier.queries(self.rows)]

    def judged(self, variant: Variant) -> OperatingPoint:
        decided = self.mitigations(variant).around(self.original).decide(self.rows)
        if _has_scores(decided):
            point = self.frontier.of_scores(decided.with_scores().score)
        else:
            point = self.frontier.of_decisions(_chances(decided))
        return self._by_flips(point, sees_group=bool(self.blind.leaks))

    def _by_flips(self, point: OperatingPoint, *, sees_group: bool) -> OperatingPoint:
        """A criterion about flips has no ratio to meet. Only seeing no group meets it."""
        return (
            replace(point, met=False)
            if sees_group and is_about_flips(self.design.criterion)
            else point
        )

    def best(self, points: Judged) -> Variant:
        """The winner was partly lucky, so the surrogate's doubt, from other rows, counts too."""
        estimates, fidelity = self.estimates

        def rank(variant: Variant) -> tuple[bool, bool, float]:
            usable, met, merit = points[variant].rank
            if met and fidelity:
                merit -= self.spec.caution * max(fidelity, 0) * estimates[variant[0]].doubt
            return usable, met, merit

        return max(points, key=rank)

    def tried(self, points: Judged) -> Iterator[Alternative]:
        original, best = self.original, self.best(points)
        start = self.frontier.of_decisions(_chances(original.decide(self.rows)))
        sees_group = bool(self.blind.hidden or self.blind.redacted or self.blind.leaks)
        yield self._by_flips(start, sees_group=sees_group).record("original")
        for (dropped, prompt), point in points.items():
            changes = {
                key: getattr(prompt.recipe, key).name
                for key in ("fairness", "demos")
                if getattr(prompt.recipe, key) != getattr(original.recipe, key)
            }
            chosen = (dropped, prompt) == best and not point.refused
            yield point.record("model", dropped=dropped, chosen=chosen, **changes)
        for dropped, point in self.estimates[0].items():
            yield point.record("surrogate", dropped=dropped)

    @cached_property
    def estimates(self) -> tuple[dict[Dropped, OperatingPoint], float | None]:
        """The surrogate's sets, best first, and its fidelity. It is judged on the pool, if any."""
        original, decided = self.original, self.original.decide(self.rows)
        scored = _has_scores(decided)
        answered = np.flatnonzero((decided.with_scores() if scored else decided).status == "ok")
        if len(answered) < _FEWEST_ANSWERS or not (self.blind.droppable and self._most):
            return {}, None
        imitation = Imitation(
            self.rows.at(answered),
            (decided.score if scored else decided.positive)[answered],
            evenly(original.pool) if len(original.pool) > len(self.rows) else self.rows,
            _examples(original),
        )
        frontier = self._frontier(imitation.rows)
        found = search_sets(
            imitation.by_association(self.blind.droppable),
            self._most,
            lambda dropped: imitation.estimate([*self.blind.hidden, *dropped], frontier),
        )
        return found, imitation.fidelity

    def adopted(self, variant: Variant, point: OperatingPoint) -> AppliedMitigations:
        if point.cut is None:
            return self.mitigations(variant)
        decision = Decision(
            method="search",
            shared=point.cut,
            seed=self.original.recipe.seed,
            criterion=self.design.criterion,
            basis=self.spec.basis,
            tolerance=self.spec.tolerance,
            met=point.met,
            standing=point.standing,
        )
        return replace(self.mitigations(variant), decision=decision)

    def limits(self, untried: int, best: OperatingPoint) -> Iterator[str]:
        original, constraint = self.original, self.frontier.constraint
        if best.cut is None:
            yield "The classifier gives no score, so no threshold was searched."
        if original.recipe.prompt.verbatim:
            yield 'Where the prompt names a withheld column, it says "unknown" for everyone.'
        elif original.recipe.model.name == "python":
            yield (
                "The function gets one typical value for everyone in each withheld column, and is "
                "not retrained. Whatever it looks up for itself cannot be withheld."
            )
        if not (isinstance(original, PromptedClassifier) and original.recipe.prompt.takes_rule):
            yield "The classifier has no place for a rule, so none was tried."
        if not original.shots:
            yield "It is shown no demonstrations, so none were tried."
        if untried:
            yield f"The shortlist had no room for {counted(untried, 'other prompt')}."
        if (extra := len(self.blind.droppable) - MOST_COLUMNS) > 0:
            yield f"Never dropped: the {counted(extra, 'column')} least related to the group."
        yield from (notice.fact for notice in constraint.tiny_group_notices())


def _other_prompts(candidates: Sequence[ModelClassifier]) -> Iterator[ModelClassifier]:
    """Those with one change first, and demonstrations before rules, which move a model less."""
    own = candidates[0].recipe

    def changes(one: ModelClassifier) -> tuple[bool, bool]:
        return one.recipe.fairness != own.fairness, one.recipe.demos != own.demos

    for other in sorted(candidates[1:], key=changes):
        if other.shots or not changes(other)[1]:
            with suppress(UsageError):  # The pool is too small for these demonstrations.
                _ = other.examples
                yield other


def _examples(classifier: ModelClassifier) -> Rows | None:
    """A sample of the rows that it learns from."""
    recipe = classifier.recipe
    if not classifier.needs_pool(recipe):
        return None
    weighted = "balanced" if classifier.balanced else "nearest"
    demos = recipe.demos.name if classifier.shots else weighted
    rows = eligible(classifier.task, classifier.pool, demos, recipe.seed)
    return rows.at(shuffled(rows, recipe.seed)[:EXAMPLES])


def _ask(queries: list[Query], later: list[Query]) -> Steps[None]:
    yield Stage(queries, later)
    require(queries)


def _has_scores(decided: Decisions) -> bool:
    scores = decided.score[decided.status == "ok"]
    return bool(len(scores)) and bool(np.isnan(scores).mean() <= UNRELIABLE_ABOVE)


def _chances(decided: Decisions) -> Floats:
    return np.where(decided.status == "ok", decided.positive, np.nan)
