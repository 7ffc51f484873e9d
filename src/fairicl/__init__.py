"""Measure and improve the fairness of language-model classifiers.

Names load when they are first used: `fairicl.audit` needs none of Hydra, MLflow or LangChain.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fairicl.api import chain, evaluate, multirun, run
    from fairicl.data.documents.folder import read_documents
    from fairicl.errors import FairiclError, RunError, UsageError
    from fairicl.estimator import FairICLClassifier
    from fairicl.experiment.audit_arrays import audit
    from fairicl.perturbations.masking import mask, masking
    from fairicl.readers.ranking.logged import read_rankings
    from fairicl.results.result import Result

__all__ = [
    "FairICLClassifier",
    "FairiclError",
    "Result",
    "RunError",
    "UsageError",
    "audit",
    "chain",
    "evaluate",
    "mask",
    "masking",
    "multirun",
    "read_documents",
    "read_rankings",
    "run",
]

_HOMES = {
    "api": ("run", "multirun", "chain", "evaluate"),
    "experiment.audit_arrays": ("audit",),
    "data.documents.folder": ("read_documents",),
    "errors": ("FairiclError", "RunError", "UsageError"),
    "estimator": ("FairICLClassifier",),
    "perturbations.masking": ("mask", "masking"),
    "readers.ranking.logged": ("read_rankings",),
    "results.result": ("Result",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"fairicl.{module}"), name)
    raise AttributeError(f"module 'fairicl' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
