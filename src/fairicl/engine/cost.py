"""Estimates what a plan will cost, before any request is sent."""

import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

from fairicl.engine.plan import Family, ModelPlan, PendingRequest, Plan
from fairicl.messages import Usage
from fairicl.models.base import HostedModel, Price

SAMPLE_SIZE = 200
"""The most prompts of one model whose tokens are counted. The rest are estimated by length."""
REPLY_TOKENS = 10
"""The assumed length of a reply that is a label, with room for a stated probability."""
LONG_REPLY_TOKENS = 200
"""The assumed length of a reply that may be any text, such as JSON with a reason in it."""
_CACHE_BLOCK_TOKENS = 128

TokenCounter = Callable[[PendingRequest], float]


@dataclass(frozen=True, kw_only=True)
class CostLine:
    """The estimate for one model or embedder. Tokens and dollars cover only what is not stored.

    A price is None if it is unknown, or if the provider does not offer that way to pay.

    Attributes:
        name: The config's name for the model.
        model_id: The provider's id for the model.
        requests: The number of distinct requests, including the stored ones.
        stored: How many of those have a stored answer.
        input_tokens: The tokens in the prompts.
        output_tokens: The expected tokens in the replies.
        usd_list: The price of direct calls, with no discount.
        usd_cached: The price of direct calls, less what the prefix cache saves.
        usd_batch: The price through the batch service.
        hosted: Whether a provider is called. A local model costs nothing.
        submitted: How many requests are in a batch job already. They are priced here, since their
            bill is still to come.
        sampled: Whether tokens were counted for only a sample of the prompts.
        usd_replies: Where replies may be any text: the saving if all of them are short, and the
            extra cost if all reach the token limit.
    """

    name: str
    model_id: str
    requests: int
    stored: int
    input_tokens: int
    output_tokens: int = 0
    usd_list: float | None = None
    usd_cached: float | None = None
    usd_batch: float | None = None
    hosted: bool = True
    submitted: int = 0
    sampled: bool = False
    usd_replies: tuple[float, float] | None = None

    def usd(self, *, batch: bool = False) -> float | None:
        """Return the expected bill, with or without `batch=true`, or None if it is unknown."""
        if not self.hosted or self.requests == self.stored:
            return 0.0
        direct = self.usd_list if self.usd_cached is None else self.usd_cached
        if direct is None or self.usd_batch is None:
            return direct
        batched_share = 1 if batch else self.submitted / (self.requests - self.stored)
        return batched_share * self.usd_batch + (1 - batched_share) * direct

    def spread(self, *, batch: bool = False) -> tuple[float, float]:
        """Return how far below and how far above `usd` the replies' lengths may put the bill."""
        below, above = self.usd_replies or (0.0, 0.0)
        rate = 0.5 if batch and self.usd_batch is not None else 1.0
        return below * rate, above * rate


@dataclass(frozen=True)
class CostEstimate:
    """The estimate for a whole plan: one line for each model, and whether `batch=true` is set."""

    lines: list[CostLine]
    batch: bool = False

    @property
    def usd(self) -> float | None:
        """Return the expected bill for all the models, or None if any needed price is unknown."""
        amounts = [line.usd(batch=self.batch) for line in self.lines]
        return None if None in amounts else sum(amount or 0.0 for amount in amounts)

    @property
    def spread(self) -> tuple[float, float]:
        """Return how far below and how far above `usd` the replies' lengths may put the bill."""
        spreads = [line.spread(batch=self.batch) for line in self.lines]
        return sum(below for below, _ in spreads), sum(above for _, above in spreads)


def estimate(plan: Plan, *, batch: bool = False) -> CostEstimate:
    """Estimate the cost of the plan's pending requests. This makes no call and needs no API key."""
    return CostEstimate([cost_line(model_plan) for model_plan in plan.models], batch)


def most_usd(model: HostedModel, prompt_tokens: int, *, batch: bool = False) -> float:
    """Return the most that one call can cost, or 0 if the model's price is unknown.

    That assumes the longest allowed reply, and the dearer of a plain prompt and a cache write.
    """
    if model.price is None:
        return 0.0
    prompt_tokens += model.added_tokens
    usages = (
        Usage(prompt_tokens, cache_write_tokens=written, output_tokens=model.max_tokens)
        for written in (0, prompt_tokens)
    )
    return max(model.price.of(usage, batch=batch) for usage in usages)


def least_to_start(plan: Plan, *, batch: bool = False) -> float:
    """Return the smallest budget under which every hosted model can make its cheapest call."""
    least = 0.0
    for model_plan in plan.models:
        model = model_plan.model
        if isinstance(model, HostedModel) and model_plan.pending > model_plan.submitted:
            shortest = min(request.token_bound for request in model_plan.items())
            least = max(least, most_usd(model, shortest, batch=batch and offers_batch(model)))
    return least


def can_cache(model: HostedModel, prefix_tokens: float) -> bool:
    """Return whether the model's provider caches a prefix of this length."""
    return model.cache_min_tokens is not None and prefix_tokens >= model.cache_min_tokens


