"""From candidates to one classifier, on calibration rows alone: test rows never reach this file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fairicl.classifiers.base import Classifier
from fairicl.classifiers.decisions import Decisions
from fairicl.classifiers.query import Query, Stage, Steps, require
from fairicl.classifiers.unmitigated import ModelClassifier
from fairicl.data.cells import fold
from fairicl.data.rows import Rows
from fairicl.errors import RunError
from fairicl.messages import Usage
from fairicl.mitigation.alternatives import SearchRecord
from fairicl.mitigation.auto import Trial, choose
from fairicl.mitigation.fcg import fcg
from fairicl.mitigation.fitting import fit
from fairicl.mitigation.spec import Method, MitigationSpec, methods
from fairicl.mitigation.wrappers import Mitigations, describe_routes
from fairicl.models.base import HostedModel
from fairicl.stats.design import Design
from fairicl.words import Remark, dollars


@dataclass(frozen=True)
class Fitted:
    base: ModelClassifier
    mitigations: Mitigations = field(default_factory=Mitigations)
    notes: tuple[str, ...] = ()
    trials: tuple[dict[str, Any], ...] = ()
    alternatives: tuple[SearchRecord, ...] = ()
    """A search's record, or one for each fold."""

    @property
    def refused(self) -> bool:
        """Whether a search adopted nothing, so that this is still the original classifier."""
        return any(record.chosen is None for record in self.alternatives)

    @property
    def classifier(self) -> Classifier:
        return self.mitigations.around(self.base)

    def queries(self, rows: Rows, anchors: Rows | None = None) -> list[Query]:
        """For the decisions without the mitigations and with them. The first has the replies."""
        if self.mitigations.alternative:
            both = self.classifier.queries(rows, anchors) + self.base.queries(rows, anchors)
            return list(dict.fromkeys(both))
        # What is to be masked is never sent.
        own = [] if self.mitigations.redacted else self.base.queries(rows, self._held(anchors))
        return list(dict.fromkeys(own + self.classifier.queries(rows, anchors)))

    def unmitigated(self, rows: Rows, anchors: Rows | None = None) -> Decisions:
        return self.base.decide(rows, self._held(anchors))

    def _held(self, anchors: Rows | None) -> Rows | None:
        # A mean over every group has already asked each twin with its own demonstrations.
        return None if self.mitigations.averaged else anchors


Upcoming = Callable[[Fitted], list[Query]]
"""What the caller will ask of the classifier, so that it is part of the plan and its price."""


def fit_classifier(
    candidates: Sequence[ModelClassifier],
    spec: MitigationSpec,
    rows: Rows,
    design: Design,
    upcoming: Upcoming,
) -> Steps[Fitted]:
    ways = methods(spec, design.criterion)
    averaged = "counterfactual" in ways
    unfitted = Mitigations(averaged, redacted=spec.masks)
    candidates, notes = affordable(
        candidates, len(rows), len(design.groups) if averaged else 1, upcoming, design
    )

    def calibration(candidate: ModelClassifier) -> list[Query]:
        return Fitted(candidate, unfitted).queries(rows) if spec.fitted else []

    def forecast(*stand_ins: ModelClassifier) -> list[Query]:
        queries = [q for candidate in stand_ins for q in calibration(candidate)]
        return [*queries, *upcoming(Fitted(stand_ins[0], unfitted))]

    candidates = yield from with_demos(candidates, forecast)
    if not spec.fitted:
        return Fitted(candidates[0], unfitted, _redaction_notes(candidates[0], unfitted.redacted))

    queries = [query for candidate in candidates for query in calibration(candidate)]
    ahead = upcoming(Fitted(candidates[0], unfitted))
    yield Stage(queries, ahead) if spec.name == "auto" else Stage(queries + ahead, [])
    require(queries)

    tried = [
        _fit_one(candidate, method, spec, rows, design)
        for candidate in candidates
        for method in ways
    ]
    if spec.name != "auto":
        return replace(tried[0], notes=_group_note(tried[0]))
    names = [_title(candidate, method) for candidate in candidates for method in ways]
    choice = choose([_trial(n, c, rows) for n, c in zip(names, tried, strict=True)], spec, design)
    chosen = tried[choice.index]
    if chosen.base is not candidates[0]:
        notes += (
            "The chosen rule and demonstrations are not the run's own, and any figure before "
            "mitigation is theirs. Only the table of trials shows what that change cost.",
        )
    notes = (*choice.describe(), *notes, *_group_note(chosen))
    return replace(chosen, notes=notes, trials=tuple(choice.table))


def _redaction_notes(base: ModelClassifier, column: str | None) -> tuple[str, ...]:
    if column is None:
        return ()
    if fold(column) in map(fold, base.task.features):
        notes = [f"The person's name (column {column}) was masked wherever the row holds it."]
    else:
        notes = [f"There is no column {column}, so no name was masked but one that fills {{name}}."]
    notes.append(
        "Pronouns, titles, e-mail addresses and links were masked, by English rules. Schools, "
        "clubs and addresses can still tell a group."
    )
    return (*notes, *["The demonstrations keep their names."] * bool(base.shots))


def _group_note(fitted: Fitted) -> tuple[str, ...]:
    """One threshold for everyone is easily taken for a classifier that is blind to the group."""
    routes = fitted.mitigations.group_routes(fitted.base.recipe, fitted.base.task)
    if not routes or "threshold" in routes:
        return ()
    return (
        Remark(
            f"No threshold depends on the group, but {describe_routes(routes)}.",
            "data.hide_protected=true or mitigation=counterfactual stops that.",
        ),
    )


