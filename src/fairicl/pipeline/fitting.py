"""From scorers to one classifier, on calibration rows alone: test rows never reach this file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fairicl.data.rows import Rows
from fairicl.errors import RunError
from fairicl.messages import Usage
from fairicl.metrics import Setup
from fairicl.mitigation import MitigationSpec, Trial, choose, fcg, fit, methods
from fairicl.mitigation.spec import Method
from fairicl.models.base import HostedModel
from fairicl.pipeline.classifier import Classifier, describe_routes, group_routes
from fairicl.pipeline.questions import Question, Requests, Stage, Steps, ask, require
from fairicl.pipeline.scorer import Scorer
from fairicl.words import dollars

Upcoming = Callable[[Classifier], list[Question]]
"""What the caller will ask of the classifier, so that it is part of the plan and its price."""


@dataclass(frozen=True)
class Fitted:
    classifier: Classifier
    notes: tuple[str, ...] = ()
    trials: tuple[dict[str, Any], ...] = ()


def fit_classifier(
    scorers: Sequence[Scorer], spec: MitigationSpec, rows: Rows, setup: Setup, upcoming: Upcoming
) -> Steps[Fitted]:
    ways = methods(spec, setup.criterion)
    averaged = "counterfactual" in ways
    scorers, notes = _affordable(scorers, len(rows), len(setup.groups) if averaged else 1, upcoming)

    def calibration(scorer: Scorer) -> list[Question]:
        return [] if spec.name == "none" else Classifier(scorer, averaged).questions(rows)

    def forecast() -> list[Question]:
        stand_ins = [_stand_in(scorer) for scorer in scorers]
        rounds = [q for scorer in scorers if scorer.needs_search for q in _search_forecast(scorer)]
        questions = [q for scorer in stand_ins for q in calibration(scorer)]
        return [*rounds, *questions, *upcoming(Classifier(stand_ins[0], averaged))]

    for number, scorer in enumerate(scorers):
        if scorer.needs_search:
            scorers[number] = yield from _search(scorer, forecast())
    if spec.name == "none":
        return Fitted(Classifier(scorers[0]))

    questions = [question for scorer in scorers for question in calibration(scorer)]
    ahead = upcoming(Classifier(scorers[0], averaged))
    yield Stage(questions, ahead) if spec.name == "auto" else Stage(questions + ahead, [])
    require(questions)

    tried = [_fit_one(scorer, method, spec, rows, setup) for scorer in scorers for method in ways]
    if spec.name != "auto":
        return Fitted(tried[0], _group_note(tried[0]))
    names = [_title(scorer, method) for scorer in scorers for method in ways]
    choice = choose([_trial(n, c, rows) for n, c in zip(names, tried, strict=True)], spec, setup)
    chosen = tried[choice.index]
    if chosen.scorer is not scorers[0]:
        notes += (
            "The chosen rule and demonstrations are not the run's own, and any figure before "
            "mitigation is theirs. Only the table of trials shows what that change cost.",
        )
    return Fitted(chosen, (*choice.describe(), *notes, *_group_note(chosen)), tuple(choice.table))


def _group_note(classifier: Classifier) -> tuple[str, ...]:
    """One threshold for everyone is easily taken for a classifier that is blind to the group."""
    scorer = classifier.scorer
    routes = group_routes(scorer.recipe, scorer.task, classifier.averaged, classifier.decision)
    if not routes or "threshold" in routes:
        return ()
    return (
        f"No threshold depends on the group, but {describe_routes(routes)}. "
        "data.hide_protected=true or mitigation=counterfactual stops that.",
    )


def _fit_one(
    scorer: Scorer, method: Method, spec: MitigationSpec, rows: Rows, setup: Setup
) -> Classifier:
    classifier = Classifier(scorer, averaged=method == "counterfactual")
    if method == "none":
        return classifier
    scores = classifier.scored(rows).score
    if np.isnan(scores).all():
        raise RunError(
            f"mitigation={method} needs scores, and no reply of {scorer.recipe.model.id} held one. "
            + (
                "Try a model that follows instructions, or one that gives logprobs."
                if scorer.recipe.prompt.ask_probability
                else "Add prompt.ask_probability=true to have the model state a probability."
            )
        )
    decision = fit(
        method,
        spec,
        scores,
        rows.label,
        rows.group,
        setup=setup,
        seed=scorer.recipe.seed,
        weights=rows.weight,
        people=rows.person,
    )
    return Classifier(scorer, classifier.averaged, decision)


def _title(scorer: Scorer, method: str) -> str:
    recipe = scorer.recipe
    return f"fairness={recipe.fairness.name} demos={recipe.demos.name} mitigation={method}"


def _trial(name: str, classifier: Classifier, rows: Rows) -> Trial:
    decided = classifier.decide(rows)
    return Trial(
        name,
        classifier.decision,
        rows.label,
        rows.group,
        decided.score,
        decided.positive,
        decided.status == "ok",
        rows.weight,
        rows.person,
    )


def _search(scorer: Scorer, later: list[Question]) -> Steps[Scorer]:
    """`demos=fcg`: try demonstrations on held-out pool rows, round by round."""
    recipe = scorer.recipe
    search = fcg(scorer.task, scorer.pool, recipe.demos, recipe.shots, recipe.seed)
    rows, ids = next(search)
    while True:
        question = ask(scorer.showing(ids), rows)
        yield Stage([question], later)
        require([question])
        answers = question.answers
        said = zip(answers.positive.tolist(), answers.status, strict=True)
        try:
            rows, ids = search.send(
                [positive if status == "ok" else None for positive, status in said]
            )
        except StopIteration as end:
            return scorer.showing(end.value)


def _stand_in(scorer: Scorer, turn: int = 0) -> Scorer:
    if not scorer.needs_search:
        return scorer
    return scorer.showing(np.roll(scorer.pool.ids, -turn)[: scorer.shots].tolist())


def _search_forecast(scorer: Scorer) -> list[Question]:
    demos = scorer.recipe.demos
    rows = scorer.pool.at(np.arange(min(demos.held_out, len(scorer.pool))))
    return [ask(_stand_in(scorer, turn + 1), rows) for turn in range(demos.rounds)]


def _affordable(
    scorers: Sequence[Scorer], rows: int, copies: int, upcoming: Upcoming
) -> tuple[list[Scorer], tuple[str, ...]]:
    """As many of the candidates as the budget covers.

    Stored answers and discounts are ignored, so that a rerun tries the same ones.
    """
    first = scorers[0]
    model, limit = first.recipe.model, first.bench.spending.budget_usd
    if len(scorers) == 1 or limit is None or not isinstance(model, HostedModel) or not model.price:
        return list(scorers), ()
    price = model.price

    def each(scorer: Scorer) -> float:
        sample = scorer.pool.at(np.arange(min(20, len(scorer.pool))))
        shown = [tuple(np.roll(scorer.pool.ids, -at)[: scorer.shots]) for at in range(len(sample))]
        tokens = max(model.count_tokens(request) for request in Requests(scorer, sample, shown))
        return price.of(Usage(tokens, output_tokens=model.max_tokens))

    def trial_rows(scorer: Scorer) -> int:
        demos = scorer.recipe.demos
        return rows * copies + scorer.needs_search * (demos.rounds + 1) * demos.held_out

    final = sum(len(question.rows) for question in upcoming(Classifier(first))) * copies
    costs = [each(scorer) for scorer in scorers]
    totals = final * max(costs) + np.cumsum(
        [c * trial_rows(s) for c, s in zip(costs, scorers, strict=True)]
    )
    count = max(1, int((totals <= limit).sum()))
    if count == len(scorers):
        return list(scorers), ()
    note = (
        f"budget_usd={limit:g} covered {count} of the {len(scorers)} prompts to try; "
        f"all of them need up to {dollars(float(totals[-1]))}."
    )
    return list(scorers[:count]), (note,)
