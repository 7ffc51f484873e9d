"""Defines the queries that ask a classifier's model about rows, and the stages that hold them.

A query goes through three steps. `Query.prepare` makes its requests, the engine answers them into
the store, and `Query.collect` reads the answers back as decisions.
"""

from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple, Protocol, TypeVar

from fairicl.classifiers.decisions import Decisions
from fairicl.classifiers.examples import DemonstrationSource, Demos, RetrievedExamples
from fairicl.data.rows import Rows
from fairicl.engine import Work
from fairicl.errors import FairiclError, RunError
from fairicl.messages import Reply, Usage
from fairicl.notices import Notice
from fairicl.store import Store
from fairicl.store.readings import reading_key
from fairicl.store.schema import REPLIES, Record, decode_reply, encode_reply, make_record

T = TypeVar("T")


class Receipt(NamedTuple):
    """Records what one answer cost, and which model gave it."""

    usage: Usage
    cost_usd: float | None
    served_model: str
    day: date | None = None
    """When the answer was given, if that is known."""


@dataclass(frozen=True)
class Answers:
    """Holds the decisions that were read from a query's replies, and counts the unusable ones."""

    decisions: Decisions
    replies: list[str]
    """The text of each row's reply, or "" if it has none."""
    score_sources: frozenset[str] = frozenset()
    """Where the scores came from, such as "logprobs" or the name of a baseline."""
    cut_off: int = 0
    """The number of replies that reached the token limit with no answer."""
    empty: int = 0
    """The number of replies that ended normally with nothing in them."""
    unread: Notice | None = None
    """A warning if many replies could not be read. It quotes some, and suggests a setting."""


class Answerer(Protocol):
    """Makes a query's requests and reads its replies. `ModelClassifier` implements this."""

    @property
    def examples(self) -> DemonstrationSource:
        """Return what chooses the demonstrations."""

    def work(self, rows: Rows, demos: Demos) -> Work | None:
        """Return a request for each row, or None if no model is asked."""

    def read(self, rows: Rows, demos: Demos, replies: Sequence[Reply | None]) -> Answers:
        """Turn the replies into decisions. A reply is None where the store has no answer."""

    def trimmed(self, reply: Reply, names: tuple[str, ...]) -> Reply:
        """Return the reply with only the part that `read` uses. `names` are a list's candidates."""


@dataclass(eq=False)
class Query:
    """Asks one model about some rows, and holds the requests and answers as they are made."""

    answerer: Answerer
    rows: Rows
    anchors: Rows
    """The rows that demonstrations are chosen for: `rows`, unless they are being held fixed."""
    demos: Demos | None = None
    """Each row's demonstrations. They are None until `prepare` has run."""
    work: Work | None = None
    """The requests. They are None until `prepare` has run, and if no model is asked."""
    receipts: dict[str, Receipt] = field(default_factory=dict)
    """A receipt for each answer that `collect` found, by the key of its request."""
    failure: FairiclError | None = None
    """The error that explains why some answers are missing."""
    final: bool = False
    """Whether the provider rejected the unanswered requests, so a rerun would lack them too."""
    row_errors: Mapping[str, str] = field(default_factory=dict)
    """The errors that are only their own row's result and do not stop the run, by request key."""
    _answers: Answers | None = None

    @property
    def needs_embeddings(self) -> bool:
        """Say whether `prepare` would have to embed rows to choose their demonstrations."""
        return self.demos is None and not self.answerer.examples.is_free(self.anchors)

    @property
    def retrieval(self) -> RetrievedExamples | None:
        """Return what retrieves the demonstrations, or None if they are fixed."""
        examples = self.answerer.examples
        return examples if isinstance(examples, RetrievedExamples) else None

    def prepare(self) -> Work | None:
        """Choose the demonstrations, which may pay for embeddings, and make the requests."""
        if self.demos is None:
            demos = self.answerer.examples.choose(self.anchors)
            self.demos, self.work = demos, self.answerer.work(self.rows, demos)
        return self.work

    def sketch(self) -> Work | None:
        """Return the work to price, with stand-in demonstrations if the real ones cost money."""
        if not self.needs_embeddings:
            return self.prepare()
        return self.answerer.work(self.rows, self.answerer.examples.stand_ins(self.anchors))

    def collect(self, store: Store) -> None:
        """Read the answers that the store now holds into `answers` and `receipts`."""
        keys = self.work.keys if self.work else []
        if self.demos is None or (self._answers and len(self.receipts) == len(set(keys))):
            return
        replies, self.receipts = {}, {}
        for key, record in store.answers(keys, self.work.reader_id if self.work else ""):
            reply = replies[key] = decode_reply(record.body)
            self.receipts[key] = Receipt(
                reply.usage, reply.cost_usd, reply.served_model, record.day
            )
        self._answers = self.answerer.read(self.rows, self.demos, list(map(replies.get, keys)))

    def readings(self, store: Store) -> Iterator[Record]:
        """Yield what an export keeps of each answer. With no `reader_id`, that is all of it."""
        reader_id = self.work.reader_id if self.work else ""
        names = dict(zip(self.work.keys, self.rows.candidates(), strict=True)) if self.work else {}
        for key, record in store.answers(self.receipts, reader_id):
            if reader_id and key == record.key:
                body = encode_reply(self.answerer.trimmed(decode_reply(record.body), names[key]))
                trimmed_key = reading_key(key, reader_id)
                yield make_record(REPLIES, trimmed_key, record.model, record.saved, body)
            else:
                yield record

    @property
    def errors(self) -> list[str]:
        """Return each row's own error, or "" if it had none."""
        keys = self.work.keys if self.work else [""] * len(self.rows)
        return [self.row_errors.get(key, "") for key in keys]

    @property
    def has_answers(self) -> bool:
        """Say whether there is anything to score, which a failure may have prevented."""
        return self.failure is None or bool(self.receipts)

    @property
    def is_whole(self) -> bool:
        """Say whether the query has every answer that can be had."""
        return self._answers is not None and (not self.failure or (self.final and self.has_answers))

    @property
    def answers(self) -> Answers:
        """Return what `collect` read. A job may ask only after it has yielded this query."""
        assert self._answers is not None, "A query has answers only after a stage has held it."
        return self._answers


def require(queries: Sequence[Query]) -> None:
    """Raise `RunError` if any query lacks answers that a rerun could get.

    Call this before fitting anything. If it were fitted on part of its answers, a rerun would
    make other decisions.
    """
    for query in queries:
        if query.failure and not query.is_whole:
            raise RunError(str(query.failure))


@dataclass(eq=False)
class Extension:
    """Marks a stage that repeats earlier queries with more rows, and that a job can do without."""

    earlier: list[Query]
    """The answered queries that the stage extends."""
    rows: int
    """The number of rows that have been tested so far."""
    more: int
    """The number of rows that the stage adds."""
    granted: int = 0
    """How many added rows the budget covers. Unless it is all, the answers must not be used."""


class Stage(NamedTuple):
    """Holds the queries that a job is waiting for."""

    now: list[Query]
    """These queries are answered before the job goes on."""
    later: list[Query]
    """These queries are only priced. They stand in for those that depend on these answers."""
    extension: Extension | None = None
    savings: str = ""
    """These words say what would make the job cheaper, besides fewer test rows."""


Steps = Generator[Stage, None, T]
"""A job that pauses whenever it needs answers, so that a sweep can request them all at once."""
