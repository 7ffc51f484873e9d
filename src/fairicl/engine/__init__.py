"""Plan requests, price them, answer them once, and keep the answers."""

from fairicl.engine.archive import export_answers, import_answers
from fairicl.engine.budget import Budget, BudgetExceeded
from fairicl.engine.cost import CostLine, Estimate, estimate
from fairicl.engine.database import StoreError
from fairicl.engine.execute import execute
from fairicl.engine.lane import Execution
from fairicl.engine.plan import ModelPlan, Plan, Work
from fairicl.engine.retry import retrying
from fairicl.engine.shards import gather, run_shard, write_shards
from fairicl.engine.store import Store, open_store, store_location
from fairicl.engine.upkeep import Holding, contents, copy, prune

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
