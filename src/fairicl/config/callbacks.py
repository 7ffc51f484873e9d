"""Calls the callbacks that a config lists under `hydra.callbacks`, as Hydra's entry point does.

fairicl starts its jobs itself, so that a config is composed only once. Hydra's own class for this
is private.
"""

import warnings
from typing import Any

from hydra.core.utils import JobReturn
from hydra.utils import instantiate
from omegaconf import DictConfig

from fairicl.components import add_user_folders_to_path


class Callbacks:
    """Builds the user's Hydra callbacks, and tells each of them when work starts and ends.

    Args:
        config: The config whose `hydra.callbacks` to build. Without one there are no callbacks.
    """

    def __init__(self, config: DictConfig | None = None) -> None:
        nodes = list((config.hydra.callbacks or {}).values()) if config is not None else []
        if nodes:
            add_user_folders_to_path()
        self._callbacks = [instantiate(node) for node in nodes]

    def notify(self, event: str, **arguments: Any) -> None:
        """Call the method named `event` on each callback. An end is announced in reverse order.

        A callback's exception becomes a warning, so that it cannot lose a run.
        """
        callbacks = self._callbacks[::-1] if event.endswith("_end") else self._callbacks
        for callback in callbacks:
            try:
                getattr(callback, event)(**arguments)
            except Exception as error:
                name = f"{type(callback).__name__}.{event}"
                message = f"Callback {name} raised {type(error).__name__}: {error}"
                warnings.warn(message, stacklevel=2)

    def on_job_start(self, config: DictConfig, **arguments: Any) -> None:
        """Announce the start of a job. Hydra's `run_job` calls this."""
        self.notify("on_job_start", config=config, **arguments)

    def on_job_end(self, config: DictConfig, job_return: JobReturn, **arguments: Any) -> None:
        """Announce the end of a job. Hydra's `run_job` calls this."""
        self.notify("on_job_end", config=config, job_return=job_return, **arguments)
