"""A store that cannot be written, for runs that buy nothing."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from sqlalchemy import Table

from fairicl.store.database import Database, StoreError
from fairicl.store.schema import JOBS, REPLIES, Record
from fairicl.store.store import Store


class ReadOnlyStore(Store):
    """Neighbours and embeddings that a run works out for itself last only as long as it does."""

    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self._unsaved: dict[Table, dict[str, Record]] = defaultdict(dict)

    def add(self, table: Table, records: Sequence[Record]) -> None:
        if table in (REPLIES, JOBS):
            raise StoreError(f"The answer store at {self.location} is read-only.")
        stored = super().present(table, [record.key for record in records])
        for record in records:
            if record.key not in stored:
                self._unsaved[table].setdefault(record.key, record)

    def present(self, table: Table, keys: Iterable[str]) -> set[str]:
        wanted = set(keys)
        return super().present(table, wanted) | (wanted & self._unsaved[table].keys())

    def read(self, table: Table, keys: Iterable[str]) -> Iterator[Record]:
        wanted, unsaved = set(keys), self._unsaved[table]
        yield from super().read(table, wanted - unsaved.keys())
        yield from (unsaved[key] for key in wanted & unsaved.keys())
