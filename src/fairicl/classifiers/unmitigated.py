"""Defines the classifier that is one model with its settings and pool, before any mitigation."""

import json
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from fairicl.classifiers.context import RunContext
from fairicl.classifiers.decisions import Decisions
from fairicl.classifiers.examples import (
    DemonstrationSource,
    Demos,
    FixedExamples,
    RetrievedExamples,
)
from fairicl.classifiers.query import Answers, Query
from fairicl.classifiers.recipe import Recipe
from fairicl.data.outcome import Outcome
from fairicl.data.rows import Rows, show
from fairicl.data.task import Task
from fairicl.engine import Work
from fairicl.messages import Reply, digest
from fairicl.notices import Notice
from fairicl.readers import ParsedReply
from fairicl.readers.advice import advice
from fairicl.readers.order import OrderReader, order_advice
from fairicl.readers.spelling import bare_label
from fairicl.retrieval import DemosSpec, Retriever
from fairicl.retrieval.selector import DemonstrationSelector
from fairicl.stats.names import UNRELIABLE_ABOVE
from fairicl.store.maintenance import is_empty
from fairicl.store.readings import StoredReading, as_reading, reading_in

GroupRoute = Literal["threshold", "prompt", "retrieval", "model"]
"""A way in which a column, such as the protected one, can reach a decision."""


