"""Rows put to a classifier's model. The steps are `prepare`, the engine's work, then `collect`."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple, Protocol, TypeVar

from fairicl.classifiers.decisions import Decisions
from fairicl.classifiers.examples import Demos, Examples, RetrievedExamples
from fairicl.data.rows import Rows
from fairicl.engine import Work
from fairicl.errors import FairiclError, RunError
from fairicl.messages import Reply, Usage
from fairicl.store import Store
from fairicl.store.readings import reading_key
from fairicl.store.schema import REPLIES, Record, decode_reply, encode_reply, make_record

T = TypeVar("T")


class Receipt(NamedTuple):
    usage: Usage
    cost_usd: float | None
    served_model: str
    day: date | None = None
    """When the answer was given, if that is known."""


@dataclass(frozen=True)
class Answers:
    decisions: Decisions
    replies: list[str]
    score_sources: frozenset[str] = frozenset()
    cut_off: int = 0
    """Replies that reached the token limit with no answer."""
    empty: int = 0
    """Replies that ended normally with nothing in them."""
    unread: str = ""
    """Where many replies could not be read: some of them, and what would read them."""


class Answerer(Protocol):
    @property
    def examples(self) -> Examples: ...

    def work(self, rows: Rows, demos: Demos) -> Work | None:
        """A request for each row, or None if no model is asked."""

    def read(self, rows: Rows, demos: Demos, replies: Sequence[Reply | None]) -> Answers: ...

    def trimmed(self, reply: Reply) -> Reply:
        """The reply with only the part that `read` uses."""


@dataclass(eq=False)
class Query:
    answerer: Answerer
    rows: Rows
    anchors: Rows
    """The rows that demonstrations are chosen for: `rows`, unless they are being held fixed."""
    demos: Demos | None = None
    work: Work | None = None
    receipts: dict[str, Receipt] = field(default_factory=dict)
    failure: FairiclError | None = None
    """Why some answers are missing."""
    final: bool = False
    """The provider rejected those requests, so a rerun would lack the same ones."""
    row_errors: Mapping[str, str] = field(default_factory=dict)
    """By key: errors that are their own row's result, and do not stop the run."""
    _answers: Answers | None = None

    @property
    def needs_embeddings(self) -> bool:
        return self.demos is None and not self.answerer.examples.is_free(self.anchors)

    @property
    def retrieval(self) -> RetrievedExamples | None:
        examples = self.answerer.examples
        return examples if isinstance(examples, RetrievedExamples) else None

    def prepare(self) -> Work | None:
        """Choose the demonstrations, which may buy embeddings, and make the requests."""
        if self.demos is None:
            demos = self.answerer.examples.choose(self.anchors)
            self.demos, self.work = demos, self.answerer.work(self.rows, demos)
        return self.work

    def sketch(self) -> Work | None:
        """The work to price, with stand-in demonstrations where the real ones would cost money."""
        if not self.needs_embeddings:
            return self.prepare()
        return self.answerer.work(self.rows, self.answerer.examples.stand_ins(self.anchors))

    def collect(self, store: Store) -> None:
        """Read whatever the store now holds."""
        keys = self.work.keys if self.work else []
        if self.demos is None or (self._answers and len(self.receipts) == len(set(keys))):
            return
        replies, self.receipts = {}, {}
        for key, record in store.answers(keys, self.work.reader_id if self.work else ""):
            replies[key] = reply = decode_reply(record.body)
            self.receipts[key] = Receipt(
                reply.usage, reply.cost_usd, reply.served_model, record.day
            )
        self._answers = self.answerer.read(self.rows, self.demos, list(map(replies.get, keys)))

    def readings(self, store: Store) -> Iterator[Record]:
        """Yield what an export keeps of each answer. With no `reader_id`, that is all of it."""
        reader_id = self.work.reader_id if self.work else ""
        for key, record in store.answers(self.receipts, reader_id):
            if reader_id and key == record.key:
                body = encode_reply(self.answerer.trimmed(decode_reply(record.body)))
                own_key = reading_key(key, reader_id)
                yield make_record(REPLIES, own_key, record.model, record.saved, body)
            else:
                yield record

    @property
    def errors(self) -> list[str]:
        """For each row, its own error, or ""."""
        keys = self.work.keys if self.work else [""] * len(self.rows)
        return [self.row_errors.get(key, "") for key in keys]

    @property
    def has_answers(self) -> bool:
        """Whether a failure left anything to score."""
        return self.failure is None or bool(self.receipts)

    @property
    def is_whole(self) -> bool:
        """Whether it has every answer that can be had."""
        return self._answers is not None and (not self.failure or (self.final and self.has_answers))

    @property
    def answers(self) -> Answers:
        assert self._answers is not None, "A query has answers only after a stage has held it."
        return self._answers


def require(queries: Sequence[Query]) -> None:
    """Nothing is fitted on part of its answers: a rerun would then decide otherwise."""
    for query in queries:
        if query.failure and not query.is_whole:
            raise RunError(str(query.failure))


@dataclass(eq=False)
class Extension:
    """Marks a stage that asks earlier queries again with more rows, which a job can do without."""

    earlier: list[Query]
    rows: int
    more: int
    granted: int = 0
    """How many more the budget covers. Unless it is all, the stage's answers must not be used."""


class Stage(NamedTuple):
    now: list[Query]
    """Answered before the job goes on."""
    later: list[Query]
    """Only priced: they stand in for queries that depend on these answers."""
    extension: Extension | None = None


Steps = Generator[Stage, None, T]
"""A job that pauses whenever it needs answers, so that a sweep can buy all its jobs' at once."""
