"""Records which run is sending which request, so that runs side by side never both pay for one.

Just before it sends a few requests, a run writes its name beside their keys in the store. The run
also holds a lock of that name for as long as it lives. If the lock is free, the run has been killed
and its claims are void.
"""

import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Connection, delete, select

from fairicl.engine.jobs import BatchJobs
from fairicl.engine.plan import Family, only_keys
from fairicl.store.database import StoreError
from fairicl.store.schema import CLAIMS
from fairicl.store.store import Store, chunks


class Claims:
    """One run's claims on requests. Get an instance from `claiming`.

    Attributes:
        met_other_run: Whether another run had claimed any request that this run tried to claim.
    """

    def __init__(self, store: Store, jobs: BatchJobs, owner: str) -> None:
        self._store = store
        self._jobs = jobs
        self._owner = owner
        self.met_other_run = False

    def claim(self, keys: list[str]) -> tuple[set[str], set[str]]:
        """Try to claim the keys. Return those that this run must send, and those already answered.

        Any other key is being sent by another run, or is in a batch job.
        """
        owners = self._write_claims(keys)
        if self._drop_dead_owners(set(owners.values()) - {self._owner}):
            owners = self._write_claims(keys)
        claimed = {key for key, owner in owners.items() if owner == self._owner}
        self.met_other_run |= len(claimed) < len(keys)
        # Jobs are read before answers, since a job is dropped only after its answers are stored.
        for submitted in self._jobs.keys_by_label().values():
            claimed = claimed - submitted
        answered = self._store.stored(keys)
        return claimed - answered, answered

    def claim_in_chunks(
        self, families: Iterable[Family], size: int, on_answered: Callable[[set[str]], None]
    ) -> Iterator[list[Family]]:
        """Claim whole families, about `size` requests at a time, and yield what was claimed.

        A chunk is claimed only when the caller asks for it. `on_answered` is given the keys that
        turn out to have an answer already.
        """
        remaining = iter(families)
        while True:
            chunk: list[Family] = []
            keys: list[str] = []
            while len(keys) < size and (family := next(remaining, None)):
                chunk.append(family)
                keys += [request.key for request in family]
            if not chunk:
                return
            claimed, answered = self.claim(keys)
            on_answered(answered)
            if claimed_families := only_keys(chunk, claimed):
                yield claimed_families

    def release(self) -> None:
        """Give up all of this run's claims."""
        self._drop_claims_of(self._owner)

    def _write_claims(self, keys: list[str]) -> dict[str, str]:
        """Claim each key that nobody has claimed, and return the owner of every key."""
        database = self._store.database
        rows = [{"key": key, "owner": self._owner} for key in sorted(keys)]

        def insert_and_read(connection: Connection) -> dict[str, str]:
            connection.execute(database.insert_new(CLAIMS), rows)
            return {
                row.key: row.owner
                for chunk in chunks(keys)
                for row in connection.execute(select(CLAIMS).where(CLAIMS.c.key.in_(chunk))).all()
            }

        return database.run(insert_and_read)

    def _drop_dead_owners(self, owners: set[str]) -> bool:
        """Delete the claims of any of these runs that have died. Return whether there were any."""
        any_dead = False
        for owner in owners:
            with self._store.try_lock(owner) as lock_was_free:
                if lock_was_free:
                    self._drop_claims_of(owner)
                    any_dead = True
        return any_dead

    def _drop_claims_of(self, owner: str) -> None:
        statement = delete(CLAIMS).where(CLAIMS.c.owner == owner)
        self._store.database.run(lambda connection: connection.execute(statement).close())


@contextmanager
def claiming(store: Store, jobs: BatchJobs) -> Iterator[Claims]:
    """Yield the `Claims` of a new run, whose claims are valid until the block ends."""
    owner = f"run {uuid.uuid4().hex}"
    with store.try_lock(owner):
        claims = Claims(store, jobs, owner)
        try:
            yield claims
        finally:
            # This only tidies up: the claims are void anyway once the lock is gone.
            with suppress(StoreError):
                claims.release()
