"""Reads a command's config files, and has Hydra compose them as seldom as possible.

Hydra takes about a quarter of a second to compose a config. So it is asked once for each choice of
options, such as `model=gpt4 fairness=none`, and values such as `seed=1` are set on a copy.
"""

import copy
import os
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.plugins.config_source import ConfigSource
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from fairicl.config import hydra_app
from fairicl.config.overrides import is_group

BUILTIN_PROVIDER = "main"
"""What Hydra calls the source of fairicl's own config files."""
_OPTION_CHOICE = re.compile(r"[\w/]+=[\w./-]+")
_FOLDER_KEYS = ("hydra.run.dir", "hydra.sweep.dir", "hydra.sweep.subdir")
_MAX_SHARED_CONFIGS = 64
_FAST_SAFE_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)

_shared_configs: dict[object, DictConfig] = {}
"""The configs that this process composed from built-in files alone, for later commands."""


class ConfigFiles:
    """Reads and composes the config files in some folders.

    Args:
        folders: fairicl's own config folder, then the user's. A later folder's file wins.
        name: The name of the primary config, which composition starts from.
    """

    def __init__(self, folders: Sequence[Path], name: str) -> None:
        self.folders = list(folders)
        self.name = name
        self.loader = hydra_app.config_loader(folders)
        self._configs: dict[object, DictConfig] = {}
        # In a clone, the built-in files may be edited while a notebook is open.
        files = sorted(folders[0].rglob("*.yaml"))
        self._builtin_version = hash(tuple((file, file.stat().st_mtime_ns) for file in files))

    def compose(self, overrides: Sequence[str], mode: RunMode = RunMode.RUN) -> DictConfig:
        """Return a new config, equal to the one that Hydra composes from these overrides."""
        parsed = OverridesParser.create(self.loader).parse_overrides(list(overrides))
        values = [override for override in parsed if self._sets_plain_value(override)]
        others = [override for override in parsed if not self._sets_plain_value(override)]
        choices = [str(override.input_line) for override in others]
        # An override that adds or deletes a key must be applied in its turn, which Hydra does.
        if not all(map(_is_order_free, others)):
            return self._copy_of_composed(overrides, mode)
        composed = self._copy_of_composed(choices, mode)
        try:
            for override in values:
                OmegaConf.update(composed, override.key_or_group, override.value(), merge=True)
        except OmegaConfBaseException:
            return self._copy_of_composed(overrides, mode)  # Hydra then says what is wrong.
        _record_overrides(composed, parsed)
        return composed

    def source_of(self, path: str) -> ConfigSource | None:
        """Return the place that Hydra reads a config such as "model/gpt4" from, if it exists."""
        return next((s for s in self.loader.get_sources() if s.is_config(path)), None)

    def read_builtin(self, path: str) -> dict[str, Any] | None:
        """Return the content of a built-in file such as "model/gpt4", with nothing composed.

        Return None if there is no such file, or if a file of the user's takes its place.
        """
        file = self._builtin_file(path)
        return copy.deepcopy(_read_yaml(file, self._builtin_version)) if file else None

    def _builtin_file(self, path: str) -> Path | None:
        source = self.source_of(path)
        if source is None or source.provider != BUILTIN_PROVIDER:
            return None
        return self.folders[0] / f"{path.removesuffix('.yaml')}.yaml"

    def _sets_plain_value(self, override: Override) -> bool:
        """Return whether an override only replaces a value, and has no effect on composition."""
        if override.is_add() or override.is_force_add() or override.is_delete():
            return False
        if override.is_sweep_override() or override.package is not None:
            return False
        key = override.key_or_group
        if override.is_hydra_override():
            return key in _FOLDER_KEYS
        if "." in key:
            return True
        # A key that fairicl does not define may be a group that only `hydra.searchpath` reaches.
        builtin_keys = _read_yaml(self.folders[0] / "config.yaml", self._builtin_version)
        return key in builtin_keys and not is_group(key, self.loader)

    def _copy_of_composed(self, overrides: Sequence[str], mode: RunMode) -> DictConfig:
        """Return a copy of what Hydra composes, and ask Hydra only the first time."""
        key = (self._builtin_version, self.name, mode, *overrides)
        cache = _shared_configs if self._reads_only_builtin_files(overrides) else self._configs
        composed = cache.get(key)
        if composed is None:
            composed = self.loader.load_configuration(self.name, list(overrides), mode)
            if len(_shared_configs) >= _MAX_SHARED_CONFIGS:
                _shared_configs.clear()
            cache[key] = composed
        composed = copy.deepcopy(composed)
        composed.hydra.runtime.cwd = os.getcwd()  # noqa: PTH109
        return composed

    def _reads_only_builtin_files(self, overrides: Sequence[str]) -> bool:
        """Return whether the overrides only choose built-in options, with no user's folder."""
        if len(self.folders) > 1 or not all(map(_OPTION_CHOICE.fullmatch, overrides)):
            return False
        paths = [self.name, *(override.replace("=", "/") for override in overrides)]
        return all(map(self._builtin_file, paths))


@lru_cache(128)
def _read_yaml(file: Path, version: int) -> dict[str, Any]:
    """Read a config file. `version` only keeps an edited file from being found in the cache."""
    content: dict[str, Any] = yaml.load(file.read_bytes(), _FAST_SAFE_LOADER) or {}
    return content


def _is_order_free(override: Override) -> bool:
    """Return whether an override has the same effect before the plain values as among them."""
    return override.is_hydra_override() or bool(_OPTION_CHOICE.fullmatch(str(override.input_line)))


def _record_overrides(composed: DictConfig, overrides: Sequence[Override]) -> None:
    """Fill in `hydra.overrides` and `hydra.job.override_dirname`, as Hydra does."""
    hydra = composed.hydra
    task = [override for override in overrides if not override.is_hydra_override()]
    hydra.overrides.task = [override.input_line for override in task]
    hydra.overrides.hydra = [o.input_line for o in overrides if o.is_hydra_override()]
    style = hydra.job.config.override_dirname
    named = sorted(str(o.input_line) for o in task if o.key_or_group not in style.exclude_keys)
    hydra.job.override_dirname = style.item_sep.join(named).replace("=", style.kv_sep)
