"""`mitigation=search`: from the original classifier to an alternative, with no test row."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, product

import numpy as np

from fairicl.classifiers.decisions import Decisions
from fairicl.classifiers.mitigated import Mitigations, Revision
from fairicl.classifiers.query import Query, Stage, Steps, require
from fairicl.classifiers.unmitigated import ModelClassifier
from fairicl.data.rows import Rows
from fairicl.data.spec import DataSpec
from fairicl.errors import UsageError
from fairicl.metrics import Setup
from fairicl.metrics.counts import Floats
from fairicl.metrics.names import UNRELIABLE_ABOVE
from fairicl.mitigation import Decision, MitigationSpec
from fairicl.mitigation.alternatives import SearchRecord
from fairicl.mitigation.constraint import Constraint
from fairicl.mitigation.fitting import tiny_groups_note
from fairicl.mitigation.frontier import Frontier, OperatingPoint
from fairicl.mitigation.rates import LabelledRows
from fairicl.mitigation.shortlist import (
    MOST_COLUMNS,
    Dropped,
    Imitation,
    evenly,
    search_sets,
    shortlist,
)
from fairicl.models.base import LanguageModel
from fairicl.models.columns import cells
from fairicl.pipeline.fitting import Fitted, Upcoming, affordable, with_demos
from fairicl.pipeline.withholding import Blinding, blinding, narrowed
from fairicl.words import counted

_FEWEST_ANSWERS = 20
"""To fit a surrogate to."""

Trial = tuple[Dropped, ModelClassifier]
"""The columns to drop, and the classifier whose rule and demonstrations to use."""


def search_alternatives(
    candidates: Sequence[ModelClassifier],
    spec: MitigationSpec,
    rows: Rows,
    setup: Setup,
    upcoming: Upcoming,
    data: DataSpec,
) -> Steps[Fitted]:
    """Ask about the original, then the surrogate's sets, then other prompts on the best set."""
    original, prompts = candidates[0], list(_other_prompts(candidates))
    known = original.pool + rows if len(original.pool) else rows
    blind = original.context.shared(blinding, original.task, known, spec, data)
    sets = min(2 ** len(blind.droppable), spec.shortlist - min(len(prompts), spec.shortlist // 2))
    wanted = [original] * (1 + sets) + prompts[: spec.shortlist - sets]
    # The test rows are put to both the original and the one chosen.
    covered, notes = affordable(wanted, len(rows), 1, lambda one: 2 * upcoming(one), setup)
    sets, untried = min(sets, max(len(covered) - 1, 1)), len(prompts)
    search = _Search(original, spec, rows, setup, blind, max(len(covered) - 1, 1))

    def forecast(first: ModelClassifier, others: Sequence[ModelClassifier], n: int) -> list[Query]:
        """Sets are known only later, so those that keep the most columns are priced."""
        trials = [(dropped, first) for dropped in search.smallest(n)]
        trials += [((), other) for other in others]
        whole = upcoming(Fitted(first, search.mitigations(((), first))))
        return [*(query for trial in trials for query in search.queries(trial)), *whole]

    def everything(first: ModelClassifier, *others: ModelClassifier) -> list[Query]:
        return [*first.queries(rows), *forecast(first, others, sets)]

    original, *prompts = yield from with_demos([original, *covered[1 + sets :]], everything)
    search = replace(search, original=original)
    yield from _ask(original.queries(rows), forecast(original, prompts, sets))
    estimates, fidelity = search.estimates()
    chosen_sets = shortlist(estimates, sets) if estimates else search.smallest(sets)
    trials: list[Trial] = [(dropped, original) for dropped in chosen_sets]
    points = yield from search.ask(trials, forecast(original, prompts, 0))
    if prompts:
        best = max(points, key=lambda trial: points[trial].rank)
        trials = [(best[0], other) for other in prompts]
        points |= yield from search.ask(trials, forecast(original, [], 0))

    best = max(points, key=lambda trial: points[trial].rank)
    start = search.frontier.of_decisions(_chances(original.decide(rows)))
    tried = [start.record("original")]
    for trial, point in points.items():
        recipe = trial[1].recipe
        changes = {
            key: getattr(recipe, key).name
            for key in ("fairness", "demos")
            if getattr(recipe, key) != getattr(original.recipe, key)
        }
        facts = {"dropped": trial[0], "chosen": trial == best and not point.refused, **changes}
        tried.append(point.record("model").model_copy(update=facts))
    tried += [p.record("surrogate").model_copy(update={"dropped": d}) for d, p in estimates.items()]
    limits = search.limits(untried - len(prompts), points[best])
    record = SearchRecord(
        criterion=setup.criterion,
        tolerance=spec.tolerance,
        rows=len(rows),
        one_answer=search.frontier.constraint.one_answer,
        hidden=blind.hidden,
        redacted=blind.redacted is not None,
        fidelity=fidelity,
        limits=(*blind.limits, *limits),
        tried=tuple(tried),
    )
    mitigations = search.adopted(best, points[best]) if record.chosen else Mitigations()
    return Fitted(original, mitigations, (*record.describe(), *notes), alternatives=(record,))


@dataclass(frozen=True)
class _Search:
    original: ModelClassifier
    spec: MitigationSpec
    rows: Rows
    setup: Setup
    blind: Blinding
    rivals: int

    @cached_property
    def frontier(self) -> Frontier:
        return self._frontier(self.rows)

    def _frontier(self, rows: Rows) -> Frontier:
        labelled = LabelledRows.of(rows.label, rows.group, rows.weight, rows.person)
        constraint = Constraint.of(self.spec, self.setup, labelled)
        return Frontier(labelled, constraint, self.spec.caution, self.rivals)

    @property
    def _most(self) -> int:
        """The most columns to drop that leave one."""
        return len(self.original.task.features) - len(self.blind.hidden) - 1

    def smallest(self, count: int) -> list[Dropped]:
        columns = self.blind.droppable[:MOST_COLUMNS]
        choices = product(*(((), (name,)) for name in columns))
        every = sorted((sum(choice, ()) for choice in choices), key=len)
        return list(islice((dropped for dropped in every if len(dropped) <= self._most), count))

    def mitigations(self, trial: Trial) -> Mitigations:
        dropped, prompt = trial
        names = (*self.blind.hidden, *dropped)
        task = prompt.context.shared(narrowed, prompt.task, names, self.rows)
        revision = Revision(task, prompt.recipe.fairness, prompt.recipe.demos, prompt.fixed)
        return Mitigations(redacted=self.blind.redacted, alternative=revision)

    def queries(self, trial: Trial) -> list[Query]:
        return self.mitigations(trial).around(self.original).queries(self.rows)

    def ask(self, trials: list[Trial], later: list[Query]) -> Steps[dict[Trial, OperatingPoint]]:
        yield from _ask([query for trial in trials for query in self.queries(trial)], later)
        points = {}
        for trial in trials:
            decided = self.mitigations(trial).around(self.original).decide(self.rows)
            if _has_scores(decided):
                points[trial] = self.frontier.of_scores(decided.with_scores().score)
            else:
                points[trial] = self.frontier.of_decisions(_chances(decided))
        return points

    def estimates(self) -> tuple[dict[Dropped, OperatingPoint], float | None]:
        """The surrogate's sets, best first, and its fidelity. It is judged on the pool, if any."""
        original, decided = self.original, self.original.decide(self.rows)
        scored = _has_scores(decided)
        answered = np.flatnonzero((decided.with_scores() if scored else decided).status == "ok")
        if len(answered) < _FEWEST_ANSWERS or not (self.blind.droppable and self._most):
            return {}, None
        asked, pool = self.rows.at(answered), original.pool
        # Calibration rows are balanced, and a classifier may learn from the table's own mix.
        weight = None
        if len(pool) and (
            original.recipe.demos.name == "nearest" if original.shots else not original.balanced
        ):
            cell = cells(asked + pool)
            own, theirs = (
                np.bincount(part, minlength=cell.max() + 1) for part in np.split(cell, [len(asked)])
            )
            weight = ((theirs + 1) / own.clip(1))[cell[: len(asked)]] * len(asked) / len(pool)
        imitation = Imitation(
            asked,
            (decided.score if scored else decided.positive)[answered],
            evenly(pool) if len(pool) > len(self.rows) else self.rows,
            learns=original.needs_pool(original.recipe),
            weight=weight,
        )
        frontier = self._frontier(imitation.rows)
        found = search_sets(
            imitation.by_association(self.blind.droppable),
            self._most,
            lambda dropped: imitation.estimate([*self.blind.hidden, *dropped], frontier),
        )
        return found, imitation.fidelity

    def adopted(self, trial: Trial, point: OperatingPoint) -> Mitigations:
        if point.cut is None:
            return self.mitigations(trial)
        decision = Decision(
            method="search",
            shared=point.cut,
            seed=self.original.recipe.seed,
            criterion=self.setup.criterion,
            basis=self.spec.basis,
            tolerance=self.spec.tolerance,
            met=point.met,
            standing=point.standing,
        )
        return replace(self.mitigations(trial), decision=decision)

    def limits(self, untried: int, best: OperatingPoint) -> Iterator[str]:
        original, constraint = self.original, self.frontier.constraint
        prompted = isinstance(original.recipe.model, LanguageModel)
        if best.cut is None:
            yield "The classifier gives no score, so no threshold was searched."
        if original.recipe.prompt.verbatim:
            yield 'Where the prompt names a withheld column, it says "unknown" for everyone.'
        elif original.recipe.model.name == "python":
            yield (
                "The function gets one typical value for everyone in each withheld column, and is "
                "not retrained. Whatever it looks up for itself cannot be withheld."
            )
        if not (prompted and original.recipe.prompt.takes_rule):
            yield "The classifier has no place for a rule, so none was tried."
        if not original.shots:
            yield "It is shown no demonstrations, so none were tried."
        if untried:
            yield f"The shortlist had no room for {counted(untried, 'other prompt')}."
        if (extra := len(self.blind.droppable) - MOST_COLUMNS) > 0:
            yield f"Never dropped: the {counted(extra, 'column')} least related to the group."
        if constraint.tiny and constraint.metrics:
            yield tiny_groups_note(constraint)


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


def _ask(queries: list[Query], later: list[Query]) -> Steps[None]:
    yield Stage(queries, later)
    require(queries)


def _has_scores(decided: Decisions) -> bool:
    scores = decided.score[decided.status == "ok"]
    return bool(len(scores)) and bool(np.isnan(scores).mean() <= UNRELIABLE_ABOVE)


def _chances(decided: Decisions) -> Floats:
    return np.where(decided.status == "ok", decided.positive, np.nan)
