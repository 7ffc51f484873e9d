"""OpenAI's prefix cache, as its guide and its SDK's parameter docs describe it.

Not simulated: eviction under load, and busy prefixes overflowing to machines that lack them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from tests.stubs.answers import count_tokens
from tests.stubs.state import State

MINIMUM = 1024
INCREMENT = 128
IDLE_SECONDS = 5 * 60
BREAKPOINT_SECONDS = 30 * 60
STEP = 64
"""Characters between the points at which automatic prefixes are compared."""


@dataclass
class Lookup:
    cached: int
    written: int
    marks: list[int]
    lifetime: float


class PrefixCache:
    def __init__(self, state: State):
        self.state = state
        self.expiry: dict[int, float] = {}
        self.sweep_at = 1_000_000

    def automatic(self, scope: tuple, text: str, tokens: int) -> Lookup:
        """Before GPT-5.6: any shared prefix, in whole increments, and writing is free."""
        marks, mark = [], hash(scope)
        if tokens >= MINIMUM:
            marks = [
                mark := hash((mark, text[end - STEP : end]))
                for end in range(STEP, len(text) + 1, STEP)
            ]
        now = self.state.now()
        steps = next((i for i, m in enumerate(marks) if self.expiry.get(m, 0) <= now), len(marks))
        shared = count_tokens(text[: steps * STEP]) if steps else 0
        cached = shared // INCREMENT * INCREMENT if shared >= MINIMUM else 0
        return Lookup(cached, 0, marks, IDLE_SECONDS)

    def at_breakpoints(self, scope: tuple, text: str, ends: Sequence[int]) -> Lookup:
        """From GPT-5.6: only prefixes that end at a breakpoint, and writing is charged."""
        sizes = {hash((scope, text[:end])): count_tokens(text[:end]) for end in ends[-4:]}
        sizes = {mark: size for mark, size in sizes.items() if size >= MINIMUM}
        now = self.state.now()
        cached = max((size for m, size in sizes.items() if self.expiry.get(m, 0) > now), default=0)
        written = max(sizes.values(), default=0) - cached
        return Lookup(cached, written, list(sizes), BREAKPOINT_SECONDS)

    def keep(self, lookup: Lookup) -> None:
        """Called once a request has been processed: until then its siblings miss."""
        now = self.state.now()
        lifetime = lookup.lifetime if self.state.cache_ttl is None else self.state.cache_ttl
        self.expiry.update(dict.fromkeys(lookup.marks, now + lifetime))
        if len(self.expiry) > self.sweep_at:
            self.expiry = {mark: end for mark, end in self.expiry.items() if end > now}
            self.sweep_at = 2 * len(self.expiry) + 1_000_000
