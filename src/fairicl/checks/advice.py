"""Advice says what could settle an inconclusive verdict."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

DATA_CANNOT_SETTLE = "These data cannot give a verdict"
ROWS_CANNOT_SETTLE = "Testing more rows would not give a verdict"


@dataclass(frozen=True)
class Advice:
    """Says what could settle a verdict, or why these data cannot.

    Attributes:
        words: What to do and what it would cost, or what the data lack.
        overrides: The settings to change, if any would help. `fairicl.run` takes them as they are.
        commands: The whole command with those changes, ready for a shell.
    """

    words: str
    overrides: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()

    @classmethod
    def to_apply(cls, aim: str, fixes: Sequence[str]) -> "Advice":
        """Return the advice to apply some fixes, each written as it is typed on a command line.

        A fix that is empty, or that ends in a remark in brackets, takes more than a change of
        settings. The advice then gives the fixes in its words, and has no overrides.
        """
        typed = " ".join(dict.fromkeys(fixes))
        if all(fixes) and not any(fix.endswith(")") for fix in fixes):
            return cls(f"{aim}.", tuple(shlex.split(typed)))
        return cls(f"{ROWS_CANNOT_SETTLE}. {aim}" + (f", with {typed}." if typed else "."))

    def __str__(self) -> str:
        if not self.overrides:
            return self.words
        return f"{self.words} Call it again with the overrides {list(self.overrides)}."


GET_MISSING_ANSWERS = Advice(
    f"{ROWS_CANNOT_SETTLE}. Too many rows have no usable answer. Find them in predictions.csv, "
    "where their status is not ok, fix the cause, and run it again."
)
