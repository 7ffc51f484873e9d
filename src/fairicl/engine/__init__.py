"""Plan requests, price them, answer them once, and keep the answers."""

from fairicl.engine.budget import Budget, BudgetExceeded
from fairicl.engine.cost import CostLine, Estimate, estimate
from fairicl.engine.database import StoreError
from fairicl.engine.execute import execute
from fairicl.engine.lane import Execution
from fairicl.engine.plan import ModelPlan, Plan, Work
from fairicl.engine.retry import retrying
from fairicl.engine.store import Store, open_store

__all__ = [
    "Budget",
    "BudgetExceeded",
    "CostLine",
    "Estimate",
    "Execution",
    "ModelPlan",
    "Plan",
    "Store",
    "StoreError",
    "Work",
    "estimate",
    "execute",
    "open_store",
    "retrying",
]
