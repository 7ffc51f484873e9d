"""Defines the record that `mitigation=search` keeps of every alternative that it tried.

A run stores these models as JSON, so their field names and values are part of its format.
"""

import math
from typing import Literal

from pydantic import BaseModel

from fairicl.notices import Notice
from fairicl.words import counted, listed, sentence

FigureSource = Literal["original", "model", "surrogate"]
"""Where a classifier's figures come from: the original classifier's answers, the model's answers
under an alternative, or a surrogate's estimate of those."""
RefusalReason = Literal["unreliable", "degenerate", "trivial", "rate", "disagrees", "arbitrary"]
"""Why an alternative cannot be adopted: too many rows got no answer, nearly every row got the same
label, it is not clearly more accurate than one label for everyone, it moves the overall positive
rate too far, it agrees with the blind decisions clearly less than the original does, or it is not
shown to agree with the original more than chance would have it."""
WithholdingReason = Literal["protected", "declared", "found"]
"""Why a column is withheld from every alternative: it is the protected column, the user declared
it a proxy, or it was found to give the group away."""


REFUSALS = {
    "unreliable": "too many rows have no usable answer",
    "degenerate": "one answer for nearly everyone",
    "trivial": "no better than one answer for all, beyond noise",
    "rate": "it moves the overall positive rate too far",
    "disagrees": "it agrees with the blind decisions clearly less than the original does",
    "arbitrary": "it is not shown to agree with the original more than by chance",
}
"""Each reason for a refusal, as a report words it."""


class Alternative(BaseModel, frozen=True, extra="forbid"):
    """Records one classifier's figures, as measured before any test row is seen.

    Attributes:
        source: Whether the figures come from real answers or from a surrogate.
        dropped: The columns that it lacks, besides those that every alternative lacks.
        fairness: The rule that its prompt states, or "" if that is the original's.
        demos: How its demonstrations are chosen, or "" if as the original's are.
        threshold: Its threshold for everyone, or None if it gives no scores.
        rows: How many of the rows it answered.
        accuracy: Its accuracy on the mix that the search fits for.
        ratios: For each of the criterion's metrics, a group's rate over the reference's. With more
            than two groups it is the lowest rate over the highest. None if it has no value.
        worst: The lowest of those ratios and their inverses.
        met: Whether the ratios are within the tolerance, both as counted and as smoothed.
        clear: Whether the ratios are still within it after an allowance for noise.
        refused: Why it cannot be adopted, or None if it can.
        chosen: Whether it was adopted.
        positive_rate: The share of the rows that it gives the positive label, if that was recorded.
        instruction: In a race, the name of the instruction that it adds, or "" for none.
        text: That instruction's wording.
        place: Whether that is at the "start" or the "end" of the prompt.
        masked: In a race, whether it masks the group.
        gap: In a race, its highest group's rate minus its lowest's, or the log of their ratio.
        rate_change: In a race, its positive rate less the original's on the same rows.
        agreement: In a race, the share of its decisions that equal the blind ones.
        eliminated: Whether it was dropped from a race before it was asked about everything.
    """

    source: FigureSource
    dropped: tuple[str, ...] = ()
    fairness: str = ""
    demos: str = ""
    threshold: float | None = None
    rows: int
    accuracy: float | None
    ratios: dict[str, float | None]
    worst: float | None
    met: bool
    clear: bool
    refused: RefusalReason | None = None
    chosen: bool = False
    positive_rate: float | None = None

    instruction: str = ""
    text: str = ""
    place: str = ""
    masked: bool = False
    gap: float | None = None
    rate_change: float | None = None
    agreement: float | None = None
    eliminated: bool = False

    @property
    def in_race(self) -> str:
        """Return what it is, in a race, such as "masking, with a cut-off"."""
        if self.source == "original":
            return "the original"
        cut = "" if self.threshold is None else f"a cut-off of {self.threshold:.3g}"
        change = "masking" if self.masked else ""
        if self.instruction:
            name = self.instruction
            name = name if name.startswith("your ") else f"the instruction {name}"
            change = f"{name} at the {self.place}"
        return ", with ".join(filter(None, [change, cut]))

    @property
    def prompt_changes(self) -> list[str]:
        """Return a phrase for each way in which its prompt differs from the original's."""
        changes = []
        if self.fairness:
            changes.append("no rule" if self.fairness == "none" else f"the rule {self.fairness}")
        if self.demos:
            changes.append(f"{self.demos} demonstrations")
        return changes


class RaceFacts(BaseModel, frozen=True, extra="forbid"):
    """Records what a race of instructions aimed at.

    Attributes:
        aims: The name of each gap that had to be within its limit, such as "the name swap".
        scale: Whether the recorded gaps are differences of rates, or the logs of their ratios.
        pair: The groups with the lowest and the highest rate under the original classifier.
        two_groups: Whether the heats compared those two alone.
        unit: What was asked about: a "row" or a "list".
        max_rate_change: The most that an alternative could move the overall positive rate.
    """

    aims: tuple[str, ...]
    scale: Literal["points", "ratio"]
    pair: tuple[str, ...]
    two_groups: bool
    unit: str
    max_rate_change: float

    def gap_figure(self, gap: float) -> str:
        """Return a gap in points, or as the lowest rate over the highest."""
        return f"{100 * gap:.1f}" if self.scale == "points" else f"{math.exp(-gap):.2f}"

    def gap_words(self, gap: float | None) -> str:
        """Return a gap as words for a sentence, such as "a gap of 3.5 points"."""
        if gap is None:
            return "a gap that could not be measured"
        figure = self.gap_figure(gap)
        return f"a gap of {figure} points" if self.scale == "points" else f"a ratio of {figure}"


