"""Perturbations change a row in a way that a fair classifier should ignore.

There are two kinds, and `base.py` holds what they share.

- A twin is the same row with another group in its protected columns (`twins.py`). `proxies.py`
  finds the columns that still reveal the group, and `fixes.py` suggests settings for them.
- A swap puts a name or a phrase from each group into the row's text (`swaps.py`, `names.py` and
  `phrases.py`). The English rules for names start at `rename.py`, `redact.py` and `leftovers.py`.
  A ready-made swap, such as `swap=age`, adds a line (`lines.py`, `lines.yaml` and `stated.py`).
"""

from fairicl.perturbations.base import Disclosure, Perturbation, Variants
from fairicl.perturbations.twins import ColumnTwins

__all__ = ["ColumnTwins", "Disclosure", "Perturbation", "Variants"]
