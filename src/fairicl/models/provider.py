"""What the hosted models share: their config, their identity and their window."""

import json
from datetime import date
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

from pydantic import JsonValue

from fairicl.errors import UsageError
from fairicl.messages import Request
from fairicl.models import tokens
from fairicl.models.access import check_settings
from fairicl.models.base import HostedModel
from fairicl.models.catalogue import Listing, end_date, fill_listing
from fairicl.models.hosts import Host
from fairicl.models.presets import Preset
from fairicl.models.service import Service
from fairicl.models.settings import forced_tool, not_taken

_OURS = {"model", "messages", "prompt", "stream", "n", "candidate_count"}
_INSTEAD = {
    **dict.fromkeys(("max_tokens", "max_completion_tokens", "max_output_tokens"), "max_tokens"),
    "base_url": "base_url",
}
_STRUCTURE = ("response_format", "tools", "tool_choice")
_TOOL_PREAMBLE_TOKENS = 600
"""Providers explain tools to the model in words of their own, and bill them."""


class ProviderModel(HostedModel, frozen=True):
    protocol: ClassVar[str]
    host: ClassVar[Host] = Host()
    weights: ClassVar[tokens.Weights]
    limit_name: ClassVar[str] = "max_tokens"
    """What the provider calls `max_tokens`."""
    use_responses_api: ClassVar[str | None] = None
    """The override that moves this kind of model to OpenAI's Responses API."""
    needs: ClassVar[dict[str, str]] = {
        "id": "model.id=NAME",
        "base_url": "model.base_url=http://localhost:8000/v1",
    }
    """The fields that must have a value, each with an example."""

    sampling: dict[str, JsonValue] = {}  # noqa: RUF012 (pydantic copies it)
    """Under the provider's own names. A null leaves a setting out."""
    response_format: dict[str, Any] | None = None
    """Structured output. This and the next two are written as for OpenAI, for any provider."""
    tools: list[dict[str, Any]] | None = None
    tool_choice: str | dict[str, Any] | None = None
    listed: Listing | None = None
    """The price and window of one id. They fill `price` and `window` only for that id."""
    successor: str | None = None
    """The override to suggest once this model is retired."""
    preset: Preset | None = None
    """When the preset's model ends, and what then takes its place."""
    former_url: str | None = None
    """Set where a variable gives the address, and an earlier release ignored that variable."""

    def __init__(self, **fields: Any) -> None:
        # Checked here and not in a validator, whose error would repeat the input, secrets and all.
        check_settings(fields.get("sampling"), "model.sampling")
        host, served = self._locate(fields)
        host.fill_address(fields, "model")
        if missing := [how for name, how in self.needs.items() if fields.get(name) in (None, "")]:
            raise UsageError(
                f"model={fields.get('name')} must be told which model to call, and where. "
                f"Add {' '.join(missing)}."
            )
        fields["id"] = str(fields["id"])
        fill_listing(fields, host.catalogue, served, "model", "input", "output")
        super().__init__(**fields)
        for name in self.sampling.keys() & {*_OURS, *_INSTEAD}:
            fix = f"Use model.{_INSTEAD[name]} instead" if name in _INSTEAD else "Leave it out"
            raise UsageError(f"model.sampling.{name} cannot be set. {fix}.")
        forced_tool(self.tools or [], self.tool_choice)

    @classmethod
    def _locate(cls, fields: dict[str, Any]) -> tuple[Host, str]:
        """The provider, and its own name for the model."""
        return cls.host, str(fields.get("id"))

    @property
    def endpoint(self) -> str:
        return str(self.base_url)

    @property
    def address_variables(self) -> tuple[str, ...]:
        return self._locate({"id": self.id})[0].url_variables

    @property
    def ends(self) -> date | None:
        host, served = self._locate({"id": self.id})
        return end_date(host.catalogue, served)

    @property
    def declared(self) -> dict[str, Any]:
        """The settings as the config has them. Answers are stored under these."""
        structure = {name: value for name in _STRUCTURE if (value := getattr(self, name))}
        settings = {name: value for name, value in self.sampling.items() if value is not None}
        return {**settings, **structure, self.limit_name: self.max_tokens}

    @property
    def withheld(self) -> dict[str, Any]:
        names = not_taken(self.id)
        return {name: value for name, value in self.declared.items() if name in names}

    @property
    def sent(self) -> dict[str, Any]:
        withheld = self.withheld
        return {name: value for name, value in self.declared.items() if name not in withheld}

    @property
    def sent_sampling(self) -> dict[str, Any]:
        """`sent`, less the structure that each provider wants in a shape of its own."""
        structure = [name for name in _STRUCTURE if getattr(self, name)]
        return {name: value for name, value in self.sent.items() if name not in structure}

    @property
    def forced_tool(self) -> str | None:
        return forced_tool(self.tools or [], self.tool_choice)

    @property
    def scores(self) -> Literal["logprobs"] | None:
        return None

    def identity(self) -> dict[str, Any]:
        # 0 and 0.0 are one setting, and must not buy the same answers twice.
        settings = {
            name: int(value) if isinstance(value, float) and value.is_integer() else value
            for name, value in self.declared.items()
        }
        return {
            "protocol": self.protocol,
            "endpoint": self.endpoint,
            "model": self.id,
            "settings": settings,
        }

    def at_former_address(self) -> Self | None:
        if self.former_url in (None, self.endpoint):
            return None
        return type(self)(**self.model_dump() | {"base_url": self.former_url})

    @cached_property
    def _structure(self) -> str:
        parts = [part for part in (self.response_format, self.tools) if part]
        return json.dumps(parts) if parts else ""

    @property
    def added_tokens(self) -> int:
        return len(self._structure) + _TOOL_PREAMBLE_TOKENS if self._structure else 0

    def count_tokens(self, request: Request) -> int:
        added = tokens.in_text(self._structure, self.weights) if self._structure else 0
        return tokens.in_request(request, self.weights) + added

    def check_window(self, request: Request) -> None:
        if self.window is None:
            return
        # Most prompts would fit even at a token a byte, and need no counting.
        most = sum([4 * len(m.content) + 16 for m in request.messages]) + self.added_tokens
        if most + self.max_tokens < self.window:
            return
        if (size := self.count_tokens(request)) + self.max_tokens > self.window:
            raise UsageError(
                f"A prompt of about {size:,} tokens and a reply of up to {self.max_tokens:,} do "
                f"not fit the {self.window:,}-token window of {self.id}. Use fewer shots, "
                "prompt=turns (which is shorter), or a model with a larger window."
            )

    def check_ready(self) -> None:
        self.service()

    def service(self) -> Service:
        return self._locate({"id": self.id})[0].service(
            self.id,
            self.endpoint,
            self.api_key_env,
            "model",
            successor=self.successor,
            timeout=self.timeout,
            overrides={name: self._override_for(name) for name in self.sent},
            use_responses_api=self.use_responses_api,
        )

    def _override_for(self, setting: str) -> str:
        """What to type so that a setting is no longer sent."""
        if setting in self.sampling:
            return f"model.sampling.{setting}=null"
        return f"model.{setting}=null" if setting in _STRUCTURE else "model.max_tokens=N"
