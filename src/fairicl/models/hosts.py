"""Lists each provider's address, and the environment variables that its SDK and LangChain read."""

import os
from dataclasses import dataclass
from typing import Any

from fairicl.models.access import check_address, check_variable, read_key
from fairicl.models.service import Service

_GATEWAY_VARIABLE = "LANGSMITH_GATEWAY"
_DEFAULT_GATEWAY_URL = "https://gateway.smith.langchain.com"
_GATEWAY_KEY_VARIABLES = ("LANGSMITH_GATEWAY_API_KEY", "LANGSMITH_API_KEY")


def _first_set(*variables: str) -> str | None:
    """Return the name of the first of these environment variables that is not blank."""
    return next((name for name in variables if os.environ.get(name, "").strip()), None)


def _url_in(variable: str) -> str:
    """Return the full address in a variable. Replicate's and Ollama's leave parts of it out."""
    url = os.environ[variable].strip().rstrip("/")
    if variable == "REPLICATE_BASE_URL":
        return f"{url.removesuffix('/v1')}/v1"
    if variable == "OLLAMA_HOST" and "://" not in url:
        return f"http://{url}" if ":" in url else f"http://{url}:11434"
    return url


@dataclass(frozen=True)
class Host:
    """Describes where a provider is, and how the environment can change that.

    Attributes:
        url: The provider's public address, if it has just one.
        url_variables: The variables that can give another address, in order of priority.
        key_variables: The variables that can hold the API key. The first is the usual one.
        proxy_variable: The variable that names a proxy for this provider alone.
        gateway_path: The provider's path on LangSmith's gateway.
        catalogue: The provider's name for looking up prices, windows and end dates.
        once_ignored: The variables that release 0.1 ignored. It called `url` in spite of them, and
            stored its answers under that address.
    """

    url: str | None = None
    url_variables: tuple[str, ...] = ()
    key_variables: tuple[str, ...] = ()
    proxy_variable: str | None = None
    gateway_path: str | None = None
    catalogue: str | None = None
    once_ignored: tuple[str, ...] = ()

    def fill_address(self, fields: dict[str, Any], node: str) -> None:
        """Set `base_url` in a config to the user's address, or a variable's, or the public one.

        This also sets `former_url` if the address is from a variable that was once ignored. `node`
        is the config's key, "model" or "retriever", for error messages.
        """
        check_variable(fields.get("api_key_env"), node)
        url, variable = fields.get("base_url"), None
        if not url:
            if variable := _first_set(*self.url_variables):
                url = _url_in(variable)
            elif url := self._gateway_url():
                variable = _GATEWAY_VARIABLE
        if variable in self.once_ignored:
            fields["former_url"] = self.url
        url = url or self.url
        fields["base_url"] = check_address(url, node, variable) if url else None

    def _gateway_url(self) -> str | None:
        """Return the provider's address on LangSmith's gateway, if the user has turned that on."""
        value = os.environ.get(_GATEWAY_VARIABLE, "").strip()
        if not self.gateway_path or value.lower() in ("", "false", "0", "no"):
            return None
        base = _DEFAULT_GATEWAY_URL if value.lower() in ("true", "1", "yes") else value
        return f"{base.rstrip('/')}/{self.gateway_path}"

    def service(
        self, model_id: str, endpoint: str, key_variable: str | None, node: str, **options: Any
    ) -> Service:
        """Read the API key and the proxy from the environment, and return a `Service` with them.

        If `key_variable` is the provider's usual one, the provider's other variables can stand in
        for it, and LangSmith's come first at its gateway. A variable that the user named is never
        replaced. `options` are further fields of the `Service`.
        """
        if self.key_variables and key_variable == self.key_variables[0]:
            candidates = self.key_variables
            if endpoint.lower() == str(self._gateway_url()).lower():
                candidates = _GATEWAY_KEY_VARIABLES + candidates
            key_variable = _first_set(*candidates) or key_variable
        proxy = os.environ.get(self.proxy_variable) if self.proxy_variable else None
        key = read_key(key_variable, model_id, node)
        return Service(model_id, endpoint, key_variable, key, node, proxy=proxy or None, **options)


OPENAI = Host(
    "https://api.openai.com/v1",
    url_variables=("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    key_variables=("OPENAI_API_KEY",),
    proxy_variable="OPENAI_PROXY",
    gateway_path="openai/v1",
    catalogue="openai",
    once_ignored=("OPENAI_API_BASE", _GATEWAY_VARIABLE),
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
    once_ignored=("GOOGLE_GEMINI_BASE_URL", _GATEWAY_VARIABLE),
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
_PROVIDER_ALIASES = {"mistralai": "mistral", "bedrock_converse": "bedrock"}


def host_of(provider: str) -> Host:
    """Return the host for a provider's name in LangChain's `init_chat_model`.

    A provider that is not listed here gets the variables' names that most integrations use.
    """
    name = _PROVIDER_ALIASES.get(provider, provider)
    variables = (f"{name.upper()}_API_BASE", f"{name.upper()}_BASE_URL")
    return _BY_LANGCHAIN_NAME.get(provider) or Host(url_variables=variables, catalogue=name)
