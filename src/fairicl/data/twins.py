"""The earlier path of `fairicl.perturbations.twins`."""

from fairicl.perturbations.base import Variants as Twins
from fairicl.perturbations.twins import twins, variants

__all__ = ["Twins", "twins", "variants"]
