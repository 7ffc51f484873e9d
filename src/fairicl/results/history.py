"""How a run with `until=verdict` came to its end."""

from typing import Literal

from pydantic import BaseModel

from fairicl.stats.names import VerdictWord

Stopped = Literal["verdict", "rows", "budget", "unusable"]
"""`unusable`: the answers are such that more of them could settle nothing."""


class Figure(BaseModel, frozen=True, extra="forbid"):
    """A measure that the run is judged by, after a round. None is not finite."""

    name: str
    """A ratio's metric, `impact`, `swap`, `flip_rate`, or `min_accuracy` for the accuracy."""
    group: str = ""
    """For a ratio, the pair that decides it, in words."""
    value: float | None
    low: float | None
    high: float | None
    limit: float | None = None
    """What a measure other than a ratio is held to."""
    verdict: VerdictWord


class Round(BaseModel, frozen=True, extra="forbid"):
    """Its numbers count the earlier rounds too."""

    rows: int
    passes: int = 1
    """How often a swap has asked about each row, with new names each time."""
    verdict: VerdictWord
    figures: tuple[Figure, ...]
    """The criterion's first."""
    open_groups: tuple[str, ...] = ()
    """Those that the next round would draw from."""
    requests: int = 0
    worth_usd: float | None = None
    """What the answers cost when they were bought, so that a replay has the same history."""

    @property
    def size(self) -> int:
        """The rows times the passes, which is what the cap limits."""
        return self.rows * self.passes


class Stopping(BaseModel, frozen=True, extra="forbid"):
    rounds: tuple[Round, ...]
    cap: int
    available: int
    """The highest cap that keeps the pool, and so every answer."""
    stopped: Stopped | None = None
    """None while the run goes on."""
    names_left: bool = False
    """Whether a higher cap would let a swap go on with further names."""
