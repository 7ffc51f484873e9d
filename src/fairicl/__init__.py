"""Measure and improve the fairness of language-model classifiers.

Names load when they are first used: `fairicl.audit` needs none of Hydra, MLflow or LangChain.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fairicl import compat

if TYPE_CHECKING:
    from fairicl.api import chain, evaluate, multirun, run
    from fairicl.auditing import audit
    from fairicl.errors import FairiclError, RunError, UsageError
    from fairicl.estimator import FairICLClassifier
    from fairicl.metrics import Result

compat.install()

__all__ = [
    "FairICLClassifier",
    "FairiclError",
    "Result",
    "RunError",
    "UsageError",
    "audit",
    "chain",
    "evaluate",
    "multirun",
    "run",
]

_HOMES = {
    "api": ("run", "multirun", "chain", "evaluate"),
    "auditing": ("audit",),
    "errors": ("FairiclError", "RunError", "UsageError"),
    "estimator": ("FairICLClassifier",),
    "metrics": ("Result",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"fairicl.{module}"), name)
    raise AttributeError(f"module 'fairicl' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