class SearchRecord(BaseModel, frozen=True, extra="forbid"):
    """Records one search for a less discriminatory alternative.

    Attributes:
        criterion: The definition of fairness that was searched for.
        tolerance: Each ratio and its inverse had to be at least 1 - tolerance.
        rows: The number of calibration rows.
        one_answer: The accuracy of giving everyone the commoner label. It is 0 in a race.
        hidden: The columns that every alternative lacks, each with the reason.
        redacted: Whether free text was masked in every alternative.
        fidelity: The surrogate's R² on held-out calibration rows, or None if none was used.
        limits: Sentences that say what could not be searched or hidden.
        tried: The original classifier, then the alternatives that the model was asked about, and
            then the surrogate's estimates.
        race: What was aimed at, if the search was a race of instructions. Only a record of version
            2 has this.
    """

    format_version: Literal[1, 2] = 1
    criterion: str
    tolerance: float
    rows: int
    one_answer: float
    hidden: dict[str, WithholdingReason]
    redacted: bool
    fidelity: float | None
    limits: tuple[str, ...]
    tried: tuple[Alternative, ...]
    race: RaceFacts | None = None

    @property
    def chosen(self) -> Alternative | None:
        """Return the alternative that was adopted, or None if all were refused."""
        return next((alternative for alternative in self.tried if alternative.chosen), None)

    @property
    def asked(self) -> list[Alternative]:
        """Return the alternatives that the model itself was asked about."""
        return [alternative for alternative in self.tried if alternative.source == "model"]

    def describe(self) -> list[Notice]:
        """Say how many alternatives were tried, and how the chosen one differs and did."""
        if self.race:
            return [self._describe_race(self.race)]
        tried = (
            f"The model was asked about {counted(len(self.asked), 'alternative')} on "
            f"{counted(self.rows, 'calibration row')}"
        )
        chosen = self.chosen
        if chosen is None:
            moved_rate = any(alternative.refused == "rate" for alternative in self.asked)
            proviso = " without moving the overall positive rate too far" if moved_rate else ""
            fact = (
                f"{tried}, and all were refused: none was clearly more accurate than giving "
                f"everyone the same answer (accuracy {self.one_answer:.3f}){proviso}. The verdict "
                "is the original classifier's, and no classifier is saved."
            )
            return [Notice("all_alternatives_refused", fact)]

        criterion = self.criterion.replace("_", " ")
        if not chosen.met:
            outcome = f"None met {criterion}, so the nearest was tested"
        elif chosen.clear:
            outcome = f"The one chosen met {criterion} there"
        else:
            outcome = f"The one chosen met {criterion} there, but that may be luck"
        changes = []
        if withheld := [*self.hidden, *chosen.dropped]:
            changes.append(f"it is not shown {listed(withheld, 12)}")
        if self.redacted:
            changes.append("its free text is masked")
        changes += [f"it has {change}" for change in chosen.prompt_changes]
        fact = f"{tried}. {outcome}. {sentence('; '.join(changes) or 'it has every column')}"
        return [Notice("alternative_chosen" if chosen.met else "no_alternative_met", fact)]

    def _describe_race(self, race: RaceFacts) -> Notice:
        """Say what a race tried, what it chose, and how that did beside the original."""
        original, chosen = self.tried[0], self.chosen
        tried = (
            f"The search tried {counted(len(self.asked), 'alternative')} on "
            f"{counted(self.rows, f'calibration {race.unit}')}, aiming at {listed(race.aims)}."
        )
        if not self.asked and not original.clear:
            tried = " ".join(["The search had no alternative to try.", *self.limits])
        if refused := sum(one.refused in ("rate", "disagrees", "arbitrary") for one in self.asked):
            tried += f" It refused {refused} for changing the decisions too much."
        if chosen is None:
            why = REFUSALS[original.refused or "unreliable"]
            fact = f"{tried} None could be adopted, and nor could the original: {why}."
            return Notice("all_alternatives_refused", f"{fact} No classifier is saved.")
        before = race.gap_words(original.gap)
        if chosen is original:
            outcome = f"It kept the original, which had {before} there"
        else:
            outcome = (
                f"It chose {chosen.in_race}, which had {race.gap_words(chosen.gap)} there, where "
                f"the original had {before}"
            )
        if chosen.met:
            return Notice("alternative_chosen", f"{tried} {outcome}.")
        fact = f"{tried} Nothing was shown to be within the limit. {outcome}, as the nearest."
        too_far = [one for one in self.asked if one.met and one.refused == "rate"]
        if not too_far:
            return Notice("no_alternative_met", fact)
        least = min(too_far, key=lambda one: abs(one.rate_change or 0))
        fact += (
            f" The gap does close with {least.in_race}, but that moves the overall positive rate "
            f"by {100 * (least.rate_change or 0):+.1f} points."
        )
        fix = "If such a change is acceptable, raise mitigation.max_rate_change."
        return Notice("no_alternative_met", fact, fix=fix)
