"""Gives access to Hydra's config loader, and to the flags of Hydra's that only print.

Hydra keeps global state, which may belong to the program or notebook that calls fairicl. So that
state is borrowed under a lock, and is put back as it was.
"""

import logging
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import env_override
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import DictConfig

_VERSION_BASE = "1.3"
_LOCK = threading.RLock()
_USER_FOLDERS: ContextVar[Sequence[Path]] = ContextVar("user_folders", default=())


class UserFolders(SearchPathPlugin):
    """Puts the user's config folders first, so that their files win over built-in ones.

    Hydra's own `--config-dir` would put them last.
    """

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        """Prepend the folders of the fairicl command in progress. Other Hydra apps get none."""
        for folder in _USER_FOLDERS.get():
            search_path.prepend("user", f"file://{folder}", anchor=None)


def config_loader(folders: Sequence[Path]) -> ConfigLoader:
    """Return a Hydra loader that reads `folders`: fairicl's own first, each later one winning."""
    with _borrowing_hydra(folders):
        hydra.initialize_config_dir(str(folders[0]), "fairicl", _VERSION_BASE)
        return GlobalHydra.instance().config_loader()


@contextmanager
def as_current_job(composed: DictConfig | None) -> Iterator[None]:
    """Make `composed` Hydra's current job for the block, and then restore the earlier job.

    This lets `${hydra:runtime.output_dir}` and its like resolve before the job has started.
    """
    with _LOCK:
        earlier = HydraConfig.instance().cfg
        try:
            if composed is not None:
                HydraConfig.instance().set_config(composed)
            yield
        finally:
            HydraConfig.instance().cfg = earlier


def show(
    folders: Sequence[Path], arguments: Sequence[str], values: Mapping[str, Any] | None = None
) -> None:
    """Let Hydra answer a flag that only prints, such as `--cfg`, `--info` or `--hydra-help`.

    Hydra offers these only through `hydra.main`, which reads `sys.argv`. No run is started.

    Args:
        folders: The config folders, as for `config_loader`.
        arguments: The command line to give Hydra.
        values: A nested config of further settings, which Hydra's grammar could not carry.
    """
    # Some flags print by taking over the root logger.
    root_logger = logging.getLogger()
    handlers, level, argv = list(root_logger.handlers), root_logger.level, sys.argv
    # Without this variable Hydra prints a traceback and exits, where fairicl has a message to give.
    with as_current_job(None), _borrowing_hydra(folders), env_override({"HYDRA_FULL_ERROR": "1"}):
        try:
            sys.argv = ["fairicl", *arguments]
            if values:
                ConfigStore.instance().store("given", dict(values), "values", package="_global_")
                sys.argv.append("+values=given")
            hydra.main(str(folders[0]), "config", _VERSION_BASE)(lambda _: None)()
        finally:
            sys.argv = argv
            root_logger.handlers[:] = handlers
            root_logger.setLevel(level)


@contextmanager
def _borrowing_hydra(folders: Sequence[Path]) -> Iterator[None]:
    """Clear Hydra's global instance for the block, and then restore the caller's instance."""
    with _LOCK:
        Plugins.instance().register(UserFolders)
        global_hydra = GlobalHydra.instance()
        earlier = global_hydra.hydra
        token = _USER_FOLDERS.set(folders[1:])
        global_hydra.clear()
        try:
            yield
        finally:
            _USER_FOLDERS.reset(token)
            global_hydra.clear()
            if earlier:
                global_hydra.initialize(earlier)
