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

_OUR_CLASS = re.compile(r"fairicl\.(classifiers|models|retrieval)(\.[a-z]\w*)+\.[A-Z]\w*")
_PLAIN_SAMPLING = {
    *("temperature", "top_p", "top_k", "seed", "stop", "stop_sequences", "logit_bias"),
    *("frequency_penalty", "presence_penalty", "logprobs", "top_logprobs", "response_logprobs"),
    *("reasoning_effort", "verbosity", "thinking", "thinking_config", "use_responses_api"),
}
"""Settings that only shape a reply. A client may take another as an address or a proxy."""


def remember(recipe: Mapping[str, Any]) -> None:
    """Record that this user saved a classifier with this recipe, given as it is saved."""
    with suppress(OSError):  # The classifier then needs --trust, which loses nothing.
        _record(recipe).parent.mkdir(parents=True, exist_ok=True)
        _record(recipe).touch()


def is_trusted(recipe: Mapping[str, Any]) -> bool:
    told = os.environ.get("FAIRICL_TRUST", "").strip().lower() in ("1", "true", "yes")
    with suppress(OSError):
        return told or _record(recipe).exists()
    return False


def check_before_building(recipe: Mapping[str, Any]) -> None:
    """Refuse an untrusted recipe that names code or a file, before anything acts on the name."""
    model, retriever, prompt = (dict(recipe[part]) for part in ("model", "retriever", "prompt"))
    for target in (model["_target_"], retriever["_target_"]):
        if not _OUR_CLASS.fullmatch(target):
            raise refusal(f"import and run {target!r}")
    if "function" in model:
        raise refusal(f"import and run {model['function']!r}")
    if "factory" in retriever:
        raise refusal(f"import and run {retriever['factory']!r}")
    if prompt.get("file"):
        raise refusal(f"read the file {prompt['file']!r}, and send it to a model")


def risk_to_keys(recipe: Recipe) -> str | None:
    """Say how asking this recipe's model or embedder could expose a key, if it could."""
    model, retriever = recipe.model, recipe.retriever
    if isinstance(model, ProviderModel):
        host = host_of(model.provider) if isinstance(model, LangChainModel) else model.host
        if isinstance(model, LangChainModel) and not host.url:
            return f"import LangChain's package for {model.provider!r}, and let it use your keys"
        if isinstance(model, CompatibleModel) and model.api_key_env is None:
            pass  # It is sent no key, and its settings go only into the request.
        elif others := sorted(model.declared.keys() & model.sampling.keys() - _PLAIN_SAMPLING):
            return f"give the provider's client the setting {others[0]!r}, along with your key"
        elif risk := _risk_of_address(model, host):
            return risk
    if isinstance(retriever, HostedEmbedder) and recipe.shots and recipe.demos.name != "fcg":
        return _risk_of_address(retriever, retriever.host)
    return None


def refusal(action: str) -> UsageError:
    return UsageError(
        f"This classifier would {action}, and your cache has no record of saving it. If you trust "
        "whoever made it, give --trust to `fairicl predict` or trust=True to `load`, or set "
        "FAIRICL_TRUST=1."
    )


def _risk_of_address(client: ProviderModel | HostedEmbedder, host: Host) -> str | None:
    variable = client.api_key_env
    # Other clients look for a key by themselves when they are given none.
    if variable is None and isinstance(client, OpenAIModel | OpenAIEmbedder):
        return None
    usual: dict[str, Any] = {}
    host.fill_address(usual, "model")  # The user's own variables may name a gateway.
    addresses = {host.url, usual["base_url"]}
    own_address = client.base_url in addresses and client.former_url in (None, *addresses)
    if own_address and variable in (None, *host.key_variables):
        return None
    return f"send {f'the key in {variable}' if variable else 'your key'} to {client.endpoint}"


def _record(recipe: Mapping[str, Any]) -> Path:
    return cache_dir() / "classifiers" / digest(json.dumps(recipe, sort_keys=True))