@dataclass(frozen=True, eq=False)
class ModelClassifier(ABC):
    """Decides rows with one model. Build it with `make_classifier`.

    Each kind of model names its subclass in `Model.classifier`. A subclass implements `work`, from
    rows to requests, and `read`, from replies to decisions.
    """

    recipe: Recipe
    task: Task
    pool: Rows
    """The labelled rows that demonstrations are drawn from, or that a baseline learns from."""
    balanced: bool
    """Whether a baseline gives the same weight to each combination of group and label."""
    context: RunContext
    fixed: tuple[int, ...] | None = None
    """The ids of the demonstrations for every row, if a search chose them and not a retriever."""
    _queries: dict[tuple[Rows, Rows], Query] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        """Refuse settings that this kind cannot take, before anything is spent."""
        _ = self.outcome

    @abstractmethod
    def work(self, rows: Rows, demos: Demos) -> Work | None:
        """Return a request for each row, or None if no model is asked."""

    @abstractmethod
    def read(self, rows: Rows, demos: Demos, replies: Sequence[Reply | None]) -> Answers:
        """Turn the replies into decisions. A reply is None where the store has no answer."""

    @classmethod
    def routes(cls, recipe: Recipe) -> tuple[GroupRoute, ...]:
        """Return the ways in which a column that the classifier is shown reaches its decision."""
        return ("model",)

    @classmethod
    def needs_pool(cls, recipe: Recipe) -> bool:
        """Say whether labelled rows must be set aside for the classifier to learn from."""
        return recipe.shots > 0

    @property
    def shots(self) -> int:
        """Return the number of demonstrations that each row gets."""
        return self.recipe.shots

    @property
    def kept_pool(self) -> Rows:
        """Return the pool rows that a saved classifier needs."""
        return self.pool if self.retrieval else self.pool.with_ids(self.fixed or ())

    @property
    def base(self) -> Self:
        """Return this classifier, which has no mitigation around it."""
        return self

    @cached_property
    def outcome(self) -> Outcome:
        """Return the answers that the model can give, and which of them are positive."""
        return self.recipe.reply.outcome(self.task)

    def queries(self, rows: Rows, anchors: Rows | None = None) -> list[Query]:
        """Return the one query that must be answered before `decide` is called for these rows."""
        return [self.query(rows, anchors)]

    def query(self, rows: Rows, anchors: Rows | None = None) -> Query:
        """Return the query about `rows`, with demonstrations chosen for `anchors` or else `rows`.

        The same rows always give the same object, so that its keys are worked out once.
        """
        anchors = rows if anchors is None else anchors
        return self._queries.setdefault((rows, anchors), Query(self, rows, anchors))

    def decide(self, rows: Rows, anchors: Rows | None = None) -> Decisions:
        """Return a decision for each row. The rows' query must have been answered."""
        return self.query(rows, anchors).answers.decisions

    def parse(self, reply: Reply) -> ParsedReply:
        """Read a whole reply. A classifier that gives its `Work` a `reader_id` implements this."""
        raise NotImplementedError

    def reader_id(self, **settings: Any) -> str:
        """Return a digest of all that can change what `parse` gives.

        The cut-off is left out, as are the positive answers where they do not make the score, so
        that an export still serves after a change of those. A subclass adds its own `settings`.
        """
        spec, outcome = self.recipe.reply, self.outcome
        settings |= spec.model_dump(exclude={"labels", "positive", "cutoff"}, exclude_defaults=True)
        settings |= {"labels": outcome.labels, "numeric": outcome.numeric}
        if not (spec.field or spec.pattern):
            settings["positive"] = outcome.positive
        return digest(json.dumps(settings, sort_keys=True))[:16]

    def order_reader(self, names: tuple[str, ...]) -> OrderReader:
        """Return what reads the ranking of a list whose candidates have these names."""
        return OrderReader(names, self.recipe.reply.field, self.recipe.reply.pattern)

    def parsed(self, reply: Reply, names: tuple[str, ...]) -> ParsedReply:
        """Read a whole reply, or take the reading that an export kept in its place.

        If the reply is about a list, `names` holds a name for each of its candidates.
        """
        if (reading := reading_in(reply)) is not None:
            return ParsedReply(*reading)
        return self.order_reader(names).read(reply) if names else self.parse(reply)

    def all_parsed(self, rows: Rows, replies: Sequence[Reply | None]) -> list[ParsedReply | None]:
        """Read each row's reply. None stands for a row that got none."""
        pairs = zip(replies, rows.candidates(), strict=True)
        return [self.parsed(reply, names) if reply else None for reply, names in pairs]

    def trimmed(self, reply: Reply, names: tuple[str, ...] = ()) -> Reply:
        """Return what an export keeps of a reply: its reading, but no text that quotes a row."""
        parsed = self.parsed(reply, names)
        text = f"[{parsed.status}]" if parsed.value is None else show(parsed.value)
        return as_reading(
            reply, StoredReading(*parsed), "" if is_empty(reply) else text, self.kept_details(reply)
        )

    def kept_details(self, reply: Reply) -> dict[str, Any]:
        """Return the details that an export keeps. They must hold nothing of the row."""
        return {}

    def advise(self, unread: Sequence[Reply]) -> str:
        """Quote some replies that could not be read, and suggest a setting that reads them."""
        if whole := [reply for reply in unread if reading_in(reply) is None]:
            if ranking := self.task.ranking:
                return order_advice(whole, ranking.top)
            return advice(self.recipe.reply, self.outcome, whole)
        return "They come from a run's export, which omits their text. See the run that made it."

    def unread_in(self, replies: Sequence[Reply | None], decisions: Decisions) -> Notice | None:
        """Return a warning if too many of the replies could not be read, and otherwise None."""
        pairs = zip(replies, decisions.status, strict=True)
        unread = [reply for reply, status in pairs if reply and status == "unparsed"]
        if len(unread) <= UNRELIABLE_ABOVE * len(replies):
            return None
        fact = f"{len(unread):,} of {len(replies):,} replies could not be read."
        return Notice("unread", fact, private=self.advise(unread))

    def decisions_from(self, parsed: Sequence[ParsedReply | None]) -> Decisions:
        """Turn the readings of replies into decisions. None stands for a row that got no reply."""
        outcome = self.outcome
        values = [reading.value if reading else None for reading in parsed]
        if not outcome.labels and not outcome.numeric:
            # Any other word is negative, which "Advance." and "**advance**" must not be.
            plain = {v: bare_label(str(v), outcome.positive) for v in set(values) if v is not None}
            values = [None if v is None else plain[v] or v for v in values]
        scores = [reading.score if reading else None for reading in parsed]
        statuses = [reading.status if reading else "error" for reading in parsed]
        return Decisions(
            status=np.array(statuses, dtype=object),
            label=np.array(list(map(outcome.label_of, values)), dtype=object),
            positive=np.array(list(map(outcome.is_positive, values)), dtype=bool),
            score=np.array(values if outcome.numeric else scores, dtype=np.float64),
        )

    @property
    def needs_search(self) -> bool:
        """Say whether `demos=fcg` has yet to search for the demonstrations."""
        return self.recipe.demos.name == "fcg" and self.shots > 0 and self.fixed is None

    def showing(self, ids: Sequence[int]) -> "ModelClassifier":
        """Return the same classifier with these pool rows as every row's demonstrations."""
        fixed = tuple(map(int, ids))
        return make_classifier(
            self.recipe, self.task, self.pool, self.balanced, self.context, fixed
        )

    def replica(self, number: int) -> "ModelClassifier":
        """Return the same classifier under another model version, so that it is asked afresh.

        Its answers are stored apart, and so show how much the model varies by itself.
        """
        # A function with no version has been given one for this command alone.
        model: Any = getattr(self, "model", self.recipe.model)
        settings = {name: getattr(model, name) for name in model.model_fields_set}
        settings["version"] = f"{model.version or ''} (control {number})"
        recipe = self.recipe.model_copy(update={"model": type(model)(**settings)})
        return make_classifier(
            recipe, self.task, self.pool, self.balanced, self.context, self.fixed
        )

    @cached_property
    def retrieval(self) -> RetrievedExamples | None:
        """Return what retrieves the demonstrations, or None if they are fixed or absent."""
        recipe = self.recipe
        if not self.shots or recipe.demos.name == "fcg":
            return None
        return self.context.shared(
            _build_retrieval,
            self.context,
            self.task,
            self.pool,
            retriever=recipe.retriever,
            demos=recipe.demos,
            shots=recipe.shots,
            seed=recipe.seed,
        )

    @cached_property
    def examples(self) -> DemonstrationSource:
        """Return what chooses each row's demonstrations."""
        return self.retrieval or FixedExamples(self.task, self.pool, self.fixed or ())


def classifier_type(recipe: Recipe) -> type[ModelClassifier]:
    """Import and return the subclass that the recipe's model names."""
    kind: type[ModelClassifier] = pkgutil.resolve_name(recipe.model.classifier)
    return kind


def make_classifier(
    recipe: Recipe,
    task: Task,
    pool: Rows,
    balanced: bool,
    context: RunContext,
    fixed: tuple[int, ...] | None = None,
) -> ModelClassifier:
    """Return the recipe's classifier. Jobs that give the same arguments share one object."""
    return context.shared(classifier_type(recipe), recipe, task, pool, balanced, context, fixed)


def _build_retrieval(
    context: RunContext,
    task: Task,
    pool: Rows,
    retriever: Retriever,
    demos: DemosSpec,
    shots: int,
    seed: int,
) -> RetrievedExamples:
    selector = DemonstrationSelector(
        task,
        pool,
        retriever,
        demos,
        shots,
        seed,
        store=context.store,
        budget=context.budget,
        progress=context.progress,
        offline=context.spending.offline,
    )
    return RetrievedExamples(selector)
