"""Builds the `rank` node of the config, and fits the data's settings to it."""

from typing import Any

from fairicl.checks.ranking.spec import CANDIDATES, RankSpec
from fairicl.components import validate
from fairicl.data.spec import DataSpec


def build_rank(node: Any) -> RankSpec | None:
    """Return the settings that a `rank` node holds, or None for `rank=none`."""
    return None if node in (None, {"name": "none"}) else validate(RankSpec, node, "rank")


def data_for_lists(data: DataSpec, rank: RankSpec) -> DataSpec:
    """Return the data's settings with the columns that the lists need.

    With `rank.item`, those are the ones that it and the prompt name. Otherwise all are read.
    """
    named = None
    if data.named is not None and rank.item:
        named = (*(name for name in data.named if name != CANDIDATES), *rank.item_columns)
    update = {
        "named": named,
        "wanted": data.wanted if data.swapped_name else (*data.wanted, rank.column),
        "has_name_slot": data.swapped_name == "name" and "name" in rank.item_columns,
        "is_ranked": True,
    }
    return data.model_copy(update=update)
