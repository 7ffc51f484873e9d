"""Works out what must be known before a job can be composed: its protocol, and whether it sweeps.

The default protocol depends on the model, the data and the prompt, and is itself a config group.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hydra.types import RunMode
from omegaconf import OmegaConf

from fairicl.config.files import ConfigFiles
from fairicl.errors import UsageError

OUTLINE_GROUPS = ("model", "data", "prompt", "experiment", "protocol")
"""The config groups that bear on an outline. A job's other keys exist once these are chosen."""
_READING_ORDER = ("experiment", "model", "protocol", "prompt", "data")
"""A group's option may choose for the groups after it here, and the first choice stands."""
_SIMPLE_CHOICE = re.compile(rf"({'|'.join(OUTLINE_GROUPS)})=(\w+)")
_BASELINE_PROTOCOL = "baseline"
_HARMLESS_HYDRA_KEYS = (
    *("hydra.run.", "hydra.sweep.", "hydra.job.", "hydra.callbacks."),
    *("hydra.launcher.", "hydra/launcher="),
)


@dataclass(frozen=True)
class Outline:
    """Holds what the chosen options say about a job.

    Attributes:
        protocol: The protocol to compose the job with. It is None for a config without that group,
            such as one that an earlier run saved.
        sweeps: Whether a config file or an override sets `hydra.mode` to MULTIRUN.
        follows_others: Whether the protocol is only a baseline's default. In a sweep with other
            models, such a job takes their protocol, so that it has the same rows and columns.
    """

    protocol: str | None
    sweeps: bool
    follows_others: bool = False


def outline_of(files: ConfigFiles, overrides: Sequence[str]) -> Outline:
    """Return the outline for overrides of `OUTLINE_GROUPS` and of Hydra's own keys."""
    return read_outline(files, overrides) or compose_outline(files, overrides)


def sweep_protocols(outlines: Sequence[Outline]) -> list[str | None]:
    """Return the protocol of each of a sweep's jobs. Baselines take that of any other models.

    Raises:
        UsageError: If those other models default to different protocols.
    """
    protocols = {outline.protocol for outline in outlines if not outline.follows_others}
    if len(protocols) > 1:
        raise UsageError(
            "These jobs default to different protocols, so their results could not be compared. "
            "Add protocol=quick or protocol=paper."
        )
    if protocols:
        return [protocols.pop()] * len(outlines)
    return [outline.protocol for outline in outlines]


def compose_outline(files: ConfigFiles, overrides: Sequence[str]) -> Outline:
    """Return the outline by having Hydra compose the overrides. This works for any files."""
    composed = files.compose(overrides, RunMode.MULTIRUN)
    sweeps = composed.hydra.mode == RunMode.MULTIRUN
    choices = composed.hydra.runtime.choices
    if "protocol" not in choices:
        return Outline(None, sweeps)
    if choices.protocol:
        return Outline(str(choices.protocol), sweeps)
    layout = OmegaConf.select(composed, "prompt.layout")
    return _default_outline(composed, choices.get("data"), layout, sweeps=sweeps)


def read_outline(files: ConfigFiles, overrides: Sequence[str]) -> Outline | None:
    """Return the outline by reading a few built-in files, which is far quicker than composing.

    Return None if a file of the user's is involved, or an override that is not a simple choice.
    """
    primary = files.read_builtin(files.name)
    chosen = _simple_choices(overrides)
    if primary is None or chosen is None:
        return None
    defaults = _group_entries(primary)
    top_level, layout = primary, None
    sweeps = _sets_multirun(primary)
    for group in _READING_ORDER:
        option = chosen.setdefault(group, defaults.get(group))
        if option is None:
            continue
        content = _read_option(files, group, option)
        if content is None:
            return None
        for entry, name in _group_entries(content).items():
            chosen.setdefault(entry.removeprefix("override /"), name)
        sweeps = sweeps or _sets_multirun(content)
        if group == "model":
            top_level = top_level | content
        elif group == "prompt":
            layout = content.get("layout")
    if chosen["protocol"]:
        return Outline(chosen["protocol"], sweeps)
    return _default_outline(top_level, chosen["data"], layout, sweeps=sweeps)


def _default_outline(
    top_level: Any, data: str | None, prompt_layout: str | None, *, sweeps: bool
) -> Outline:
    """Return the outline of a job whose files choose no protocol.

    A model's `default_protocol` holds only on public data, since it may send rows to an embedder.
    On other data a language model gets few rows, and a baseline, which costs nothing, gets many.
    """
    if prompt_layout == "own":
        return Outline("own", sweeps)
    protocol = str(top_level["default_protocol"])
    is_baseline = protocol == _BASELINE_PROTOCOL
    if data not in top_level["default_protocol_data"]:
        protocol = "full" if is_baseline else "quick"
    return Outline(protocol, sweeps, follows_others=is_baseline)


def _simple_choices(overrides: Sequence[str]) -> dict[str, str | None] | None:
    """Return the option that the overrides give each group, or None if one of them does more."""
    chosen: dict[str, str | None] = {}
    for override in overrides:
        if match := _SIMPLE_CHOICE.fullmatch(override):
            chosen[match[1]] = match[2]
        elif not override.lstrip("+").startswith(_HARMLESS_HYDRA_KEYS):
            return None
    return chosen


def _read_option(files: ConfigFiles, group: str, option: str) -> dict[str, Any] | None:
    """Return a built-in option's top-level keys, with those of the options that it extends."""
    content = files.read_builtin(f"{group}/{option}")
    if content is None:
        return None
    for entry in content.get("defaults", ()):
        if isinstance(entry, str) and entry != "_self_":
            base = _read_option(files, group, entry)
            if base is None:
                return None
            content = base | content
    return content


def _group_entries(content: dict[str, Any]) -> dict[str, str | None]:
    """Return the `group: option` entries of a file's defaults list."""
    entries = [entry for entry in content.get("defaults", ()) if isinstance(entry, dict)]
    return {group: option for entry in entries for group, option in entry.items()}


def _sets_multirun(content: dict[str, Any]) -> bool:
    return bool(content.get("hydra", {}).get("mode") == "MULTIRUN")
