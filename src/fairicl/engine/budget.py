"""Caps spending. The most that a call could cost is reserved before the call is made."""

import threading
from collections import Counter

from fairicl.errors import RunError
from fairicl.models.base import ModelUnavailable, RequestRejected, TransientError

_SMALLEST_SHOWN_USD = 5e-5
"""A smaller amount would be shown as $0.0000."""


class BudgetExceeded(RunError):
    """The next call could take spending past the limit."""


def may_be_billed(error: BaseException) -> bool:
    """Return whether the provider may charge for a call that failed with this error.

    It does not charge for a call that it throttled or refused. After any other error, such as a
    timeout, it may have done the work.
    """
    if isinstance(error, TransientError):
        return not error.throttled and error.wait is None
    return not isinstance(error, RequestRejected | ModelUnavailable)


class Reservation:
    """Money that is set aside for one call until the call's real cost is known.

    As a context manager, it frees the money if the block ends without `settle`. If the block raised
    an error that may still be billed, the money counts as doubtful instead.
    """

    def __init__(self, budget: "Budget", usd: float) -> None:
        self.usd = usd
        self._budget = budget
        self._thread = threading.get_ident()
        self._is_settled = False

    def settle(self, usd: float, *, doubtful: float = 0.0) -> None:
        """Free the reserved money, and count `usd` as spent and `doubtful` as possibly spent.

        Only the first call has any effect.
        """
        if not self._is_settled:
            self._is_settled = True
            self._budget._release(self, usd, doubtful)

    def __enter__(self) -> "Reservation":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self.settle(0.0, doubtful=self.usd if error and may_be_billed(error) else 0.0)


class Budget:
    """Adds up spending in US dollars, and refuses a call that could pass the limit.

    It is safe to use from several threads.

    Attributes:
        limit_usd: The cap. With None, spending is only added up.
        spent: What the answered calls cost.
        doubtful: The most that calls whose replies were lost may have cost. It counts against the
            limit as if it were spent.
        reused: What stored answers cost in earlier commands, where they count against the limit.
    """

    def __init__(self, limit_usd: float | None = None) -> None:
        self.limit_usd = limit_usd
        self.spent = 0.0
        self.doubtful = 0.0
        self.reused = 0.0
        self._reserved_usd = 0.0
        self._reservations_by_thread: Counter[int] = Counter()
        self._changed = threading.Condition()

    @property
    def left(self) -> float | None:
        """Return how much of the limit is unused, ignoring reservations, or None with no limit."""
        used = self.spent + self.doubtful + self.reused
        return None if self.limit_usd is None else self.limit_usd - used

    @property
    def committed(self) -> float:
        """Return the most that can be on the bill, including the calls that are in flight."""
        return self.spent + self.doubtful + self._reserved_usd

    def reserve(self, usd: float) -> Reservation:
        """Reserve the most that a call can cost, waiting for other threads' calls if need be.

        Raises `BudgetExceeded` if the amount does not fit and no other thread can free any money.
        """
        with self._changed:
            while (reservation := self.try_reserve(usd)) is None:
                by_thread = self._reservations_by_thread
                if by_thread.total() == by_thread[threading.get_ident()]:
                    raise self._exceeded()
                self._changed.wait()
            return reservation

    def try_reserve(self, usd: float) -> Reservation | None:
        """Reserve the amount if it fits now. Return None if it may fit once other calls settle.

        Raises `BudgetExceeded` if the amount does not fit and no call is in flight.
        """
        with self._changed:
            worst_total = self.committed + self.reused + usd
            if self.limit_usd is None or not usd or worst_total <= self.limit_usd:
                return self.hold(usd)
            if self._reservations_by_thread.total():
                return None
            raise self._exceeded()

    def hold(self, usd: float) -> Reservation:
        """Reserve the amount even if it passes the limit, as for work that is already ordered."""
        with self._changed:
            self._reserved_usd += usd
            self._reservations_by_thread[threading.get_ident()] += 1
            return Reservation(self, usd)

    def add(self, spent: float = 0.0, doubtful: float = 0.0) -> None:
        """Count money that was spent without a reservation, as by another process.

        A negative `doubtful` lowers an earlier estimate of what lost calls cost.
        """
        with self._changed:
            self.spent += spent
            self.doubtful += doubtful
            self._changed.notify_all()

    def _release(self, reservation: Reservation, usd: float, doubtful: float) -> None:
        """Replace a reservation with what its call cost."""
        with self._changed:
            self._reservations_by_thread[reservation._thread] -= 1
            if self._reservations_by_thread.total():
                self._reserved_usd -= reservation.usd
            else:
                self._reserved_usd = 0.0  # Subtracting would leave a rounding error.
            self.add(usd, doubtful)

    def _exceeded(self) -> BudgetExceeded:
        lost = ""
        if self.doubtful >= _SMALLEST_SHOWN_USD:
            lost = f", and calls whose replies were lost may have cost ${self.doubtful:,.4f} more"
        return BudgetExceeded(
            f"Stopped before the next call could pass the budget of ${self.limit_usd or 0:,g}: "
            f"${self.spent:,.4f} is spent{lost}. The answers so far are kept. Run again to go on, "
            "with a larger budget_usd if need be."
        )
