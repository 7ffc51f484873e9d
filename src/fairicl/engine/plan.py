"""What a sweep still has to ask: each distinct request once, grouped by model and by row."""

from array import array
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from fairicl.engine.jobs import BatchJobs
from fairicl.errors import UsageError
from fairicl.messages import Reply, Request
from fairicl.models.base import HostedModel, LanguageModel
from fairicl.readers import ReplyReader
from fairicl.store import Store

_TOKENS_AROUND_MESSAGE = 8
_TOKENS_AROUND_PROMPT = 32


def most_tokens(request: Request) -> int:
    """No tokenizer makes more than one token of a byte; chat templates add a few."""
    return _TOKENS_AROUND_PROMPT + sum(
        _TOKENS_AROUND_MESSAGE
        + (len(text) if text.isascii() else len(text.encode("utf-8", "surrogatepass")))
        for _, text in request.messages
    )


class _Survey(NamedTuple):
    keys: list[str]
    families: Sequence[int]
    sizes: Sequence[int]
    tails: Sequence[int]


class Work:
    """One run's requests to one model. `requests` may render each item when it is indexed."""

    def __init__(
        self,
        model: LanguageModel,
        requests: Sequence[Request],
        reader: ReplyReader | None = None,
        *,
        long_replies: bool = False,
        advise: Callable[[Sequence[Reply]], str] | None = None,
        reader_id: str = "",
    ) -> None:
        self.model = model
        self.requests = requests
        self.reader = reader
        """The run's own. Without one, a reply is read for its request's labels."""
        self.long_replies = long_replies
        """Whether a reply may be any text, and not only a label."""
        self.advise = advise
        """What to tell the user about replies that the reader could not read."""
        self.reader_id = reader_id
        """Names how the replies are read, so that an export's readings can answer the requests."""

    @property
    def keys(self) -> list[str]:
        return self._survey.keys

    @property
    def sizes(self) -> Sequence[int]:
        """The most tokens that each prompt can have."""
        return self._survey.sizes

    def use_former_address(self, store: Store) -> None:
        """Keep to answers that were bought before the gateway's variable was followed, if they
        are all there. The two addresses are never mixed."""
        former = self.model.at_former_address() if isinstance(self.model, HostedModel) else None
        if former is None or not self.requests:
            return
        if not store.stored([former.key(self.requests[0])], self.reader_id):
            return
        earlier = Work(former, self.requests, reader_id=self.reader_id)
        if earlier._is_stored(store) and not self._is_stored(store):
            self.model, self._survey = former, earlier._survey

    def _is_stored(self, store: Store) -> bool:
        return store.stored(self.keys, self.reader_id).issuperset(self.keys)

    @cached_property
    def _survey(self) -> _Survey:
        """All that planning and pricing need, from one rendering of each request."""
        keys, families, sizes, tails = [], array("Q"), array("Q"), array("Q")
        for position in range(len(self.requests)):
            request = self.requests[position]
            keys.append(self.model.key(request))
            families.append(int(request.family[:16], 16))
            sizes.append(most_tokens(request))
            tails.append(request.tail)
        return _Survey(keys, families, sizes, tails)


class Item(NamedTuple):
    """Where a request can be found. It holds no prompt."""

    key: str
    work: Work
    position: int

    def render(self) -> Request:
        return self.work.requests[self.position]

    @property
    def size(self) -> int:
        """The most tokens that the prompt can have."""
        return self.work.sizes[self.position]

    @property
    def shared(self) -> float:
        """The part of the prompt that comes before the rule."""
        return max(0.0, 1 - self.work._survey.tails[self.position] / self.size)


Family = list[Item]


@dataclass
class ModelPlan:
    model: LanguageModel
    requests: int = 0
    distinct: int = 0
    stored: int = 0
    submitted: int = 0
    """Pending requests that are in a batch job already."""
    families: list[Family] = field(default_factory=list, repr=False)
    """The pending requests. Those in one family differ only in their rule."""

    @property
    def pending(self) -> int:
        return self.distinct - self.stored

    def items(self) -> Iterator[Item]:
        return (item for family in self.families for item in family)


class Plan:
    """Models with one fingerprint are one model, run with the settings of the first."""

    def __init__(self, works: Sequence[Work], store: Store, skip: Collection[str] = ()) -> None:
        """The keys in `skip` are not asked."""
        by_model: dict[str, list[Work]] = {}
        for work in works:
            work.use_former_address(store)
            by_model.setdefault(work.model.fingerprint, []).append(work)
        self.store = store
        self.models = [_plan_model(same, store, skip) for same in by_model.values()]

    @property
    def pending(self) -> int:
        return sum(part.pending for part in self.models)

    def check_ready(self) -> None:
        for part in self.models:
            if part.pending:
                part.model.check_ready()

    def check_windows(self) -> None:
        for part in self.models:
            model = part.model
            for rank, item in enumerate(sorted(part.items(), key=lambda item: -item.size)):
                if rank and _surely_fits(model, item):
                    break
                model.check_window(item.render())

    def check_prices(self) -> None:
        """A budget cannot hold for a model whose price is unknown."""
        for part in self.models:
            if part.pending and isinstance(part.model, HostedModel) and part.model.price is None:
                raise UsageError(
                    f"budget_usd needs the price of {part.model.id}, which is not known. Give it "
                    "in dollars per million tokens, as in model.price.input=0.5 "
                    "model.price.output=1.5, or leave budget_usd out."
                )


def _surely_fits(model: LanguageModel, item: Item) -> bool:
    if not isinstance(model, HostedModel):
        return False
    return model.window is None or item.size + model.added_tokens + model.max_tokens <= model.window


def _plan_model(works: list[Work], store: Store, skip: Collection[str]) -> ModelPlan:
    # A reading answers a request for one reader only, so each reader's keys are looked up.
    seen: dict[str, set[str]] = {}
    pending: set[str] = set()
    families: dict[int, Family] = {}
    part = ModelPlan(works[0].model)
    for work in works:
        looked_up = seen.setdefault(work.reader_id, set())
        new = {key: position for position, key in enumerate(work.keys) if key not in looked_up}
        stored = store.stored(new, work.reader_id) | (new.keys() & skip)
        looked_up.update(new)
        part.requests += len(work.keys)
        for key, position in new.items():
            if key not in stored and key not in pending:
                pending.add(key)
                family = work._survey.families[position]
                families.setdefault(family, []).append(Item(key, work, position))
    part.distinct = len(set().union(*seen.values()))
    part.stored = part.distinct - len(pending)
    part.families = list(families.values())
    if jobs := BatchJobs(store, part.model.fingerprint).keys():
        in_jobs = frozenset().union(*jobs.values())
        part.submitted = sum(item.key in in_jobs for item in part.items())
    return part
