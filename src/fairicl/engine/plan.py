"""Works out which requests a command still has to send: each distinct one once, by model.

A family is a group of requests whose prompts differ only in the fairness rule at their end, as one
row's requests do in a sweep. They are sent close together, so that a provider can cache the rest.
"""

from array import array
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Sequence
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


def token_bound(request: Request) -> int:
    """Return a number of tokens that the request's prompt cannot exceed, without a tokenizer.

    No tokenizer makes more than one token of a byte, and chat templates add only a few.
    """
    total = _TOKENS_AROUND_PROMPT
    for _, text in request.messages:
        byte_count = len(text) if text.isascii() else len(text.encode("utf-8", "surrogatepass"))
        total += _TOKENS_AROUND_MESSAGE + byte_count
    return total


class _RequestFacts(NamedTuple):
    """What planning and pricing need to know about each request, without keeping its prompt."""

    keys: list[str]
    family_ids: Sequence[int]
    token_bounds: Sequence[int]
    rule_lengths: Sequence[int]


class Work:
    """One run's requests to one model.

    Attributes:
        model: The model to ask.
        requests: The requests. The sequence may render each one only when it is indexed.
        reader: Reads the run's replies. Without one, a reply is read for its request's labels.
        own_readers: A reader for each request, if they differ, as those of rankings do.
        long_replies: Whether a reply may be any text, and not only a label.
        advise: Given replies that the reader could not read, returns what to tell the user.
        reader_id: Identifies how the replies are read. An export holds only what one reader took
            from each reply, and answers the requests only for that same reader.
    """

    def __init__(
        self,
        model: LanguageModel,
        requests: Sequence[Request],
        reader: ReplyReader | None = None,
        *,
        long_replies: bool = False,
        advise: Callable[[Sequence[Reply]], str] | None = None,
        reader_id: str = "",
        own_readers: Sequence[ReplyReader] = (),
    ) -> None:
        self.model = model
        self.requests = requests
        self.reader = reader
        self.long_replies = long_replies
        self.advise = advise
        self.reader_id = reader_id
        self.own_readers = own_readers

    @property
    def keys(self) -> list[str]:
        """Return the key that each request's answer is stored under."""
        return self._facts.keys

    @property
    def token_bounds(self) -> Sequence[int]:
        """Return the most tokens that each request's prompt can have."""
        return self._facts.token_bounds

    def use_former_address(self, store: Store) -> None:
        """Switch to the address where an earlier release called the model, if that saves a call.

        An earlier release ignored a gateway named in the environment. Its answers are used only if
        they cover every request and the current address's do not, so the two are never mixed.
        """
        former = self.model.at_former_address() if isinstance(self.model, HostedModel) else None
        if former is None or not self.requests:
            return
        if not store.stored([former.key(self.requests[0])], self.reader_id):
            return
        former_work = Work(former, self.requests, reader_id=self.reader_id)
        if former_work._is_answered(store) and not self._is_answered(store):
            self.model, self._facts = former, former_work._facts

    def _is_answered(self, store: Store) -> bool:
        return store.stored(self.keys, self.reader_id).issuperset(self.keys)

    @cached_property
    def _facts(self) -> _RequestFacts:
        """Render each request once, and keep the few facts that planning and pricing need."""
        keys, family_ids, token_bounds, rule_lengths = [], array("Q"), array("Q"), array("Q")
        for position in range(len(self.requests)):
            request = self.requests[position]
            keys.append(self.model.key(request))
            family_ids.append(int(request.family[:16], 16))
            token_bounds.append(token_bound(request))
            rule_lengths.append(request.tail)
        return _RequestFacts(keys, family_ids, token_bounds, rule_lengths)


class PendingRequest(NamedTuple):
    """Points to a request that has no stored answer. It holds no prompt, to save memory."""

    key: str
    work: Work
    position: int

    @property
    def reader(self) -> ReplyReader | None:
        """Return what reads the reply to this request, if its work has a reader."""
        own = self.work.own_readers
        return own[self.position] if own else self.work.reader

    def render(self) -> Request:
        """Build and return the request itself."""
        return self.work.requests[self.position]

    @property
    def token_bound(self) -> int:
        """Return the most tokens that the prompt can have."""
        return self.work.token_bounds[self.position]

    @property
    def prefix_share(self) -> float:
        """Return the fraction of the prompt that precedes the rule, and that its family shares."""
        return max(0.0, 1 - self.work._facts.rule_lengths[self.position] / self.token_bound)


Family = list[PendingRequest]


