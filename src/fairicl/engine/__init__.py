"""Plans a command's requests, estimates their price, and gets each one answered exactly once."""

from fairicl.engine.budget import Budget, BudgetExceeded
from fairicl.engine.cost import CostEstimate, CostLine, estimate
from fairicl.engine.execute import execute
from fairicl.engine.model_run import Execution
from fairicl.engine.plan import ModelPlan, Plan, Work
from fairicl.engine.retry import retrying
from fairicl.engine.shards import gather, run_shard, write_shards

__all__ = [
    "Budget",
    "BudgetExceeded",
    "CostEstimate",
    "CostLine",
    "Execution",
    "ModelPlan",
    "Plan",
    "Work",
    "estimate",
    "execute",
    "gather",
    "retrying",
    "run_shard",
    "write_shards",
]
