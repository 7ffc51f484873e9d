"""Describes one model at one address, and builds the errors about it that name a fix."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from fairicl.models.access import redact
from fairicl.models.base import ModelUnavailable, TransientError


def _error_message(body: Any) -> str:
    """Return the message in an error's JSON, however the provider nests it, or else the JSON."""
    if isinstance(body, list) and body:
        return _error_message(body[0])
    if isinstance(body, dict):
        for name in ("error", "message", "detail"):
            if body.get(name):
                return _error_message(body[name])
    return body if isinstance(body, str) else json.dumps(body, default=str)


@dataclass(frozen=True)
class Service:
    """Holds what is needed to call a model, and to explain a failed call.

    Attributes:
        model_id: The provider's name for the model.
        endpoint: The address that is called.
        key_variable: The environment variable that the API key came from.
        key: The API key, or None if the server is sent none.
        node: The config's key, "model" or "retriever", for the overrides in messages.
        successor: The override to suggest if the model is retired.
        timeout: The seconds after which one try is given up.
        proxy: The address in the provider's own proxy variable. The HTTP client reads `HTTPS_PROXY`
            and the other general variables itself.
        overrides: For each setting that is sent, the override to suggest if it is refused.
        use_responses_api: The override that moves this model to OpenAI's Responses API, if any.
    """

    model_id: str
    endpoint: str
    key_variable: str | None
    key: str | None = field(repr=False)
    node: str = "model"
    successor: str | None = None
    timeout: float = 120.0
    proxy: str | None = field(default=None, repr=False)
    overrides: Mapping[str, str] = field(default_factory=dict)
    use_responses_api: str | None = None

    def quote(self, body: Any) -> str:
        """Return a provider's or a library's message as one short line with no secrets in it."""
        text = redact(_error_message(body), self.key)[:400]
        printable = "".join(character if character.isprintable() else " " for character in text)
        return " ".join(printable.split()).rstrip(".")

    def too_long(self, evidence: str) -> ModelUnavailable:
        """Return the error for a text that does not fit in the model's window.

        This error stops the run, since going on without the long prompts would leave a biased
        sample of rows. `evidence` is a sentence that says how the problem was noticed.
        """
        fix = "Use fewer shots" if self.node == "model" else "Use retriever=features"
        return ModelUnavailable(
            f"The text is too long for {self.model_id}. {evidence} {fix}, fewer columns, or a "
            "model or server with a larger window."
        )

    def unreadable(self, what: Any) -> TransientError:
        """Return the error for a response that holds no answer. `what` is quoted in it."""
        return TransientError(
            f"{self.endpoint} sent a reply that holds no answer: {self.quote(what)}."
        )

    def timed_out(self) -> TransientError:
        """Return the error for a call that was not answered in time."""
        return TransientError(
            f"{self.endpoint} did not answer in time. "
            f"If it is only slow, raise {self.node}.timeout."
        )
