"""Defines `hydra/sweeper=one_plan`, which fairicl's configs and saved `.hydra/` files name.

Every Hydra app imports this file as it starts, so it imports nothing of fairicl's.
"""

from dataclasses import dataclass
from typing import Any, NoReturn

from hydra.core.config_store import ConfigStore
from hydra.errors import HydraException
from hydra.plugins.sweeper import Sweeper
from omegaconf import DictConfig

_ONLY_FAIRICL = "hydra/sweeper=one_plan runs only fairicl's sweeps."


@dataclass
class OnePlanSweeperConf:
    """Holds the keys under `hydra.sweeper`, which are those of Hydra's basic sweeper.

    `params` is read along with the overrides. `max_batch_size` has no effect on a single plan.
    """

    _target_: str = "hydra_plugins.fairicl_sweeper.OnePlanSweeper"
    params: dict[str, str] | None = None
    max_batch_size: int | None = None


ConfigStore.instance().store("one_plan", OnePlanSweeperConf, "hydra/sweeper", provider="fairicl")


class OnePlanSweeper(Sweeper):
    """Marks a sweep that fairicl expands and runs itself, and refuses to run another app's.

    fairicl answers all the jobs as one plan, since jobs that were launched one by one could not be
    priced beforehand.
    """

    def __init__(self, params: DictConfig | None = None, max_batch_size: int | None = None) -> None:
        self.launcher = None

    def setup(self, **_: Any) -> NoReturn:
        """Refuse the sweep: only another app's `hydra.main` calls this."""
        raise HydraException(_ONLY_FAIRICL)

    def sweep(self, arguments: list[str]) -> NoReturn:
        """Refuse the sweep, as `setup` does."""
        raise HydraException(_ONLY_FAIRICL)
