"""Defines the `rank` node of the config."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, model_validator

from fairicl.data.spec import AsText
from fairicl.data.task import CANDIDATE_NUMBER
from fairicl.errors import UsageError
from fairicl.prompts.braces import braced_names

CANDIDATES = "candidates"
"""The place in the user's prompt that takes a list, and the column that holds one."""
DEFAULT_LISTS = 1_000
DEFAULT_CAP = 20_000
DEFAULT_CALIBRATION = 400
MOST_LISTS = 100_000
MOST_CANDIDATES = 50

Count = Annotated[int, Field(ge=1, strict=True)]


class RankSpec(BaseModel, frozen=True, extra="forbid"):
    """Says how lists of candidates are made, and how many of each list are selected.

    Attributes:
        name: The name of this option in the config.
        size: The number of candidates in a list, from 2 to 50. With 2, it is a pairwise choice.
        top: The number of places that count as being selected.
        lists: The number of lists to ask about, which is one request each. If it is not set, it is
            1,000. With `until=verdict` it is a cap, which is 20,000 if it is not set.
        item: The template for one candidate in `{candidates}`. It may name columns in braces, and
            `{n}` is the candidate's number, from 1. If it is not set, a candidate is a line with
            that number and the name, followed by the table's free text. In a table with no free
            text, the other columns follow, apart from the protected ones.
        column: The column that holds a person's name, by which a reply may refer to them. Under a
            swap it is `swap.column`.
        half: Which half of the people the lists are drawn from, or None for all of them. A search
            chooses with one half, and is judged with the other.
    """

    name: Literal["list"] = "list"
    size: Annotated[int, Field(ge=2, le=MOST_CANDIDATES, strict=True)] = 8
    top: Count = 1
    lists: Annotated[Count, Field(le=MOST_LISTS)] | None = None
    item: AsText | None = None
    column: AsText = "name"
    half: Literal[0, 1] | None = None

    @model_validator(mode="after")
    def _check_top(self) -> Self:
        if self.top >= self.size:
            raise UsageError(
                f"rank.top={self.top} would select all of a list of {self.size}. Lower rank.top, "
                "or raise rank.size."
            )
        return self

    @property
    def item_columns(self) -> tuple[str, ...]:
        """Return the texts in the braces of `item`, which may name columns."""
        names = dict.fromkeys(braced_names(self.item or "", None))
        return tuple(name for name in names if name != CANDIDATE_NUMBER)

    def lists_to_ask(self, *, in_rounds: bool) -> int:
        """Return the number of lists to ask about, or the cap on them under `until=verdict`."""
        return self.lists or (DEFAULT_CAP if in_rounds else DEFAULT_LISTS)
