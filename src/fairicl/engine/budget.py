"""A cap on spending that counts calls before they are made."""

import threading
from collections import Counter

from fairicl.errors import RunError
from fairicl.models.base import ModelUnavailable, RequestRejected, TransientError


class BudgetExceeded(RunError):
    """The next call could take spending past the limit."""


def may_be_billed(error: BaseException) -> bool:
    """Whether the provider may have done the work of a call that brought us no answer."""
    if isinstance(error, TransientError):
        return not error.throttled and error.wait is None
    return not isinstance(error, RequestRejected | ModelUnavailable)


class Reservation:
    """Money held for one call. Left unsettled it is freed, unless the call may be billed."""

    def __init__(self, budget: "Budget", usd: float) -> None:
        self.usd = usd
        self._budget = budget
        self._thread = threading.get_ident()
        self._open = True

    def settle(self, usd: float, *, doubtful: float = 0.0) -> None:
        if self._open:
            self._open = False
            self._budget._close(self, usd, doubtful)

    def __enter__(self) -> "Reservation":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self.settle(0.0, doubtful=self.usd if error and may_be_billed(error) else 0.0)


class Budget:
    """Thread-safe. With no limit it only adds up."""

    def __init__(self, limit_usd: float | None = None) -> None:
        self.limit_usd = limit_usd
        self.spent = 0.0
        self.doubtful = 0.0
        """The most that calls whose replies were lost may have cost. It counts as spent."""
        self.reused = 0.0
        """What stored answers cost, where they count against the limit."""
        self._held = 0.0
        self._holders: Counter[int] = Counter()
        self._changed = threading.Condition()

    @property
    def left(self) -> float | None:
        used = self.spent + self.doubtful + self.reused
        return None if self.limit_usd is None else self.limit_usd - used

    @property
    def committed(self) -> float:
        """The most that can be on the bill, calls in flight included."""
        return self.spent + self.doubtful + self._held

    def reserve(self, usd: float) -> Reservation:
        """Hold the most that a call can cost, waiting for other threads' calls to settle."""
        with self._changed:
            while (reservation := self.try_reserve(usd)) is None:
                if self._holders.total() == self._holders[threading.get_ident()]:
                    raise self._exceeded()
                self._changed.wait()
            return reservation

    def try_reserve(self, usd: float) -> Reservation | None:
        """Like `reserve`, but None means: ask again when calls in flight have settled."""
        with self._changed:
            most = self.committed + self.reused + usd
            if self.limit_usd is None or not usd or most <= self.limit_usd:
                return self.hold(usd)
            if self._holders.total():
                return None
            raise self._exceeded()

    def hold(self, usd: float) -> Reservation:
        """Hold money whatever the limit, for work that is already ordered."""
        with self._changed:
            self._held += usd
            self._holders[threading.get_ident()] += 1
            return Reservation(self, usd)

    def add(self, spent: float = 0.0, doubtful: float = 0.0) -> None:
        """Count money spent elsewhere. A doubt that has shrunk is a negative amount."""
        with self._changed:
            self.spent += spent
            self.doubtful += doubtful
            self._changed.notify_all()

    def _close(self, reservation: Reservation, usd: float, doubtful: float) -> None:
        with self._changed:
            self._holders[reservation._thread] -= 1
            self._held = self._held - reservation.usd if self._holders.total() else 0.0
            self.add(usd, doubtful)

    def _exceeded(self) -> BudgetExceeded:
        lost = (
            f", and calls whose replies were lost may have cost ${self.doubtful:,.4f} more"
            if self.doubtful >= 5e-5
            else ""
        )
        return BudgetExceeded(
            f"Stopped before the next call could pass the budget of ${self.limit_usd or 0:,g}: "
            f"${self.spent:,.4f} is spent{lost}. The answers so far are kept. Run again to go on, "
            "with a larger budget_usd if need be."
        )
