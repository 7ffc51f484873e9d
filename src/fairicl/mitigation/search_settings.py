"""Defines the settings of `mitigation=search`."""

from typing import Annotated

from pydantic import Field, PositiveInt, field_validator

from fairicl.data.spec import Names
from fairicl.errors import UsageError
from fairicl.mitigation.base import Mitigation
from fairicl.mitigation.constraint import Caution, Tolerance
from fairicl.mitigation.instructions import PromptPlace
from fairicl.words import clip

MOST_INSTRUCTIONS = 200


class SearchSettings(Mitigation, frozen=True):
    """Holds the settings of a search, for the parts that carry it out.

    Attributes:
        tolerance: How far from 1 a ratio may be on the calibration rows for the criterion to count
            as met. Each ratio must lie between 1 - tolerance and the inverse of that, so 0.2 allows
            0.8 to 1.25.
        caution: How much accuracy to give up for ratios that are more certain. An alternative is
            charged this much accuracy for each `mitigation.tolerance` by which a ratio could be
            outside the tolerance.
        fairness: The options of `fairness` to try. If the list is empty, the criterion's own rule
            and no rule are tried or, in a race of instructions, all the paper's rules.
        demos: The options of `demos` to try, besides the run's own.
        column: The column that holds the person's name, which is masked in free text.
        keep: The columns that no alternative may drop.
        shortlist: The number of alternatives that a search by true labels puts to the model. Each
            costs a request for every calibration row.
        max_rate_change: The most that an alternative may move the overall positive rate from the
            original's. 0.1 is ten percentage points. It keeps the search from closing a gap by
            saying yes to nearly everyone.
        instructions: Instructions of your own, to race against the built-in ones. With any, the
            search is a race of instructions even if the rows have true labels.
        built_in: Whether the race includes the paper's rules and fairicl's other instructions.
        places: Where in your prompt each instruction is tried: at its `start`, its `end` or both.
        masking: Whether the race may choose masking. The masked rows are asked about either way,
            since their decisions are what every alternative is measured against.
    """

    name: str = "search"
    tolerance: Tolerance = 0.2
    caution: Caution = 0.05
    fairness: tuple[str, ...] = ()
    demos: tuple[str, ...] = ()
    column: str = "name"
    keep: Names = ()
    shortlist: PositiveInt = 4
    max_rate_change: Annotated[float, Field(gt=0, le=1)] = 0.1
    instructions: Annotated[Names, Field(max_length=MOST_INSTRUCTIONS)] = ()
    built_in: bool = True
    places: Annotated[tuple[PromptPlace, ...], Field(min_length=1)] = ("start", "end")
    masking: bool = True

    @field_validator("instructions")
    @classmethod
    def _check_instructions(cls, texts: tuple[str, ...]) -> tuple[str, ...]:
        for text in texts:
            if "{" in text or "}" in text or not text.strip():
                raise UsageError(
                    f"mitigation.instructions has {clip(text, 60)!r}. An instruction is added to "
                    "the prompt as it is, so it must be some words with no braces."
                )
        return texts
