"""Moved to `fairicl.store`."""

from fairicl.store.schema import JOBS, Record, make_record, to_json

__all__ = ["JOBS", "Record", "make_record", "to_json"]
