"""A preset is set up for the paper's one-word replies. Other prompts change its defaults."""

from collections.abc import Iterator, Sequence
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.types import RunMode
from omegaconf import OmegaConf

from fairicl.config.faults import flatten
from fairicl.config.hydra_app import source_of
from fairicl.config.overrides import Setting
from fairicl.config.schema import Config
from fairicl.data.settings import written
from fairicl.models.base import HostedModel

# Models that reason give log-probabilities only at the preset's effort.
_FOR_SCORES = ("logprobs", "top_logprobs", "reasoning_effort")
_WINDOW_SHARE = 4


def changed_defaults(config: Config, node: dict[str, Any], given: set[str]) -> list[Setting]:
    """For a hosted model's `node` of the config. The user's own keys, `given`, stay as they are."""
    changes = dict(_changes(config, node, "model.sampling.logprobs" in given))
    return [
        Setting(f"{key}={written(value)}", direct=True, value=value)
        for key, value in changes.items()
        if key not in given and "model" not in given
    ]


def _changes(config: Config, node: dict[str, Any], logprobs: bool) -> Iterator[tuple[str, Any]]:
    model, prompt = config.model, config.prompt
    if not isinstance(model, HostedModel):
        return
    if (limit := prompt.reply_limit) and "max_tokens" in node:
        room = model.window // _WINDOW_SHARE if model.window else limit
        yield "model.max_tokens", min(limit, room)
    if not prompt.verbatim:
        return
    kept = _FOR_SCORES if config.needs_label_scores else ("top_logprobs",) * logprobs
    for key, value in flatten(node, "model.").items():
        owner, _, name = key.rpartition(".")
        if owner == "model.sampling" and name not in kept and value is not None:
            yield key, None
        elif owner == "model.preset.successor.sampling" and not config.needs_label_scores:
            yield owner, None


def given_keys(
    loader: ConfigLoader, name: str, overrides: Sequence[str], line: Sequence[Setting]
) -> set[str]:
    """The keys that the user set, by hand or in their files. Hydra keeps no record of this."""
    typed = OverridesParser.create(loader).parse_overrides(list(overrides))
    keys = {*flatten({one.key_or_group: one.value() for one in typed})} - {"model"}
    keys.update(flatten({one.key: one.value for one in line if one.direct}))
    for used in loader.compute_defaults_list(name, list(overrides), RunMode.RUN).defaults:
        source = source_of(loader, used.config_path)
        if source and source.provider not in ("main", "hydra", "schema"):
            tree: Any = OmegaConf.to_container(source.load_config(used.config_path).config)
            keys.update(flatten(tree, f"{used.package}." if used.package else ""))
    return keys
