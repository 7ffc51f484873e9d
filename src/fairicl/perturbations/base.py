"""What every kind of perturbation gives: a row's variants, and what they changed or left."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.rows import Rows


@dataclass(frozen=True, eq=False)
class Variants:
    rows: Rows
    """Each has its new group, and its original's id and label. One original's are side by side."""
    origin: NDArray[np.intp]
    """The position of each one's original."""

    def changed(self, originals: Rows) -> pd.DataFrame:
        """For each variant and column, whether the cell differs from its original's."""
        return changed_cells(originals.at(self.origin), self.rows)


@dataclass(frozen=True)
class Disclosure:
    """A column that gives the group away, and that the variants leave as it is."""

    column: str
    attributes: tuple[str, ...]
    """The protected columns that it gives away."""
    share: float
    """Of the rows."""
    examples: tuple[str, ...]
    level_of: Mapping[str, str] = field(default_factory=dict)
    """The level of each value at fault, commonest first, if they are a few short words."""


class Perturbation(Protocol):
    def apply(self, rows: Rows) -> Variants:
        """The same number of variants for each row, in the rows' order."""

    def left(self, rows: Rows) -> tuple[Disclosure, ...]:
        """What the variants of these rows would still tell of their original's group."""


def changed_cells(before: Rows, after: Rows) -> pd.DataFrame:
    """Which cells differ between two sets of rows, position by position."""
    changed = {}
    for name, column in before.features.items():
        old, new = column.to_numpy(), after.features[name].to_numpy()
        changed[name] = (old != new) & ~(pd.isna(old) & pd.isna(new))
    return pd.DataFrame(changed)
