"""Any chat model that LangChain's `init_chat_model` knows, as `PROVIDER:NAME`."""

import math
import re
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from fairicl.errors import UsageError
from fairicl.models import tokens
from fairicl.models.adapter import ChatModelAdapter
from fairicl.models.hosts import Host, host_of
from fairicl.models.openai_responses import needs_responses_api
from fairicl.models.service import Service

if TYPE_CHECKING:
    import httpx2
    from langchain.chat_models import BaseChatModel

_RETRIES_INCLUDE_FIRST_TRY = ("google_genai", "mistralai")
"""The providers whose `max_retries` counts the first try too."""
_PACKAGES_WITH_SHARED_CLIENT = ("langchain_openai", "langchain_anthropic")
"""These packages keep one HTTP client for the process, which fails in a second event loop."""
_PROXY_FIELDS = ("openai_proxy", "anthropic_proxy")


class LangChainModel(ChatModelAdapter, frozen=True):
    """Calls a model through the LangChain integration that its id names.

    `sampling` is passed to the integration's class, so it also takes such options as a region.
    """

    protocol: ClassVar[str] = "langchain"
    weights: ClassVar[tokens.Weights] = tokens.SMALL_VOCABULARY
    required_fields: ClassVar[dict[str, str]] = {}
    use_responses_api: ClassVar[str] = "+model.sampling.use_responses_api=true"

    def __init__(self, **fields: Any) -> None:
        if not re.fullmatch(r"[a-z_]+:.+", str(fields.get("id"))):
            raise UsageError(
                f"model={fields.get('name')} needs the provider and its name for the model. "
                "Add model.id=PROVIDER:NAME, as in model.id=ollama:llama3.2."
            )
        host, _ = self._host_and_model_id(fields)
        fields["api_key_env"] = fields.get("api_key_env") or next(iter(host.key_variables), None)
        super().__init__(**fields)

    @classmethod
    def _host_and_model_id(cls, fields: dict[str, Any]) -> tuple[Host, str]:
        """Split `PROVIDER:NAME` into the provider's host and its own name for the model."""
        provider, _, name = fields["id"].partition(":")
        return host_of(provider), name

    @property
    def provider(self) -> str:
        """Return the part of the id before the colon, such as "ollama"."""
        return self.id.partition(":")[0]

    @property
    def endpoint(self) -> str:
        """Return the address, or a phrase that stands for it if only the integration knows it."""
        return self.base_url or f"the address that LangChain has for {self.provider}"

    @property
    def withheld(self) -> dict[str, Any]:
        """Return the settings that are not sent, including a temperature that LangChain drops.

        LangChain drops the temperature of a GPT-5 model that reasons, without saying so.
        """
        withheld, declared = super().withheld, self.declared
        is_gpt5 = re.search("openai:gpt-5(?!.*chat)", self.id)
        if is_gpt5 and declared.get("reasoning_effort") != "none" and "temperature" in declared:
            withheld["temperature"] = declared["temperature"]
        return withheld

    @property
    def scores(self) -> Literal["logprobs"] | None:
        """Return "logprobs" if the sampling settings ask for log-probabilities."""
        return "logprobs" if self.sampling.get("logprobs") else None

    @property
    def may_truncate(self) -> bool:
        """Return whether the server could be Ollama or its like, which cut long prompts."""
        return self.provider in ("ollama", "openai")

    def at_former_address(self) -> None:
        """Return None, since no earlier release called these models at another address."""
        return

    def check_ready(self) -> None:
        """Raise `UsageError` if the integration cannot be set up. This makes no call."""
        self.chat_model(("", ""))

    def make_chat(self, service: Service, http: "httpx2.AsyncClient") -> "BaseChatModel":
        """Build the integration's chat model, on our HTTP client if the integration takes one."""
        from langchain.chat_models import init_chat_model

        options = self._init_options(service)
        try:
            chat: BaseChatModel = init_chat_model(self.id, **options)
            modules = [base.__module__ for base in type(chat).__mro__]
            if any(module.startswith(_PACKAGES_WITH_SHARED_CLIENT) for module in modules):
                # Our client has the provider's proxy already, and these refuse to be given both.
                proxies = {name: None for name in _PROXY_FIELDS if name in type(chat).model_fields}
                chat = init_chat_model(self.id, http_async_client=http, **options | proxies)
        except ImportError as error:
            raise UsageError(f"{service.quote(str(error))}.") from None
        except Exception as error:
            raise UsageError(
                f"LangChain cannot set up {self.id}: {_describe_error(error, service)}."
            ) from None
        if self.provider == "google_genai":
            from fairicl.models.gemini_client import make_sdk_client

            return chat.model_copy(update={"client": make_sdk_client(service, http)})
        if getattr(chat, "use_responses_api", None) and "store" not in options:
            # Unlike a chat completion, a response is kept by the provider unless told otherwise.
            return chat.model_copy(update={"store": False})
        return chat

    def _init_options(self, service: Service) -> dict[str, Any]:
        """Return the arguments for `init_chat_model`, under this provider's names for them."""
        options: dict[str, Any] = {
            "timeout": math.ceil(self.timeout),
            "max_retries": int(self.provider in _RETRIES_INCLUDE_FIRST_TRY),
            **self.sent_sampling,
        }
        # LangChain knows only some of the models that need the Responses API. It also sends
        # GPT-6 there with any tool, and `make_chat` has to know that.
        name = self.id.partition(":")[2]
        gpt6_with_tools = bool(self.tools) and name.startswith("gpt-6")
        needed = needs_responses_api(name, self.declared) or gpt6_with_tools
        if self.provider == "openai" and needed:
            options.setdefault("use_responses_api", True)
        if self.provider == "ollama":
            options["num_predict"] = options.pop("max_tokens")
        if self.base_url:
            url_option = "azure_endpoint" if self.provider == "azure_openai" else "base_url"
            options[url_option] = self.base_url
        # A bearer token in place of the usual key is left for the integration to find.
        variable = service.key_variable
        is_bearer_token = variable != self.api_key_env and "TOKEN" in str(variable)
        if service.key and not is_bearer_token:
            options["api_key"] = service.key
        return options


def _describe_error(error: Exception, service: Service) -> str:
    """Return a short description of why an integration could not be built, with no key in it."""
    from pydantic import ValidationError

    if not isinstance(error, ValidationError):
        return service.quote(str(error))
    # Pydantic's full message quotes a part of the input, and a part of a key cannot be redacted.
    problem = error.errors()[0]
    return service.quote(f"{'.'.join(map(str, problem['loc']))} {problem['msg']}")
