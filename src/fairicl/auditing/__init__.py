"""Audits of predictions made anywhere. A file and Python's arrays take one path to a result."""

from fairicl.auditing.arrays import audit
from fairicl.auditing.evidence import assess_audited

__all__ = ["assess_audited", "audit"]
