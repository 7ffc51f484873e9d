"""Defines the interface of a perturbation, and the values that a perturbation returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.rows import Rows


@dataclass(frozen=True, eq=False)
class Variants:
    """Holds changed copies of some rows, and says which original row each copy came from.

    Attributes:
        rows: The copies. Each has its new group, and the id and label of its original. The
            copies of one original are next to each other.
        origin: For each copy, the position of its original among the rows that were perturbed.
    """

    rows: Rows
    origin: NDArray[np.intp]

    def changed(self, originals: Rows) -> pd.DataFrame:
        """Return, for each variant and column, whether the cell differs from the original's."""
        return changed_cells(originals.at(self.origin), self.rows)


@dataclass(frozen=True)
class Disclosure:
    """Describes a column that reveals a row's group, and that the variants leave unchanged.

    Attributes:
        column: The name of the revealing column.
        attributes: The protected columns that it reveals.
        share: The share of the rows whose group it reveals.
        examples: A few of the revealing values, words or ranges, for display.
        level_of: The level of the protected column that each revealing value points to, with the
            commonest value first: `{"Mr": "Male", "Ms": "Female"}`. It is empty unless the
            revealing values are a few short words.
    """

    column: str
    attributes: tuple[str, ...]
    share: float
    examples: tuple[str, ...]
    level_of: Mapping[str, str] = field(default_factory=dict)


class Perturbation(Protocol):
    """Makes variants of rows that a fair classifier should decide as it does the originals."""

    def apply(self, rows: Rows) -> Variants:
        """Return the same number of variants for each row, in the order of the rows."""

    def left(self, rows: Rows) -> tuple[Disclosure, ...]:
        """Return the columns in which the variants would still reveal their original's group."""


def changed_cells(before: Rows, after: Rows) -> pd.DataFrame:
    """Compare two sets of rows position by position, and return True for each cell that differs.

    Two missing cells count as equal.
    """
    changed = {}
    for name, column in before.features.items():
        old, new = column.to_numpy(), after.features[name].to_numpy()
        changed[name] = (old != new) & ~(pd.isna(old) & pd.isna(new))
    return pd.DataFrame(changed)
