"""The explanation of an audit, from the other columns of its file or from a caller's table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from fairicl.data.predictions import Audited
from fairicl.data.tables import tidy
from fairicl.errors import UsageError
from fairicl.explanation.columns import audit_inputs
from fairicl.explanation.gap import explain_gap
from fairicl.metrics import Result


def explain_audited(result: Result, found: Audited, chosen: Sequence[str], key: str) -> Result:
    """By the `chosen` columns, which `key` sets, or else by all that may be features."""
    frame = found.table.loc[found.predictions["row_id"].to_numpy()]
    inputs = audit_inputs(frame, found.protected, found.roles, found.classes, chosen, key)
    return explain_gap(result, inputs)


def with_features(found: Audited, features: Any, groups: Any, given: dict[str, Any]) -> Audited:
    """`groups` are the protected columns, and `given` the other arguments by their role."""
    if not isinstance(features, pd.DataFrame) or len(features) != len(groups[0]):
        raise UsageError(
            f"To explain the gap, give features= a DataFrame with the same {len(groups[0]):,} rows."
        )
    table = tidy(features).frame.reset_index(drop=True)
    protected = found.attribute.split(" and ")
    if len(protected) != len(groups):
        protected = [str(column.name) for column in groups]
    absent = {n: c.array for n, c in zip(protected, groups, strict=True) if n not in table}
    roles = {role: getattr(values, "name", None) for role, values in given.items()}
    return replace(
        found,
        table=table.assign(**absent),
        protected=tuple(protected),
        roles={role: name for role, name in roles.items() if isinstance(name, str)},
    )
