"""A language model behind a prompt, with a reader for its replies."""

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
from fairicl.readers import ParsedReply, ReplyReader
from fairicl.store.maintenance import is_empty


@dataclass(frozen=True)
class Requests(LazyRequests):
    prompt: ChatPrompt
    texts: Sequence[Values]
    demos: Demos
    examples: dict[int, Example]

    def __len__(self) -> int:
        return len(self.texts)

    def make(self, position: int) -> Request:
        examples = [self.examples[i] for i in self.demos[position]]
        return self.prompt.request(self.texts[position], examples)


@dataclass(frozen=True)
class ContinuationReader:
    """Some servers go on from a prompt's last, unfinished message, and others start afresh."""

    reader: ReplyReader
    opening: str

    def read(self, reply: Reply) -> ParsedReply:
        if not reply.text.lstrip().startswith(self.opening.strip()):
            whole = self.reader.read(replace(reply, text=self.opening + reply.text))
            if whole.status == "ok":
                return whole
        return self.reader.read(reply)


class PromptedClassifier(ModelClassifier):
    @classmethod
    def routes(cls, recipe: Recipe) -> tuple[GroupRoute, ...]:
        # Even a fixed set of demonstrations leaves out a row's own copy.
        return ("prompt", "retrieval") if recipe.shots else ("prompt",)

    @cached_property
    def answering(self) -> Answering:
        return Answering(self.task, self.recipe.reply)

    @cached_property
    def prompt(self) -> ChatPrompt:
        recipe = self.recipe
        return recipe.prompt.build(self.answering, recipe.fairness.rule(recipe.rule), recipe.shots)

    @cached_property
    def reader(self) -> ReplyReader:
        reply, opening = self.recipe.reply, self.prompt.opening
        reader = reply.reader(self.outcome, stated=bool(self.recipe.prompt.ask_probability))
        located = reply.field or reply.pattern
        return ContinuationReader(reader, opening) if opening and located else reader

    def shown(self, ids: Sequence[int]) -> dict[int, Example]:
        """Pool rows as demonstrations, by id."""
        words = self.task.labels if self.answering.shows_truth else ()
        return self.context.shared(_examples, self.pool, tuple(ids), words)

    def work(self, rows: Rows, demos: Demos) -> Work:
        shared, reader = self.context.shared, self.reader
        model = shared(
            _prepared, cast(LanguageModel, self.recipe.model), not self.context.spending.free
        )
        ids = np.unique(np.fromiter((i for row in demos for i in row), dtype=np.int64))
        requests = Requests(self.prompt, shared(Rows.texts, rows), demos, self.shown(ids.tolist()))
        return Work(
            model,
            requests,
            reader,
            long_replies=bool(self.recipe.prompt.reply_limit),
            advise=self.advise,
            reader_id=self.reader_id(
                stated=bool(self.recipe.prompt.ask_probability), opening=self.prompt.opening
            ),
        )

    def parse(self, reply: Reply) -> ParsedReply:
        return self.reader.read(reply)

    def read(self, rows: Rows, demos: Demos, replies: Sequence[Reply | None]) -> Answers:
        parsed = [self.parsed(reply) if reply else None for reply in replies]
        pairs = [(reply, one) for reply, one in zip(replies, parsed, strict=True) if reply and one]
        decisions = self.decisions_from(parsed)
        return Answers(
            decisions,
            [reply.text if reply else "" for reply in replies],
            frozenset(one.source for _, one in pairs if one.source and one.score is not None),
            cut_off=sum(r.finish == "length" and one.status == "unparsed" for r, one in pairs),
            empty=sum(is_empty(reply) for reply, _ in pairs),
            unread=self.unread_in(replies, decisions),
        )


def _prepared(model: LanguageModel, download: bool) -> LanguageModel:
    return model.prepared(download=download)


def _examples(pool: Rows, ids: tuple[int, ...], words: tuple[str, ...]) -> dict[int, Example]:
    rows = pool.with_ids(ids)
    truth = rows.truth if words else None
    labels = rows.label.tolist() if truth is None else list(map(words.index, truth))
    return dict(zip(ids, zip(rows.texts(), labels, strict=True), strict=True))