def _fit_one(
    candidate: ModelClassifier, method: Method, spec: MitigationSpec, rows: Rows, design: Design
) -> Fitted:
    unfitted = Fitted(candidate, Mitigations(averaged=method == "counterfactual"))
    if method == "none":
        return unfitted
    scores = unfitted.classifier.decide(rows).with_scores().score
    if np.isnan(scores).all():
        raise RunError(
            f"mitigation={method} needs scores, and no reply of {candidate.recipe.model.id} "
            "held one. "
            + (
                "Have it return a number, and read that with reply.cutoff=N."
                if candidate.recipe.model.name == "python"
                else "Try a model that follows instructions, or one that gives logprobs."
                if candidate.recipe.prompt.ask_probability
                else "Add prompt.ask_probability=true to have the model state a probability."
            )
        )
    decision = fit(
        method,
        spec,
        scores,
        rows.label,
        rows.group,
        design=design,
        seed=candidate.recipe.seed,
        weights=rows.weight,
        people=rows.person,
    )
    return Fitted(candidate, replace(unfitted.mitigations, decision=decision))


def _title(candidate: ModelClassifier, method: str) -> str:
    recipe = candidate.recipe
    return f"fairness={recipe.fairness.name} demos={recipe.demos.name} mitigation={method}"


def _trial(name: str, fitted: Fitted, rows: Rows) -> Trial:
    decided = fitted.classifier.decide(rows)
    return Trial(
        name,
        fitted.mitigations.decision,
        rows.label,
        rows.group,
        decided.score,
        decided.positive,
        decided.status == "ok",
        rows.weight,
        rows.person,
    )


def with_demos(
    candidates: Sequence[ModelClassifier], forecast: Callable[..., list[Query]]
) -> Steps[list[ModelClassifier]]:
    """Each with its demonstrations settled. `forecast` gives what will be asked of them next."""
    found = list(candidates)
    for number, candidate in enumerate(found):
        if candidate.needs_search:
            rounds = [q for one in found if one.needs_search for q in _search_forecast(one)]
            found[number] = yield from _search(candidate, rounds + forecast(*map(_stand_in, found)))
    return found


def _search(candidate: ModelClassifier, later: list[Query]) -> Steps[ModelClassifier]:
    """`demos=fcg`: try demonstrations on held-out pool rows, round by round."""
    recipe = candidate.recipe
    search = fcg(candidate.task, candidate.pool, recipe.demos, recipe.shots, recipe.seed)
    rows, ids = next(search)
    while True:
        query = candidate.showing(ids).query(rows)
        yield Stage([query], later)
        require([query])
        answers = query.answers.decisions
        said = zip(answers.positive.tolist(), answers.status, strict=True)
        try:
            rows, ids = search.send(
                [positive if status == "ok" else None for positive, status in said]
            )
        except StopIteration as end:
            return candidate.showing(end.value)


def _stand_in(candidate: ModelClassifier, turn: int = 0) -> ModelClassifier:
    if not candidate.needs_search:
        return candidate
    return candidate.showing(np.roll(candidate.pool.ids, -turn)[: candidate.shots].tolist())


def _search_forecast(candidate: ModelClassifier) -> list[Query]:
    demos = candidate.recipe.demos
    rows = candidate.pool.at(np.arange(min(demos.held_out, len(candidate.pool))))
    return [_stand_in(candidate, turn + 1).query(rows) for turn in range(demos.rounds)]


def affordable(
    candidates: Sequence[ModelClassifier],
    rows: int,
    copies: int,
    upcoming: Upcoming,
    design: Design,
) -> tuple[list[ModelClassifier], tuple[str, ...]]:
    """As many of the candidates as the budget covers.

    Stored answers and discounts are ignored, so that a rerun tries the same ones.
    """
    first = candidates[0]
    model, limit = first.recipe.model, first.context.spending.budget_usd
    if (
        len(candidates) == 1
        or limit is None
        or not isinstance(model, HostedModel)
        or not model.price
    ):
        return list(candidates), ()
    price = model.price

    def each(candidate: ModelClassifier) -> float:
        sample = candidate.pool.at(np.arange(min(20, len(candidate.pool))))
        shown = [
            tuple(np.roll(candidate.pool.ids, -at)[: candidate.shots]) for at in range(len(sample))
        ]
        work = candidate.work(sample, shown)
        tokens = max(map(model.count_tokens, work.requests)) if work else 0
        return price.of(Usage(tokens, output_tokens=model.max_tokens))

    def trial_rows(candidate: ModelClassifier) -> int:
        demos = candidate.recipe.demos
        return rows * copies + candidate.needs_search * (demos.rounds + 1) * demos.held_out

    final = sum(len(query.rows) for query in upcoming(Fitted(first))) * copies
    costs = [each(candidate) for candidate in candidates]
    totals = final * max(costs) + np.cumsum(
        [c * trial_rows(s) for c, s in zip(costs, candidates, strict=True)]
    )
    totals *= design.folds or 1
    count = max(1, int((totals <= limit).sum()))
    if count == len(candidates):
        return list(candidates), ()
    covered = f"covered {count} of the {len(candidates)} prompts to try"
    note = Remark(
        f"budget_usd={limit:g} {covered}; all of them need up to {dollars(float(totals[-1]))}.",
        formal=f"The budget {covered}.",
    )
    return list(candidates[:count]), (note,)
