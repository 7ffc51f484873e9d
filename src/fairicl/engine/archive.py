"""Moved to `fairicl.store`."""

from fairicl.store import check_export

__all__ = ["check_export"]
