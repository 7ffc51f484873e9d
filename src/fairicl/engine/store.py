"""Moved to `fairicl.store`."""

from fairicl.store import Store, open_store

__all__ = ["Store", "open_store"]
