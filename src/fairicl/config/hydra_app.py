"""Hydra's two ways in: its compose API and its entry point.

Both use state that is global, and that may belong to the program or notebook that calls us. So it
is borrowed under a lock, and is given back while a run is under way.
"""

import logging
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TextIO, cast

import hydra
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import env_override
from hydra.plugins.config_source import ConfigSource
from hydra.plugins.search_path_plugin import SearchPathPlugin
from hydra.types import HydraContext
from omegaconf import DictConfig

_VERSION = "1.3"
_LOCK = threading.RLock()
_USER_FOLDERS: ContextVar[Sequence[Path]] = ContextVar("user_folders", default=())


class UserFolders(SearchPathPlugin):
    """A user's file wins over a built-in one of its name. With Hydra's own flag it would lose."""

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        for folder in _USER_FOLDERS.get():
            search_path.prepend("user", f"file://{folder}", anchor=None)


@contextmanager
def _borrowed(folders: Sequence[Path]) -> Iterator[None]:
    with _LOCK:
        Plugins.instance().register(UserFolders)
        shared, argv = GlobalHydra.instance(), sys.argv
        theirs, token = shared.hydra, _USER_FOLDERS.set(folders[1:])
        shared.clear()
        try:
            # Otherwise Hydra prints a traceback and exits, where we have a message to give.
            with env_override({"HYDRA_FULL_ERROR": "1"}):
                yield
        finally:
            _USER_FOLDERS.reset(token)
            sys.argv = argv
            shared.clear()
            if theirs:
                shared.initialize(theirs)


def config_loader(folders: Sequence[Path]) -> ConfigLoader:
    """`folders` starts with the package's own, and each wins over those before it."""
    with _borrowed(folders):
        hydra.initialize_config_dir(str(folders[0]), "fairicl", _VERSION)
        return GlobalHydra.instance().config_loader()


def source_of(loader: ConfigLoader, name: str) -> ConfigSource | None:
    """The first place on the search path that has this config, where Hydra reads it."""
    return next((one for one in loader.get_sources() if one.is_config(name)), None)


@contextmanager
def as_current_job(composed: DictConfig | None) -> Iterator[None]:
    """Lets `${hydra:runtime.output_dir}` and its like resolve before the job has started."""
    with _LOCK:
        theirs = HydraConfig.instance().cfg
        try:
            if composed is not None:
                HydraConfig.instance().set_config(composed)
            yield
        finally:
            HydraConfig.instance().cfg = theirs


class _Task:
    """The task function. Hydra calls it for a run, and our sweeper calls `sweep`."""

    def __init__(self, work: Callable[[HydraContext | None], Any], folders: Sequence[Path]) -> None:
        self._work, self._folders = work, folders
        self.borrowing = ExitStack()

    def __call__(self, config: DictConfig) -> Any:
        try:
            return self.sweep(None)
        except Exception:
            self.borrowing.enter_context(redirect_stderr(cast(TextIO, _Unannounced(sys.stderr))))
            raise

    def sweep(self, context: HydraContext | None) -> Any:
        self.borrowing.close()
        try:
            return self._work(context)
        finally:
            self.borrowing.enter_context(_borrowed(self._folders))


class _Unannounced:
    """A stream without the line that Hydra prints before it raises a job's exception."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        return 0 if text.startswith("Error executing job") else self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def start(
    folders: Sequence[Path],
    arguments: Sequence[str],
    work: Callable[[HydraContext | None], Any] = lambda _: None,
    values: Mapping[str, Any] | None = None,
) -> None:
    """Run `hydra.main` on these arguments. `work` gets the context in a sweep, and else None.

    `values` is a tree of settings that Hydra's grammar has not carried.
    """
    task = _Task(work, folders)
    with task.borrowing:
        task.borrowing.enter_context(_borrowed(folders))
        sys.argv = ["fairicl", *arguments]
        if values:
            ConfigStore.instance().store("given", dict(values), "values", package="_global_")
            sys.argv.append("+values=given")
        hydra.main(str(folders[0]), "config", _VERSION)(task)()


def show(
    folders: Sequence[Path], arguments: Sequence[str], values: Mapping[str, Any] | None = None
) -> None:
    """`start`, for the flags that only print. Some print by taking over the root logger."""
    root = logging.getLogger()
    handlers, level = list(root.handlers), root.level
    try:
        with as_current_job(None):
            start(folders, arguments, values=values)
    finally:
        root.handlers[:] = handlers
        root.setLevel(level)
