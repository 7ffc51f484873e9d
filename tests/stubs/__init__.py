"""One loopback server that speaks every provider's protocol."""

from tests.stubs.answers import Answer, count_tokens, embed, labels_of
from tests.stubs.server import ProviderStub
from tests.stubs.state import Batches, Bill, Call, Faults

__all__ = [
    "Answer",
    "Batches",
    "Bill",
    "Call",
    "Faults",
    "ProviderStub",
    "count_tokens",
    "embed",
    "labels_of",
]
