"""A report to file or send: no person's row, no path of this machine, nothing to type."""

from fairicl.reporting.formal.copies import withheld
from fairicl.reporting.formal.pages import (
    Preparer,
    formal_bias_audit,
    formal_comparison,
    formal_runs,
)

__all__ = ["Preparer", "formal_bias_audit", "formal_comparison", "formal_runs", "withheld"]