def offers_batch(model: HostedModel) -> bool:
    """Return whether the model's class has a batch service.

    The service is not built to find out, since that would import the provider's SDK.
    """
    return type(model).batch_service is not HostedModel.batch_service


def cost_line(model_plan: ModelPlan) -> CostLine:
    """Estimate the tokens and the price of one model's pending requests."""
    model = model_plan.model
    count_tokens = _token_counter(model_plan)
    line = CostLine(
        name=model.name,
        model_id=model.id,
        requests=model_plan.distinct,
        stored=model_plan.stored,
        input_tokens=round(sum(map(count_tokens, model_plan.items()))),
        hosted=isinstance(model, HostedModel),
        submitted=model_plan.submitted,
        sampled=model_plan.pending > SAMPLE_SIZE,
    )
    if not isinstance(model, HostedModel):
        return replace(line, usd_list=0.0, usd_cached=0.0)
    line = replace(line, output_tokens=_expected_reply_tokens(model, model_plan.items()))
    if model.price is None:
        return line
    return _with_prices(line, model, model.price, model_plan.families, count_tokens)


def _with_prices(
    line: CostLine,
    model: HostedModel,
    price: Price,
    families: list[Family],
    count_tokens: TokenCounter,
) -> CostLine:
    """Return the line with the price of these families under each way of paying."""
    usd_list = usd_cached = usd_batch = 0.0
    usd_per_reply_token = 0.0  # This is the cost of one more token in every long reply.
    has_long_replies = False
    for prompt_tokens, tier in _group_by_price_tier(families, price, count_tokens).items():
        cost_of = partial(price.of, prompt_tokens=prompt_tokens)
        requests = [request for family in tier for request in family]
        usage = Usage(
            input_tokens=round(sum(map(count_tokens, requests))),
            output_tokens=_expected_reply_tokens(model, requests),
        )
        usd_list += cost_of(usage)
        usd_cached += cost_of(usage + _cache_usage(tier, model, count_tokens))
        usd_batch += cost_of(usage, batch=True)
        long_replies = sum(request.work.long_replies for request in requests)
        usd_per_reply_token += cost_of(Usage(output_tokens=long_replies))
        has_long_replies = has_long_replies or long_replies > 0

    usd_replies = None
    if has_long_replies:
        short, long = _reply_lengths(model)
        usd_replies = (
            usd_per_reply_token * (long - short),
            usd_per_reply_token * (model.max_tokens - long),
        )
    return replace(
        line,
        usd_list=usd_list,
        usd_cached=usd_cached,
        usd_batch=usd_batch if offers_batch(model) else None,
        usd_replies=usd_replies,
    )


def _reply_lengths(model: HostedModel) -> tuple[int, int]:
    """Return the assumed tokens in a label and in a reply of any text, within the model's limit."""
    return min(REPLY_TOKENS, model.max_tokens), min(LONG_REPLY_TOKENS, model.max_tokens)


def _expected_reply_tokens(model: HostedModel, requests: Iterable[PendingRequest]) -> int:
    """Return the assumed total of tokens in the replies to these requests."""
    short, long = _reply_lengths(model)
    return sum(long if request.work.long_replies else short for request in requests)


def _token_counter(model_plan: ModelPlan) -> TokenCounter:
    """Return a function that gives a pending prompt's tokens.

    The tokens of a seeded sample are counted. The others are estimated from the prompt's length.
    """
    sample = list(model_plan.items())
    if len(sample) > SAMPLE_SIZE:
        sample = random.Random(0).sample(sample, SAMPLE_SIZE)
    counts = {request.key: model_plan.model.count_tokens(request.render()) for request in sample}
    ratio = sum(counts.values()) / max(1, sum(request.token_bound for request in sample))
    return lambda request: counts.get(request.key, ratio * request.token_bound)


def _group_by_price_tier(
    families: list[Family], price: Price, count_tokens: TokenCounter
) -> dict[int, list[Family]]:
    """Group the families by the long-context tier of their longest prompt.

    Each group is under the smallest number of prompt tokens that is charged at that tier.
    """
    if not price.long_context:
        return {0: families}
    tier_starts = [0, *(tier.above + 1 for tier in price.long_context)]
    groups: dict[int, list[Family]] = {}
    for family in families:
        longest = max(map(count_tokens, family))
        tier_start = max(start for start in tier_starts if start <= longest)
        groups.setdefault(tier_start, []).append(family)
    return groups


def _cache_usage(families: list[Family], model: HostedModel, count_tokens: TokenCounter) -> Usage:
    """Estimate the tokens that are written to the provider's cache, and read from it.

    The first request of a family writes the shared prefix, and each of the others reads it.
    """
    # A cache that charges for writes ends at our breakpoint. The others keep only whole blocks.
    charges_for_writes = model.price and model.price.cache_write is not None
    block = 1 if charges_for_writes else _CACHE_BLOCK_TOKENS
    read = written = 0
    for first, *others in families:
        prefix = int(count_tokens(first) * first.prefix_share)
        if others and can_cache(model, prefix):
            read += len(others) * (prefix - prefix % block)
            written += prefix
    return Usage(cached_tokens=read, cache_write_tokens=written)
