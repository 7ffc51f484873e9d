"""Where each provider is, and the variables that its SDK and LangChain read."""

import os
from dataclasses import dataclass
from typing import Any

from fairicl.models.access import check_address, check_variable, read_key
from fairicl.models.service import Service

_LANGSMITH = "LANGSMITH_GATEWAY"
_LANGSMITH_URL = "https://gateway.smith.langchain.com"
_LANGSMITH_KEYS = ("LANGSMITH_GATEWAY_API_KEY", "LANGSMITH_API_KEY")


def _first_set(*variables: str) -> str | None:
    return next((name for name in variables if os.environ.get(name, "").strip()), None)


@dataclass(frozen=True)
class Host:
    url: str | None = None
    url_variables: tuple[str, ...] = ()
    key_variables: tuple[str, ...] = ()
    proxy_variable: str | None = None
    gateway_path: str | None = None
    """Its path on LangSmith's gateway."""
    catalogue: str | None = None
    """The name under which `catalogue.py` looks up its models."""
    once_ignored: tuple[str, ...] = ()
    """Variables in spite of which release 0.1 called `url`, and stored answers under it."""

    def fill_address(self, fields: dict[str, Any], node: str) -> None:
        """Settle `base_url`: the user's own, else a variable's, else the public one."""
        check_variable(fields.get("api_key_env"), node)
        url, variable = fields.get("base_url"), None
        if not url and (variable := _first_set(*self.url_variables)):
            url = self._from_variable(variable)
        elif not url and (url := self._gateway()):
            variable = _LANGSMITH
        if variable in self.once_ignored:
            fields["former_url"] = self.url
        url = url or self.url
        fields["base_url"] = check_address(url, node, variable) if url else None

    def _from_variable(self, variable: str) -> str:
        """Two SDKs write an address in a form of their own."""
        url = os.environ[variable].strip().rstrip("/")
        if variable == "REPLICATE_BASE_URL":
            return f"{url.removesuffix('/v1')}/v1"
        if variable == "OLLAMA_HOST" and "://" not in url:
            return f"http://{url}" if ":" in url else f"http://{url}:11434"
        return url

    def _gateway(self) -> str | None:
        value = os.environ.get(_LANGSMITH, "").strip()
        if not self.gateway_path or value.lower() in ("", "false", "0", "no"):
            return None
        base = _LANGSMITH_URL if value.lower() in ("true", "1", "yes") else value
        return f"{base.rstrip('/')}/{self.gateway_path}"

    def service(
        self, model_id: str, endpoint: str, variable: str | None, node: str, **more: Any
    ) -> Service:
        """Reads the key. Other variables stand in for the usual one, never for the user's own."""
        if self.key_variables and variable == self.key_variables[0]:
            gateway = _LANGSMITH_KEYS if endpoint.lower() == str(self._gateway()).lower() else ()
            variable = _first_set(*gateway, *self.key_variables) or variable
        proxy = os.environ.get(self.proxy_variable) if self.proxy_variable else None
        key = read_key(variable, model_id, node)
        return Service(model_id, endpoint, variable, key, node, proxy=proxy or None, **more)


OPENAI = Host(
    "https://api.openai.com/v1",
    url_variables=("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    key_variables=("OPENAI_API_KEY",),
    proxy_variable="OPENAI_PROXY",
    gateway_path="openai/v1",
    catalogue="openai",
    once_ignored=("OPENAI_API_BASE", _LANGSMITH),
)
AZURE = Host(
    url_variables=("AZURE_OPENAI_ENDPOINT",),
    key_variables=("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
    proxy_variable="OPENAI_PROXY",
    catalogue="azure",
)
GEMINI = Host(
    "https://generativelanguage.googleapis.com",
    url_variables=("GOOGLE_GEMINI_BASE_URL",),
    key_variables=("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    gateway_path="gemini",
    catalogue="gemini",
    once_ignored=("GOOGLE_GEMINI_BASE_URL", _LANGSMITH),
)
ANTHROPIC = Host(
    "https://api.anthropic.com",
    url_variables=("ANTHROPIC_API_URL", "ANTHROPIC_BASE_URL"),
    key_variables=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    proxy_variable="ANTHROPIC_PROXY",
    gateway_path="anthropic",
    catalogue="anthropic",
)
REPLICATE = Host(
    "https://api.replicate.com/v1",
    url_variables=("REPLICATE_BASE_URL",),
    key_variables=("REPLICATE_API_TOKEN",),
    catalogue="replicate",
    once_ignored=("REPLICATE_BASE_URL",),
)
_BY_LANGCHAIN_NAME = {
    "openai": OPENAI,
    "azure_openai": AZURE,
    "google_genai": GEMINI,
    "anthropic": ANTHROPIC,
    "ollama": Host("http://127.0.0.1:11434", url_variables=("OLLAMA_HOST",)),
}
_OTHER_NAMES = {"mistralai": "mistral", "bedrock_converse": "bedrock"}


def host_of(provider: str) -> Host:
    """For a provider's name in `init_chat_model`. Most integrations name their variables alike."""
    name = _OTHER_NAMES.get(provider, provider)
    variables = (f"{name.upper()}_API_BASE", f"{name.upper()}_BASE_URL")
    return _BY_LANGCHAIN_NAME.get(provider) or Host(url_variables=variables, catalogue=name)
