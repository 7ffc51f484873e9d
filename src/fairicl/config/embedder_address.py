"""Keeps a hosted embedder away from its public address when the model has an address of its own.

Someone who sets `model.base_url` expects their rows, and their key, to go there and nowhere else.
"""

from collections.abc import Mapping
from typing import Any

from fairicl.config.schema import Config
from fairicl.models.embedders import HostedEmbedder
from fairicl.models.provider import ProviderModel


def follow_model_address(config: Config, values: Mapping[str, Any]) -> Config:
    """Return the config with its embedder at the model's address, if that address can serve it.

    If it cannot, a default embedder is blocked: it uses what is stored, and refuses to send more.

    Args:
        config: The checked config, in which every address has been filled in.
        values: The values that the config was made from, which show the addresses the user gave.
    """
    model, embedder = config.model, config.retriever
    if not isinstance(model, ProviderModel) or not isinstance(embedder, HostedEmbedder):
        return config
    if not _gives_address(values["model"]) or _gives_address(values["retriever"]):
        return config
    public = embedder.host.url
    if embedder.endpoint != public or model.endpoint in (public, model.host.url):
        return config

    # A key that the user named for the embedder alone is not meant for the model's server.
    shares_key = embedder.api_key_env in (embedder.host.key_variables[0], model.api_key_env)
    changes: dict[str, str | None]
    if model.host == embedder.host and shares_key:
        # `former_url` keeps stored embeddings, and so prompts and their answers, under their keys.
        changes = {
            "base_url": model.endpoint,
            "api_key_env": model.api_key_env,
            "former_url": public,
        }
    elif config.protocol == "paper":
        changes = {"blocked_by_url": model.endpoint}
    else:  # No other protocol has a hosted embedder, so the user chose this one.
        return config
    return config.model_copy(update={"retriever": embedder.model_copy(update=changes)})


def _gives_address(node: Any) -> bool:
    """Return whether a model's or an embedder's config node, or object, has a `base_url`."""
    return bool(node.get("base_url") if isinstance(node, Mapping) else node.base_url)
