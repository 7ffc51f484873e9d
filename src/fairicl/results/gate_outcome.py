"""Holds the outcome of a gate: which of its checks passed, failed or are still undecided."""

from typing import Literal

from pydantic import BaseModel

GateWord = Literal["passed", "failed", "undecided"]


class GateCheck(BaseModel, frozen=True):
    """Says whether one limit of a gate was met.

    Attributes:
        name: The measure or the guard that was checked, such as "di" or "reliable".
        passed: Whether the limit was met.
        detail: Sentences that give the figure and the limit, or say what is wrong.
        undecided: Whether the check did not pass only because the evidence is too weak.
    """

    name: str
    passed: bool
    detail: str
    undecided: bool = False

    @property
    def outcome(self) -> GateWord:
        """Return "passed", "undecided" or "failed"."""
        if self.passed:
            return "passed"
        return "undecided" if self.undecided else "failed"


class GateOutcome(BaseModel, frozen=True):
    """Holds all the checks of a gate. The gate has `passed` only if every one of them has."""

    passed: bool
    checks: tuple[GateCheck, ...] = ()

    @classmethod
    def of(cls, checks: list[GateCheck]) -> "GateOutcome":
        """Return the outcome of a gate with these checks. A gate with none passes."""
        return cls(passed=all(check.passed for check in checks), checks=tuple(checks))

    @property
    def outcome(self) -> GateWord:
        """Return "passed", or "undecided" if more evidence could open the gate, or "failed"."""
        if self.passed:
            return "passed"
        outcomes = {check.outcome for check in self.checks}
        return "undecided" if "undecided" in outcomes and "failed" not in outcomes else "failed"
