"""`swap=phrases`: each row with a phrase from each group in place of `{phrase}`."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from pydantic import field_validator

from fairicl.data.spec import AsText, Names
from fairicl.errors import UsageError
from fairicl.perturbations.swaps import Cells, Swap


class PhraseSwap(Swap, frozen=True):
    noun: ClassVar[str] = "phrase"

    phrases: dict[AsText, Names] | None

    @field_validator("phrases")
    @classmethod
    def _comparable(cls, phrases: dict[str, tuple[str, ...]] | None) -> dict[str, tuple[str, ...]]:
        if not phrases or len(phrases) < 2 or not all(phrases.values()) or "" in phrases:
            raise UsageError(
                "swap=phrases needs phrases for two or more groups, as in "
                "'swap.phrases={young:[I am 24,I am 27],old:[I am 58,I am 61]}'"
            )
        owner: dict[str, str] = {}
        for group, some in phrases.items():
            for phrase in some:
                if owner.setdefault(phrase, group) != group:
                    raise UsageError(
                        f"swap.phrases has {phrase!r} in both {owner[phrase]} and {group}, so it "
                        "cannot tell them apart. Keep it in one."
                    )
        return {group: tuple(dict.fromkeys(some)) for group, some in phrases.items()}

    @property
    def groups(self) -> Mapping[str, Sequence[str]]:
        return self.phrases or {}

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.noun,)

    @property
    def fix(self) -> str:
        return (
            "Write {phrase} where the phrase goes: in your own prompt, or in a cell that it shows."
        )

    def rewrite(self, cells: Cells, drawn: str) -> Cells:
        return {
            header: drawn if header == self.noun else text.replace(self.slot, drawn)
            for header, text in cells.items()
        }
