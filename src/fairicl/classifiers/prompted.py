"""A language model behind a prompt, with a reader for its replies."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from fairicl.classifiers.examples import Demos
from fairicl.classifiers.query import Answers
from fairicl.classifiers.unmitigated import GroupRoute, ModelClassifier
from fairicl.config.schema import Recipe
from fairicl.data.rows import Rows
from fairicl.engine import Work
from fairicl.messages import LazyRequests, Reply, Request
from fairicl.models.base import LanguageModel
from fairicl.prompts.template import Example, Prompt, Values
from fairicl.readers import ReplyReader
from fairicl.store.maintenance import is_empty


@dataclass(frozen=True)
class Requests(LazyRequests):
    prompt: Prompt
    texts: Sequence[Values]
    demos: Demos
    examples: dict[int, Example]

    def __len__(self) -> int:
        return len(self.texts)

    def make(self, position: int) -> Request:
        examples = [self.examples[i] for i in self.demos[position]]
        return self.prompt.request(self.texts[position], examples)


class PromptedClassifier(ModelClassifier):
    @classmethod
    def routes(cls, recipe: Recipe) -> tuple[GroupRoute, ...]:
        # Even a fixed set of demonstrations leaves out a row's own copy.
        return ("prompt", "retrieval") if recipe.shots else ("prompt",)

    @cached_property
    def prompt(self) -> Prompt:
        recipe = self.recipe
        rule = recipe.fairness.rule(recipe.rule)
        return Prompt(self.task, recipe.prompt, rule, stated=bool(recipe.prompt.ask_probability))

    @cached_property
    def reader(self) -> ReplyReader:
        return self.recipe.reply.reader(
            self.outcome, stated=bool(self.recipe.prompt.ask_probability)
        )

    def work(self, rows: Rows, demos: Demos) -> Work:
        shared = self.context.shared
        model = shared(
            _prepared, cast(LanguageModel, self.recipe.model), not self.context.spending.free
        )
        ids = np.unique(np.fromiter((i for row in demos for i in row), dtype=np.int64))
        examples = shared(_examples, self.pool, tuple(ids.tolist()))
        return Work(model, Requests(self.prompt, shared(Rows.texts, rows), demos, examples))

    def read(self, rows: Rows, demos: Demos, replies: Sequence[Reply | None]) -> Answers:
        parsed = [self.reader.read(reply) if reply else None for reply in replies]
        pairs = [(reply, one) for reply, one in zip(replies, parsed, strict=True) if reply and one]
        return Answers(
            self.decisions_from(parsed),
            [reply.text if reply else "" for reply in replies],
            frozenset(one.source for _, one in pairs if one.source and one.score is not None),
            cut_off=sum(r.finish == "length" and one.status == "unparsed" for r, one in pairs),
            empty=sum(is_empty(reply) for reply, _ in pairs),
        )


def _prepared(model: LanguageModel, download: bool) -> LanguageModel:
    return model.prepared(download=download)


def _examples(pool: Rows, ids: tuple[int, ...]) -> dict[int, Example]:
    rows = pool.with_ids(ids)
    return dict(zip(ids, zip(rows.texts(), rows.label.tolist(), strict=True), strict=True))
