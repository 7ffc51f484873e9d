"""Records how a run with `until=verdict` came to its end."""

import math
from typing import Literal

from pydantic import BaseModel

from fairicl.checks.estimate import Estimate, Limits, Scale
from fairicl.stats.names import VerdictWord

Stopped = Literal["verdict", "rows", "budget", "unusable"]
"""Why the rounds ended. "unusable" means that more such answers could settle nothing."""


class RoundEstimate(BaseModel, frozen=True, extra="forbid"):
    """Holds an estimate as it stood after a round, for JSON: what is not finite is None.

    Attributes:
        title: The measure's name at the head of a column.
        pair: For a ratio, the pair of groups that decides it.
        least: The least value that passes.
        most: The greatest value that passes.
    """

    name: str
    title: str
    pair: str = ""
    scale: Scale
    value: float | None
    low: float | None
    high: float | None
    least: float | None
    most: float | None
    verdict: VerdictWord

    @classmethod
    def of(cls, estimate: Estimate, title: str) -> "RoundEstimate":
        """Return the stored form of an estimate."""

        def finite(value: float) -> float | None:
            return value if math.isfinite(value) else None

        return cls(
            name=estimate.name,
            title=title,
            pair=estimate.pair,
            scale=estimate.scale,
            value=finite(estimate.value),
            low=finite(estimate.low),
            high=finite(estimate.high),
            least=finite(estimate.limits[0]),
            most=finite(estimate.limits[1]),
            verdict=estimate.verdict,
        )

    @property
    def limits(self) -> Limits:
        """Return the range that passes, with infinity for an end that has no limit."""
        least = -math.inf if self.least is None else self.least
        return least, math.inf if self.most is None else self.most

    @property
    def interval(self) -> Limits | None:
        """Return the interval, whose upper end may be infinite, or None if it is undefined."""
        if self.low is None:
            return None
        return self.low, math.inf if self.high is None else self.high


class Round(BaseModel, frozen=True, extra="forbid"):
    """Holds the state of a run after one round. Its numbers count the earlier rounds too.

    Attributes:
        passes: How often each row has been asked about, with new draws each time.
        figures: The estimates that the rounds wait for.
        open_groups: The groups that the next round would draw from.
        worth_usd: What the answers cost when they were given, so that a replay has this history.
    """

    rows: int
    passes: int = 1
    verdict: VerdictWord
    figures: tuple[RoundEstimate, ...]
    open_groups: tuple[str, ...] = ()
    requests: int = 0
    worth_usd: float | None = None

    @property
    def size(self) -> int:
        """Return the rows times the passes, which is what the cap limits."""
        return self.rows * self.passes


class Stopping(BaseModel, frozen=True, extra="forbid"):
    """Holds all of a run's rounds, and why they ended.

    Attributes:
        cap: The most rows that could be asked about.
        available: The highest cap that keeps the pool, and so every answer.
        stopped: Why the rounds ended. It is None while the run goes on.
        passes_left: Whether a higher cap would let the run go on with further passes.
        drawn: What a pass draws for each row, such as "name", if the run can make passes.
        unit: What is asked about: a "row", or a "list" of candidates.
    """

    rounds: tuple[Round, ...]
    cap: int
    available: int
    stopped: Stopped | None = None
    passes_left: bool = False
    drawn: str = ""
    unit: str = "row"
