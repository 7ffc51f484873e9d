"""Makes reports to file or to send, which hold no person's row, no path and no command."""

from fairicl.reporting.formal.copies import withheld
from fairicl.reporting.formal.pages import (
    Preparer,
    formal_bias_audit,
    formal_comparison,
    formal_runs,
)

__all__ = ["Preparer", "formal_bias_audit", "formal_comparison", "formal_runs", "withheld"]
