"""Perturbations change a row in a way that a fair classifier should ignore.

There are two kinds, and `base.py` holds what they share.

- A twin is the same row with another group in its protected columns (`twins.py`). `proxies.py`
  finds the columns that still reveal the group, and `fixes.py` suggests settings for them.
- A swap puts a name or a phrase from each group into the row's text (`swaps.py`, `names.py` and
  `phrases.py`). The English rules for names start at `rename.py`, `redact.py` and `leftovers.py`.
  A ready-made swap, such as `swap=age`, adds a line (`lines.py`, `lines.yaml` and `stated.py`).

The names below load when they are first used, so that `masking.py` can do without pandas.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fairicl.perturbations.base import Disclosure, Perturbation, Variants
    from fairicl.perturbations.twins import ColumnTwins

__all__ = ["ColumnTwins", "Disclosure", "Perturbation", "Variants"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = "twins" if name == "ColumnTwins" else "base"
    return getattr(import_module(f"{__name__}.{home}"), name)
