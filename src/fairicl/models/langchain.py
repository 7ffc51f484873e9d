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

_COUNT_TRIES = ("google_genai", "mistralai")
"""These take `max_retries` to count the first try too."""
_SHARE_A_CLIENT = ("langchain_openai", "langchain_anthropic")
"""Their classes keep one client for the process, which fails in a second event loop."""
_PROXY_FIELDS = ("openai_proxy", "anthropic_proxy")


class LangChainModel(ChatModelAdapter, frozen=True):
    """`sampling` goes to the integration's class, so it also takes such things as a region."""

    protocol: ClassVar[str] = "langchain"
    weights: ClassVar[tokens.Weights] = tokens.SMALL_VOCABULARY
    needs: ClassVar[dict[str, str]] = {}
    use_responses_api: ClassVar[str] = "+model.sampling.use_responses_api=true"

    def __init__(self, **fields: Any) -> None:
        if not re.fullmatch(r"[a-z_]+:.+", str(fields.get("id"))):
            raise UsageError(
                f"model={fields.get('name')} needs the provider and its name for the model. "
                "Add model.id=PROVIDER:NAME, as in model.id=ollama:llama3.2."
            )
        usual = self._locate(fields)[0].key_variables
        fields["api_key_env"] = fields.get("api_key_env") or next(iter(usual), None)
        super().__init__(**fields)

    @classmethod
    def _locate(cls, fields: dict[str, Any]) -> tuple[Host, str]:
        provider, _, name = fields["id"].partition(":")
        return host_of(provider), name

    @property
    def provider(self) -> str:
        return self.id.partition(":")[0]

    @property
    def endpoint(self) -> str:
        return self.base_url or f"the address that LangChain has for {self.provider}"

    @property
    def withheld(self) -> dict[str, Any]:
        withheld, declared = super().withheld, self.declared
        reasons = re.search("openai:gpt-5(?!.*chat)", self.id)
        if reasons and declared.get("reasoning_effort") != "none" and "temperature" in declared:
            withheld["temperature"] = declared["temperature"]  # LangChain drops it unasked.
        return withheld

    @property
    def scores(self) -> Literal["logprobs"] | None:
        return "logprobs" if self.sampling.get("logprobs") else None

    @property
    def may_truncate(self) -> bool:
        return self.provider in ("ollama", "openai")

    def at_former_address(self) -> None:
        return None

    def check_ready(self) -> None:
        self.chat_model(("", ""))

    def make_chat(self, service: Service, http: "httpx2.AsyncClient") -> "BaseChatModel":
        from langchain.chat_models import init_chat_model

        options = self._options(service)
        try:
            chat: BaseChatModel = init_chat_model(self.id, **options)
            if any(kind.__module__.startswith(_SHARE_A_CLIENT) for kind in type(chat).__mro__):
                # Our client has the provider's proxy already, and these refuse to be given both.
                proxies = {name: None for name in _PROXY_FIELDS if name in type(chat).model_fields}
                chat = init_chat_model(self.id, http_async_client=http, **options | proxies)
        except ImportError as error:
            raise UsageError(f"{service.quote(str(error))}.") from None
        except Exception as error:
            raise UsageError(
                f"LangChain cannot set up {self.id}: {_reason(error, service)}."
            ) from None
        if self.provider == "google_genai":
            from fairicl.models.gemini_client import client

            return chat.model_copy(update={"client": client(service, http)})
        if getattr(chat, "use_responses_api", None) and "store" not in options:
            # Unlike a chat completion, a response is kept by the provider unless told otherwise.
            return chat.model_copy(update={"store": False})
        return chat

    def _options(self, service: Service) -> dict[str, Any]:
        options: dict[str, Any] = {
            "timeout": math.ceil(self.timeout),
            "max_retries": int(self.provider in _COUNT_TRIES),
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
            azure = self.provider == "azure_openai"
            options["azure_endpoint" if azure else "base_url"] = self.base_url
        # A bearer token in place of the usual key is left for the integration to find.
        token = service.key_variable != self.api_key_env and "TOKEN" in str(service.key_variable)
        if service.key and not token:
            options["api_key"] = service.key
        return options


def _reason(error: Exception, service: Service) -> str:
    from pydantic import ValidationError

    if not isinstance(error, ValidationError):
        return service.quote(str(error))
    # Its own text quotes the input in part, and so a key in a form that cannot be redacted.
    first = error.errors()[0]
    return service.quote(f"{'.'.join(map(str, first['loc']))} {first['msg']}")
