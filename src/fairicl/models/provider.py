"""The config, the identity and the window check that all hosted language models share."""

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
from fairicl.models.settings import forced_tool, unsupported_settings

_RESERVED_SETTINGS = {"model", "messages", "prompt", "stream", "n", "candidate_count"}
"""The parts of a request that fairicl sets itself, and that `sampling` therefore cannot hold."""
_FIELD_FOR_SETTING = {
    "max_tokens": "max_tokens",
    "max_completion_tokens": "max_tokens",
    "max_output_tokens": "max_tokens",
    "base_url": "base_url",
}
"""The field of the model to use in place of each of these settings under `sampling`."""
_STRUCTURE_FIELDS = ("response_format", "tools", "tool_choice")
_TOOL_PREAMBLE_TOKENS = 600
"""Providers explain tools to the model in words of their own, and bill them."""


class ProviderModel(HostedModel, frozen=True):
    """Holds a hosted model's settings, and works out which of them are sent.

    Attributes:
        protocol: The name of the provider's API, which is part of the model's identity.
        host: The provider's address and environment variables.
        weights: How to estimate the tokens in a prompt.
        limit_name: The provider's name for `max_tokens`.
        use_responses_api: The override that moves this kind of model to OpenAI's Responses API.
        required_fields: The fields that must have a value, each with an example of how to set it.
        sampling: The sampling settings, under the provider's own names. Change one with
            `model.sampling.temperature=0.7`, leave one out with `model.sampling.top_p=null`, and
            add one with `+model.sampling.top_k=20`. None of the defaults is sent with your own
            prompt, unless a mitigation needs it for scores.
        response_format: The format of structured output. Write it as for OpenAI, whichever provider
            you use.
        tools: The tools that the model may call. Write them as for OpenAI, whichever provider you
            use.
        tool_choice: The tool that the model must call. The arguments of that call become the reply.
        listed: The published prices and context window of one model. They apply only while
            `model.id` is the id that they name, and your own `model.price` and `model.window` win.
        successor: The override that an error suggests once this model is retired, such as
            `model=gpt`.
        preset: When the option's default model is due to be retired, and which model then takes its
            place. See docs/models.md.
        former_url: The public address, if a variable gives another one that an earlier release
            ignored.
    """

    protocol: ClassVar[str]
    host: ClassVar[Host] = Host()
    weights: ClassVar[tokens.Weights]
    limit_name: ClassVar[str] = "max_tokens"
    use_responses_api: ClassVar[str | None] = None
    required_fields: ClassVar[dict[str, str]] = {
        "id": "model.id=NAME",
        "base_url": "model.base_url=http://localhost:8000/v1",
    }

    sampling: dict[str, JsonValue] = {}  # noqa: RUF012 (pydantic copies it)
    response_format: dict[str, Any] | None = None
    tools: list[dict[str, Any]] | None = None
    tool_choice: str | dict[str, Any] | None = None
    listed: Listing | None = None
    successor: str | None = None
    preset: Preset | None = None
    former_url: str | None = None

    def __init__(self, **fields: Any) -> None:
        # A validator cannot do these checks, since its error would repeat any secret in the input.
        check_settings(fields.get("sampling"), "model.sampling")
        host, model_id = self._host_and_model_id(fields)
        host.fill_address(fields, "model")
        missing = [
            example
            for name, example in self.required_fields.items()
            if fields.get(name) in (None, "")
        ]
        if missing:
            raise UsageError(
                f"model={fields.get('name')} must be told which model to call, and where. "
                f"Add {' '.join(missing)}."
            )
        fields["id"] = str(fields["id"])
        fill_listing(fields, host.catalogue, model_id, "model", ("input", "output"))
        super().__init__(**fields)
        self._check_sampling()
        forced_tool(self.tools or [], self.tool_choice)  # This refuses malformed tools.

    def _check_sampling(self) -> None:
        """Raise `UsageError` if `sampling` holds a setting that does not belong there."""
        for name in self.sampling:
            if field := _FIELD_FOR_SETTING.get(name):
                raise UsageError(f"model.sampling.{name} cannot be set. Use model.{field} instead.")
            if name in _RESERVED_SETTINGS:
                raise UsageError(f"model.sampling.{name} cannot be set. Leave it out.")

    @classmethod
    def _host_and_model_id(cls, fields: dict[str, Any]) -> tuple[Host, str]:
        """Return the provider's host for a config, and the provider's own name for the model."""
        return cls.host, str(fields.get("id"))

    @property
    def endpoint(self) -> str:
        """Return the address that is called, with no credentials in it."""
        return str(self.base_url)

    @property
    def address_variables(self) -> tuple[str, ...]:
        """Return the names of the environment variables that can set the endpoint."""
        host, _ = self._host_and_model_id({"id": self.id})
        return host.url_variables

    @property
    def ends(self) -> date | None:
        """Return the day on which the provider is listed to retire this model, if one is known."""
        host, model_id = self._host_and_model_id({"id": self.id})
        return end_date(host.catalogue, model_id)

    @property
    def declared(self) -> dict[str, Any]:
        """Return the settings in the config that are not null. Answers are stored under them."""
        structure = {name: value for name in _STRUCTURE_FIELDS if (value := getattr(self, name))}
        settings = {name: value for name, value in self.sampling.items() if value is not None}
        return {**settings, **structure, self.limit_name: self.max_tokens}

    @property
    def withheld(self) -> dict[str, Any]:
        """Return the settings in the config that are not sent, as the model does not take them."""
        names = unsupported_settings(self.id)
        return {name: value for name, value in self.declared.items() if name in names}

    @property
    def sent(self) -> dict[str, Any]:
        """Return the settings that are sent with every request."""
        withheld = self.withheld
        return {name: value for name, value in self.declared.items() if name not in withheld}

    @property
    def sent_sampling(self) -> dict[str, Any]:
        """Return the settings that are sent, without the tools and the response format.

        Each provider wants those in a shape of its own.
        """
        structure = [name for name in _STRUCTURE_FIELDS if getattr(self, name)]
        return {name: value for name, value in self.sent.items() if name not in structure}

    @property
    def forced_tool(self) -> str | None:
        """Return the name of the tool that the model must call, or None if it may choose."""
        return forced_tool(self.tools or [], self.tool_choice)

    @property
    def scores(self) -> Literal["logprobs"] | None:
        """Return None: a hosted model gives no probabilities unless its subclass says so."""
        return None

    def identity(self) -> dict[str, Any]:
        """Return the protocol, address, id and settings, which are all that change an answer."""
        # 0 and 0.0 are the same setting, so they must share their stored answers.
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
        """Return this model at the address where an earlier release called it, if that differs."""
        if self.former_url in (None, self.endpoint):
            return None
        return type(self)(**self.model_dump() | {"base_url": self.former_url})

    @cached_property
    def _structure_json(self) -> str:
        """Return the response format and the tools as JSON, or "" if there are none."""
        parts = [part for part in (self.response_format, self.tools) if part]
        return json.dumps(parts) if parts else ""

    @property
    def added_tokens(self) -> int:
        """Return the most tokens that tools or a response format add to every prompt."""
        return len(self._structure_json) + _TOOL_PREAMBLE_TOKENS if self._structure_json else 0

    def count_tokens(self, request: Request) -> int:
        """Estimate the tokens in a prompt, including the tools and the response format."""
        added = tokens.in_text(self._structure_json, self.weights) if self._structure_json else 0
        return tokens.in_request(request, self.weights) + added

    def check_window(self, request: Request) -> None:
        """Raise `UsageError` if the prompt and its longest reply cannot fit in the window."""
        if self.window is None:
            return
        # Most prompts would fit even at a token a byte, and need no counting.
        upper_bound = sum([4 * len(message.content) + 16 for message in request.messages])
        if upper_bound + self.added_tokens + self.max_tokens < self.window:
            return
        if (size := self.count_tokens(request)) + self.max_tokens > self.window:
            raise UsageError(
                f"A prompt of about {size:,} tokens and a reply of up to {self.max_tokens:,} do "
                f"not fit the {self.window:,}-token window of {self.id}. Use fewer shots, "
                "prompt=turns (which is shorter), or a model with a larger window."
            )

    def check_ready(self) -> None:
        """Raise `UsageError` if the API key is missing. This makes no call."""
        self.service()

    def service(self) -> Service:
        """Return the address and the API key to call with, and the fixes to suggest in errors."""
        host, _ = self._host_and_model_id({"id": self.id})
        return host.service(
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
        """Return the override that a user can type so that a setting is no longer sent."""
        if setting in self.sampling:
            return f"model.sampling.{setting}=null"
        if setting in _STRUCTURE_FIELDS:
            return f"model.{setting}=null"
        return "model.max_tokens=N"
