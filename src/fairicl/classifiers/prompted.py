"""Defines the classifier that puts each row to a language model, in a prompt."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from fairicl.classifiers.examples import Demos
from fairicl.classifiers.query import Answers
from fairicl.classifiers.recipe import Recipe
from fairicl.classifiers.unmitigated import GroupRoute, ModelClassifier
from fairicl.data.rows import Rows
from fairicl.engine import Work
from fairicl.messages import LazyRequests, Reply, Request
from fairicl.models.base import LanguageModel
from fairicl.prompts.base import Answering, ChatPrompt, Example, Values
from fairicl.prompts.order import in_example_order
from fairicl.readers import ParsedReply, ReplyReader
from fairicl.readers.order import OrderReader
from fairicl.store.maintenance import is_empty


@dataclass(frozen=True)
class Requests(LazyRequests):
    """Builds each row's request when it is needed, so that few prompts are in memory at once."""

    prompt: ChatPrompt
    texts: Sequence[Values]
    demos: Demos
    examples: dict[int, Example]

    def __len__(self) -> int:
        return len(self.texts)

    def make(self, position: int) -> Request:
        """Build the request for the row at this position."""
        examples = [self.examples[i] for i in self.demos[position]]
        return self.prompt.request(self.texts[position], examples)


@dataclass(frozen=True)
class ContinuationReader:
    """Reads the replies to a prompt that ends with `opening`, the first words of the answer.

    Some servers go on from those words and others start afresh, so both readings are tried.
    """

    reader: ReplyReader
    opening: str

    def read(self, reply: Reply) -> ParsedReply:
        """Read the reply with the opening in front of it or, if that fails, as it is."""
        if not reply.text.lstrip().startswith(self.opening.strip()):
            continued = self.reader.read(replace(reply, text=self.opening + reply.text))
            if continued.status == "ok":
                return continued
        return self.reader.read(reply)


class PromptedClassifier(ModelClassifier):
    """Asks a language model about each row, and reads a decision from its reply."""

    @classmethod
    def routes(cls, recipe: Recipe) -> tuple[GroupRoute, ...]:
        """Return the prompt as a route, and retrieval too if there are demonstrations."""
        # Even a fixed set of demonstrations leaves out a row's own copy.
        return ("prompt", "retrieval") if recipe.shots else ("prompt",)

    @cached_property
    def answering(self) -> Answering:
        """Return how the prompt asks the model to answer."""
        return Answering(self.task, self.recipe.reply)

    @cached_property
    def prompt(self) -> ChatPrompt:
        """Return the prompt, with the recipe's fairness rule in it."""
        recipe = self.recipe
        return recipe.prompt.build(self.answering, recipe.fairness.rule(recipe.rule), recipe.shots)

    @cached_property
    def reader(self) -> ReplyReader:
        """Return the reader that the `reply` settings choose."""
        reply, opening = self.recipe.reply, self.prompt.opening
        reader = reply.reader(self.outcome, stated=bool(self.recipe.prompt.ask_probability))
        looks_inside_reply = reply.field or reply.pattern
        return ContinuationReader(reader, opening) if opening and looks_inside_reply else reader

    def shown(self, ids: Sequence[int]) -> dict[int, Example]:
        """Return the pool rows with these ids as the prompt shows them, keyed by id."""
        words = self.task.labels if self.answering.shows_truth else ()
        return self.context.shared(_examples, self.pool, tuple(ids), words)

    def in_prompt_order(self, ids: Sequence[int]) -> tuple[int, ...]:
        """Return a row's demonstrations, given with the nearest last, as the prompt orders them."""
        return tuple(in_example_order(ids, self.recipe.prompt.example_order, self.recipe.seed))

    def work(self, rows: Rows, demos: Demos) -> Work:
        """Return a request for each row. A local model is downloaded first, if that is allowed."""
        shared, ranking = self.context.shared, self.task.ranking
        may_download = not self.context.spending.free
        model = shared(_prepared_model, cast(LanguageModel, self.recipe.model), may_download)
        ids = np.unique(np.fromiter((i for row in demos for i in row), dtype=np.int64))
        ordered = [self.in_prompt_order(row_demos) for row_demos in demos]
        requests = Requests(
            self.prompt, shared(Rows.texts, rows), ordered, self.shown(ids.tolist())
        )
        # The engine stops early if the first replies do not say who is selected.
        own_readers = [
            replace(self.order_reader(names), least=ranking.top)
            for names in rows.candidates()
            if ranking
        ]
        return Work(
            model,
            requests,
            None if ranking else self.reader,
            own_readers=own_readers,
            long_replies=bool(self.recipe.prompt.reply_limit),
            advise=self.advise,
            reader_id=self.reader_id(
                stated=bool(self.recipe.prompt.ask_probability), opening=self.prompt.opening
            ),
        )

    def order_reader(self, names: tuple[str, ...]) -> OrderReader:
        """Return what reads a list's ranking, after any words that the prompt starts it with."""
        return replace(super().order_reader(names), opening=self.prompt.opening)

    def parse(self, reply: Reply) -> ParsedReply:
        """Read a label or a number from a whole reply."""
        return self.reader.read(reply)

    def read(self, rows: Rows, demos: Demos, replies: Sequence[Reply | None]) -> Answers:
        """Turn the replies into decisions, and count those that were cut off or empty."""
        parsed = self.all_parsed(rows, replies)
        score_sources, cut_off, empty = set(), 0, 0
        for reply, reading in zip(replies, parsed, strict=True):
            if reply and reading:
                if reading.source and reading.score is not None:
                    score_sources.add(reading.source)
                cut_off += reply.finish == "length" and reading.status == "unparsed"
                empty += is_empty(reply)
        decisions = self.decisions_from(parsed)
        return Answers(
            decisions,
            replies=[reply.text if reply else "" for reply in replies],
            score_sources=frozenset(score_sources),
            cut_off=cut_off,
            empty=empty,
            unread=self.unread_in(replies, decisions),
        )


def _prepared_model(model: LanguageModel, download: bool) -> LanguageModel:
    return model.prepared(download=download)


def _examples(pool: Rows, ids: tuple[int, ...], words: tuple[str, ...]) -> dict[int, Example]:
    """Return the cells and the label of each of these pool rows, keyed by id.

    The label is the position of the row's true answer in `words` or, if that is empty, 0 or 1.
    """
    rows = pool.with_ids(ids)
    truth = rows.truth if words else None
    labels = rows.label.tolist() if truth is None else list(map(words.index, truth))
    return dict(zip(ids, zip(rows.texts(), labels, strict=True), strict=True))
