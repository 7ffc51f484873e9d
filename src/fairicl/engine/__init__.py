"""Plan requests, price them, and answer each once."""

from fairicl.engine.budget import Budget, BudgetExceeded
from fairicl.engine.cost import CostLine, Estimate, estimate
from fairicl.engine.execute import Execution, execute
from fairicl.engine.plan import ModelPlan, Plan, Work
from fairicl.engine.retry import retrying
from fairicl.engine.shards import gather, run_shard, write_shards
from fairicl.store import RecordGroup as Holding
from fairicl.store import (
    Store,
    StoreError,
    contents,
    copy,
    export_answers,
    import_answers,
    open_store,
    prune,
    store_location,
)

# The store's names were released here.
__all__ = [
    "Budget",
    "BudgetExceeded",
    "CostLine",
    "Estimate",
    "Execution",
    "Holding",
    "ModelPlan",
    "Plan",
    "Store",
    "StoreError",
    "Work",
    "contents",
    "copy",
    "estimate",
    "execute",
    "export_answers",
    "gather",
    "import_answers",
    "open_store",
    "prune",
    "retrying",
    "run_shard",
    "store_location",
    "write_shards",
]
