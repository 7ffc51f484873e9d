"""Adapts a hosted model's preset, which suits the paper's one-word replies, to other prompts."""

from collections.abc import Iterator, Sequence
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.types import RunMode
from omegaconf import OmegaConf

from fairicl.config.faults import flatten
from fairicl.config.files import BUILTIN_PROVIDER, ConfigFiles
from fairicl.config.overrides import Setting
from fairicl.config.schema import Config
from fairicl.data.settings import written
from fairicl.models.base import HostedModel

# Models that reason give log-probabilities only at the preset's effort.
_SAMPLING_FOR_SCORES = ("logprobs", "top_logprobs", "reasoning_effort")
_WINDOW_PER_REPLY_TOKEN = 4
"""By default a reply may take at most a quarter of the model's context window."""
_NOT_THE_USERS = (BUILTIN_PROVIDER, "hydra", "schema")
"""Hydra's names for the config sources that belong to fairicl or to Hydra."""


def changed_defaults(config: Config, model_node: dict[str, Any], given: set[str]) -> list[Setting]:
    """Return the settings that adapt the model to the job's prompt.

    Args:
        config: The job's config, checked with the preset as it is.
        model_node: The model's part of the config, as plain values.
        given: The keys that the user set. None of them is changed.
    """
    if "model" in given:
        return []
    changes = dict(_changes(config, model_node, "model.sampling.logprobs" in given))
    return [
        Setting(f"{key}={written(value)}", direct=True, value=value)
        for key, value in changes.items()
        if key not in given
    ]


def _changes(
    config: Config, model_node: dict[str, Any], user_set_logprobs: bool
) -> Iterator[tuple[str, Any]]:
    """Yield each key to change, with its new value.

    A prompt with long replies raises `max_tokens`. The user's own prompt is sent without the
    preset's sampling settings, except those that scores need.
    """
    model, prompt = config.model, config.prompt
    if not isinstance(model, HostedModel):
        return
    if (limit := prompt.reply_limit) and "max_tokens" in model_node:
        room = model.window // _WINDOW_PER_REPLY_TOKEN if model.window else limit
        yield "model.max_tokens", min(limit, room)
    if not prompt.verbatim:
        return
    still_sent: tuple[str, ...] = ()
    if config.needs_label_scores:
        still_sent = _SAMPLING_FOR_SCORES
    elif user_set_logprobs:
        still_sent = ("top_logprobs",)
    for key, value in flatten(model_node, "model.").items():
        parent, _, name = key.rpartition(".")
        if parent == "model.sampling" and name not in still_sent and value is not None:
            yield key, None
        elif parent == "model.preset.successor.sampling" and not config.needs_label_scores:
            yield parent, None


def given_keys(
    files: ConfigFiles, overrides: Sequence[str], settings: Sequence[Setting]
) -> set[str]:
    """Return the keys that the user set, by overrides, Python values or their own files.

    Hydra keeps no record of which file set a value, so the user's files are read again.
    """
    parsed = OverridesParser.create(files.loader).parse_overrides(list(overrides))
    keys = set(flatten({override.key_or_group: override.value() for override in parsed}))
    keys.discard("model")  # As an override, it only chooses a preset.
    keys.update(flatten({setting.key: setting.value for setting in settings if setting.direct}))
    if all(source.provider in _NOT_THE_USERS for source in files.loader.get_sources()):
        return keys
    defaults_list = files.loader.compute_defaults_list(files.name, list(overrides), RunMode.RUN)
    for used in defaults_list.defaults:
        source = files.source_of(used.config_path)
        if source and source.provider not in _NOT_THE_USERS:
            tree: Any = OmegaConf.to_container(source.load_config(used.config_path).config)
            keys.update(flatten(tree, f"{used.package}." if used.package else ""))
    return keys
