"""Decides what a saved classifier may do with this user's machine and keys.

A saved classifier names code to import, an address, and the variable that holds a key. Anyone can
write such a file, so those are followed only if the user's cache records that it was saved here,
or if the user says to trust it.
"""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from fairicl.classifiers.recipe import Recipe
from fairicl.errors import UsageError
from fairicl.locations import cache_dir
from fairicl.messages import digest
from fairicl.models.embedders import HostedEmbedder, OpenAIEmbedder
from fairicl.models.hosts import Host, host_of
from fairicl.models.langchain import LangChainModel
from fairicl.models.openai import CompatibleModel, OpenAIModel
from fairicl.models.provider import ProviderModel

_BUILT_IN_CLASS = re.compile(r"fairicl\.(classifiers|models|retrieval)(\.[a-z]\w*)+\.[A-Z]\w*")
_HARMLESS_SETTINGS = {
    "temperature", "top_p", "top_k", "seed", "stop", "stop_sequences", "logit_bias",
    "frequency_penalty", "presence_penalty", "logprobs", "top_logprobs", "response_logprobs",
    "reasoning_effort", "verbosity", "thinking", "thinking_config", "use_responses_api",
}  # fmt: skip
"""The sampling settings that only shape a reply. A client could take any other setting as an
address or a proxy."""


def remember(recipe: Mapping[str, Any]) -> None:
    """Record in the user's cache that they saved a classifier with this recipe, given as JSON."""
    with suppress(OSError):  # The classifier then needs --trust, which loses nothing.
        _record_path(recipe).parent.mkdir(parents=True, exist_ok=True)
        _record_path(recipe).touch()


def is_trusted(recipe: Mapping[str, Any]) -> bool:
    """Return whether this user saved a classifier with this recipe, or has set FAIRICL_TRUST."""
    trusts_all = os.environ.get("FAIRICL_TRUST", "").strip().lower() in ("1", "true", "yes")
    with suppress(OSError):
        return trusts_all or _record_path(recipe).exists()
    return False


def check_before_building(recipe: Mapping[str, Any]) -> None:
    """Raise `UsageError` if an untrusted recipe names code to import or a file to read.

    It takes the recipe as JSON, because building the recipe would already act on those names.
    """
    model, retriever, prompt = (dict(recipe[part]) for part in ("model", "retriever", "prompt"))
    for target in (model["_target_"], retriever["_target_"]):
        if not _BUILT_IN_CLASS.fullmatch(target):
            raise refusal(f"import and run {target!r}")
    if "function" in model:
        raise refusal(f"import and run {model['function']!r}")
    if "factory" in retriever:
        raise refusal(f"import and run {retriever['factory']!r}")
    if prompt.get("file"):
        raise refusal(f"read the file {prompt['file']!r}, and send it to a model")


def risk_to_keys(recipe: Recipe) -> str | None:
    """Return how calling the recipe's model or embedder could expose a key, or None if it cannot.

    The result is a phrase to follow "This classifier would".
    """
    model, retriever = recipe.model, recipe.retriever
    if isinstance(model, ProviderModel) and (risk := _risk_of_model(model)):
        return risk
    if isinstance(retriever, HostedEmbedder) and recipe.shots and recipe.demos.name != "fcg":
        return _risk_of_address(retriever, retriever.host)
    return None


def refusal(action: str) -> UsageError:
    """Return the error for an untrusted classifier that would take the action described."""
    return UsageError(
        f"This classifier would {action}, and your cache has no record of saving it. If you trust "
        "whoever made it, give --trust to `fairicl predict` or trust=True to `load`, or set "
        "FAIRICL_TRUST=1."
    )


def _risk_of_model(model: ProviderModel) -> str | None:
    """Return how calling a hosted model could expose a key, or None if it cannot."""
    host = host_of(model.provider) if isinstance(model, LangChainModel) else model.host
    if isinstance(model, LangChainModel) and not host.url:
        return f"import LangChain's package for {model.provider!r}, and let it use your keys"
    if isinstance(model, CompatibleModel) and model.api_key_env is None:
        return None  # It is sent no key, and its settings go only into the request.
    if risky := sorted(model.declared.keys() & (model.sampling.keys() - _HARMLESS_SETTINGS)):
        return f"give the provider's client the setting {risky[0]!r}, along with your key"
    return _risk_of_address(model, host)


def _risk_of_address(client: ProviderModel | HostedEmbedder, host: Host) -> str | None:
    """Return where a client would send a key, unless it sends the host's key to the host itself."""
    variable = client.api_key_env
    # OpenAI's clients then send no key. Other clients look for one by themselves.
    if variable is None and isinstance(client, OpenAIModel | OpenAIEmbedder):
        return None
    defaults: dict[str, Any] = {}
    host.fill_address(defaults, "model")  # The user's own variables may name a gateway.
    addresses = {host.url, defaults["base_url"]}
    goes_to_host = client.base_url in addresses and client.former_url in (None, *addresses)
    if goes_to_host and variable in (None, *host.key_variables):
        return None
    key = f"the key in {variable}" if variable else "your key"
    return f"send {key} to {client.endpoint}"


def _record_path(recipe: Mapping[str, Any]) -> Path:
    """Return the path of the empty file whose existence marks a recipe as saved by this user."""
    return cache_dir() / "classifiers" / digest(json.dumps(recipe, sort_keys=True))
