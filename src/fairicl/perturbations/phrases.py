"""Implements `swap=phrases`, which puts a phrase from each group in place of `{phrase}`."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from pydantic import field_validator

from fairicl.data.spec import AsText, Names
from fairicl.errors import UsageError
from fairicl.perturbations.swaps import Cells, Swap


class PhraseSwap(Swap, frozen=True):
    """Tests whether a phrase such as "I am 58" changes a decision.

    Attributes:
        phrases: The phrases of each group, as in `{young:[I am 24],old:[I am 58]}`. There must be
            two groups or more.
    """

    noun: ClassVar[str] = "phrase"

    phrases: dict[AsText, Names] | None

    @field_validator("phrases")
    @classmethod
    def _check_phrases(
        cls, phrases: dict[str, tuple[str, ...]] | None
    ) -> dict[str, tuple[str, ...]]:
        """Require two or more groups that share no phrase, and drop the repeats within a group."""
        if not phrases or len(phrases) < 2 or not all(phrases.values()) or "" in phrases:
            raise UsageError(
                "swap=phrases needs phrases for two or more groups, as in "
                "'swap.phrases={young:[I am 24,I am 27],old:[I am 58,I am 61]}'"
            )
        group_of: dict[str, str] = {}
        for group, group_phrases in phrases.items():
            for phrase in group_phrases:
                if group_of.setdefault(phrase, group) != group:
                    raise UsageError(
                        f"swap.phrases has {phrase!r} in both {group_of[phrase]} and {group}, so "
                        "it cannot tell those groups apart. Keep it in only one of them."
                    )
        return {group: tuple(dict.fromkeys(texts)) for group, texts in phrases.items()}

    @property
    def groups(self) -> Mapping[str, Sequence[str]]:
        """Return the phrases of each group."""
        return self.phrases or {}

    @property
    def columns(self) -> tuple[str, ...]:
        """Return the column "phrase", which fills `{phrase}` in a user's own prompt."""
        return (self.noun,)

    @property
    def fix(self) -> str:
        """Tell the user where to put `{phrase}`."""
        return (
            "Write {phrase} where the phrase goes: in your own prompt, or in a cell that it shows."
        )

    def rewrite(self, cells: Cells, drawn: str) -> Cells:
        """Return a row's cells with the phrase `drawn` in place of each `{phrase}` in their text.

        If the row has the column "phrase", that whole cell is replaced by the phrase.
        """
        return {
            header: drawn if header == self.noun else text.replace(self.slot, drawn)
            for header, text in cells.items()
        }
