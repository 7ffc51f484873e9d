"""Moved to `fairicl.store`."""

from fairicl.store import StoreError

__all__ = ["StoreError"]
