"""Who is asking what, so that runs side by side never buy the same request twice.

A run writes its name beside a few requests just before it asks them. It holds a lock of that
name while it lives, so the claims of a killed run are seen to be void at once.
"""

import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Connection, delete, select

from fairicl.engine.jobs import BatchJobs
from fairicl.engine.plan import Family
from fairicl.store.database import StoreError
from fairicl.store.schema import CLAIMS
from fairicl.store.store import Store, chunks


class Claims:
    def __init__(self, store: Store, jobs: BatchJobs, owner: str) -> None:
        self._store = store
        self._jobs = jobs
        self._owner = owner
        self.met_others = False

    def take(self, keys: list[str]) -> tuple[set[str], set[str]]:
        """The keys that are ours to ask, and those already answered. Others have the rest."""
        owners = self._claim(keys)
        if self._clear_dead(set(owners.values()) - {self._owner}):
            owners = self._claim(keys)
        ours = {key for key, owner in owners.items() if owner == self._owner}
        self.met_others |= len(ours) < len(keys)
        # In this order: a job is dropped only after its answers are stored.
        for submitted in self._jobs.keys().values():
            ours = ours - submitted
        stored = self._store.stored(keys)
        return ours - stored, stored

    def parcels(
        self, families: Iterable[Family], size: int, answered: Callable[[set[str]], None]
    ) -> Iterator[list[Family]]:
        """Claim whole families, about `size` requests at a time, as they are wanted."""
        remaining = iter(families)
        while True:
            parcel: list[Family] = []
            keys: list[str] = []
            while len(keys) < size and (family := next(remaining, None)):
                parcel.append(family)
                keys += [item.key for item in family]
            if not parcel:
                return
            ours, stored = self.take(keys)
            answered(stored)
            kept = ([item for item in family if item.key in ours] for family in parcel)
            if claimed := [family for family in kept if family]:
                yield claimed

    def release(self) -> None:
        self._drop(self._owner)

    def _claim(self, keys: list[str]) -> dict[str, str]:
        database = self._store.database
        rows = [{"key": key, "owner": self._owner} for key in sorted(keys)]

        def claim(connection: Connection) -> dict[str, str]:
            connection.execute(database.insert_new(CLAIMS), rows)
            return {
                row.key: row.owner
                for chunk in chunks(keys)
                for row in connection.execute(select(CLAIMS).where(CLAIMS.c.key.in_(chunk))).all()
            }

        return database.run(claim)

    def _clear_dead(self, owners: set[str]) -> bool:
        cleared = False
        for owner in owners:
            with self._store.try_lock(owner) as dead:
                if dead:
                    self._drop(owner)
                    cleared = True
        return cleared

    def _drop(self, owner: str) -> None:
        statement = delete(CLAIMS).where(CLAIMS.c.owner == owner)
        self._store.database.run(lambda connection: connection.execute(statement).close())


@contextmanager
def claiming(store: Store, jobs: BatchJobs) -> Iterator[Claims]:
    owner = f"run {uuid.uuid4().hex}"
    with store.try_lock(owner):
        claims = Claims(store, jobs, owner)
        try:
            yield claims
        finally:
            # Only tidiness: the claims are void once the lock is gone.
            with suppress(StoreError):
                claims.release()
