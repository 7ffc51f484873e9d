"""The price before the bill."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from fairicl.engine.plan import Family, Item, ModelPlan, Plan
from fairicl.messages import Usage
from fairicl.models.base import HostedModel, Price

SAMPLE = 200
REPLY_TOKENS = 10
"""A label, with room for a stated probability."""
LONG_REPLY_TOKENS = 200
"""A guess at a reply of any text: some JSON with a reason in it."""
_CACHE_BLOCK = 128


@dataclass(frozen=True, kw_only=True)
class CostLine:
    """Tokens and dollars are for what is still to buy. None is unknown, or not offered."""

    name: str
    model_id: str
    requests: int
    """Distinct ones, the stored included."""
    stored: int
    input_tokens: int
    output_tokens: int = 0
    usd_list: float | None = None
    usd_cached: float | None = None
    usd_batch: float | None = None
    hosted: bool = True
    submitted: int = 0
    """Requests in a batch job already. They are priced here, since their bill is still to come."""
    sampled: bool = False
    """Tokens were counted for a sample of the prompts, and scaled to the rest by length."""
    usd_replies: tuple[float, float] | None = None
    """Where replies may be any text: the saving if all are short, and the extra at the limit."""

    def usd(self, *, batch: bool = False) -> float | None:
        """What is expected to be paid."""
        if not self.hosted or self.requests == self.stored:
            return 0.0
        direct = self.usd_list if self.usd_cached is None else self.usd_cached
        if direct is None or self.usd_batch is None:
            return direct
        batched = 1 if batch else self.submitted / (self.requests - self.stored)
        return batched * self.usd_batch + (1 - batched) * direct

    def spread(self, *, batch: bool = False) -> tuple[float, float]:
        """What the replies' length may take off `usd`, and add to it."""
        less, more = self.usd_replies or (0.0, 0.0)
        rate = 0.5 if batch and self.usd_batch is not None else 1.0
        return less * rate, more * rate


@dataclass(frozen=True)
class CostEstimate:
    lines: list[CostLine]
    batch: bool = False

    @property
    def usd(self) -> float | None:
        """What is expected to be paid; None if a hosted price is unknown."""
        amounts = [line.usd(batch=self.batch) for line in self.lines]
        return None if None in amounts else sum(amount or 0.0 for amount in amounts)

    @property
    def spread(self) -> tuple[float, float]:
        """How far below and above `usd` the bill may be, where replies may have any length."""
        each = [line.spread(batch=self.batch) for line in self.lines]
        return sum(less for less, _ in each), sum(more for _, more in each)


def estimate(plan: Plan, *, batch: bool = False) -> CostEstimate:
    """Makes no call and needs no key."""
    return CostEstimate([cost_line(part) for part in plan.models], batch)


def most_usd(model: HostedModel, prompt_tokens: int, *, batch: bool = False) -> float:
    """The cost of a call with the longest reply, at the dearest rate for its prompt."""
    if model.price is None:
        return 0.0
    prompt_tokens += model.added_tokens
    return max(
        model.price.of(Usage(prompt_tokens, 0, written, model.max_tokens), batch=batch)
        for written in (0, prompt_tokens)
    )


def least_to_start(plan: Plan, *, batch: bool = False) -> float:
    """The smallest budget under which every hosted model can make a call."""
    amounts = [
        most_usd(
            model, min(item.size for item in part.items()), batch=batch and offers_batch(model)
        )
        for part in plan.models
        if isinstance(model := part.model, HostedModel) and part.pending > part.submitted
    ]
    return max(amounts, default=0.0)


def can_cache(model: HostedModel, prefix_tokens: float) -> bool:
    return model.cache_min_tokens is not None and prefix_tokens >= model.cache_min_tokens


def offers_batch(model: HostedModel) -> bool:
    """Building the service itself would import the provider's SDK."""
    return type(model).batch_service is not HostedModel.batch_service


def cost_line(part: ModelPlan) -> CostLine:
    model = part.model
    tokens = _token_counter(part)
    prompt = round(sum(map(tokens, part.items())))
    hosted = isinstance(model, HostedModel)
    output, listed, cached, batched, replies = 0, None, None, None, None
    if not isinstance(model, HostedModel):
        listed = cached = 0.0
    else:
        long = sum(item.work.long_replies for item in part.items())
        short, guess = (min(n, model.max_tokens) for n in (REPLY_TOKENS, LONG_REPLY_TOKENS))
        output = (part.pending - long) * short + long * guess
        if model.price is not None:
            listed = cached = half = each = 0.0
            for length, families in _by_rate(part.families, model.price, tokens).items():
                cost = partial(model.price.of, prompt_tokens=length)
                items = [item for family in families for item in family]
                n_long = sum(item.work.long_replies for item in items)
                plain = Usage(
                    round(sum(map(tokens, items))),
                    output_tokens=(len(items) - n_long) * short + n_long * guess,
                )
                listed += cost(plain)
                cached += cost(plain + _cache_use(families, model, tokens))
                half += cost(plain, batch=True)
                each += cost(Usage(output_tokens=n_long))
            replies = (each * (guess - short), each * (model.max_tokens - guess)) if long else None
            batched = half if offers_batch(model) else None
    return CostLine(
        name=model.name,
        model_id=model.id,
        requests=part.distinct,
        stored=part.stored,
        input_tokens=prompt,
        output_tokens=output,
        usd_list=listed,
        usd_cached=cached,
        usd_batch=batched,
        hosted=hosted,
        submitted=part.submitted,
        sampled=part.pending > SAMPLE,
        usd_replies=replies,
    )


def _token_counter(part: ModelPlan) -> Callable[[Item], float]:
    items = list(part.items())
    sample = items if len(items) <= SAMPLE else random.Random(0).sample(items, SAMPLE)
    counted = {item.key: part.model.count_tokens(item.render()) for item in sample}
    rate = sum(counted.values()) / max(1, sum(item.size for item in sample))
    return lambda item: counted.get(item.key, rate * item.size)


def _by_rate(
    families: list[Family], price: Price, tokens: Callable[[Item], float]
) -> dict[int, list[Family]]:
    """Group families by the rates that they pay, under the shortest prompt that pays those."""
    if not price.long_context:
        return {0: families}
    starts = [0, *(tier.above + 1 for tier in price.long_context)]
    groups: dict[int, list[Family]] = {}
    for family in families:
        longest = max(map(tokens, family))
        groups.setdefault(max(start for start in starts if start <= longest), []).append(family)
    return groups


def _cache_use(
    families: list[Family], model: HostedModel, tokens: Callable[[Item], float]
) -> Usage:
    """Tokens read from the provider's cache, and written to it."""
    # A cache that charges for writes ends at our breakpoint; the others keep whole blocks.
    block = 1 if model.price and model.price.cache_write is not None else _CACHE_BLOCK
    read = written = 0
    for first, *siblings in families:
        prefix = int(tokens(first) * first.shared)
        if siblings and can_cache(model, prefix):
            read += len(siblings) * (prefix - prefix % block)
            written += prefix
    return Usage(cached_tokens=read, cache_write_tokens=written)
