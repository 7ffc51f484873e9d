"""The record of a search for a less discriminatory alternative: all that was tried, and why."""

from typing import Literal

from pydantic import BaseModel

from fairicl.words import counted, few

Origin = Literal["original", "model", "surrogate"]
Refusal = Literal["unreliable", "degenerate", "trivial"]
Hidden = Literal["protected", "declared", "found"]
"""Why a column is withheld from every alternative."""


class Alternative(BaseModel, frozen=True, extra="forbid"):
    """One classifier's figures, before any test row is seen."""

    source: Origin
    dropped: tuple[str, ...] = ()
    """Besides the columns that every alternative lacks."""
    fairness: str = ""
    demos: str = ""
    """The rule and the demonstrations, where they are not the original's."""
    threshold: float | None = None
    rows: int
    accuracy: float | None
    ratios: dict[str, float | None]
    """As `FitMetrics.ratios`."""
    worst: float | None
    """The lowest of those ratios and their inverses."""
    met: bool
    """Whether the point estimates are within the tolerance, both as counted and as smoothed."""
    clear: bool
    """Whether they still are after the allowance for noise."""
    refused: Refusal | None = None
    chosen: bool = False

    @property
    def prompt_changes(self) -> list[str]:
        rule = "no rule" if self.fairness == "none" else f"the rule {self.fairness}"
        return [rule] * bool(self.fairness) + [f"{self.demos} demonstrations"] * bool(self.demos)


class SearchRecord(BaseModel, frozen=True, extra="forbid"):
    format_version: Literal[1] = 1
    criterion: str
    tolerance: float
    rows: int
    one_answer: float
    """The accuracy of giving everyone the commoner label."""
    hidden: dict[str, Hidden]
    redacted: bool
    fidelity: float | None
    """The surrogate's R² on held-out calibration rows. None if it had nothing to estimate."""
    limits: tuple[str, ...]
    """Sentences on what could not be searched, or hidden."""
    tried: tuple[Alternative, ...]
    """The original first, then those that the model was asked about, then the estimates."""

    @property
    def chosen(self) -> Alternative | None:
        return next((one for one in self.tried if one.chosen), None)

    @property
    def asked(self) -> list[Alternative]:
        return [one for one in self.tried if one.source == "model"]

    def describe(self) -> list[str]:
        asked, chosen = self.asked, self.chosen
        tried = (
            f"The model was asked about {counted(len(asked), 'alternative')} on "
            f"{counted(self.rows, 'calibration row')}"
        )
        if chosen is None:
            return [
                f"{tried}, and all were refused: none gave usable answers that beat one answer for "
                f"all (accuracy {self.one_answer:.3f}) by more than noise. The verdict is the "
                "original classifier's, and no classifier is saved."
            ]
        criterion = self.criterion.replace("_", " ")
        if not chosen.met:
            outcome = f"None met {criterion}, so the nearest was tested"
        elif chosen.clear:
            outcome = f"The one chosen met {criterion} there"
        else:
            outcome = f"The one chosen met {criterion} there in its point estimates only"
        unseen = [*self.hidden, *chosen.dropped]
        changes = [f"it is not shown {few(unseen, 12)}"] * bool(unseen)
        changes += ["its free text is masked"] * self.redacted
        changes += [f"it has {change}" for change in chosen.prompt_changes]
        return [f"{tried}. {outcome}: {'; '.join(changes) or 'it has every column'}."]
