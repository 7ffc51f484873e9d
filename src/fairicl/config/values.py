"""Puts Python values into a composed config, with no round trip through text."""

import copy
from collections.abc import Sequence
from typing import Any

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException
from pydantic import BaseModel

from fairicl.config.overrides import Setting, recorded
from fairicl.data.settings import literal
from fairicl.errors import UsageError


def put_values(composed: DictConfig, settings: Sequence[Setting]) -> None:
    """A config holds plain values only, so it gets a description of each live object."""
    for one in _direct(settings):
        whole = isinstance(one.value, BaseModel)
        try:
            OmegaConf.update(
                *(composed, one.key, literal(_described(one.value))),
                merge=not whole,
                force_add=whole or one.text.startswith("+"),
            )
        except (ConfigAttributeError, ConfigKeyError) as error:
            # In Hydra's words, which `faults.explained` turns into a suggestion.
            raise ValueError(f"Could not override '{error.full_key or one.key}'") from None
        except (OmegaConfBaseException, TypeError):
            raise UsageError(f"{one.text} will not do: the key takes another type.") from None


def with_objects(resolved: dict[str, Any], settings: Sequence[Setting]) -> dict[str, Any]:
    """The resolved config, with each live object in place of its description."""
    values = copy.deepcopy(resolved)
    for one in _direct(settings):
        if one.live:
            _put(values, one.key, one.value)
    return values


def values_tree(settings: Sequence[Setting]) -> dict[str, Any]:
    """The values as a config of their own, for Hydra to merge into what it shows and saves."""
    tree: dict[str, Any] = {}
    for one in _direct(settings):
        _put(tree, one.key, literal(_described(one.value)))
    return tree


def _direct(settings: Sequence[Setting]) -> list[Setting]:
    return [one for one in settings if one.direct and one.sweep is None]


def _described(value: Any) -> Any:
    if not isinstance(value, BaseModel):
        return recorded(value)
    fields = value.model_dump(mode="json", fallback=recorded)
    return {"_target_": recorded(value).replace(":", "."), **fields}


def _put(tree: dict[str, Any], key: str, value: Any) -> None:
    *parents, last = key.split(".")
    for parent in parents:
        if not isinstance(tree.get(parent), dict):
            tree[parent] = {}
        tree = tree[parent]
    tree[last] = value