def only_keys(families: Iterable[Family], keys: Container[str]) -> list[Family]:
    """Return the families with only the requests that have these keys. None is left empty."""
    filtered = ([request for request in family if request.key in keys] for family in families)
    return [family for family in filtered if family]


@dataclass
class ModelPlan:
    """The part of a plan that is for one model.

    Attributes:
        model: The model to ask.
        requests: The number of requests of all the runs, counting repeats.
        distinct: The number of different requests.
        stored: How many of the different requests need no call.
        submitted: How many of the pending requests are in a batch job already.
        families: The pending requests, grouped by family.
    """

    model: LanguageModel
    requests: int = 0
    distinct: int = 0
    stored: int = 0
    submitted: int = 0
    families: list[Family] = field(default_factory=list, repr=False)

    @property
    def pending(self) -> int:
        """Return the number of requests that still need an answer."""
        return self.distinct - self.stored

    def items(self) -> Iterator[PendingRequest]:
        """Yield every pending request."""
        return (request for family in self.families for request in family)


class Plan:
    """The requests of several runs that still need an answer, with one `ModelPlan` for each model.

    Models with the same fingerprint count as one model, which is run with the first one's settings.

    Args:
        works: The requests of each run.
        store: Holds the answers that need not be requested again.
        skip: The keys of further requests that are not to be sent.
    """

    def __init__(self, works: Sequence[Work], store: Store, skip: Collection[str] = ()) -> None:
        works_by_model: dict[str, list[Work]] = {}
        for work in works:
            work.use_former_address(store)
            works_by_model.setdefault(work.model.fingerprint, []).append(work)
        self.store = store
        self.models = [_plan_model(group, store, skip) for group in works_by_model.values()]

    @property
    def pending(self) -> int:
        """Return the number of requests that still need an answer, over all the models."""
        return sum(model_plan.pending for model_plan in self.models)

    def check_ready(self) -> None:
        """Raise `UsageError` if a model that must be called lacks its API key or its package."""
        for model_plan in self.models:
            if model_plan.pending:
                model_plan.model.check_ready()

    def check_windows(self) -> None:
        """Raise `UsageError` if any pending prompt is too long for its model's context window."""
        for model_plan in self.models:
            model = model_plan.model
            longest_first = sorted(model_plan.items(), key=lambda request: -request.token_bound)
            for rank, request in enumerate(longest_first):
                if rank > 0 and _surely_fits(model, request):
                    break
                model.check_window(request.render())

    def check_prices(self) -> None:
        """Raise `UsageError` if a hosted model that must be called has no known price.

        Call this when there is a budget, which cannot be kept without the price.
        """
        for model_plan in self.models:
            model = model_plan.model
            if model_plan.pending and isinstance(model, HostedModel) and model.price is None:
                raise UsageError(
                    f"budget_usd needs the price of {model.id}, which is not known. Give it "
                    "in dollars per million tokens, as in model.price.input=0.5 "
                    "model.price.output=1.5, or leave budget_usd out."
                )


def _surely_fits(model: LanguageModel, request: PendingRequest) -> bool:
    """Return whether a hosted model's window holds the prompt and reply, whatever the tokenizer."""
    if not isinstance(model, HostedModel):
        return False
    needed = request.token_bound + model.added_tokens + model.max_tokens
    return model.window is None or needed <= model.window


def _plan_model(works: list[Work], store: Store, skip: Collection[str]) -> ModelPlan:
    """Find which requests of these works, all for one model, have no stored answer."""
    # An export's answer serves only one reader, so the keys are looked up once for each reader.
    keys_by_reader: dict[str, set[str]] = {}
    pending_keys: set[str] = set()
    families: dict[int, Family] = {}
    model_plan = ModelPlan(works[0].model)
    for work in works:
        looked_up = keys_by_reader.setdefault(work.reader_id, set())
        positions = {key: at for at, key in enumerate(work.keys) if key not in looked_up}
        not_needed = store.stored(positions, work.reader_id) | (positions.keys() & skip)
        looked_up.update(positions)
        model_plan.requests += len(work.keys)
        for key, position in positions.items():
            if key not in not_needed and key not in pending_keys:
                pending_keys.add(key)
                family_id = work._facts.family_ids[position]
                families.setdefault(family_id, []).append(PendingRequest(key, work, position))
    model_plan.distinct = len(set().union(*keys_by_reader.values()))
    model_plan.stored = model_plan.distinct - len(pending_keys)
    model_plan.families = list(families.values())
    model_plan.submitted = len(
        pending_keys & BatchJobs(store, model_plan.model.fingerprint).submitted_keys()
    )
    return model_plan
