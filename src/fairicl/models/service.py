"""One model at one address, and the messages about it that name a cause and a fix."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from fairicl.models.access import redact
from fairicl.models.base import ModelUnavailable, TransientError


def _message(body: Any) -> str:
    if isinstance(body, list) and body:
        return _message(body[0])
    if isinstance(body, dict):
        for name in ("error", "message", "detail"):
            if body.get(name):
                return _message(body[name])
    return body if isinstance(body, str) else json.dumps(body, default=str)


@dataclass(frozen=True)
class Service:
    model_id: str
    endpoint: str
    key_variable: str | None
    key: str | None = field(repr=False)
    node: str = "model"
    successor: str | None = None
    timeout: float = 120.0
    proxy: str | None = field(default=None, repr=False)
    """The provider's own proxy variable. `HTTPS_PROXY` and its kin are the transport's to read."""
    overrides: Mapping[str, str] = field(default_factory=dict)
    """For each setting that is sent, the override to suggest if it is refused."""
    use_responses_api: str | None = None
    """The override that moves this model to OpenAI's Responses API, if it has one."""

    def quote(self, body: Any) -> str:
        """A provider's or a library's own words, made short and safe to show and to store."""
        text = redact(_message(body), self.key)[:400]
        return " ".join("".join(c if c.isprintable() else " " for c in text).split()).rstrip(".")

    def too_long(self, evidence: str) -> ModelUnavailable:
        # Going on without the long prompts would leave a biased sample of rows.
        fix = "Use fewer shots" if self.node == "model" else "Use retriever=features"
        return ModelUnavailable(
            f"The text is too long for {self.model_id}. {evidence} {fix}, fewer columns, or a "
            "model or server with a larger window."
        )

    def unreadable(self, what: Any) -> TransientError:
        return TransientError(
            f"{self.endpoint} sent a reply that holds no answer: {self.quote(what)}."
        )

    def timed_out(self) -> TransientError:
        return TransientError(
            f"{self.endpoint} did not answer in time. "
            f"If it is only slow, raise {self.node}.timeout."
        )
