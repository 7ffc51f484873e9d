"""Rows put to a scorer, and what the store then says about them."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from fairicl.data.rows import Rows
from fairicl.engine import Work
from fairicl.errors import FairiclError, RunError
from fairicl.messages import LazyRequests, Request, Usage
from fairicl.models.base import LanguageModel
from fairicl.models.baselines import Baseline
from fairicl.models.local import LocalModel
from fairicl.pipeline.scorer import Demos, Scorer
from fairicl.prompts.replies import is_cut_off, read_reply
from fairicl.store.maintenance import is_empty

T = TypeVar("T")


class Requests(LazyRequests):
    def __init__(self, scorer: Scorer, rows: Rows, demos: Demos) -> None:
        self._prompt = scorer.prompt
        self._texts = scorer.texts(rows)
        self._demos = demos
        self._examples = scorer.examples(demos)

    def __len__(self) -> int:
        return len(self._texts)

    def make(self, position: int) -> Request:
        examples = [self._examples[i] for i in self._demos[position]]
        return self._prompt.request(self._texts[position], examples)


class Receipt(NamedTuple):
    usage: Usage
    cost_usd: float | None
    served_model: str


@dataclass(frozen=True)
class Answers:
    status: NDArray[np.object_]
    positive: NDArray[np.bool_]
    """Meaningless unless the status is `ok`."""
    score: NDArray[np.float64]
    reply: list[str]
    sources: frozenset[str]
    receipts: dict[str, Receipt] = field(default_factory=dict)
    cut_off: int = 0
    """Replies that reached the token limit with no label."""
    empty: int = 0
    """Replies that ended normally with nothing in them."""


@dataclass(eq=False)
class Question:
    scorer: Scorer
    rows: Rows
    anchors: Rows
    """The rows that demonstrations are chosen for: `rows`, unless they are being held fixed."""
    failure: FairiclError | None = None
    """Why some answers are missing."""
    final: bool = False
    """The provider rejected those requests, so a rerun would lack the same ones."""

    @property
    def needs_embeddings(self) -> bool:
        source = self.scorer.demonstrator
        if source is None or "demos" in vars(self):
            return False
        return not self.scorer.bench.once(
            lambda: source.is_free(self.anchors), "free", source, self.anchors
        )

    @property
    def has_answers(self) -> bool:
        """Whether a failure left anything to score."""
        return self.failure is None or bool(self.receipts)

    @property
    def receipts(self) -> dict[str, Receipt]:
        asked = "demos" in vars(self) and self.work is not None
        return self.answers.receipts if asked else {}

    @cached_property
    def demos(self) -> Demos:
        return self.scorer.demos(self.anchors)

    @cached_property
    def work(self) -> Work | None:
        """None for a baseline, which asks nobody."""
        return self._work(self.demos)

    def sketch(self) -> Work | None:
        """The work to price, with stand-in demonstrations where the real ones would cost money."""
        source = self.scorer.demonstrator
        if source is None or not self.needs_embeddings:
            return self.work
        bench = self.scorer.bench
        return self._work(
            bench.once(lambda: source.stand_ins(self.anchors), "sketch", source, self.anchors)
        )

    def _work(self, demos: Demos) -> Work | None:
        model = self.scorer.recipe.model
        if not isinstance(model, LanguageModel):
            return None
        if isinstance(model, LocalModel):
            bench = self.scorer.bench
            download = not (bench.spending.offline or bench.spending.dry_run)
            model = bench.once(partial(model.prepared, download=download), "prepared", model)
        return Work(model, Requests(self.scorer, self.rows, demos))

    @cached_property
    def answers(self) -> Answers:
        scorer, count = self.scorer, len(self.rows)
        if isinstance(model := scorer.recipe.model, Baseline):
            score = scorer.baseline(model)(self.rows, self.demos)
            status = np.where(np.isnan(score), "unparsed", "ok").astype(object)
            return Answers(status, score > 0.5, score, [""] * count, frozenset([model.name]))
        assert self.work is not None
        keys = self.work.keys
        replies = scorer.bench.store.replies(keys)
        status = np.full(count, "error", dtype=object)
        positive, score = np.zeros(count, dtype=bool), np.full(count, np.nan)
        texts, sources = [""] * count, set[str]()
        stated = bool(scorer.recipe.prompt.ask_probability)
        for at, key in enumerate(keys):
            if reply := replies.get(key):
                reading = read_reply(reply, scorer.task.answers, stated=stated)
                status[at], positive[at], texts[at] = (
                    reading.status,
                    bool(reading.positive),
                    reply.text,
                )
                if reading.score is not None and reading.source:
                    score[at] = reading.score
                    sources.add(reading.source)
        receipts = {k: Receipt(r.usage, r.cost_usd, r.served_model) for k, r in replies.items()}
        cut_off = sum(is_cut_off(reply, scorer.task.answers) for reply in replies.values())
        empty = sum(map(is_empty, replies.values()))
        return Answers(status, positive, score, texts, frozenset(sources), receipts, cut_off, empty)


def ask(scorer: Scorer, rows: Rows, anchors: Rows | None = None) -> Question:
    """The same question is the same object, so that its keys are worked out once."""
    anchors = rows if anchors is None else anchors
    return scorer.bench.once(lambda: Question(scorer, rows, anchors), "ask", scorer, rows, anchors)


def require(questions: Sequence[Question]) -> None:
    """Nothing is fitted on part of its answers: a rerun would then decide otherwise."""
    for question in questions:
        if question.failure and not (question.final and question.has_answers):
            raise RunError(str(question.failure))


class Stage(NamedTuple):
    now: list[Question]
    """Answered before the job goes on."""
    later: list[Question]
    """Only priced: they stand in for questions that depend on these answers."""


Steps = Generator[Stage, None, T]
"""A job that pauses whenever it needs answers, so that a sweep can buy all its jobs' at once."""
