"""Changes to a row that a fair classifier should ignore. Each kind is one file."""

from fairicl.perturbations.base import Disclosure, Perturbation, Variants
from fairicl.perturbations.twins import ColumnTwins

__all__ = ["ColumnTwins", "Disclosure", "Perturbation", "Variants"]
