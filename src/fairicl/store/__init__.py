"""The answer store keeps everything that was paid for, each under a key made from its content."""

from fairicl.store.connect import open_store, store_location
from fairicl.store.database import StoreError
from fairicl.store.export import check_export, export_answers, export_readings, import_answers
from fairicl.store.maintenance import RecordGroup, contents, copy, prune
from fairicl.store.store import Store

__all__ = [
    "RecordGroup",
    "Store",
    "StoreError",
    "check_export",
    "contents",
    "copy",
    "export_answers",
    "export_readings",
    "import_answers",
    "open_store",
    "prune",
    "store_location",
]
