"""The modules and names of earlier releases, which users' programs and stored files still hold.

After moving a module or renaming a name in one, add a line here. `import`, Hydra's `_target_` and
pickle then find it. Targets are today's paths: when one moves again, change its line.
"""

import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

MOVED = {
    "fairicl.engine.archive": "fairicl.store.export",
    "fairicl.engine.rescue": "fairicl.store.recovery",
    "fairicl.engine.upkeep": "fairicl.store.maintenance",
    "fairicl.engine.sqlite": "fairicl.store.sqlite",
    "fairicl.engine.postgres": "fairicl.store.postgres",
    "fairicl.engine.store": "fairicl.store",
    "fairicl.engine.database": "fairicl.store.database",
    "fairicl.engine.tables": "fairicl.store.schema",
    "fairicl.engine.lane": "fairicl.engine.model_run",
    "fairicl.engine.feed": "fairicl.engine.scheduler",
    "fairicl.models.faults": "fairicl.models.service",
    "fairicl.data.twins": "fairicl.perturbations.twins",
    "fairicl.pipeline.buying": "fairicl.pipeline.runner",
    "fairicl.pipeline.questions": "fairicl.classifiers.query",
    "fairicl.pipeline.workbench": "fairicl.classifiers.context",
    "fairicl.reporting.naming": "fairicl.analysis.naming",
    "fairicl.reporting.pairing": "fairicl.analysis.pairing",
    "fairicl.reporting.runs": "fairicl.analysis.runs",
    "fairicl.reporting.study": "fairicl.analysis.study",
    "fairicl.cli.terminal": "fairicl.terminal",
    "fairicl.data.new": "fairicl.data.unlabelled",
    "fairicl.metrics.arrays": "fairicl.auditing.arrays",
    "fairicl.mitigation.curves": "fairicl.mitigation.roc",
    "fairicl.mitigation.goal": "fairicl.mitigation.constraint",
    "fairicl.retrieval.chains": "fairicl.retrieval.documents",
    "fairicl.retrieval.chance": "fairicl.retrieval.random",
    "fairicl.retrieval.demonstrator": "fairicl.retrieval.selector",
}
"""A module that is gone, and the one with its contents. A package needs a line for each module."""

RENAMED = {
    "fairicl.data.spec:Answers": "fairicl.data.spec:AnswerWords",
    "fairicl.data.spec:Source": "fairicl.data.spec:PublishedData",
    "fairicl.data.task:Swap": "fairicl.data.task:ProxyWords",
    "fairicl.engine.upkeep:Holding": "fairicl.store:RecordGroup",
    "fairicl.models.base:PassingFault": "fairicl.models.base:TransientError",
    "fairicl.data.twins:Twins": "fairicl.perturbations.base:Variants",
    "fairicl.metrics:Outcome": "fairicl.metrics.names:VerdictWord",
    "fairicl.pipeline.buying:Buyer": "fairicl.pipeline.runner:PlanRunner",
    "fairicl.pipeline.workbench:Workbench": "fairicl.classifiers.context:RunContext",
    "fairicl.mitigation.curves:Curve": "fairicl.mitigation.roc:RocCurve",
    "fairicl.mitigation.curves:Scored": "fairicl.mitigation.roc:GroupScores",
    "fairicl.mitigation.decision:Standing": "fairicl.mitigation.decision:FitMetrics",
    "fairicl.mitigation.goal:Goal": "fairicl.mitigation.constraint:Constraint",
    "fairicl.mitigation.goal:Rates": "fairicl.mitigation.rates:GroupRates",
    "fairicl.models.baselines:Scorer": "fairicl.models.baselines:ScoreFunction",
    "fairicl.retrieval:Demonstrator": "fairicl.retrieval.selector:ExampleSelector",
    "fairicl.retrieval.base:Source": "fairicl.retrieval.base:Corpus",
    "fairicl.retrieval.demonstrator:Demonstrator": "fairicl.retrieval.selector:ExampleSelector",
    "fairicl.retrieval.features:Encoder": "fairicl.retrieval.features:FeatureEncoder",
}
"""A name under its released module, whether or not that still exists, and where it is now."""


def install() -> None:
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name in MOVED:
            return ModuleSpec(name, _MovedModule(name, __file__), is_package=True)
        if not any(old.startswith(f"{name}:") for old in RENAMED):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _ModuleWithOldNames(name, spec.loader.path)
        return spec


class _MovedModule(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(vars(import_module(MOVED[self.name])) | vars(module))
        _add_old_names(module)


class _ModuleWithOldNames(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _add_old_names(module)


def _add_old_names(module: ModuleType) -> None:
    own = vars(module).get("__getattr__")

    def look_up(name: str) -> Any:
        if target := RENAMED.get(f"{module.__name__}:{name}"):
            return pkgutil.resolve_name(target)
        if own:
            return own(name)
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

    vars(module)["__getattr__"] = look_up
