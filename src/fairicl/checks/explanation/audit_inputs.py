"""The explanation of an audit, from the other columns of its file or from a caller's table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from fairicl.checks.explanation.columns import Inputs, audit_inputs
from fairicl.data.predictions import Audited
from fairicl.data.tables import tidy


def audited_inputs(audited: Audited, chosen: Sequence[str], key: str) -> Inputs:
    """Return the `chosen` columns, which `key` sets, or else all that may be features."""
    frame = audited.table.loc[audited.predictions["row_id"].to_numpy()]
    return audit_inputs(frame, audited.protected, audited.roles, audited.classes, chosen, key)


def with_features(
    found: Audited,
    features: pd.DataFrame,
    groups: Sequence[pd.Series],
    given: Mapping[str, pd.Series],
) -> Audited:
    """`groups` are the protected columns, and `given` the other arguments by their role."""
    table = tidy(features).frame.reset_index(drop=True)
    protected = found.attribute.split(" and ")
    if len(protected) != len(groups):
        protected = [str(column.name) for column in groups]
    absent = {n: c.array for n, c in zip(protected, groups, strict=True) if n not in table}
    # By their values, since `frame.income > 50` is named income too.
    names = {_start(column): str(name) for name, column in features.items()}
    roles = {role: names[start] for role, one in given.items() if (start := _start(one)) in names}
    return replace(found, table=table.assign(**absent), protected=tuple(protected), roles=roles)


def _start(column: pd.Series) -> tuple[str, ...]:
    return tuple(map(str, column.iloc[:5_000].tolist()))
