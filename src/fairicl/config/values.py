"""Puts Python values into a composed config, with no round trip through text."""

import copy
from collections.abc import Sequence
from typing import Any

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException
from pydantic import BaseModel

from fairicl.components import recorded
from fairicl.config.overrides import Setting
from fairicl.data.settings import literal
from fairicl.errors import UsageError


def put_values(composed: DictConfig, settings: Sequence[Setting]) -> None:
    """Write the value of each direct setting into the config.

    A config holds only plain values, so an object such as a model is written as a description.
    """
    for setting in _direct(settings):
        replaces_node = isinstance(setting.value, BaseModel)
        try:
            OmegaConf.update(
                composed,
                setting.key,
                literal(_described(setting.value)),
                merge=not replaces_node,
                force_add=replaces_node or setting.text.startswith("+"),
            )
        except (ConfigAttributeError, ConfigKeyError) as error:
            # These are Hydra's words, which `faults.explained` turns into a suggestion.
            raise ValueError(f"Could not override '{error.full_key or setting.key}'") from None
        except (OmegaConfBaseException, TypeError):
            raise UsageError(f"{setting.text} will not do: the key takes another type.") from None


def with_objects(resolved: dict[str, Any], settings: Sequence[Setting]) -> dict[str, Any]:
    """Return a copy of the resolved config, with each object in place of its description."""
    values = copy.deepcopy(resolved)
    for setting in _direct(settings):
        if setting.holds_object:
            _set_dotted_key(values, setting.key, setting.value)
    return values


def values_tree(settings: Sequence[Setting]) -> dict[str, Any]:
    """Return the direct settings as a nested config, for Hydra to merge into what it prints."""
    tree: dict[str, Any] = {}
    for setting in _direct(settings):
        _set_dotted_key(tree, setting.key, literal(_described(setting.value)))
    return tree


def _direct(settings: Sequence[Setting]) -> list[Setting]:
    """Return the settings that hold a single Python value."""
    return [setting for setting in settings if setting.direct and setting.sweep is None]


def _described(value: Any) -> Any:
    """Return a pydantic model as a node with a `_target_`, and any other object as its name."""
    if not isinstance(value, BaseModel):
        return recorded(value)
    fields = value.model_dump(mode="json", fallback=recorded)
    return {"_target_": recorded(value).replace(":", "."), **fields}


def _set_dotted_key(tree: dict[str, Any], key: str, value: Any) -> None:
    *parents, last = key.split(".")
    for parent in parents:
        if not isinstance(tree.get(parent), dict):
            tree[parent] = {}
        tree = tree[parent]
    tree[last] = value
