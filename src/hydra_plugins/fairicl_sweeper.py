"""fairicl's sweeper. Every Hydra app imports this file as it starts, so it imports no more."""

from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from hydra.core.config_store import ConfigStore
from hydra.errors import HydraException
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig


@runtime_checkable
class SweepTask(Protocol):
    """A task function that can run all of a sweep's jobs at once."""

    def sweep(self, context: HydraContext) -> Any: ...


@dataclass
class OnePlanSweeperConf:
    _target_: str = "hydra_plugins.fairicl_sweeper.OnePlanSweeper"
    # The basic sweeper's keys. `params` is read with the overrides; a plan is never cut in batches.
    params: dict[str, str] | None = None
    max_batch_size: int | None = None


ConfigStore.instance().store("one_plan", OnePlanSweeperConf, "hydra/sweeper", provider="fairicl")


class OnePlanSweeper(Sweeper):
    """Hands the task the whole sweep: jobs launched one by one could not be priced beforehand."""

    task: SweepTask

    def __init__(self, params: DictConfig | None = None, max_batch_size: int | None = None) -> None:
        self.launcher = None

    def setup(
        self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig
    ) -> None:
        if not isinstance(task_function, SweepTask):
            raise HydraException("hydra/sweeper=one_plan runs only fairicl's sweeps.")
        self.task, self.hydra_context, self.config = task_function, hydra_context, config

    def sweep(self, arguments: list[str]) -> Any:
        assert self.hydra_context is not None
        return self.task.sweep(self.hydra_context)
