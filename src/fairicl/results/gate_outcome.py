"""The outcome of a gate: which of its checks passed, failed or are still undecided."""

from typing import Literal

from pydantic import BaseModel

GateWord = Literal["passed", "failed", "undecided"]


class GateCheck(BaseModel, frozen=True):
    """One limit of a gate, and whether it was met."""

    name: str
    passed: bool
    detail: str
    undecided: bool = False
    """Whether the check did not pass only because the evidence is too weak to settle it."""

    @property
    def outcome(self) -> GateWord:
        return "passed" if self.passed else "undecided" if self.undecided else "failed"


class GateOutcome(BaseModel, frozen=True):
    """All the checks of a gate. The gate is open only if every one of them passed."""

    passed: bool
    checks: tuple[GateCheck, ...] = ()

    @classmethod
    def of(cls, checks: list[GateCheck]) -> "GateOutcome":
        return cls(passed=all(check.passed for check in checks), checks=tuple(checks))

    @property
    def outcome(self) -> GateWord:
        """A closed gate is undecided if more evidence could open it, and has failed otherwise."""
        outcomes = {check.outcome for check in self.checks}
        if self.passed:
            return "passed"
        return "undecided" if "undecided" in outcomes and "failed" not in outcomes else "failed"
